package signature

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
)

// A Delta is the next part of an output field. Exactly one of Text and Value is
// set, and both may be kept. Joining a field's deltas gives its final value:
// texts and arrays append, and any other value comes once.
type Delta struct {
	Field *Field
	// Text is the next piece of a string, code or audio field. An empty string,
	// which only a reply in JSON can have, comes as a Value instead.
	Text string
	// Value is the JSON of any other field. For an array it is an array of the
	// one item that is new, or [] if the array ended with none.
	Value jsontext.Value
}

// A Parser reads one reply of a model as it arrives, in time and memory linear
// in its length. How the reply is split into writes changes only how a text is
// split into deltas. A Parser is not safe for concurrent use.
type Parser struct {
	emit    func(Delta)
	fields  []fieldState
	checker checker
	scanner
	partial string // the start of a character, or of a CRLF, that the last write cut
	closed  bool

	askedForJSON bool
	// object reads a reply that has turned out to be a JSON object, and values
	// reads its members into the same fields.
	object *jsonobject.Reader
	values *Parser
}

// A fieldState is an output field and what has been read of it.
type fieldState struct {
	*Field
	title      string
	key        string // the name, folded
	path       string // names the field in errors
	seen       bool   // its label has been read
	comesAgain bool   // its label is known to be further on
	value      jsontext.Value
	err        error
}

func (s *fieldState) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// NewJSONParser is [Signature.NewParser] for a reply to [Signature.JSONInstructions].
// Each reads both forms. They differ in how they word faults, and in how they
// read an object that could be either the reply or the value of its only field.
func (s *Signature) NewJSONParser(emit func(Delta)) *Parser {
	p := s.NewParser(emit)
	p.askedForJSON = true
	for i := range p.fields {
		p.fields[i].path = strconv.Quote(p.fields[i].Name)
	}
	return p
}

// NewParser returns a parser for one reply to [Signature.Instructions]. It calls
// emit, which may be nil, from within Write and Close, and never for an internal field.
func (s *Signature) NewParser(emit func(Delta)) *Parser {
	p := &Parser{emit: emit, fields: make([]fieldState, len(s.Outputs)), checker: checker{lenient: true}}
	for i := range s.Outputs {
		f := &s.Outputs[i]
		p.fields[i] = fieldState{Field: f, title: f.Title(), key: fold(f.Name)}
		p.fields[i].path = p.fields[i].title
	}
	return p
}

// Write takes the next piece of the reply. Text before the first label emits
// nothing, so a turn that ends in tool calls can simply be left unclosed.
func (p *Parser) Write(text string) {
	if p.closed {
		return
	}
	if p.partial != "" || !isPlain(text) {
		text = p.normalize(text)
	}
	p.scan(text)
}

// isPlain reports whether the text is ASCII without a carriage return.
func isPlain(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf || text[i] == '\r' {
			return false
		}
	}
	return true
}

// normalize returns whole, valid characters, with LF for CRLF.
func (p *Parser) normalize(text string) string {
	text = p.partial + text
	end := len(strings.TrimSuffix(text, "\r"))
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRuneInString(text[i:]) {
			end = i
		}
	}
	text, p.partial = text[:end], text[end:]
	if !utf8.ValidString(text) {
		text = string([]rune(text)) // one U+FFFD for each bad byte, however they were split
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// Close ends the reply, emits what was held back, and returns the output: a
// JSON object in the order of the fields, without the internal ones. Its error
// lists the reply's faults in words meant for the model, and quotes no value.
func (p *Parser) Close() (jsontext.Value, error) {
	if !p.closed {
		p.readToEnd()
	}
	if p.object != nil && p.object.Err() != nil {
		return nil, p.object.Err()
	}
	var out jsonobject.Object
	var faults []string
	for _, s := range p.fields {
		switch {
		case s.err != nil && s.Optional:
			faults = append(faults, s.err.Error()+" (or leave "+s.path+" out)")
		case s.err != nil:
			faults = append(faults, s.err.Error())
		case s.value == nil && !s.Optional && p.askedForJSON:
			faults = append(faults, fmt.Sprintf("%s is missing or empty: it must be %s", s.path, s.form()))
		case s.value == nil && !s.Optional:
			faults = append(faults, fmt.Sprintf("%s is missing: write a line that starts with %q, then %s", s.title, s.title+":", s.form()))
		case s.value != nil && !s.Internal:
			out.Add(s.Name, s.value)
		}
	}
	if len(faults) > 0 {
		return nil, errors.New("the reply does not fit its fields:\n- " + strings.Join(faults, "\n- "))
	}
	return out.JSON(), nil
}

// readToEnd reads whatever was waiting for more text.
func (p *Parser) readToEnd() {
	if p.object == nil {
		p.Write("\n\n") // decides whatever waits for the end of its line, or for the next
	}
	p.closed = true
	if p.object != nil {
		if p.values.holdsText() { // the reply ended inside a text, whose last piece is still held
			p.values.endValue()
		}
		return
	}
	p.finish()
	if p.labelled {
		return
	}
	// A reply with no label is a JSON object of the fields, or the value of the only field.
	text := p.preamble.String()
	if v, ok := firstJSON(text); ok && p.isWholeReply(v, text) {
		p.beginObject()
		p.object.Write(string(v))
	} else if len(p.fields) == 1 {
		p.verbatim, p.wrapper = true, fence{}
		p.begin(label{field: &p.fields[0]})
		p.scan(text)
		p.endValue()
	}
}

// endValue ends a value that was read without its label.
func (p *Parser) endValue() {
	p.scan("\n")
	p.finish()
}

func (p *Parser) send(d Delta) {
	if p.emit != nil && !d.Field.Internal {
		p.emit(d)
	}
}
