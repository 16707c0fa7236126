package tracing

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// A message and its parts follow the JSON Schemas of the GenAI conventions.
type message struct {
	Role         llm.Role   `json:"role"`
	Parts        []part     `json:"parts"`
	FinishReason llm.Finish `json:"finish_reason,omitzero"`
}

type part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitzero"`
	ID        string `json:"id,omitzero"`
	Name      string `json:"name,omitzero"`
	Arguments string `json:"arguments,omitzero"`
	Response  string `json:"response,omitzero"`
}

func content(work *freshet.Span) []attribute.KeyValue {
	switch work.Kind {
	case freshet.ToolSpan:
		return []attribute.KeyValue{
			attribute.String("gen_ai.tool.call.arguments", work.Call.Arguments),
			attribute.String("gen_ai.tool.call.result", work.Result),
		}
	case freshet.ModelSpan:
		var input []message
		for _, m := range work.Request.Messages {
			input = append(input, message{Role: m.Role, Parts: partsOf(m)})
		}
		answer := message{llm.Assistant, partsOf(llm.Message{Parts: work.Response.Parts}), work.Response.Finish}
		return []attribute.KeyValue{
			asJSON("gen_ai.system_instructions", []part{{Type: "text", Content: work.Request.System}}),
			asJSON("gen_ai.input.messages", input),
			asJSON("gen_ai.output.messages", []message{answer}),
		}
	}
	return nil
}

// partsOf leaves out attachments, which are too large for a span.
func partsOf(m llm.Message) (parts []part) {
	if m.Role == llm.Tool {
		return []part{{Type: "tool_call_response", ID: m.CallID, Response: m.Text()}}
	}
	for _, p := range m.Parts {
		switch p.Type {
		case llm.TextPart:
			parts = append(parts, part{Type: "text", Content: p.Text})
		case llm.ReasoningPart:
			parts = append(parts, part{Type: "reasoning", Content: p.Text})
		case llm.CallPart:
			parts = append(parts, part{Type: "tool_call", ID: p.Call.ID, Name: p.Call.Name, Arguments: p.Call.Arguments})
		}
	}
	return parts
}

func asJSON(key string, v any) attribute.KeyValue {
	data, _ := jsonx.Marshal(v) // strings cannot fail
	return attribute.String(key, string(data))
}
