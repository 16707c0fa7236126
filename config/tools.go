package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/builtin"
	"github.com/freshet-run/freshet/tool/httptool"
)

// builtins need no definition. A tool in the file takes precedence, so that a
// new one here breaks no file.
var builtins = map[string]func() tool.Tool{
	"calculator":       builtin.Calculator,
	"currentDateTime":  builtin.CurrentDateTime,
	"daysBetweenDates": builtin.DaysBetweenDates,
}

type toolPlan struct {
	tool  tool.Tool
	unset error
}

func (b *builder) planTools() error {
	b.tools = map[string]toolPlan{}
	for _, e := range b.file.Tools.named {
		plan, err := planTool(e.name, e.value)
		if err != nil {
			return err
		}
		if _, repeated := b.tools[plan.tool.Name]; repeated {
			return e.node.errorf("two tools are named %s", plan.tool.Name)
		}
		b.tools[plan.tool.Name] = plan
	}
	return nil
}

func (b *builder) resolveTool(ref toolRef) (toolPlan, error) {
	if ref.inline != nil {
		return planTool("", *ref.inline)
	}
	if plan, ok := b.tools[ref.name]; ok {
		return plan, nil
	}
	if newTool, ok := builtins[ref.name]; ok {
		return toolPlan{tool: newTool()}, nil
	}
	known := append(slices.Sorted(maps.Keys(b.tools)), slices.Sorted(maps.Keys(builtins))...)
	return toolPlan{}, ref.node.errorf("%w", unknown("tool", ref.name, ref.node.text, known))
}

// planTool builds a tool. Its key is empty if it is an item of a list.
func planTool(key string, spec toolSpec) (toolPlan, error) {
	def, n := spec.definition()
	t := tool.Tool{Name: cmp.Or(key, def.Name), Description: def.Description, MaxResultBytes: spec.MaxResultBytes}
	switch outer := spec.functionSpec; {
	case spec.Function != nil && (outer.Name != "" || outer.Description != "" || outer.Parameters != nil):
		return toolPlan{}, n.errorf("put name, description and parameters either inside function or beside it, not both")
	case n.at("name").variables != nil:
		return toolPlan{}, n.at("name").errorf("a tool's name cannot come from the environment")
	case t.Name == "":
		return toolPlan{}, n.errorf("name is required")
	case def.Name != "" && def.Name != t.Name:
		return toolPlan{}, n.at("name").errorf("differs from the tool's key; remove it, or make them the same")
	}
	if err := t.Validate(); err != nil {
		return toolPlan{}, n.at("name").errorf("%w", err)
	}
	t.Parameters = def.Parameters
	if err := t.Validate(); err != nil {
		return toolPlan{}, n.at("parameters").errorf("%w", errors.Unwrap(err))
	}
	if spec.HTTP != nil {
		var err error
		if t, err = spec.HTTP.implement(t, spec.get("http")); err != nil {
			return toolPlan{}, err
		}
	}
	t.Timeout, t.Idempotent = spec.Timeout, *cmp.Or(spec.Idempotent, &t.Idempotent)
	return toolPlan{t, spec.unset()}, nil
}

func (spec httpSpec) implement(t tool.Tool, n *node) (tool.Tool, error) {
	if cmp.Or(n.get("url").unset(), n.get("forwardHeaders").unset()) != nil {
		return t, nil //nolint:nilerr // Open reports it
	}
	opts := httptool.Options{
		Parameters:     t.Parameters,
		Method:         spec.Method,
		Headers:        spec.Headers.byName(),
		ForwardHeaders: spec.ForwardHeaders,
		MaxResultBytes: t.MaxResultBytes,
	}
	for _, v := range n.uses() {
		if redact.IsCredential(v.name, v.value) {
			opts.Secrets = append(opts.Secrets, v.value)
		}
	}
	t, err := httptool.New(t.Name, t.Description, spec.URL, &opts)
	if option, ok := errors.AsType[*httptool.OptionError](err); ok {
		err = n.at(option.Option).errorf("%s", option.Problem)
	}
	return t, err
}
