package signature

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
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

// A valueSink reads a value that is of use only when complete.
type valueSink struct {
	unfenced
	parser *Parser
	slot   *slot
	text   strings.Builder
}

func (v *valueSink) write(text string) { grow(&v.text, text) }

func (v *valueSink) close() {
	s, text := v.slot, strings.TrimSpace(v.text.String())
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

// A textSink streams a string or code. Its deltas are slices of the one buffer
// that becomes the value, so they cost no allocation and cannot differ from it.
type textSink struct {
	parser *Parser
	slot   *slot
	text   strings.Builder // from the first character that is not white space
	sent   int             // how much has been emitted
	end    int             // where trailing white space starts
	state  textState
	inner  [2]int // where the content of a held block starts and ends
}

type textState int

const (
	flowing   textState = iota // fences are a part of the text
	unwrapped                  // in a block whose fences are dropped
	outside                    // after a block of code, where prose is dropped
	holding                    // in a block that starts a string, and may be all of it
	held                       // after that block
)

func (t *textSink) write(text string) {
	switch {
	case t.state == outside:
		return
	case t.end > 0:
	case t.slot.Type == Code && (t.state == unwrapped || t.parser.inMembers):
		// Blank lines at the start go, and the first line keeps its indent.
		if strings.HasSuffix(text, "\n") && strings.TrimSpace(text) == "" {
			t.text.Reset()
			return
		}
	default:
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	grow(&t.text, text)
	solid := len(strings.TrimRightFunc(text, unicode.IsSpace))
	if solid == 0 {
		return
	}
	t.end = t.text.Len() - len(text) + solid
	if t.state == held {
		t.state = flowing
	}
	if t.state != holding && (t.sent > 0 || !t.mayVanish()) {
		t.flush()
	}
}

func (t *textSink) flush() {
	if t.end > t.sent {
		t.parser.send(Delta{Field: t.slot.Field, Text: t.text.String()[t.sent:t.end]})
		t.sent = t.end
	}
}

// mayVanish reports whether the text so far may turn out to be no part of the
// value: a word for nothing, or a line that introduces a block of code.
func (t *textSink) mayVanish() bool {
	if t.end > maxHead {
		return false
	}
	text := t.text.String()[:t.end]
	if t.slot.Type == Code && t.state == flowing && !strings.Contains(text, "\n") {
		return true
	}
	return t.compare(text, strings.HasPrefix)
}

// compare holds the text against each word that would mean that the field has no value.
func (t *textSink) compare(text string, match func(word, text string) bool) bool {
	if !t.slot.Optional {
		return match("null", text) || match("undefined", text)
	}
	text = strings.ToLower(text)
	return slices.ContainsFunc(nothing, func(word string) bool { return match(word, text) || match(word+".", text) })
}

// isPlainLanguage reports whether a fence only wraps text.
func isPlainLanguage(language string) bool {
	return slices.Contains([]string{"", "text", "txt", "plain", "plaintext", "markdown", "md"}, strings.ToLower(language))
}

func (t *textSink) openBlock(line, language string) {
	isCode := t.slot.Type == Code
	if isCode && t.sent == 0 && t.state == flowing && strings.HasSuffix(t.text.String()[:t.end], ":") {
		t.text.Reset()
		t.end = 0
	}
	switch {
	case t.state == outside, t.end == 0 && (isCode || isPlainLanguage(language)):
		t.state = unwrapped
	case t.end == 0:
		t.state = holding
		t.write(line)
		t.inner[0] = t.text.Len()
	default:
		t.write(line)
	}
}

func (t *textSink) closeBlock(line string) {
	switch {
	case t.state == unwrapped && t.slot.Type == Code:
		t.state = outside
	case t.state == unwrapped:
		t.state = flowing
	case t.state == holding:
		t.inner[1] = t.text.Len()
		t.write(line)
		t.state = held
	default:
		t.write(line)
	}
}

// rule treats a rule like white space: it counts only if more text follows.
func (t *textSink) rule(line string) {
	if t.state != outside && t.text.Len() > 0 {
		grow(&t.text, line)
	}
}

func (t *textSink) close() {
	text := t.text.String()[:t.end]
	switch t.state {
	case holding:
		text = strings.TrimSpace(t.text.String()[t.inner[0]:])
	case held:
		text = strings.TrimSpace(t.text.String()[t.inner[0]:t.inner[1]])
	}
	s := t.slot
	if text == "" || t.sent == 0 && t.compare(text, func(word, text string) bool { return word == text }) {
		return
	}
	if s.Type != Code && endsThoughts(text) {
		s.fail(fmt.Errorf("%s was begun while thinking: write the fields only afterwards", s.path))
	}
	if rest := text[t.sent:]; rest != "" {
		t.parser.send(Delta{Field: s.Field, Text: rest})
	}
	value, err := t.parser.checker.text(s.Field, text, s.path)
	s.value = value
	s.fail(err)
}
