package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

// A FittedRequest is a request that is being adapted to one model. A wire format builds
// its body from it. Its methods add a notice for each setting that they have to change.
type FittedRequest struct {
	// Request is a copy of the caller's. Its tools have schemas that providers
	// accept, and its ToolChoice is one that the model takes, or empty for auto.
	*llm.Request
	Model   string
	Facts   *catalog.Model
	Profile *catalog.Profile
	// ToolsInPrompt says that the server would drop tools, calls and results, so they
	// must be written as text.
	ToolsInPrompt bool

	model         *model
	header        http.Header // shared with the model until changed
	notices       []string
	used, refused Feature
	renamings     Renamings
}

// reset starts again from the caller's request. Features that the provider has
// refused stay refused.
func (req *FittedRequest) reset(original *llm.Request) {
	req.Request, req.used, req.notices, req.header = new(*original), 0, nil, req.model.header
	req.renamings = AdaptTools(req.Request, req.model.dialect())
	req.fitChoice()
}

// Notice tells the caller of something that the model could not honour.
func (req *FittedRequest) Notice(format string, args ...any) {
	if notice := fmt.Sprintf(format, args...); !slices.Contains(req.notices, notice) {
		req.notices = append(req.notices, notice)
	}
}

// AddHeader adds a value to a header that holds a list.
func (req *FittedRequest) AddHeader(name, value string) {
	req.header = req.header.Clone()
	if old := req.header.Get(name); old != "" {
		value = old + "," + value
	}
	req.header.Set(name, value)
}

// Wrote reports whether a message came from this model.
func (req *FittedRequest) Wrote(message *llm.Message) bool { return message.Origin == req.model.origin }

var effortScale = []llm.Effort{
	llm.EffortNone, llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh, "xhigh", llm.EffortMax,
}

// UsualEfforts are those that a model is taken to have if nothing is known.
var UsualEfforts = []llm.Effort{llm.EffortNone, llm.EffortLow, llm.EffortMedium, llm.EffortHigh}

// Effort returns the model's effort that is nearest to the one asked for, or "" if
// none should be sent. assumed stands in for the model's efforts if they are unknown.
func (req *FittedRequest) Effort(assumed []llm.Effort) llm.Effort {
	if req.Reasoning == "" || req.Facts.NoReasoning && req.Reasoning == llm.EffortNone {
		return ""
	}
	if req.Facts.NoReasoning {
		req.Notice("the reasoning effort was left out: %s does not reason", req.Model)
		return ""
	}
	if !req.Allows(reasoningEfforts) {
		return ""
	}
	efforts := req.Facts.Efforts
	if efforts == nil {
		efforts = assumed
	}
	wanted := slices.Index(effortScale, req.Reasoning)
	distance := func(effort llm.Effort) int {
		if effort == llm.EffortNone && req.Reasoning != llm.EffortNone {
			return 2 * len(effortScale) // never turn reasoning off when some was asked for
		}
		steps := slices.Index(effortScale, effort) - wanted
		return max(2*steps-1, -2*steps) // the higher effort wins a tie
	}
	nearest := slices.MinFunc(efforts, func(a, b llm.Effort) int { return distance(a) - distance(b) })
	if req.Reasoning == llm.EffortNone && nearest != llm.EffortNone {
		req.Notice("%s cannot turn reasoning off, so it reasons with %s effort", req.Model, nearest)
	}
	return nearest
}

// SentTemperature returns the temperature to send, if any. highest is the
// wire's own limit.
func (req *FittedRequest) SentTemperature(reasoning bool, highest float64) *float64 {
	highest = cmp.Or(req.Facts.MaxTemperature, req.Profile.MaxTemperature, highest)
	switch {
	case req.Temperature == nil:
	case req.Facts.Temperature == "never":
		req.Notice("the temperature was left out: %s does not take one", req.Model)
	case req.Facts.Temperature != "" && reasoning:
		req.Notice("the temperature was left out: %s takes one only with reasoning set to none", req.Model)
	case !req.Allows(temperatures):
	case *req.Temperature > highest:
		req.Notice("the temperature was lowered to %v, the highest that %s takes", highest, req.Model)
		return new(highest)
	default:
		return req.Temperature
	}
	return nil
}
