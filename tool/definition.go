package tool

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// FromDefinition reads a tool in OpenAI's function format, with or without its
// {"type": "function", "function": …} wrapper. Unless you set its Run, the
// tool is the caller's to run.
func FromDefinition(definition []byte) (Tool, error) {
	type function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
	}
	var outer struct {
		function
		Function *function `json:"function"`
	}
	if err := jsonx.Unmarshal(definition, &outer); err != nil {
		return Tool{}, errors.New(`a tool must be an object such as {"type": "function", "function": {"name", "description", "parameters"}}`)
	}
	f := cmp.Or(outer.Function, &outer.function)
	t := Tool{Name: f.Name, Description: f.Description}
	if f.Parameters.Kind() != 'n' {
		t.Parameters = f.Parameters
	}
	return t, t.Validate()
}
