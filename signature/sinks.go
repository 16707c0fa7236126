package signature

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// A sink makes a value of the text of one field. A line break comes only at the
// end of a write; fence lines and rules come without theirs.
type sink interface {
	write(text string)
	openBlock(line, language string)
	closeBlock(line string)
	rule(line string)
	close()
}

// unfenced is for sinks to which fences and rules mean nothing.
type unfenced struct{}

func (unfenced) openBlock(string, string) {}
func (unfenced) closeBlock(string)        {}
func (unfenced) rule(string)              {}

// A valueSink reads a value that is emitted only when it is complete.
type valueSink struct {
	unfenced
	parser *Parser
	field  *fieldState
	text   strings.Builder
}

func (v *valueSink) write(text string) { grow(&v.text, text) }

func (v *valueSink) close() {
	s, text := v.field, strings.TrimSpace(v.text.String())
	first, _, _ := strings.Cut(text, "\n")
	if text == "" || first == "null" && s.Type != Class || s.Optional && s.meansNothing(first) {
		return
	}
	if !s.Type.isJSON() && (!s.Type.isRange() || !strings.ContainsAny(first, "{[")) {
		text = strings.TrimSpace(first) // what follows is a remark
	}
	value, err := v.parser.checker.text(s.Field, text, s.path)
	if err != nil {
		s.fail(err)
		return
	}
	s.value = value
	v.parser.send(Delta{Field: s.Field, Value: value.Clone()})
}

// A stringSink takes a JSON string exactly as it is, for a string or json field.
type stringSink struct {
	valueSink
	sent int // how much has been emitted
}

// write holds back trailing white space, so that its deltas are those of a textSink.
func (e *stringSink) write(text string) {
	grow(&e.text, text)
	if trimmed := strings.TrimRightFunc(text, unicode.IsSpace); trimmed != "" {
		e.sendUpTo(e.text.Len() - len(text) + len(trimmed))
	}
}

func (e *stringSink) sendUpTo(end int) {
	if e.field.Type.isText() && end > e.sent {
		e.parser.send(Delta{Field: e.field.Field, Text: e.text.String()[e.sent:end]})
		e.sent = end
	}
}

func (e *stringSink) close() {
	s, text := e.field, e.text.String()
	e.sendUpTo(len(text))
	s.value, s.err = e.parser.checker.item(s.Field, jsonx.AppendString(nil, text), s.path)
	if s.err == nil && e.sent == 0 {
		e.parser.send(Delta{Field: s.Field, Value: s.value.Clone()})
	}
}

// A textSink streams a string or code. Its deltas are slices of the one buffer
// that becomes the value, so they cost no allocation and cannot differ from it.
type textSink struct {
	parser *Parser
	field  *fieldState
	text   strings.Builder // from the first character that is not white space
	sent   int             // how much has been emitted
	end    int             // where trailing white space starts
	state  textState
	inner  [2]int // where the content of the first block starts and ends
}

type textState int

const (
	keepingFences   textState = iota // fences are a part of the text
	inDroppedFences                  // in a block whose fences are dropped
	afterCode                        // after a block of code, where prose is dropped
	inFirstBlock                     // in a block that starts a string, and may be all of it
	afterFirstBlock                  // after that block
)

func (t *textSink) write(text string) {
	switch {
	case t.state == afterCode:
		return
	case t.end > 0:
	case t.field.Type == Code && (t.state == inDroppedFences || t.parser.inJSON):
		// Blank lines at the start go, and the first line keeps its indent.
		if strings.HasSuffix(text, "\n") && strings.TrimSpace(text) == "" {
			t.text.Reset()
			return
		}
	default:
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	grow(&t.text, text)
	trimmed := len(strings.TrimRightFunc(text, unicode.IsSpace))
	if trimmed == 0 {
		return
	}
	t.end = t.text.Len() - len(text) + trimmed
	if t.state == afterFirstBlock {
		t.state = keepingFences
	}
	if t.state != inFirstBlock && (t.sent > 0 || !t.mayBeDropped()) {
		t.flush()
	}
}

func (t *textSink) flush() {
	if t.end > t.sent {
		t.parser.send(Delta{Field: t.field.Field, Text: t.text.String()[t.sent:t.end]})
		t.sent = t.end
	}
}

// mayBeDropped reports whether the text so far may turn out to be no part of the
// value: a word for nothing, or a line that introduces a block of code.
func (t *textSink) mayBeDropped() bool {
	if t.end > maxHead {
		return false
	}
	text := t.text.String()[:t.end]
	if t.field.Type == Code && t.state == keepingFences && !strings.Contains(text, "\n") {
		return true
	}
	return t.matchesNoValue(text, strings.HasPrefix)
}

// matchesNoValue reports whether the text matches a word that means that the
// field has no value. In JSON no string means that.
func (t *textSink) matchesNoValue(text string, match func(word, text string) bool) bool {
	if t.parser.inJSON {
		return false
	}
	if !t.field.Optional {
		return match("null", text) || match("undefined", text)
	}
	text = strings.ToLower(text)
	return slices.ContainsFunc(noValueWords, func(word string) bool { return match(word, text) || match(word+".", text) })
}

// isPlainLanguage reports whether a fence only wraps text.
func isPlainLanguage(language string) bool {
	return slices.Contains([]string{"", "text", "txt", "plain", "plaintext", "markdown", "md"}, strings.ToLower(language))
}

func (t *textSink) openBlock(line, language string) {
	isCode := t.field.Type == Code
	if isCode && t.sent == 0 && t.state == keepingFences && strings.HasSuffix(t.text.String()[:t.end], ":") {
		t.text.Reset()
		t.end = 0
	}
	switch {
	case t.state == afterCode, t.end == 0 && (isCode || isPlainLanguage(language)):
		t.state = inDroppedFences
	case t.end == 0:
		t.state = inFirstBlock
		t.write(line)
		t.inner[0] = t.text.Len()
	default:
		t.write(line)
	}
}

func (t *textSink) closeBlock(line string) {
	switch {
	case t.state == inDroppedFences && t.field.Type == Code:
		t.state = afterCode
	case t.state == inDroppedFences:
		t.state = keepingFences
	case t.state == inFirstBlock:
		t.inner[1] = t.text.Len()
		t.write(line)
		t.state = afterFirstBlock
	default:
		t.write(line)
	}
}

// rule treats a rule like white space: it counts only if more text follows.
func (t *textSink) rule(line string) {
	if t.state != afterCode && t.text.Len() > 0 {
		grow(&t.text, line)
	}
}

func (t *textSink) close() {
	text := t.text.String()[:t.end]
	switch t.state {
	case inFirstBlock:
		text = strings.TrimSpace(t.text.String()[t.inner[0]:])
	case afterFirstBlock:
		text = strings.TrimSpace(t.text.String()[t.inner[0]:t.inner[1]])
	}
	s := t.field
	if text == "" && !t.parser.inJSON || t.sent == 0 && t.matchesNoValue(text, func(word, text string) bool { return word == text }) {
		return
	}
	if s.Type != Code && endsThoughts(text) {
		s.fail(fmt.Errorf("%s was begun while thinking: write the fields only afterwards", s.path))
	}
	if rest := text[t.sent:]; rest != "" {
		t.parser.send(Delta{Field: s.Field, Text: rest})
	} else if text == "" {
		t.parser.send(Delta{Field: s.Field, Value: jsonx.AppendString(nil, "")})
	}
	value, err := t.parser.checker.text(s.Field, text, s.path)
	s.value = value
	s.fail(err)
}
