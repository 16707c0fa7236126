package config

import (
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns the JSON Schema of freshet.yaml, for editors.
func Schema() []byte {
	root := structSchema(reflect.TypeFor[fileSpec]())
	root.Schema = "http://json-schema.org/draft-07/schema#"
	root.Title = "Freshet configuration"
	root.AnyOf = []*jsonschema.Schema{{Required: []string{"agents"}}, {Required: []string{"crew"}}}
	root.PatternProperties = map[string]*jsonschema.Schema{`^(x-|\$schema$)`: {}}
	root.Definitions = map[string]*jsonschema.Schema{
		"tool":     structSchema(reflect.TypeFor[toolSpec]()),
		"variable": {Type: "string", Pattern: `\$\{[^}]+\}`},
		"duration": anyOf(&jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+ ?(ns|us|ms|s|m|h|d|w) ?)+$`}, ref("variable")),
	}
	data, err := json.Marshal(root, jsontext.WithIndent("  "))
	if err != nil {
		panic("config: " + err.Error()) // the schema does not depend on any input
	}
	return append(data, '\n')
}

func schemaOf(t reflect.Type, f field) *jsonschema.Schema {
	switch value := reflect.New(t).Interface().(type) {
	case customType:
		return value.schema()
	case *toolSpec:
		return ref("tool")
	case *jsontext.Value:
		return &jsonschema.Schema{Type: "object"}
	case *time.Duration:
		if f.is("off") {
			return anyOf(ref("duration"), &jsonschema.Schema{Enum: []any{"off", 0}})
		}
		return anyOf(ref("duration")) // in draft 7, a description beside a $ref is ignored
	}
	literal := &jsonschema.Schema{Minimum: f.bound("min"), Maximum: f.bound("max")}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), f)
	case reflect.Struct:
		return structSchema(t)
	case reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: schemaOf(t.Elem(), f)}
	case reflect.Int:
		literal.Type = "integer"
	case reflect.Float64:
		literal.Type = "number"
	case reflect.Bool:
		literal.Type = "boolean"
	default:
		for _, value := range f.enum() {
			literal.Enum = append(literal.Enum, value)
		}
		if literal.Enum == nil {
			return &jsonschema.Schema{Type: "string"}
		}
	}
	return anyOf(literal, ref("variable"))
}

func structSchema(t reflect.Type) *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for _, f := range fieldsOf(t) {
		property := schemaOf(f.Type, f)
		property.Description = f.Tag.Get("doc")
		schema.Properties[f.key] = property
		schema.PropertyOrder = append(schema.PropertyOrder, f.key)
		if f.is("required") {
			schema.Required = append(schema.Required, f.key)
		}
	}
	return schema
}

func anyOf(choices ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: choices}
}

func ref(name string) *jsonschema.Schema { return &jsonschema.Schema{Ref: "#/definitions/" + name} }
