package signature

import (
	"fmt"
	"strings"
)

// A scanner is the part of a [Parser] that cuts a reply into fields. Each step
// takes some text or, if what follows could change its mind, waits. No step
// decides by where a write ended, which is why splitting does not matter.
type scanner struct {
	position position
	pending  string // text that a step waits on; under maxHead bytes

	labelled bool            // the first label has been seen
	preamble strings.Builder // the text before it
	thinking string          // the tag that ends the thoughts being skipped
	braced   bool            // the preamble may be JSON, in whose strings no label is sought
	verbatim bool            // all text is the value: there are no labels

	current label // of the field being read
	sink    sink  // takes its text; nil between fields
	filled  bool  // the field has had more than white space

	wrapper   fence           // opened outside any field
	wrapperAt int             // where in the preamble its content starts
	block     fence           // opened inside the field
	depth     int             // of blocks in blocks
	swallowed bool            // the block holds the label of a field that is still to come
	deferring bool            // the rest of the reply waits for Close
	deferred  strings.Builder // that rest
}

type position int

const (
	lineStart position = iota
	afterLabel
	inLine
)

func (p *Parser) scan(text string) {
	if p.pending != "" {
		text, p.pending = p.pending+text, ""
	}
	for text != "" {
		if p.deferring {
			grow(&p.deferred, text)
			return
		}
		n, wait := p.step(text)
		if wait && !p.deferring {
			p.pending = text
			return
		}
		text = text[n:]
	}
}

// finish reads what was deferred and ends the last field.
func (p *Parser) finish() {
	if p.deferring {
		p.deferring = false
		p.scan(p.deferred.String())
	}
	p.thinking, p.pending = "", "" // thoughts that never ended
	if p.depth > 0 && p.swallowed {
		s := p.current.slot
		s.fail(fmt.Errorf("%s has a code fence that is not closed on a line of its own", s.title))
	}
	p.end()
}

func (p *Parser) step(text string) (n int, wait bool) {
	switch {
	case p.thinking != "":
		return p.skipThoughts(text)
	case p.position != inLine:
		return p.head(text)
	case !p.labelled:
		return p.prose(text)
	}
	n = len(text)
	if closer := p.current.dangling; closer != "" {
		c := look(text)
		if c.take(closer) {
			p.current.dangling = ""
			return c.at, false
		} else if c.undecided() {
			return 0, true
		}
		if i := strings.IndexAny(text[1:], closer[:1]+"\n"); i >= 0 {
			n = i + 1
		}
	}
	if i := strings.IndexByte(text[:n], '\n'); i >= 0 {
		n, p.position, p.current.dangling = i+1, lineStart, ""
	}
	if p.sink != nil {
		p.filled = p.filled || strings.TrimSpace(text[:n]) != ""
		p.sink.write(text[:n])
	}
	return n, false
}

// head reads what may stand at the start of a line or of a value.
func (p *Parser) head(text string) (n int, wait bool) {
	c := look(text)
	if f, ok := c.fence(); ok {
		if !p.fence(f, text[:c.at], text[c.at:]) {
			return 0, true
		}
		p.position = inLine
		return c.at, false
	}
	if p.position == lineStart && !p.verbatim {
		if p.filled && p.depth == 0 && c.rule() {
			p.sink.rule(text[:c.at])
			p.position = inLine
			return c.at, false
		}
		if l, ok := c.label(p.slots); ok && !c.undecided() && p.accepts(l) {
			p.begin(l)
			p.expect(len(text) / len(p.slots)) // its share of a reply that came whole
			return c.at, false
		}
	}
	if c.undecided() {
		return 0, true
	}
	p.position = inLine
	return 0, false
}

// accepts decides whether something in the shape of a label is one.
func (p *Parser) accepts(l label) bool {
	if p.sink == nil {
		// Amid a code block it is more likely a part of an unlabelled value.
		inBlock := !p.labelled && len(p.slots) == 1 && p.wrapper.mark != ""
		isCode := !l.exact && !isPlainLanguage(p.wrapper.info) && p.wrapper.info != "yaml"
		return !inBlock || !isCode && p.preamble.Len() <= p.wrapperAt+maxGap
	}
	s, was := p.current.slot, p.current
	if p.depth > 0 {
		p.swallowed = p.swallowed || !l.slot.seen
		return false
	}
	// Prose and lists have bullets, headings and indented lines of their own,
	// while a model writes all its labels alike.
	unlike := l.listed && !was.listed || l.heading && !was.heading || l.indent > was.indent+1
	prose := s.Type.isText() || s.Array || s.Type.isJSON()
	switch {
	case l.slot.Internal && !l.slot.seen, l.slot == s && !p.filled && !unlike:
		return true
	case unlike && prose:
		return false
	case l.slot.seen && !l.slot.Internal:
		return s.Array || !s.Type.isText() // a text may quote a label, as a drafted email does its subject
	}
	return true
}

// maxGap is the white space allowed between a fence line and a label that is first in its block.
const maxGap = 2

func (p *Parser) begin(l label) {
	s := l.slot
	if p.sink != nil && s == p.current.slot && !p.filled { // a heading, then the label proper
		p.current, p.position = l, afterLabel
		return
	}
	p.end()
	p.current, p.position, p.labelled = l, afterLabel, true
	switch {
	case s.seen && s.Internal:
		// More thoughts, which go nowhere.
	case s.seen:
		s.fail(fmt.Errorf("%s is written twice: write it once, as %s", s.title, s.form()))
	case s.Array:
		p.sink = &listSink{parser: p, slot: s}
	case s.Type.isText():
		p.sink = &textSink{parser: p, slot: s}
	default:
		p.sink = &valueSink{parser: p, slot: s}
	}
	s.seen = true
}

// expect makes room for that much of the field that has begun, if it is a text.
func (p *Parser) expect(size int) {
	if t, ok := p.sink.(*textSink); ok {
		t.text.Grow(size)
	}
}

func (p *Parser) end() {
	if p.sink != nil {
		p.sink.close()
	}
	p.sink, p.filled, p.depth, p.swallowed = nil, false, 0, false
}

// fence handles a fence line, or reports that only the rest of the reply can tell how.
func (p *Parser) fence(f fence, line, rest string) bool {
	switch {
	case p.sink == nil:
		if !p.labelled {
			grow(&p.preamble, line)
		}
		if p.wrapper.mark == "" {
			p.wrapper, p.wrapperAt = f, p.preamble.Len()
		} else if f.info == "" && f.matches(p.wrapper) {
			p.wrapper = fence{}
		}
	case p.depth > 0:
		if f.matches(p.block) && f.info != "" {
			p.depth++
		} else if f.matches(p.block) {
			p.depth--
		}
		if p.depth > 0 {
			p.sink.write(line)
		} else {
			p.swallowed = false
			p.sink.closeBlock(line)
		}
	default:
		// Inside a wrapper, a bare fence may end it or open a block.
		if f.info == "" && f.matches(p.wrapper) && p.position == lineStart {
			if !p.closed {
				p.deferring = true
				return false
			}
			if p.endsWrapper(rest) {
				p.wrapper = fence{}
				p.end()
				return true
			}
		}
		p.block, p.depth, p.filled = f, 1, true
		p.sink.openBlock(line, f.info)
	}
	return true
}

// endsWrapper reports whether the text after a bare fence is not a block's content.
func (p *Parser) endsWrapper(rest string) bool {
	c := look(strings.TrimLeft(rest, " \t\n"))
	if _, ok := c.fence(); ok {
		return true
	}
	if l, ok := c.label(p.slots); ok && !l.slot.seen {
		return true
	}
	return !strings.Contains(rest, p.wrapper.mark)
}

var thinkTags = [][2]string{{"<think>", "</think>"}, {"<thinking>", "</thinking>"}}

// prose reads the preamble. The first label may stand in the middle of a line
// there, if it is spelled exactly.
func (p *Parser) prose(text string) (n int, wait bool) {
	c := look(text)
	before := p.preamble.String()
	if text[0] == '<' && !p.braced {
		startsLine := strings.HasSuffix(strings.TrimRight(before, blank), "\n") || strings.TrimRight(before, blank) == ""
		for _, tags := range thinkTags {
			if startsLine && c.take(tags[0]) {
				p.thinking = tags[1]
				return c.at, false
			}
			if c.take(tags[1] + "\n") { // some chat templates write the opening tag themselves
				p.preamble.Reset()
				p.position, p.wrapper = lineStart, fence{}
				return c.at, false
			}
		}
	}
	startsWord := before == "" || !isAlphanumeric(before[len(before)-1]) && before[len(before)-1] != '*'
	if b := text[0]; startsWord && !p.braced && p.wrapper.mark == "" && (b == '*' || 'A' <= b && b <= 'Z') {
		if l, ok := c.label(p.slots); ok && !c.undecided() && l.exact && !l.heading {
			l.listed = false
			p.begin(l)
			return c.at, false
		}
	}
	if c.undecided() {
		return 0, true
	}
	switch text[0] {
	case '\n':
		p.position, p.braced = lineStart, false
	case '{', '"':
		p.braced = true
	}
	grow(&p.preamble, text[:1])
	return 1, false
}

func (p *Parser) skipThoughts(text string) (n int, wait bool) {
	if i := strings.Index(text, p.thinking); i >= 0 {
		n, p.thinking, p.position = i+len(p.thinking), "", lineStart
		return n, false
	}
	n = max(0, len(text)-len(p.thinking)+1) // the rest may be the start of the tag
	return n, n == 0
}

// grow appends to b, doubling its room where append would add only a quarter.
func grow(b *strings.Builder, text string) {
	b.Grow(len(text))
	b.WriteString(text)
}
