package anthropic

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

const (
	// unknownMaxTokens is the limit, which the API requires, for a model whose
	// own is unknown.
	unknownMaxTokens = 8192
	minBudget        = 1024
	maxTemperature   = 1

	bindingBeta = "thinking-binding-controls-2026-08-01"
	filesBeta   = "files-api-2025-04-14"
)

var (
	dropUnbound  = jsontext.Value(`{"prefix_mismatch_behavior":"drop_block"}`)
	noParameters = jsontext.Value(`{"type":"object","properties":{}}`)

	budgetEfforts = []llm.Effort{llm.EffortNone, llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh, llm.EffortMax}
	budgets       = map[llm.Effort]int{
		llm.EffortMinimal: minBudget, llm.EffortLow: 2048, llm.EffortMedium: 8192, llm.EffortHigh: 16384, llm.EffortMax: 32000,
	}
)

type request struct {
	Model        string     `json:"model"`
	MaxTokens    int        `json:"max_tokens"`
	System       []block    `json:"system,omitzero"`
	Messages     []message  `json:"messages"`
	Tools        []tool     `json:"tools,omitzero"`
	ToolChoice   toolChoice `json:"tool_choice,omitzero"`
	Stream       bool       `json:"stream"`
	Temperature  *float64   `json:"temperature,omitzero"`
	Thinking     thinking   `json:"thinking,omitzero"`
	OutputConfig struct {
		Effort llm.Effort   `json:"effort,omitzero"`
		Format outputFormat `json:"format,omitzero"`
	} `json:"output_config,omitzero"`
}

type outputFormat struct {
	Type   string         `json:"type"`
	Schema jsontext.Value `json:"schema"`
}

type toolChoice struct {
	Type string `json:"type"`
	Name string `json:"name,omitzero"`
}

type tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	InputSchema jsontext.Value `json:"input_schema"`
}

type thinking struct {
	Type         string         `json:"type"`
	BudgetTokens int            `json:"budget_tokens,omitzero"`
	Display      string         `json:"display,omitzero"`
	BlockBinding jsontext.Value `json:"block_binding,omitzero"`
}

func newRequest(d *wire.Draft) any {
	history := d.History(rules)
	r := &request{Model: d.Model, Messages: newMessages(d, history), Stream: true}
	r.MaxTokens = cmp.Or(d.MaxOutputTokens, d.Facts.MaxOutput, unknownMaxTokens)
	if ceiling := d.Facts.MaxOutput; ceiling > 0 && r.MaxTokens > ceiling {
		r.MaxTokens = ceiling
		d.Notice("maxOutputTokens was lowered to %d, the most that %s writes", ceiling, d.Model)
	}
	// One mark caches what all threads share, and one this thread so far.
	if !wire.Blank(d.System) {
		r.System = []block{{Type: "text", Text: d.System}}
		markForCache(r.System)
	}
	if n := len(r.Messages); n > 0 {
		markForCache(r.Messages[n-1].Content)
	}
	r.setTools(d, history)
	if schema := d.SentOutputSchema().Schema; schema != nil {
		r.OutputConfig.Format = outputFormat{"json_schema", schema}
	}

	if d.Facts.Thinking == "adaptive" || d.Facts.Thinking == "bound" {
		r.thinkAdaptively(d)
	} else {
		r.thinkOnBudget(d)
	}
	r.Temperature = d.SentTemperature(r.Thinking.Type == "enabled" || r.Thinking.Type == "adaptive", maxTemperature)
	return r
}

func (r *request) setTools(d *wire.Draft, history []llm.Message) {
	for _, spec := range d.Tools {
		r.Tools = append(r.Tools, tool{spec.Name, spec.Description, spec.Parameters})
	}
	switch d.ToolChoice {
	case "":
	case llm.ToolChoiceNone:
		r.ToolChoice.Type = "none"
	case llm.ToolChoiceRequired:
		r.ToolChoice.Type = "any"
	default:
		r.ToolChoice = toolChoice{"tool", string(d.ToolChoice)}
	}
	if r.Tools != nil {
		return
	}
	// Past calls may be refused unless tools are declared, so declare those
	// that were called and forbid their use.
	declared := map[string]bool{}
	for i := range history {
		for _, call := range history[i].Calls() {
			if !declared[call.Name] {
				declared[call.Name] = true
				r.Tools, r.ToolChoice.Type = append(r.Tools, tool{Name: call.Name, InputSchema: noParameters}), "none"
			}
		}
	}
}

func (r *request) thinkAdaptively(d *wire.Draft) {
	effort := d.Effort(wire.UsualEfforts)
	switch {
	case effort == llm.EffortNone:
		r.Thinking.Type = "disabled"
	case effort != "" || d.Facts.Thinking == "bound" || !slices.Contains(d.Facts.Efforts, llm.EffortNone):
		r.Thinking, r.OutputConfig.Effort = thinking{Type: "adaptive", Display: "summarized"}, effort
	}
	if d.Facts.Thinking == "bound" && r.Thinking.Type == "adaptive" {
		// History is trimmed and summarised, which unbinds the thoughts after
		// the change. This has them dropped instead of the request refused.
		r.Thinking.BlockBinding = dropUnbound
		d.AddHeader("Anthropic-Beta", bindingBeta)
	}
}

func (r *request) thinkOnBudget(d *wire.Draft) {
	switch effort := d.Effort(budgetEfforts); {
	case effort == "" || effort == llm.EffortNone:
	case r.MaxTokens <= minBudget:
		d.Notice("reasoning was left off: %s needs maxOutputTokens above %d for it", d.Model, minBudget)
	case !turnBeganWithThought(r.Messages):
		d.Notice("reasoning was left off until the next user message: %s cannot start it in the middle of a turn", d.Model)
	default:
		// The budget is spent from max_tokens, and the answer needs room too.
		r.Thinking = thinking{Type: "enabled", BudgetTokens: max(minBudget, min(budgets[effort], r.MaxTokens/2))}
	}
}

// turnBeganWithThought reports whether the assistant's turn in progress, with
// all its rounds of calls, began with thinking. It is true if none has begun.
func turnBeganWithThought(messages []message) bool {
	began := true
	for _, m := range slices.Backward(messages) {
		switch first, last := m.Content[0].Type, m.Content[len(m.Content)-1].Type; {
		case m.Role == llm.Assistant:
			began = first == "thinking" || first == "redacted_thinking"
		case first != "tool_result":
			return began
		case last != "tool_result" && !began: // results with text may count as a new turn, or not
			return false
		}
	}
	return began
}
