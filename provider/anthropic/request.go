package anthropic

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

const (
	// unknownMaxTokens is sent when the model's output limit is unknown, as the API
	// requires max_tokens.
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

func newRequest(req *wire.FittedRequest) any {
	history := req.History(rules)
	r := &request{Model: req.Model, Messages: newMessages(req, history), Stream: true}
	r.MaxTokens = cmp.Or(req.MaxOutputTokens, req.Facts.MaxOutput, unknownMaxTokens)
	if ceiling := req.Facts.MaxOutput; ceiling > 0 && r.MaxTokens > ceiling {
		r.MaxTokens = ceiling
		req.Notice("maxOutputTokens was lowered to %d, the most that %s writes", ceiling, req.Model)
	}
	// The first mark caches the prompt that all threads share. The second caches this thread.
	if !wire.Blank(req.System) {
		r.System = []block{{Type: "text", Text: req.System}}
		markForCache(r.System)
	}
	if n := len(r.Messages); n > 0 {
		markForCache(r.Messages[n-1].Content)
	}
	r.setTools(req, history)
	if schema := req.SentOutputSchema().Schema; schema != nil {
		r.OutputConfig.Format = outputFormat{"json_schema", schema}
	}

	if req.Facts.Thinking == "adaptive" || req.Facts.Thinking == "bound" {
		r.thinkAdaptively(req)
	} else {
		r.thinkOnBudget(req)
	}
	r.Temperature = req.SentTemperature(r.Thinking.Type == "enabled" || r.Thinking.Type == "adaptive", maxTemperature)
	return r
}

func (r *request) setTools(req *wire.FittedRequest, history []llm.Message) {
	for _, spec := range req.Tools {
		r.Tools = append(r.Tools, tool{spec.Name, spec.Description, spec.Parameters})
	}
	switch req.ToolChoice {
	case "":
	case llm.ToolChoiceNone:
		r.ToolChoice.Type = "none"
	case llm.ToolChoiceRequired:
		r.ToolChoice.Type = "any"
	default:
		r.ToolChoice = toolChoice{"tool", string(req.ToolChoice)}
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

func (r *request) thinkAdaptively(req *wire.FittedRequest) {
	effort := req.Effort(wire.UsualEfforts)
	switch {
	case effort == llm.EffortNone:
		r.Thinking.Type = "disabled"
	case effort != "" || req.Facts.Thinking == "bound" || !slices.Contains(req.Facts.Efforts, llm.EffortNone):
		r.Thinking, r.OutputConfig.Effort = thinking{Type: "adaptive", Display: "summarized"}, effort
	}
	if req.Facts.Thinking == "bound" && r.Thinking.Type == "adaptive" {
		// Trimming or summarising the history invalidates the thinking that follows the
		// change. This asks the API to drop such thinking instead of refusing the request.
		r.Thinking.BlockBinding = dropUnbound
		req.AddHeader("Anthropic-Beta", bindingBeta)
	}
}

func (r *request) thinkOnBudget(req *wire.FittedRequest) {
	switch effort := req.Effort(budgetEfforts); {
	case effort == "" || effort == llm.EffortNone:
	case r.MaxTokens <= minBudget:
		req.Notice("reasoning was left off: %s needs maxOutputTokens above %d for it", req.Model, minBudget)
	case !turnBeganWithThought(r.Messages):
		req.Notice("reasoning was left off until the next user message: %s cannot start it in the middle of a turn", req.Model)
	default:
		// The budget is spent from max_tokens, so half is left for the answer.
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
