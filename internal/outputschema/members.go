package outputschema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/schema"
	"github.com/freshet-run/freshet/signature"
)

// members builds the answer from the members of a reply's object, and emits
// each part of it as soon as that part can no longer change.
type members struct {
	schema schema.Schema
	emit   func(signature.Delta)
	seen   map[string]bool
	done   jsonobject.Object
	err    error

	// These describe the member that is being read.
	field    *signature.Field
	isString bool
	isText   bool   // it is a string, and the schema allows one, so it streams
	text     []byte // since its last item, if it is an array
	items    []jsontext.Value
}

// wholeMember is given in place of an item's index.
const wholeMember = -1

func (m *members) Begin(name string, first byte) {
	m.field = &signature.Field{Name: name, Array: first == '['}
	m.isString, m.text, m.items = first == '"', m.text[:0], nil
	m.isText = m.isString && m.schema.AllowsString(name)
	if m.seen[name] {
		m.fail("is written twice")
	}
	m.seen[name] = true
}

func (m *members) Write(text string) {
	m.text = append(m.text, text...)
	if m.isText {
		m.send(signature.Delta{Text: text})
	}
}

func (m *members) EndItem() {
	text := bytes.TrimSpace(m.text[1:]) // a bracket or a comma comes first
	m.text = m.text[:0]
	if len(text) == 0 {
		return
	}
	item := m.convert(len(m.items), text)
	m.items = append(m.items, item)
	m.send(signature.Delta{Value: jsonobject.Array(item)})
}

func (m *members) End() {
	value, sent := jsontext.Value(m.text), false
	switch {
	case m.field.Array:
		value, sent = jsonobject.Array(m.items...), len(m.items) > 0
	case m.isText:
		value, sent = jsonx.AppendString(nil, string(m.text)), len(m.text) > 0
	case m.isString:
		value = m.convert(wholeMember, jsonx.AppendString(nil, string(m.text)))
	default:
		value = m.convert(wholeMember, value)
	}
	if value == nil {
		return
	}
	m.done.Add(m.field.Name, value)
	if !sent {
		m.field.Array = value.Kind() == '['
		m.send(signature.Delta{Value: value})
	}
}

// convert returns a compact copy of a value, in the type that the schema wants.
// It returns nil for a member that is null and is to be left out.
func (m *members) convert(item int, value jsontext.Value) jsontext.Value {
	value = value.Clone()
	if value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)) != nil {
		m.fail("is not valid JSON")
		return nil
	}
	return m.schema.ConvertMember(m.field.Name, item, value)
}

func (m *members) send(delta signature.Delta) {
	if m.err == nil {
		delta.Field = m.field
		m.emit(delta)
	}
}

func (m *members) fail(problem string) {
	m.err = cmp.Or(m.err, fmt.Errorf("%.80s: %s", m.field.Name, problem))
}

// object returns the whole answer, if it is valid.
func (m *members) object() (jsontext.Value, error) {
	if m.err != nil {
		return nil, m.err
	}
	out := m.done.JSON()
	if err := m.schema.Check(out); err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), "arguments: ", "the object: "))
	}
	return out, nil
}
