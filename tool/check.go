package tool

import (
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/schema"
)

var portableName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)

// Validate reports what is wrong with the tool's definition.
func (t Tool) Validate() error {
	if !portableName.MatchString(t.Name) {
		return fmt.Errorf(`tool name %q must be 1 to 64 letters, digits, "_" or "-", starting with a letter or "_"`, t.Name)
	}
	if t.Timeout < 0 || t.MaxResultBytes < 0 {
		return fmt.Errorf("tool %s: timeout and maxResultBytes must not be negative", t.Name)
	}
	if _, err := schema.Compile(t.Parameters); err != nil {
		return fmt.Errorf("tool %s: parameters: %w", t.Name, err)
	}
	return nil
}

// CheckArguments reports how args departs from the tool's Parameters, in a few
// words that a model can act on.
func (t Tool) CheckArguments(args jsontext.Value) error {
	parameters, err := schema.Compile(t.Parameters)
	if err != nil {
		return err
	}
	return parameters.Check(args)
}

// ConvertArguments repairs arguments that a model wrote with the wrong JSON
// types, such as "3" for 3, or an array or object encoded as a string. It also
// removes a null given for an optional member that cannot be null.
//
// A value is converted only if the schema refuses it and allows one type
// besides null, and only if nothing is lost. All else stays as it was written.
// Arguments that are valid, or would still be invalid, come back unchanged.
func (t Tool) ConvertArguments(args jsontext.Value) (converted jsontext.Value, changed bool) {
	parameters, err := schema.Compile(t.Parameters)
	if err != nil {
		return args, false
	}
	return parameters.Convert(args)
}
