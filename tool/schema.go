package tool

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/freshet-run/freshet/internal/jsonx"
)

var portableName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)

// compiled maps the text of a schema to its compiled form, so that a Tool can
// be a plain value and still be compiled once.
var compiled, _ = lru.New[string, *jsonschema.Resolved](4096)

// Validate reports what is wrong with the tool's definition.
func (t Tool) Validate() error {
	if !portableName.MatchString(t.Name) {
		return fmt.Errorf(`tool name %q must be 1 to 64 letters, digits, "_" or "-", starting with a letter or "_"`, t.Name)
	}
	if t.Timeout < 0 || t.MaxResultBytes < 0 {
		return fmt.Errorf("tool %s: timeout and maxResultBytes must not be negative", t.Name)
	}
	if _, err := t.schema(); err != nil {
		return fmt.Errorf("tool %s: parameters: %w", t.Name, err)
	}
	return nil
}

// CheckArguments reports how args departs from the tool's Parameters.
func (t Tool) CheckArguments(args jsontext.Value) error {
	schema, err := t.schema()
	if err != nil {
		return err
	}
	var value any
	if err := jsonx.Unmarshal(args, &value); err != nil {
		return err
	}
	return schema.Validate(value)
}

func (t Tool) schema() (*jsonschema.Resolved, error) {
	if resolved, ok := compiled.Get(string(t.Parameters)); ok {
		return resolved, nil
	}
	var schema jsonschema.Schema
	if len(t.Parameters) > 0 {
		if err := schema.UnmarshalJSON(t.Parameters); err != nil {
			return nil, err
		}
	}
	if schema.Type != "" && schema.Type != "object" {
		return nil, errors.New(`the schema must have type "object"`)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	compiled.Add(string(t.Parameters), resolved)
	return resolved, nil
}
