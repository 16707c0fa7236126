package signature

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/freshet-run/freshet/internal/jsonobject"
)

// prose reads the preamble. The first label may stand in the middle of a line
// there, if it is spelled exactly.
func (p *Parser) prose(text string) (n int, wait bool) {
	c := look(text)
	before := p.preamble.String()
	if text[0] == '<' && !p.braced {
		startsLine := strings.HasSuffix(strings.TrimRight(before, blank), "\n") || strings.TrimRight(before, blank) == ""
		for _, tags := range jsonobject.ThinkingTags {
			if startsLine && c.take(tags.Open) {
				p.thinking = tags.Close
				return c.at, false
			}
			if c.take(tags.Close + "\n") { // some chat templates write the opening tag themselves
				p.preamble.Reset()
				p.position, p.wrapper, p.braces, p.sawBrace = lineStart, fence{}, 0, false
				return c.at, false
			}
		}
	}
	if p.startsObject(&c) {
		p.beginObject()
		return 0, false
	}
	// With a single output, a long text is more likely its value than a preamble.
	inDoubt := p.braced || p.wrapper.mark != "" || p.braces > 0 || len(p.fields) == 1 && len(before) > maxHead
	if b := text[0]; !inDoubt && (b == '*' || 'A' <= b && b <= 'Z') && mayPrecedeLabel(before) {
		if l, ok := c.label(p.fields); ok && !c.undecided() && l.exact && !l.heading {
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
		if strings.HasSuffix(before, "{") {
			p.braces++
		}
	case '{':
		p.braced, p.sawBrace = true, true
	case '"':
		p.braced = true
	case '}':
		p.braces = max(p.braces-1, 0)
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

// mayPrecedeLabel reports whether a title that follows text in its line stands by
// itself, as in "Sure! Plan:", and does not end a phrase, as in "Marketing Plan:".
func mayPrecedeLabel(text string) bool {
	trimmed := strings.TrimRight(text, blank)
	last, _ := utf8.DecodeLastRuneInString(trimmed)
	if len(trimmed) == len(text) {
		return text == "" || strings.ContainsRune(".!?:。！？：，\n", last)
	}
	return !unicode.IsLetter(last) && !unicode.IsDigit(last)
}

// endsThoughts reports whether a line of the text closes thoughts that began before it.
func endsThoughts(text string) bool {
	return slices.ContainsFunc(jsonobject.ThinkingTags, func(tags struct{ Open, Close string }) bool {
		return strings.Contains(text, "\n"+tags.Close) && !strings.Contains(text, tags.Open)
	})
}
