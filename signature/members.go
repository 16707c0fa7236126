package signature

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
)

// startsObject reports whether the text at c begins a JSON object that stands
// for the whole reply, and so can be streamed. Only a fence may come before it.
// Any other object is found when the reply has ended.
func (p *Parser) startsObject(c *cursor) bool {
	if p.sawBrace || !c.take("{") || !p.onlyFenceBefore() {
		return false
	}
	c.run(" \t\n")
	if p.askedForJSON {
		return c.peek() == '"' || c.peek() == '}'
	}
	// With a single output, the object may be that output's value.
	if len(p.fields) == 1 || !c.take(`"`) {
		return false
	}
	s, _ := c.name(p.fields)
	return s != nil && c.take(`"`)
}

// onlyFenceBefore reports whether the preamble is blank but for a line that opens a block.
func (p *Parser) onlyFenceBefore() bool {
	text := p.preamble.String()
	if p.wrapper.mark != "" && strings.HasPrefix(strings.TrimSpace(text), p.wrapper.mark) {
		text = text[p.wrapperAt:]
	}
	return strings.TrimSpace(text) == ""
}

// isWholeReply reports whether a JSON value, found in a reply without labels,
// is an object of the fields.
func (p *Parser) isWholeReply(v jsontext.Value, reply string) bool {
	members, isObject := membersOf(v)
	if !isObject || len(p.fields) > 1 {
		return isObject
	}
	// With one field, the object may instead be its value, or a part of its text.
	f := p.fields[0].Field
	respell(members, []Field{*f})
	before, after, _ := strings.Cut(reply, string(v))
	switch {
	case members[f.Name] == nil:
		return false
	case f.Type.isJSON() && !p.askedForJSON:
		return len(members) == 1 && !named(f.Fields, f.Name)
	case f.Type.isText() && !p.askedForJSON:
		return strings.Trim(after, "`~ \t\n") == "" && len(before) <= maxHead
	}
	return true
}

// beginObject reads the rest of the reply as a JSON object of the fields.
func (p *Parser) beginObject() {
	p.values = &Parser{emit: p.emit, fields: p.fields, checker: p.checker, scanner: scanner{labelled: true, verbatim: true, inJSON: true}}
	p.object = jsonobject.NewReader(&memberReader{values: p.values})
}

// A memberReader passes each member of an object to its field. A string for a
// string or json field is taken as it is. Any other value is read like the text
// after a label, so that "3" is a number and code loses its fence.
type memberReader struct {
	values *Parser
	write  func(text string) // nil if the member is skipped
}

func (m *memberReader) Begin(name string, first byte) {
	m.write = nil
	s := m.values.fieldNamed(name)
	if s == nil || first == 'n' {
		return
	}
	isRepeat := s.seen
	m.values.begin(label{field: s})
	m.write = m.values.scan
	if first == '"' && !isRepeat && !s.Array && (s.Type == String || s.Type == Audio || s.Type == JSON) {
		exact := &stringSink{valueSink: valueSink{parser: m.values, field: s}}
		m.values.sink, m.write = exact, exact.write
	}
}

func (m *memberReader) Write(text string) {
	if m.write != nil {
		m.write(text)
	}
}

// EndItem does nothing, because a listSink finds the items itself.
func (m *memberReader) EndItem() {}

func (m *memberReader) End() {
	if _, isExact := m.values.sink.(*stringSink); isExact {
		m.values.end()
	} else {
		m.values.endValue()
	}
}

// fieldNamed returns the field of a member, whose name may be in another spelling.
func (p *Parser) fieldNamed(name string) (found *fieldState) {
	key := fold(name)
	for i := range p.fields {
		s := &p.fields[i]
		if s.Name == name {
			return s
		}
		if s.key == key && found == nil && !s.seen {
			found = s
		}
	}
	return found
}
