package signature

import (
	"strings"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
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
	if len(p.slots) == 1 || !c.take(`"`) {
		return false
	}
	s, _ := c.name(p.slots)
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

// beginObject reads the rest of the reply as a JSON object of the fields.
func (p *Parser) beginObject() {
	p.values = &Parser{emit: p.emit, slots: p.slots, checker: p.checker, scanner: scanner{labelled: true, verbatim: true, inMembers: true}}
	p.object = jsonobject.NewReader(&memberReader{values: p.values})
}

// A memberReader reads each member of an object as it would the text after a
// label, so that both forms of a reply are checked and streamed alike.
type memberReader struct {
	values   *Parser
	skipping bool // the member is null, or is no field
	quoting  bool // the member is a string in a json field, which is read with its quotes
}

func (m *memberReader) Begin(name string, first byte) {
	s := m.values.slotNamed(name)
	m.skipping = s == nil || first == 'n'
	if m.skipping {
		return
	}
	m.values.begin(label{slot: s})
	m.quoting = first == '"' && s.Type == JSON && !s.Array
	if m.quoting {
		m.values.scan(`"`)
	}
}

func (m *memberReader) Write(text string) {
	switch {
	case m.skipping:
	case m.quoting:
		quoted := jsonx.AppendString(nil, text)
		m.values.scan(string(quoted[1 : len(quoted)-1]))
	default:
		m.values.scan(text)
	}
}

// EndItem does nothing, as a list finds its own items.
func (m *memberReader) EndItem() {}

func (m *memberReader) End() {
	if m.skipping {
		return
	}
	if m.quoting {
		m.values.scan(`"`)
	}
	m.values.endValue()
}

// slotNamed returns the slot of a member, whose name may be in another spelling.
func (p *Parser) slotNamed(name string) (found *slot) {
	key := fold(name)
	for i := range p.slots {
		s := &p.slots[i]
		if s.Name == name {
			return s
		}
		if s.key == key && found == nil && !s.seen {
			found = s
		}
	}
	return found
}
