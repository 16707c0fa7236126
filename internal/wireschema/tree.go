package wireschema

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// A node is a JSON value whose objects keep the order of their members. Models
// write members in the schema's order. A nil node is a value that is absent.
type node struct {
	kind    jsontext.Kind
	literal string           // the JSON of a string, number, boolean or null
	names   []string         // of an object's members
	members map[string]*node // of an object
	items   []*node          // of an array
}

func newObject() *node { return &node{kind: '{', members: map[string]*node{}} }

func newArray(items ...*node) *node { return &node{kind: '[', items: items} }

func newString(text string) *node {
	return &node{kind: '"', literal: string(jsonx.AppendString(nil, text))}
}

func newStrings(texts []string) *node {
	list := newArray()
	for _, text := range texts {
		list.items = append(list.items, newString(text))
	}
	return list
}

func newLiteral(literal string) *node {
	return &node{kind: jsontext.Value(literal).Kind(), literal: literal}
}

// parse returns nil unless data is valid JSON.
func parse(data jsontext.Value) *node {
	if !data.IsValid(jsonx.Lenient) {
		return nil
	}
	return readNode(jsontext.NewDecoder(bytes.NewBuffer(data), jsonx.Lenient))
}

// readNode reads a value that is known to be valid.
func readNode(decoder *jsontext.Decoder) *node {
	kind := decoder.PeekKind()
	if kind != '{' && kind != '[' {
		literal, _ := decoder.ReadValue()
		return newLiteral(string(literal))
	}
	_, _ = decoder.ReadToken()
	n := newArray()
	if kind == '{' {
		n = newObject()
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		if kind == '[' {
			n.items = append(n.items, readNode(decoder))
		} else {
			name := readNode(decoder).text()
			n.set(name, readNode(decoder))
		}
	}
	_, _ = decoder.ReadToken()
	return n
}

func (n *node) appendJSON(dst []byte) []byte {
	switch n.kind {
	case '{':
		dst = append(dst, '{')
		for _, name := range n.names {
			dst = append(jsonx.AppendString(dst, name), ':')
			dst = append(n.members[name].appendJSON(dst), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}')
	case '[':
		dst = append(dst, '[')
		for _, item := range n.items {
			dst = append(item.appendJSON(dst), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), ']')
	}
	return append(dst, n.literal...)
}

func (n *node) String() string { return string(n.appendJSON(nil)) }

func (n *node) clone() *node { return parse(n.appendJSON(nil)) }

func (n *node) depth() int {
	deepest := 0
	for _, member := range n.members {
		deepest = max(deepest, member.depth())
	}
	for _, item := range n.items {
		deepest = max(deepest, item.depth())
	}
	return 1 + deepest
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

// text returns the text of a string, and "" for any other value.
func (n *node) text() string {
	if !n.is('"') {
		return ""
	}
	return jsonx.Unquote(jsontext.Value(n.literal))
}

// list returns the items of an array, and nothing for any other value.
func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

// texts returns a string, or the strings in an array.
func (n *node) texts() (texts []string) {
	for _, item := range append([]*node{n}, n.list()...) {
		if item.is('"') {
			texts = append(texts, item.text())
		}
	}
	return texts
}

func (n *node) get(name string) *node {
	if n == nil {
		return nil
	}
	return n.members[name]
}

func (n *node) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return n.get(name) != nil })
}

func (n *node) size() int {
	if n == nil {
		return 0
	}
	return len(n.names)
}

// all yields the members that an object has now. The loop may change the object.
func (n *node) all() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		if n == nil {
			return
		}
		for _, name := range slices.Clone(n.names) {
			if value := n.members[name]; value != nil && !yield(name, value) {
				return
			}
		}
	}
}

// set gives an object a member, and returns the object.
func (n *node) set(name string, value *node) *node {
	if n.members[name] == nil {
		n.names = append(n.names, name)
	}
	n.members[name] = value
	return n
}

// object returns a member that is an object, which it makes if need be.
func (n *node) object(name string) *node {
	if !n.get(name).is('{') {
		n.set(name, newObject())
	}
	return n.get(name)
}

// take removes a member and returns it.
func (n *node) take(name string) *node {
	value := n.get(name)
	if value != nil {
		delete(n.members, name)
		n.names = slices.DeleteFunc(n.names, func(other string) bool { return other == name })
	}
	return value
}

// renameMembers gives each member of an object a new name, in the same place.
func (n *node) renameMembers(rename func(string) string) {
	if !n.is('{') {
		return
	}
	renamed := newObject()
	for name, value := range n.all() {
		renamed.set(rename(name), value)
	}
	*n = *renamed
}
