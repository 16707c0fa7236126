package freshet

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// resultJSON lets "input" and "output" be text or, with a signature, objects.
type resultJSON struct {
	resultFields
	Input  jsontext.Value `json:"input"`
	Output jsontext.Value `json:"output"`
}

type resultFields Result

// MarshalJSON writes the typed input and output, if any, in place of the text.
func (r Result) MarshalJSON() ([]byte, error) {
	either := func(fields jsontext.Value, text string) jsontext.Value {
		if fields != nil {
			return fields
		}
		return jsonx.AppendString(nil, text)
	}
	return jsonx.Marshal(&resultJSON{resultFields(r), either(r.InputFields, r.Input), either(r.OutputFields, r.Output)})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (r *Result) UnmarshalJSON(data []byte) error {
	var wire resultJSON
	if err := jsonx.Unmarshal(data, &wire); err != nil {
		return err
	}
	*r = Result(wire.resultFields)
	split := func(value jsontext.Value) (text string, fields jsontext.Value) {
		if value.Kind() == '{' {
			return string(value), value
		}
		_ = jsonx.Unmarshal(value, &text) // absent is empty
		return text, nil
	}
	r.Input, r.InputFields = split(wire.Input)
	r.Output, r.OutputFields = split(wire.Output)
	return nil
}

// MarshalJSON writes the members of ToolStep only for a tool's step.
func (s Step) MarshalJSON() ([]byte, error) {
	type stepFields Step
	if s.Type == "tool" {
		return jsonx.Marshal(stepFields(s))
	}
	return jsonx.Marshal(struct {
		Type          string `json:"type"`
		Agent         string `json:"agent"`
		SubagentRunID string `json:"subagentRunId,omitzero"`
		Text          string `json:"text"`
	}{s.Type, s.Agent, s.SubagentRunID, s.Text})
}
