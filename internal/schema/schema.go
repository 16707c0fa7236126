// Package schema compiles the JSON Schemas of tools' arguments and of agents'
// answers. It checks objects against them and converts values of the wrong
// type, within bounds of time and memory. Its errors are worded for a model.
package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/pattern"
)

const (
	maxSchemaBytes = 1 << 20
	maxSchemaDepth = 128
	// schemaURL is the address under which a schema is compiled.
	schemaURL = "tool:///parameters"
)

// cache maps the text of a schema to its compiled form, so that tools and agents
// can hold only the text and still have it compiled once.
var cache, _ = lru.New[string, *jsonschema.Schema](4096)

// A Schema describes an object. The zero Schema allows any object.
type Schema struct{ root *jsonschema.Schema }

// Compile reads a JSON Schema. An empty text gives the zero Schema.
func Compile(text jsontext.Value) (Schema, error) {
	if len(text) == 0 {
		return Schema{}, nil
	}
	if len(text) > maxSchemaBytes {
		return Schema{}, fmt.Errorf("the schema is larger than %d bytes", maxSchemaBytes)
	}
	key := string(text)
	if root, ok := cache.Get(key); ok {
		return Schema{root}, nil
	}
	root, err := compile(text)
	if err != nil {
		return Schema{}, err
	}
	cache.Add(key, root)
	return Schema{root}, nil
}

// Check reports how an object departs from the schema.
func (s Schema) Check(object jsontext.Value) error {
	var value any
	if err := jsonx.Unmarshal(object, &value); err != nil {
		return ExplainDecoding(err)
	}
	if _, ok := value.(map[string]any); !ok {
		return errors.New("the arguments must be a JSON object")
	}
	if s.root == nil {
		return nil
	}
	if !newBudget(len(object)).covers(s.root, value) {
		return errTooIntricate
	}
	return explain(s.root.Validate(value))
}

func compile(text jsontext.Value) (*jsonschema.Schema, error) {
	var doc map[string]any
	if err := jsonx.Unmarshal(text, &doc); err != nil || doc == nil {
		return nil, errors.New("the schema must be a JSON object")
	}
	if kind, ok := doc["type"].(string); ok && kind != "object" {
		return nil, errors.New(`the schema must have type "object"`)
	}
	if deeperThan(maxSchemaDepth, doc) {
		return nil, fmt.Errorf("the schema is nested more than %d deep", maxSchemaDepth)
	}
	// Generators often name a draft other than the one they write, or none, so
	// the newest draft under which the schema is valid counts.
	delete(doc, "$schema")
	var first error
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
		schema, err := compileAs(draft, doc)
		if err == nil {
			return schema, checkEffort(schema)
		}
		if first == nil {
			first = err
		}
	}
	return nil, explainSchema(first)
}

func compileAs(draft *jsonschema.Draft, doc map[string]any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseRegexpEngine(func(text string) (jsonschema.Regexp, error) { return pattern.Compile(text) })
	// Schemas come from clients too: a $ref must reach no file and no server.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(schemaURL, doc); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

// deeperThan reports whether a decoded value has parts more than depth levels down.
func deeperThan(depth int, value any) bool {
	parts, _ := value.([]any)
	if object, ok := value.(map[string]any); ok {
		parts = slices.Collect(maps.Values(object))
	}
	return slices.ContainsFunc(parts, func(part any) bool { return depth == 0 || deeperThan(depth-1, part) })
}
