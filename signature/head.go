package signature

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxHead is the longest label or fence line. It bounds the text that is held
// back, and read again, while it might still become one.
const maxHead = 200

// A cursor reads the start of a line of which only a part may have arrived.
type cursor struct {
	text  string
	at    int
	short bool // a read reached the end, so more text could change the outcome
}

func look(text string) cursor { return cursor{text: text[:min(len(text), maxHead)]} }

// undecided reports whether what was read must be read again with more text.
func (c *cursor) undecided() bool { return c.short && len(c.text) < maxHead }

// peek returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	if c.at == len(c.text) {
		c.short = true
		return 0
	}
	return c.text[c.at]
}

func (c *cursor) take(s string) bool {
	start := c.at
	for i := range len(s) {
		if c.peek() != s[i] {
			c.at = start
			return false
		}
		c.at++
	}
	return true
}

// run takes the bytes that are in the set.
func (c *cursor) run(set string) string {
	start := c.at
	for strings.IndexByte(set, c.peek()) >= 0 {
		c.at++
	}
	return c.text[start:c.at]
}

// until takes the bytes that are not in the set.
func (c *cursor) until(set string) string {
	start := c.at
	for b := c.peek(); b != 0 && strings.IndexByte(set, b) < 0; b = c.peek() {
		c.at++
	}
	return c.text[start:c.at]
}

// keepIf returns ok, and moves the cursor back to start unless it is true.
func (c *cursor) keepIf(start int, ok bool) bool {
	if !ok {
		c.at = start
	}
	return ok
}

const blank = " \t"

// bullet takes a list marker and the space after it.
func (c *cursor) bullet() bool {
	start := c.at
	marked := c.take("-") || c.take("*") || c.take("+") || c.take("•") ||
		c.run("0123456789") != "" && (c.take(".") || c.take(")"))
	return c.keepIf(start, marked && c.run(blank) != "")
}

// boldNumber takes a marker such as **1.** and the space after it.
func (c *cursor) boldNumber() bool {
	start := c.at
	return c.keepIf(start, c.take("**") && c.run("0123456789") != "" && (c.take(".**") || c.take("**.")) && c.run(blank) != "")
}

// tag takes words in brackets that more text follows in the line, as in
// "[urgent] call back". Such brackets do not make an array.
func (c *cursor) tag() bool {
	start := c.at
	isClosed := c.take("[") && c.peek() != '\'' && c.until("[]{,\"\n") != "" && c.take("]")
	if isClosed {
		c.run(afterArray)
	}
	return c.keepIf(start, isClosed && c.peek() != '\n')
}

// emoji takes emoji, and the space after them.
func (c *cursor) emoji() bool {
	start := c.at
	for c.peek() >= utf8.RuneSelf {
		r, size := utf8.DecodeRuneInString(c.text[c.at:])
		if !unicode.In(r, unicode.So, unicode.Variation_Selector, unicode.Join_Control) {
			break
		}
		c.at += size
	}
	if c.at == start {
		return false
	}
	c.run(blank)
	return true
}

// A fence is a line that opens or closes a block of code.
type fence struct {
	mark string // the backticks or tildes
	info string // the language
}

// fence takes a fence line, all but its line break.
func (c *cursor) fence() (fence, bool) {
	start := c.at
	c.run(blank)
	f := fence{mark: c.run("`")}
	if f.mark == "" && c.take("~~~") {
		f.mark = "~~~"
	}
	if len(f.mark) >= 3 {
		f.info = strings.TrimSpace(c.until("`~\n"))
	}
	return f, c.keepIf(start, len(f.mark) >= 3 && c.peek() == '\n')
}

// matches reports whether f is long enough to close, or to nest in, a block that open began.
func (f fence) matches(open fence) bool {
	return open.mark != "" && strings.HasPrefix(f.mark, open.mark)
}

// rule takes a horizontal rule, all but its line break.
func (c *cursor) rule() bool {
	start := c.at
	marks := c.run("-*_ ")
	return c.keepIf(start, c.peek() == '\n' && isRule(marks))
}

// yamlBlock takes the line that announces a block of text in YAML.
func (c *cursor) yamlBlock() bool {
	start := c.at
	c.run(blank)
	return c.keepIf(start, (c.take("|") || c.take(">")) && len(c.run("-+")) < 2 && c.take("\n") && c.peek() == ' ')
}

// isRule reports whether a line is a horizontal rule. An indented line is not,
// because it may be a part of a value.
func isRule(line string) bool {
	marks := strings.ReplaceAll(line, " ", "")
	return len(marks) >= 3 && strings.Count(marks, line[:1]) == len(marks)
}

// A label is the start of a field in a reply.
type label struct {
	field    *fieldState
	indent   int
	listed   bool   // it follows a bullet or a number
	heading  bool   // it fills its line and has no colon
	final    bool   // as in "Final Answer:"
	exact    bool   // it is spelled as the title is
	lower    bool   // it starts with a small letter
	dangling string // emphasis that closes after the value, as in **Score: 3**
}

// label takes the label of one of the fields, with its colon and emphasis.
func (c *cursor) label(fields []fieldState) (label, bool) {
	l := label{indent: len(strings.ReplaceAll(c.run(blank), "\t", "    "))}
	quoted := c.take("> ")
	hashes := c.run("#")
	c.run(blank)
	l.listed = c.bullet() && hashes == ""
	emphasis := c.run("*_`")
	if emphasis != "" && !l.listed {
		l.listed = c.bullet() && hashes == "" // **1. Title:**
	}
	hasEmoji := c.emoji()
	if hasEmoji && emphasis == "" {
		emphasis = c.run("*_`")
	}
	l.listed = l.listed || quoted || hasEmoji && hashes == ""
	bracketed := c.take("(") || c.take("[")
	start := c.at
	l.lower = c.peek() >= 'a'
	l.field, l.exact = c.name(fields)
	if l.field == nil {
		c.at = start
		l.final = c.take("Final ")
		if l.final || c.take("Internal ") {
			l.field, l.exact = c.name(fields)
		}
		if l.field == nil || !l.final && !l.field.Internal {
			return l, false
		}
	}
	if bracketed && !l.field.Internal {
		return l, false
	}
	open := emphasis != "" && c.run("*_`") == ""
	c.run(blank)
	if c.take("(") { // Score (1 to 5):
		c.until(")\n")
		if !c.take(")") {
			return l, false
		}
		open = open && c.run("*_`") == ""
		c.run(blank)
	}
	// French puts a no-break space before a colon.
	if c.take(":") || c.take("：") || c.take("\u00a0:") || c.take("\u202f:") {
		if open && !c.take(emphasis) {
			l.dangling = emphasis
		}
		return l, true
	}
	l.heading = true
	return l, (hashes != "" || len(emphasis) > 1) && !open && c.peek() == '\n'
}

// name takes a field's name or title, giving up at the first letter that fits none.
func (c *cursor) name(fields []fieldState) (found *fieldState, exact bool) {
	var buffer [maxHead]byte
	key, start, end := buffer[:0], c.at, c.at
	for b := c.peek(); isAlphanumeric(b) || len(key) > 0 && isSeparator(rune(b)); b = c.peek() {
		c.at++
		if !isAlphanumeric(b) {
			continue
		}
		key, end = append(key, b|0x20), c.at // lower case; digits have the bit already
		if !slices.ContainsFunc(fields, func(s fieldState) bool { return len(s.key) >= len(key) && s.key[:len(key)] == string(key) }) {
			return nil, false
		}
	}
	c.at = end
	for i := range fields {
		s := &fields[i]
		if written := c.text[start:end]; written == s.title || written == s.Name {
			return s, written == s.title
		}
		if s.key == string(key) && (found == nil || found.seen) {
			found = s
		}
	}
	return found, false
}

func isAlphanumeric(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }
