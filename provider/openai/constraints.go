package openai

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

// A schemaFormat asks for an answer that follows a schema, on both wires.
type schemaFormat struct {
	Type   string         `json:"type,omitzero"`
	Name   string         `json:"name"`
	Schema jsontext.Value `json:"schema"`
	Strict bool           `json:"strict"`
}

// newSchemaFormat returns nil if no schema is to be sent.
func newSchemaFormat(req *wire.FittedRequest) *schemaFormat {
	output := req.SentOutputSchema()
	if output.Schema == nil {
		return nil
	}
	return &schemaFormat{Name: "answer", Schema: output.Schema, Strict: output.Strict}
}

// toolChoice returns the value of tool_choice. The wires differ only in how they
// name one tool.
func toolChoice(choice llm.ToolChoice, named func(name string) any) any {
	switch choice {
	case "":
		return nil
	case llm.ToolChoiceNone, llm.ToolChoiceRequired:
		return choice
	}
	return named(string(choice))
}
