package config

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// A customType is a type that decodes itself and gives its own JSON Schema.
type customType interface {
	decode(*decoder, *node) error
	schema() *jsonschema.Schema
}

// named is a mapping whose keys the user chooses, in the order of the file.
type named[T any] []entry[T]

type entry[T any] struct {
	name  string
	value T
	node  *node
}

func (m *named[T]) decode(d *decoder, n *node) error {
	if n.kind != mapKind {
		return n.errorf(`must be a mapping of names, each followed by ":"`)
	}
	*m = make(named[T], len(n.children))
	for i, child := range n.children {
		if child.key == "" {
			return n.errorAt(child.line, "a name is empty")
		}
		(*m)[i] = entry[T]{name: child.key, node: child}
		if err := d.into(child, &(*m)[i].value); err != nil {
			return err
		}
	}
	return nil
}

func (*named[T]) schema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(reflect.TypeFor[T](), field{})}
}

func (m named[T]) names() []string {
	names := make([]string, len(m))
	for i, e := range m {
		names[i] = e.name
	}
	return names
}

func (m named[T]) byName() map[string]T {
	values := make(map[string]T, len(m))
	for _, e := range m {
		values[e.name] = e.value
	}
	return values
}

// A toolSet is tools by name, or a list of them as OpenAI's API takes it, in
// which the entries have no name.
type toolSet struct{ named[toolSpec] }

func (s *toolSet) decode(d *decoder, n *node) error {
	if n.kind != listKind {
		return s.named.decode(d, n)
	}
	var list []toolSpec
	err := d.into(n, &list)
	for _, spec := range list {
		s.named = append(s.named, entry[toolSpec]{value: spec, node: spec.node})
	}
	return err
}

func (s *toolSet) schema() *jsonschema.Schema {
	return anyOf(s.named.schema(), schemaOf(reflect.TypeFor[[]toolSpec](), field{}))
}

// A toolRef is a tool's name, or its whole definition.
type toolRef struct {
	name   string
	inline *toolSpec
	node   *node
}

func (r *toolRef) decode(d *decoder, n *node) error {
	r.node = n
	if n.kind == mapKind {
		return d.into(n, &r.inline)
	}
	return d.into(n, &r.name)
}

func (*toolRef) schema() *jsonschema.Schema {
	return anyOf(&jsonschema.Schema{Type: "string"}, schemaOf(reflect.TypeFor[toolSpec](), field{}))
}

// A functionKey is JavaScript, or the definition that OpenAI's format nests.
type functionKey struct {
	source     *node
	definition *functionSpec
}

func (f *functionKey) decode(d *decoder, n *node) error {
	if n.isScalar() {
		f.source = n // unexpanded, as ${…} is JavaScript too
		return nil
	}
	return d.into(n, &f.definition)
}

func (*functionKey) schema() *jsonschema.Schema {
	return anyOf(&jsonschema.Schema{Type: "string"}, schemaOf(reflect.TypeFor[functionSpec](), field{}))
}

// definition returns the part of a tool that the model sees, and where it is.
func (s toolSpec) definition() (functionSpec, *node) {
	if s.Function.definition != nil {
		return *s.Function.definition, s.at("function")
	}
	return s.functionSpec, s.node
}
