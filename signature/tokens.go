package signature

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func (g *grammar) number() *float64 {
	start := g.at
	n, err := strconv.ParseFloat(g.match(numeral), 64)
	if err != nil {
		g.fail(start, "expected a number")
	}
	return &n
}

func (g *grammar) description() string {
	text, _ := g.quoted()
	return strings.TrimSpace(text)
}

func (g *grammar) required(what string) string {
	text, ok := g.quoted()
	if !ok {
		g.unexpected(what)
	}
	return text
}

// quoted reads a quoted text, in which a backslash makes the next character literal.
func (g *grammar) quoted() (string, bool) {
	start := g.space()
	if !g.take(`"`) && !g.take(`'`) {
		return "", false
	}
	var text []byte
	for ; g.at < len(g.text); g.at++ {
		if g.take(g.text[start : start+1]) {
			return string(text), true
		}
		if g.text[g.at] == '\\' && g.at+1 < len(g.text) {
			g.at++
		}
		text = append(text, g.text[g.at])
	}
	g.fail(start, "this quote is never closed")
	return "", false
}

func (g *grammar) rest() string { return g.text[g.at:] }

// space skips white space and returns the new position.
func (g *grammar) space() int {
	g.at = len(g.text) - len(strings.TrimLeftFunc(g.rest(), unicode.IsSpace))
	return g.at
}

func (g *grammar) take(s string) bool {
	found := strings.HasPrefix(g.rest(), s)
	if found {
		g.at += len(s)
	}
	return found
}

// token is take after white space, which it leaves if s does not follow.
func (g *grammar) token(s string) bool {
	start := g.at
	g.space()
	if g.take(s) {
		return true
	}
	g.at = start
	return false
}

func (g *grammar) match(re *regexp.Regexp) string {
	found := re.FindString(g.rest())
	g.at += len(found)
	return found
}

func (g *grammar) expect(s, what string) {
	if !g.token(s) {
		g.unexpected(what)
	}
}

func (g *grammar) unexpected(what string) {
	g.space()
	if g.rest() == "" {
		g.fail(g.at, "expected %s, but the text ends", what)
	} else {
		g.fail(g.at, "expected %s, found %.20q", what, g.rest())
	}
}

func (g *grammar) fail(at int, format string, args ...any) {
	if g.err == nil {
		before := g.text[:at]
		g.err = &SyntaxError{
			Line:    strings.Count(before, "\n") + 1,
			Column:  utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1,
			Problem: fmt.Sprintf(format, args...),
		}
	}
	g.at = len(g.text)
}
