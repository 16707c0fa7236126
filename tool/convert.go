package tool

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// ConvertArguments repairs arguments that a model wrote with the wrong JSON
// types, such as "3" for 3, or an array or object encoded as a string. It also
// removes a null given for an optional member that cannot be null.
//
// A value is converted only if the schema refuses it and allows one type
// besides null, and only if nothing is lost. All else stays as it was written.
// Arguments that are valid, or would still be invalid, come back unchanged.
func (t Tool) ConvertArguments(args jsontext.Value) (converted jsontext.Value, changed bool) {
	if err := t.CheckArguments(args); err == nil || errors.Is(err, errTooIntricate) {
		return args, false
	}
	schema, err := t.schema()
	if err != nil {
		return args, false
	}
	object := args
	if inner, ok := asType(bytes.TrimSpace(args), objectType); ok {
		object = inner
	}
	c := converter{rehearsal: rehearsal{stepsLeft: baseSteps + stepsPerByte*len(args)}}
	if c.document(object, present(schema)) != nil || t.CheckArguments(c.out) != nil {
		return args, false
	}
	return c.out, true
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
	rehearsal // bounds the work
	out       []byte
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
