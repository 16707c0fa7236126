// Package outputschema asks a model for an object that fits a JSON Schema, and
// reads the answer while it streams.
package outputschema

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/schema"
	"github.com/freshet-run/freshet/signature"
)

// Check reports why a schema cannot describe an answer.
func Check(text jsontext.Value) error {
	if _, err := schema.Compile(text); err != nil {
		return err
	}
	var root struct {
		Type any `json:"type"`
	}
	_ = jsonx.Unmarshal(text, &root) // it compiled
	if types, isList := root.Type.([]any); isList && !slices.Contains(types, any("object")) {
		return errors.New(`the schema must have type "object"`)
	}
	return nil
}

// Instructions returns the text that asks for the object in a system prompt.
func Instructions(schema jsontext.Value) string {
	schema = schema.Clone()
	_ = schema.Compact(jsonx.Lenient) // Check has accepted it
	return "Answer with one JSON object and nothing else. Do not repeat the schema. The object must fit this JSON Schema:\n" + string(schema)
}

// Apply returns a signature, which may be nil, with a summary of the schema's
// properties in place of its outputs. Without a schema it returns s itself.
func Apply(s *signature.Signature, schema jsontext.Value) *signature.Signature {
	if len(schema) == 0 {
		return s
	}
	applied := *cmp.Or(s, &signature.Signature{})
	applied.Outputs = fieldsOf(schema)
	return &applied
}

// fieldsOf summarises the schema's top-level properties, in their order. One whose
// type is not plain to see has the type [signature.JSON].
func fieldsOf(schema jsontext.Value) []signature.Field {
	var root struct {
		Properties jsontext.Value `json:"properties"`
		Required   []string       `json:"required"`
	}
	_ = jsonx.Unmarshal(schema, &root) // what cannot be read has no fields
	required := map[string]bool{}
	for _, name := range root.Required {
		required[name] = true
	}
	var fields []signature.Field
	properties, _ := jsonobject.Parse(root.Properties, jsonx.Lenient)
	for _, property := range properties {
		field := signature.Field{Name: property.Name, Optional: !required[property.Name]}
		field.Type, field.Array = typeOf(property.Value)
		fields = append(fields, field)
	}
	return fields
}

var fieldTypes = map[string]signature.Type{
	"string": signature.String, "number": signature.Number, "integer": signature.Number,
	"boolean": signature.Boolean, "object": signature.Object,
}

func typeOf(property jsontext.Value) (typ signature.Type, isArray bool) {
	var s struct {
		Type  any `json:"type"`
		Items any `json:"items"`
	}
	_ = jsonx.Unmarshal(property, &s) // a schema may also be true or false
	isArray = s.Type == "array"
	if items, ok := s.Items.(map[string]any); ok && isArray {
		s.Type = items["type"]
	}
	name, _ := s.Type.(string)
	return cmp.Or(fieldTypes[name], signature.JSON), isArray
}
