package tool

import (
	"errors"
	"fmt"
	"regexp"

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

var portableName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)

// compiled maps the text of a schema to its compiled form, so that a Tool can
// be a plain value and still be compiled once.
var compiled, _ = lru.New[string, *jsonschema.Schema](4096)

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

// CheckArguments reports how args departs from the tool's Parameters, in a few
// words that a model can act on.
func (t Tool) CheckArguments(args jsontext.Value) error {
	schema, err := t.schema()
	if err != nil {
		return err
	}
	var value any
	if err := jsonx.Unmarshal(args, &value); err != nil {
		return explainDecoding(err)
	}
	if _, ok := value.(map[string]any); !ok {
		return errors.New("the arguments must be a JSON object")
	}
	if schema == nil {
		return nil
	}
	if dry := (rehearsal{stepsLeft: baseSteps + stepsPerByte*len(args)}); !dry.fits(schema, value) {
		return errTooIntricate
	}
	return explain(schema.Validate(value))
}

// schema returns the compiled Parameters, or nil if there are none.
func (t Tool) schema() (*jsonschema.Schema, error) {
	if len(t.Parameters) == 0 {
		return nil, nil
	}
	if len(t.Parameters) > maxSchemaBytes {
		return nil, fmt.Errorf("the schema is larger than %d bytes", maxSchemaBytes)
	}
	text := string(t.Parameters)
	if schema, ok := compiled.Get(text); ok {
		return schema, nil
	}
	schema, err := compile(t.Parameters)
	if err == nil {
		compiled.Add(text, schema)
	}
	return schema, err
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

func deeperThan(depth int, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if depth == 0 || deeperThan(depth-1, member) {
				return true
			}
		}
	case []any:
		for _, item := range value {
			if depth == 0 || deeperThan(depth-1, item) {
				return true
			}
		}
	}
	return false
}
