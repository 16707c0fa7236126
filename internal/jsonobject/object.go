// Package jsonobject reads and writes JSON objects whose members keep their
// order. Its [Reader] reads an object while the text is still arriving.
package jsonobject

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// A Member is a name and its value.
type Member struct {
	Name  string
	Value jsontext.Value
}

// An Object is a list of members.
type Object []Member

// Parse reads a text that starts with "{". The values stay as they were written.
func Parse(text jsontext.Value, opts jsontext.Options) (Object, error) {
	in := jsontext.NewDecoder(bytes.NewBuffer(text), opts)
	var object Object
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != '}' {
		var name, value jsontext.Value
		name, err = in.ReadValue()
		if err == nil {
			key := jsonx.Unquote(name)
			value, err = in.ReadValue()
			object.Add(key, value.Clone())
		}
	}
	return object, err
}

// Add appends a member.
func (o *Object) Add(name string, value jsontext.Value) { *o = append(*o, Member{name, value}) }

// JSON returns the text of the object.
func (o Object) JSON() jsontext.Value {
	text := jsontext.Value("{")
	for _, m := range o {
		text = append(jsonx.AppendString(text, m.Name), ':')
		text = append(append(text, m.Value...), ',')
	}
	return append(bytes.TrimSuffix(text, []byte(",")), '}')
}

// Array returns the text of an array of the items.
func Array(items ...jsontext.Value) jsontext.Value {
	text := jsontext.Value("[")
	for _, item := range items {
		text = append(append(text, item...), ',')
	}
	return append(bytes.TrimSuffix(text, []byte(",")), ']')
}
