package config

import (
	"cmp"
	"strings"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/builtin"
	"github.com/freshet-run/freshet/tool/qiniu"
)

type builtinsSpec struct {
	WebSearch     searchSpec  `key:"webSearch" doc:"The default is Qiniu's search."`
	OCR           serviceSpec `key:"ocr" doc:"The default is Qiniu's OCR. A model must take images by URL."`
	ImageGenerate serviceSpec `key:"imageGenerate" doc:"The default is qiniu/kling-v2-1. Another provider must have OpenAI's images API."`
	VideoGenerate serviceSpec `key:"videoGenerate" doc:"The default is qiniu/kling-video-o1. The model must be one of Qiniu's."`
}

type searchSpec struct {
	SearXNG string `key:"searxng" doc:"The address of a SearXNG instance."`
	policySpec
}

type serviceSpec struct {
	Model string `key:"model" doc:"provider/model."`
	policySpec
}

// A builtinPlanner builds a built-in tool. The node is the tool's settings under
// builtins, or nil. A missing API key is not an error, but makes the plan unusable.
type builtinPlanner func(*builder, *node) (toolPlan, error)

// builtins need no definition. Any other tool of their name takes precedence,
// so that a new one here breaks no file.
var builtins = map[string]builtinPlanner{
	"calculator":       local(builtin.Calculator),
	"currentDateTime":  local(builtin.CurrentDateTime),
	"daysBetweenDates": local(builtin.DaysBetweenDates),
	"webSearch":        (*builder).planSearch,
	"ocr":              (*builder).planOCR,
	"imageGenerate":    (*builder).planImages,
	"videoGenerate":    (*builder).planVideos,
}

func local(newTool func() tool.Tool) builtinPlanner {
	return func(*builder, *node) (toolPlan, error) { return toolPlan{tool: newTool()}, nil }
}

// checkBuiltins checks the settings under builtins, even if no agent uses them.
func (b *builder) checkBuiltins() error {
	for _, n := range cmp.Or(b.file.get("builtins"), &node{}).children {
		if _, err := builtins[n.key](b, n); err != nil {
			return err
		}
	}
	return nil
}

// planBuiltin builds the built-in that an agent names at the node use.
func (b *builder) planBuiltin(name string, use *node) (toolPlan, error) {
	n := b.file.get("builtins", name)
	plan, err := builtins[name](b, n)
	if _, placed := plan.unusable.(*Error); plan.unusable != nil && !placed { //nolint:errorlint // nothing wraps it
		plan.unusable = use.errorf("%w", plan.unusable)
	}
	plan.unusable = cmp.Or(n.unset(), plan.unusable)
	return plan, err
}

func (b *builder) planSearch(n *node) (toolPlan, error) {
	spec := b.file.Builtins.WebSearch
	if spec.SearXNG == "" {
		return spec.plan(b.onQiniu(qiniu.WebSearch)), nil
	}
	t, err := builtin.SearXNG(spec.SearXNG, nil)
	if err != nil {
		return toolPlan{}, n.at("searxng").errorf("must be an address that starts with http:// or https://")
	}
	return spec.plan(t, nil), nil
}

func (b *builder) planOCR(n *node) (toolPlan, error) {
	spec := b.file.Builtins.OCR
	if spec.Model == "" {
		return spec.plan(b.onQiniu(qiniu.OCR)), nil
	}
	m, err := b.planModel(spec.Model, n.at("model"))
	if err != nil {
		return toolPlan{}, err
	}
	return spec.plan(builtin.VisionOCR(m.model), m.check()), nil
}

func (b *builder) planImages(n *node) (toolPlan, error) {
	spec := b.file.Builtins.ImageGenerate
	p, model, err := b.findProvider(cmp.Or(spec.Model, "qiniu/"+qiniu.DefaultImageModel), n.at("model"))
	newTool := builtin.OpenAIImages
	switch {
	case err != nil:
		return toolPlan{}, err
	case p.options.Vendor == "qiniu":
		newTool = qiniu.ImageGenerate
	case p.wire != catalog.OpenAIChat && p.wire != catalog.OpenAIResponses:
		return toolPlan{}, n.at("model").errorf("needs qiniu or a provider with OpenAI's images API, such as openai/%s", builtin.DefaultOpenAIImageModel)
	}
	t, unusable := newTool(model, &p.options)
	return spec.plan(t, cmp.Or(p.unusable, unusable)), nil
}

func (b *builder) planVideos(n *node) (toolPlan, error) {
	spec := b.file.Builtins.VideoGenerate
	model, ok := strings.CutPrefix(spec.Model, "qiniu/")
	if spec.Model != "" && (!ok || model == "") {
		return toolPlan{}, n.at("model").errorf("must be one of Qiniu's, such as qiniu/%s", qiniu.DefaultVideoModel)
	}
	return spec.plan(b.onQiniu(func(opts *provider.Options) (tool.Tool, error) { return qiniu.VideoGenerate(model, opts) })), nil
}

// onQiniu builds a tool with the settings of the provider qiniu.
func (b *builder) onQiniu(newTool func(*provider.Options) (tool.Tool, error)) (t tool.Tool, unusable error) {
	p, _ := b.provider("qiniu")
	t, unusable = newTool(&p.options)
	return t, cmp.Or(p.unusable, unusable)
}
