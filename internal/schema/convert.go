package schema

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// Convert repairs the values of an object that have the wrong JSON type, and
// removes nulls that the schema refuses. An object that is valid, or would still
// be invalid, comes back unchanged.
func (s Schema) Convert(text jsontext.Value) (converted jsontext.Value, changed bool) {
	if err := s.Check(text); err == nil || errors.Is(err, errTooIntricate) {
		return text, false
	}
	object := text
	if inner, ok := asType(bytes.TrimSpace(text), objectType); ok {
		object = inner
	}
	c := converter{budget: newBudget(len(text))}
	if c.document(object, present(s.root)) != nil || s.Check(c.out) != nil {
		return text, false
	}
	return c.out, true
}

// ConvertMember is [Schema.Convert] for one member of an object that is still
// arriving, so it does not validate. If item is not negative, the value is that
// item of the member's array. The result is nil for a null that is removed.
func (s Schema) ConvertMember(name string, item int, value jsontext.Value) jsontext.Value {
	c := converter{budget: newBudget(len(value))}
	// The other members are not known yet, so no variant of the object is chosen.
	schemas, declared := c.memberSchemas(c.applying(present(s.root), nil), name)
	if item >= 0 {
		schemas = c.itemSchemas(c.applying(schemas, []any{}), item)
	} else if declared && value.Kind() == 'n' && c.allowedTypes(schemas...)&nullType == 0 {
		return nil
	}
	if c.document(value, schemas) != nil {
		return value
	}
	return c.out
}

// AllowsString reports whether the named member may be a string. If so,
// [Schema.ConvertMember] never changes one.
func (s Schema) AllowsString(name string) bool {
	c := converter{budget: newBudget(0)}
	schemas, _ := c.memberSchemas(c.applying(present(s.root), nil), name)
	return c.allowedTypes(schemas...)&stringType != 0
}

var plainInteger = regexp.MustCompile(`^-?[0-9]+$`)

// asType returns a JSON value as the wanted type, if that loses nothing.
func asType(raw jsontext.Value, want typeSet) (jsontext.Value, bool) {
	if want == stringType && kindTypes[raw.Kind()]&(numberType|booleanType) != 0 {
		return jsonx.AppendString(nil, string(raw)), true
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	inner := jsontext.Value(bytes.TrimSpace(text))
	if err != nil || !inner.IsValid() {
		return nil, false
	}
	if want == integerType {
		return inner, plainInteger.Match(inner)
	}
	return inner, kindTypes[inner.Kind()] == want
}

// A converter copies JSON text, converting the values of a wrong type.
type converter struct {
	*budget
	out []byte
}

// A source is JSON text that is being read.
type source struct {
	*jsontext.Decoder
	text []byte
	used int64
}

// take returns the text that has been read since it was last called.
func (s *source) take() []byte {
	taken := s.text[s.used:s.InputOffset()]
	s.used = s.InputOffset()
	return taken
}

// document copies a whole JSON text. One that repeats a member is an error.
func (c *converter) document(text []byte, schemas []*jsonschema.Schema) error {
	c.stepsLeft -= len(text)
	var value any
	if err := jsonx.Unmarshal(text, &value); err != nil {
		return err
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true))
	return c.value(&source{Decoder: decoder, text: text}, value, schemas)
}

// value copies the next value of in, which is also given decoded.
func (c *converter) value(in *source, value any, schemas []*jsonschema.Schema) error {
	if c.stepsLeft < 0 {
		return errTooIntricate
	}
	switch value := value.(type) {
	case map[string]any:
		return c.object(in, value, c.applying(schemas, value))
	case []any:
		return c.array(in, value, c.applying(schemas, value))
	}
	raw, err := in.ReadValue()
	if err != nil {
		return err
	}
	c.out = append(c.out, in.take()...)
	allowed := c.allowedTypes(schemas...)
	if allowed&typeOf(value) != 0 {
		return nil
	}
	converted, ok := asType(raw, allowed&^nullType)
	if !ok {
		return nil
	}
	c.out = c.out[:len(c.out)-len(raw)]
	return c.document(converted, schemas)
}

func (c *converter) object(in *source, object map[string]any, schemas []*jsonschema.Schema) error {
	if err := c.delimiter(in, '{'); err != nil {
		return err
	}
	for kept := 0; in.PeekKind() == '"'; {
		token, err := in.ReadToken()
		if err != nil {
			return err
		}
		name, label := token.String(), in.take()
		ofMember, declared := c.memberSchemas(schemas, name)
		if declared && object[name] == nil && c.allowedTypes(ofMember...)&nullType == 0 {
			if err := in.SkipValue(); err != nil {
				return err
			}
			in.take()
			continue
		}
		if rest, hasComma := bytes.CutPrefix(bytes.TrimSpace(label), []byte(",")); hasComma && kept == 0 {
			label = bytes.TrimSpace(rest)
		}
		c.out = append(c.out, label...)
		kept++
		if err := c.value(in, object[name], ofMember); err != nil {
			return err
		}
	}
	return c.delimiter(in, '}')
}

func (c *converter) array(in *source, items []any, schemas []*jsonschema.Schema) error {
	if err := c.delimiter(in, '['); err != nil {
		return err
	}
	for i, item := range items {
		if err := c.value(in, item, c.itemSchemas(schemas, i)); err != nil {
			return err
		}
	}
	return c.delimiter(in, ']')
}

// delimiter copies a bracket or a brace. The text and its decoded form can
// disagree on what comes next only where a member is repeated.
func (c *converter) delimiter(in *source, want jsontext.Kind) error {
	if in.PeekKind() != want {
		return jsontext.ErrDuplicateName
	}
	_, err := in.ReadToken()
	c.out = append(c.out, in.take()...)
	return err
}

// memberSchemas returns the schemas that an object's member must match, and
// whether the member is one of the declared properties.
func (c *converter) memberSchemas(ofObject []*jsonschema.Schema, name string) (schemas []*jsonschema.Schema, declared bool) {
	for _, s := range ofObject {
		c.stepsLeft--
		declared = declared || s.Properties[name] != nil
		schemas = append(schemas, without(c.ofMember(s, name), s.UnevaluatedProperties)...)
	}
	return schemas, declared
}

// itemSchemas returns the schemas that an array's item must match.
func (c *converter) itemSchemas(ofArray []*jsonschema.Schema, index int) (schemas []*jsonschema.Schema) {
	for _, s := range ofArray {
		c.stepsLeft--
		schemas = append(schemas, without(ofItem(s, index), s.Contains, s.UnevaluatedItems)...)
	}
	return schemas
}

func without(schemas []*jsonschema.Schema, unwanted ...*jsonschema.Schema) []*jsonschema.Schema {
	return slices.DeleteFunc(schemas, func(s *jsonschema.Schema) bool { return slices.Contains(unwanted, s) })
}
