package signature

import (
	"fmt"
	"slices"
	"strings"
)

// A scanner is the part of a [Parser] that cuts a reply into fields. Each step
// consumes some text, or waits if the text that follows could change how it is
// read. No step depends on where a write ended, so any split gives the same result.
type scanner struct {
	position position
	pending  string // text that a step waits on; under maxHead bytes

	labelled bool            // the first label has been seen
	preamble strings.Builder // the text before it
	thinking string          // the tag that ends the thoughts being skipped
	braced   bool            // this line of the preamble may be JSON, so no label is sought in it
	sawBrace bool            // the preamble has a brace that did not start an object of the fields
	braces   int             // how many open braces have ended a line of the preamble
	verbatim bool            // all text is the value: there are no labels
	inJSON   bool            // the values are members of a JSON object

	current label // of the field being read
	sink    sink  // takes its text; nil between fields
	filled  bool  // the field has had more than white space
	margin  int   // the indent that the lines of a YAML block lose

	// internalToCome says that a text is being read before an internal field, whose
	// label then also counts after punctuation or a bracket in the middle of a line.
	internalToCome bool
	stop           stop
	// The field before was internal, so this one's label may have been a part of it.
	afterInternal bool

	wrapper      fence           // opened outside any field
	wrapperAt    int             // where in the preamble its content starts
	block        fence           // opened inside the field
	depth        int             // of blocks in blocks
	labelInBlock bool            // the block holds the label of a field that is still to come
	deferring    bool            // the rest of the reply waits for Close
	deferred     strings.Builder // that rest
}

type position int

const (
	lineStart position = iota
	afterLabel
	inLine
)

// A stop says how far the text is past the end of a sentence.
type stop int

const (
	inSentence stop = iota
	afterStop
	afterStopAndSpace
)

const (
	stops    = ".!?,;|"
	brackets = "(["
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
	p.thinking, p.pending = "", "" // drops thinking that was never closed
	if p.depth > 0 && p.labelInBlock {
		s := p.current.field
		s.fail(fmt.Errorf("%s has a code fence that is not closed on a line of its own", s.path))
	}
	p.end()
}

// step consumes n bytes of the text, or reports that it needs more.
func (p *Parser) step(text string) (n int, wait bool) {
	switch {
	case p.object != nil:
		p.object.Write(text)
		return len(text), false
	case p.thinking != "":
		return p.skipThoughts(text)
	case p.position != inLine:
		return p.head(text)
	case !p.labelled:
		return p.prose(text)
	}
	if p.internalToCome && p.depth == 0 && (p.stop == afterStopAndSpace || strings.IndexByte(brackets, text[0]) >= 0) {
		c := look(text)
		l, ok := c.label(p.fields)
		if c.undecided() {
			return 0, true
		}
		if ok && l.exact && !l.heading && l.field.Internal && !l.field.seen {
			p.begin(l)
			return c.at, false
		}
	}
	ends := "\n" // what the piece that is taken may end with
	n = len(text)
	if p.internalToCome {
		ends = "\n" + stops
		if i := strings.IndexAny(text[1:], "\n"+stops+brackets); i >= 0 {
			n = i + 1
		}
	}
	if closer := p.current.dangling; closer != "" {
		c := look(text)
		if c.take(closer) {
			p.current.dangling = ""
			return c.at, false
		} else if c.undecided() {
			return 0, true
		}
		if i := strings.IndexAny(text[1:n], closer[:1]+ends); i >= 0 {
			n = i + 1
		}
	}
	if p.stop == afterStop && text[0] == ' ' {
		n = 1
	} else if i := strings.IndexAny(text[:n], ends); i >= 0 {
		n = i + 1
	}
	p.take(text[:n])
	return n, false
}

// take passes on a piece of a value, which reaches no further than its line.
func (p *Parser) take(piece string) {
	last := piece[len(piece)-1]
	switch {
	case p.internalToCome && strings.IndexByte(stops, last) >= 0:
		p.stop = afterStop
	case p.stop == afterStop && piece == " ":
		p.stop = afterStopAndSpace
	default:
		p.stop = inSentence
	}
	if last == '\n' {
		p.position, p.current.dangling = lineStart, ""
	}
	if p.sink != nil {
		p.filled = p.filled || strings.TrimSpace(piece) != ""
		p.sink.write(piece)
	}
}

// head reads what may stand at the start of a line or of a value.
func (p *Parser) head(text string) (n int, wait bool) {
	c := look(text)
	if f, ok := c.fence(); ok {
		if !p.fence(f, text[p.marginOf(text[:c.at]):c.at], text[c.at:]) {
			return 0, true
		}
		p.position = inLine
		return c.at, false
	}
	if p.position == afterLabel && p.holdsText() && !p.verbatim && c.yamlBlock() {
		p.position, p.margin = lineStart, unknownMargin
		return c.at, false
	}
	if p.position == lineStart && !p.verbatim {
		if p.filled && p.depth == 0 && c.rule() {
			p.sink.rule(text[:c.at])
			p.position = inLine
			return c.at, false
		}
		if l, ok := c.label(p.fields); ok && !c.undecided() && p.accepts(l) {
			inDoubt := p.mayBeThought(l)
			if inDoubt && !p.closed {
				p.deferring = true
				return 0, true
			}
			if !inDoubt || !p.comesAgain(l.field, text) {
				p.begin(l)
				return c.at, false
			}
		}
	}
	if c.undecided() {
		return 0, true
	}
	if p.margin != 0 {
		c.at = 0
		c.run(" ")
		if c.undecided() {
			return 0, true
		}
		if c.peek() != '\n' || p.margin != unknownMargin {
			n = p.marginOf(text[:c.at])
		}
	}
	p.position = inLine
	return n, false
}

// marginOf returns how much of a line's start is a YAML block's indent.
func (p *Parser) marginOf(line string) int {
	indent := len(line) - len(strings.TrimLeft(line, " "))
	if p.margin == unknownMargin {
		p.margin = indent
	}
	return min(indent, p.margin)
}

// unknownMargin is that of a YAML block until its first line.
const unknownMargin = -1

func (p *Parser) holdsText() bool {
	_, ok := p.sink.(*textSink)
	return ok
}

// begin ends the current field and starts that of the label.
func (p *Parser) begin(l label) {
	s := l.field
	if p.sink != nil && s == p.current.field && !p.filled { // a heading, then the label proper
		p.current, p.position = l, afterLabel
		return
	}
	p.end()
	p.afterInternal = p.current.field != nil && p.current.field.Internal
	p.current, p.position, p.labelled = l, afterLabel, true
	switch {
	case s.seen && s.Internal:
		// The text after a repeated internal label is dropped.
	case s.seen:
		s.fail(fmt.Errorf("%s is written twice: write it once, as %s", s.path, s.form()))
	case s.Array:
		p.sink = &listSink{parser: p, field: s}
	case s.Type.isText():
		p.sink = &textSink{parser: p, field: s}
	default:
		p.sink = &valueSink{parser: p, field: s}
	}
	s.seen = true
	p.internalToCome = !p.verbatim && !s.Internal && s.Type.isText() && slices.ContainsFunc(p.fields, func(s fieldState) bool { return s.Internal && !s.seen })
}

func (p *Parser) end() {
	if p.sink != nil {
		p.sink.close()
	}
	p.sink, p.filled, p.depth, p.labelInBlock = nil, false, 0, false
	p.margin, p.internalToCome, p.stop = 0, false, inSentence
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
			p.labelInBlock = false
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
	if l, ok := c.label(p.fields); ok && !l.field.seen {
		return true
	}
	return !strings.Contains(rest, p.wrapper.mark)
}

// grow appends to b, doubling its capacity where append would add only a quarter.
func grow(b *strings.Builder, text string) {
	b.Grow(len(text))
	b.WriteString(text)
}
