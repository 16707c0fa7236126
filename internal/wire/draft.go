package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

// A Draft is a request on its way into a wire's format. Its methods fit the
// request to the model, and note what had to give.
type Draft struct {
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

// begin starts the draft afresh from the caller's request. What the provider has
// refused stays refused.
func (d *Draft) begin(req *llm.Request) {
	d.Request, d.used, d.notices, d.header = new(*req), 0, nil, d.model.header
	d.renamings = AdaptTools(d.Request, d.model.dialect())
	d.fitChoice()
}

// Notice tells the caller of something that the model could not honour.
func (d *Draft) Notice(format string, args ...any) {
	if notice := fmt.Sprintf(format, args...); !slices.Contains(d.notices, notice) {
		d.notices = append(d.notices, notice)
	}
}

// AddHeader adds a value to a header that holds a list.
func (d *Draft) AddHeader(name, value string) {
	d.header = d.header.Clone()
	if old := d.header.Get(name); old != "" {
		value = old + "," + value
	}
	d.header.Set(name, value)
}

// Wrote reports whether a message came from this model.
func (d *Draft) Wrote(message *llm.Message) bool { return message.Origin == d.model.origin }

var effortScale = []llm.Effort{
	llm.EffortNone, llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh, "xhigh", llm.EffortMax,
}

// UsualEfforts are those that a model is taken to have if nothing is known.
var UsualEfforts = []llm.Effort{llm.EffortNone, llm.EffortLow, llm.EffortMedium, llm.EffortHigh}

// Effort returns the model's effort that is nearest to the one asked for, or
// none at all. A model whose efforts are unknown is taken to have those assumed.
func (d *Draft) Effort(assumed []llm.Effort) llm.Effort {
	if d.Reasoning == "" || d.Facts.NoReasoning && d.Reasoning == llm.EffortNone {
		return ""
	}
	if d.Facts.NoReasoning {
		d.Notice("the reasoning effort was left out: %s does not reason", d.Model)
		return ""
	}
	if !d.Allows(Efforts) {
		return ""
	}
	efforts := d.Facts.Efforts
	if efforts == nil {
		efforts = assumed
	}
	wanted := slices.Index(effortScale, d.Reasoning)
	distance := func(effort llm.Effort) int {
		if effort == llm.EffortNone && d.Reasoning != llm.EffortNone {
			return 2 * len(effortScale) // a little reasoning is nearer to much than to none
		}
		steps := slices.Index(effortScale, effort) - wanted
		return max(2*steps-1, -2*steps) // of two as near, the higher
	}
	nearest := slices.MinFunc(efforts, func(a, b llm.Effort) int { return distance(a) - distance(b) })
	if d.Reasoning == llm.EffortNone && nearest != llm.EffortNone {
		d.Notice("%s cannot turn reasoning off, so it reasons with %s effort", d.Model, nearest)
	}
	return nearest
}

// SentTemperature returns the temperature to send, if any. Highest is the
// wire's own limit.
func (d *Draft) SentTemperature(reasoning bool, highest float64) *float64 {
	highest = cmp.Or(d.Facts.MaxTemperature, d.Profile.MaxTemperature, highest)
	switch {
	case d.Temperature == nil:
	case d.Facts.Temperature == "never":
		d.Notice("the temperature was left out: %s does not take one", d.Model)
	case d.Facts.Temperature != "" && reasoning:
		d.Notice("the temperature was left out: %s takes one only with reasoning set to none", d.Model)
	case !d.Allows(Temperatures):
	case *d.Temperature > highest:
		d.Notice("the temperature was lowered to %v, the highest that %s takes", highest, d.Model)
		return new(highest)
	default:
		return d.Temperature
	}
	return nil
}
