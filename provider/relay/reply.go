package relay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

// maxReplyBytes is far above the longest turn that a model can write.
const maxReplyBytes = 16 << 20

// A Batch is a piece of the caller's reply to an [Ask].
type Batch struct {
	Deltas []Delta `json:"deltas,omitzero"`
	// End makes this the last batch.
	End *End `json:"end,omitzero"`
}

// A Delta is more reasoning, more text, or both.
type Delta struct {
	Reasoning string `json:"reasoning,omitzero"`
	Text      string `json:"text,omitzero"`
}

// An End closes a turn.
type End struct {
	Calls []llm.ToolCall `json:"calls,omitzero"`
	// Finish is needed only for "length" and "content_filter".
	Finish llm.Finish `json:"finish,omitzero"`
	Usage  *llm.Usage `json:"usage,omitzero"`
	// Opaque is stored with the turn, and comes back with it in later asks. It
	// is for what a provider wants to see again, such as signed reasoning.
	Opaque jsontext.Value `json:"opaque,omitzero"`

	// Error fails the turn. Retryable and Overflow are those of [llm.Error].
	Error     string `json:"error,omitzero"`
	Retryable bool   `json:"retryable,omitzero"`
	Overflow  bool   `json:"overflow,omitzero"`
}

// A reply gathers a turn from its batches.
type reply struct {
	origin          llm.Origin
	onDelta         func(llm.Delta)
	notices         []string
	choice          llm.ToolChoice
	renamings       wire.Renamings
	reasoning, text strings.Builder
}

func (r *reply) add(deltas []Delta) error {
	write := func(to *strings.Builder, kind llm.PartType, text string) {
		if text != "" {
			to.WriteString(text)
			r.onDelta(llm.Delta{Type: kind, Text: text})
		}
	}
	for _, d := range deltas {
		if r.reasoning.Len()+r.text.Len()+len(d.Reasoning)+len(d.Text) > maxReplyBytes {
			return fmt.Errorf("%v: the reply is longer than %d bytes", r.origin, maxReplyBytes)
		}
		write(&r.reasoning, llm.ReasoningPart, d.Reasoning)
		write(&r.text, llm.TextPart, d.Text)
	}
	return nil
}

// response returns what has come so far.
func (r *reply) response() llm.Response {
	parts := []llm.Part{{Type: llm.ReasoningPart, Text: r.reasoning.String()}, {Text: r.text.String()}}
	return llm.Response{Parts: slices.DeleteFunc(parts, func(p llm.Part) bool { return p.Text == "" }), Notices: r.notices}
}

func (r *reply) end(end *End) (llm.Response, error) {
	response := r.response()
	response.Usage = end.Usage
	switch {
	case end.Error != "":
		return response, &llm.Error{Message: r.origin.String() + ": " + end.Error, Retryable: end.Retryable, Overflow: end.Overflow}
	case end.Finish == llm.FinishLength || end.Finish == llm.FinishContentFilter:
		response.Finish = end.Finish
		return response, nil
	case !slices.Contains([]llm.Finish{"", llm.FinishStop, llm.FinishToolCalls}, end.Finish):
		return response, fmt.Errorf("%v: finish is %q, not stop, tool_calls, length or content_filter", r.origin, end.Finish)
	case slices.ContainsFunc(end.Calls, func(call llm.ToolCall) bool { return call.Name == "" }):
		return response, &llm.Error{Message: r.origin.String() + ": a tool call has no name", Retryable: true}
	case r.choice == llm.ToolChoiceNone && len(end.Calls) > 0:
		return response, &llm.Error{Message: r.origin.String() + ": the model called a tool although toolChoice is none", Retryable: true}
	}
	response.Finish = llm.FinishStop
	for i, call := range end.Calls {
		call.Arguments = r.renamings.Restore(call.Name, call.Arguments)
		r.onDelta(llm.Delta{Type: llm.CallPart, Call: i, ID: call.ID, Name: call.Name, Text: call.Arguments})
		response.Parts, response.Finish = append(response.Parts, llm.Part{Type: llm.CallPart, Call: &call}), llm.FinishToolCalls
	}
	if len(response.Parts) > 0 {
		response.Parts[len(response.Parts)-1].Opaque = end.Opaque
	}
	return response, nil
}
