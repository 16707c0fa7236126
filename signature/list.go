package signature

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
)

// A listSink streams an array, written as JSON, as a bulleted or numbered list,
// or as plain lines. It emits each item once nothing more can be added to it.
type listSink struct {
	parser *Parser
	field  *fieldState
	style  listStyle
	items  []jsontext.Value
	item   []byte // the text of the item being read

	line   strings.Builder // the start of a line, until its kind is known
	kind   lineKind
	indent int    // of the first bullet
	inline bool   // the first bullet shares the label's line, so others may be lined up under it
	loose  []byte // unmarked lines since the last item, or before the first
	fenced bool   // a code block is open inside an item
	led    bool   // unmarked lines came before the first bullet
	bodies bool   // unmarked lines have followed an item
	spaced bool   // and some of them after a blank line

	depth   int  // of brackets within a JSON item
	quote   byte // that opened the string being read
	escaped bool
	commas  commas
}

// afterArray is what may follow an array in its line.
const afterArray = " \t.,`*"

type listStyle int

const (
	unmarked listStyle = iota // so far
	bulleted
	bracketed
	closing // after the bracket, on its line
	ended
)

type lineKind int

const (
	unknownLine lineKind = iota
	itemLine
	looseLine
)

func (l *listSink) write(text string) {
	if l.style >= bracketed {
		l.writeJSON(text)
		return
	}
	endsLine := strings.HasSuffix(text, "\n")
	if l.kind == unknownLine {
		l.line.WriteString(text)
		c := look(l.line.String())
		l.classify(&c)
		if l.kind == unknownLine {
			return
		}
		text = l.line.String()[c.at:]
		l.line.Reset()
	}
	switch {
	case l.style >= bracketed:
		l.writeJSON(text)
	case l.kind == itemLine:
		l.item = append(l.item, text...)
	default:
		l.loose = append(l.loose, text...)
	}
	if endsLine {
		l.kind = unknownLine
	}
}

// leadIn matches what can only lead up to a list: nothing, a heading, or lines
// that end in a colon or as a sentence does.
var leadIn = regexp.MustCompile(`^$|[:.!?：。！？][*_]*$|^#.*$|^\*\*.*\*\*$`)

// classify finds what kind of line begins at c, and takes its marker.
func (l *listSink) classify(c *cursor) {
	indent := len(c.run(blank))
	empty := c.peek() == '\n'
	numbered := '0' <= c.peek() && c.peek() <= '9'
	marked := c.bullet() || c.boldNumber()
	tagged := l.style == unmarked && !marked && c.tag()
	if c.undecided() {
		return
	}
	l.kind = itemLine
	if marked && l.inline && indent == len(l.field.title+": ") {
		l.indent = indent
	}
	inItem := l.style == bulleted && (l.fenced || indent > l.indent+1)
	switch {
	case inItem && !empty:
		l.item, l.loose = append(l.item, l.loose...), l.loose[:0]
		c.at = 0
	case marked && l.style == bulleted:
		l.bodies = l.bodies || len(bytes.TrimSpace(l.loose)) > 0
		// If unmarked lines come both before and between bullets, they may be titles of groups.
		if l.bodies && l.led && !numbered {
			l.malformed()
			return
		}
		_, apart := l.splitLoose()
		l.spaced = l.spaced || len(apart) > 0
		l.add(string(append(l.item, l.loose...)))
		l.item, l.loose = l.item[:0], l.loose[:0]
	case marked && !leadIn.Match(bytes.TrimSpace(l.loose)):
		l.malformed() // the lines before may be items too
	case marked:
		l.inline, l.led = len(l.loose) == 0, len(bytes.TrimSpace(l.loose)) > 0
		l.style, l.indent, l.loose = bulleted, indent, nil // earlier lines only led up to the list
	case l.style == unmarked && !tagged && c.take("[") && l.introduced():
		l.style = bracketed
	default:
		l.kind, c.at = looseLine, 0
	}
}

var (
	blankLine = regexp.MustCompile(`(?m)^[ \t]*\n`)
	// secondNumber matches the first item of a list that may go on in the same line.
	secondNumber = regexp.MustCompile(`^.* 2[.)] `)
)

// splitLoose splits the unmarked lines at the first blank one.
func (l *listSink) splitLoose() (near, apart []byte) {
	if at := blankLine.FindIndex(l.loose); at != nil {
		return l.loose[:at[0]], bytes.TrimSpace(l.loose[at[1]:])
	}
	return l.loose, nil
}

// introduced reports whether the lines so far are nothing, or end in a colon.
func (l *listSink) introduced() bool {
	text := bytes.TrimSpace(l.loose)
	return len(text) == 0 || bytes.HasSuffix(text, []byte(":"))
}

// writeJSON finds where items end. It is looser than JSON: an item may be in
// single quotes or none, and a comma may trail.
func (l *listSink) writeJSON(text string) {
	for i := 0; i < len(text) && l.style != ended; i++ {
		b := text[i]
		if l.field.Type == Number && l.style == bracketed && l.commas.ambiguous(b) {
			l.ambiguous()
			return
		}
		switch {
		case l.style == closing:
			if b == '\n' {
				l.style = ended
			} else if strings.IndexByte(afterArray, b) < 0 {
				l.malformed()
			}
			continue
		case l.escaped:
			l.escaped = false
		case l.quote != 0:
			l.escaped = b == '\\'
			if b == l.quote {
				l.quote = 0
			}
		case len(l.item) == 0 && (b == ' ' || b == '\t' || b == '\n'):
			continue
		case b == '"', b == '\'' && len(l.item) == 0:
			l.quote = b
		case b == '[', b == '{':
			l.depth++
		case l.depth > 0 && (b == ']' || b == '}'):
			l.depth--
		case l.depth == 0 && (b == ',' || b == ']'):
			l.addJSON(bytes.TrimSpace(l.item))
			l.item = l.item[:0]
			if b == ']' {
				l.style = closing
			}
			continue
		}
		l.item = append(l.item, b)
	}
}

var singleQuoted = strings.NewReplacer(`\'`, `'`, `\"`, `\"`, `\\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)

func (l *listSink) addJSON(item jsontext.Value) {
	if len(item) == 0 {
		return
	}
	last := len(item) - 1
	switch {
	case last > 0 && item[0] == '\'' && item[last] == '\'':
		item = jsontext.Value(`"` + singleQuoted.Replace(string(item[1:last])) + `"`)
	case item[0] == '"':
		item = bytes.ReplaceAll(item, []byte("\n"), []byte(`\n`))
	}
	switch {
	case item.IsValid(jsonx.Lenient):
		l.keep(l.parser.checker.item(l.field.Field, item, l.path()))
	case strings.IndexByte(`"'{[`, item[0]) >= 0, bytes.Contains(item, []byte("\n")): // such as a comment, then an item
		l.malformed()
	default:
		l.add(string(item))
	}
}

// add takes an item written as plain text.
func (l *listSink) add(text string) {
	s := l.field
	text = strings.TrimSpace(text)
	if text == "" {
		return
	}
	if s.Type.isText() && text[0] == '"' {
		text = unquote(jsontext.Value(text))
	} else if s.Type.isText() && curlyQuoted.MatchString(text) {
		text = strings.Trim(text, "“”")
	}
	l.keep(l.parser.checker.text(s.Field, text, l.path()))
}

func (l *listSink) path() string { return l.field.path + "[" + strconv.Itoa(len(l.items)) + "]" }

func (l *listSink) keep(item jsontext.Value, err error) {
	l.field.fail(err)
	if l.field.err != nil {
		return
	}
	l.items = append(l.items, item)
	l.parser.send(Delta{Field: l.field.Field, Value: jsonobject.Array(item)})
}

func (l *listSink) malformed() {
	l.field.fail(mustBe(l.field.path, l.field.form()))
	l.style = ended
}

// ambiguous fails a list of numbers whose commas may separate items or thousands.
func (l *listSink) ambiguous() {
	l.field.fail(fmt.Errorf("%w. Its commas could separate either items or thousands: put a space after each comma, "+
		"and write no comma inside a number, as in [250, 1500]", mustBe(l.field.path, l.field.form())))
	l.style = ended
}

// A code block inside a bulleted item is a part of it; any other only wraps the list.
func (l *listSink) openBlock(line, _ string) {
	l.fenced = l.style == bulleted
	if l.fenced {
		l.write(line)
	}
}

func (l *listSink) closeBlock(line string) {
	if l.fenced {
		l.write(line)
	}
	l.fenced = false
}

func (l *listSink) rule(string) {}

func (l *listSink) close() {
	s := l.field
	l.write("\n")
	switch l.style {
	case bracketed:
		s.fail(fmt.Errorf("%s lacks its closing bracket", s.path))
	case bulleted:
		// A separate paragraph after the last item is a closing remark, unless other
		// items had one too. Other unmarked lines could be more of the item or a new
		// item, so they are accepted only if earlier items had such lines.
		switch near, apart := l.splitLoose(); {
		case l.spaced:
			l.add(string(append(l.item, l.loose...)))
		case len(near) > 0 && !l.bodies || blankLine.Match(apart), l.inline && len(l.items) == 0 && secondNumber.Match(l.item):
			l.malformed()
		default:
			l.add(string(append(l.item, near...)))
		}
	case unmarked:
		text := strings.TrimSpace(string(l.loose))
		if text == "" || s.Optional && s.meansNothing(text) {
			return
		}
		if !s.meansNothing(text) {
			l.addUnmarked(text)
		}
	}
	if s.err != nil {
		return
	}
	if len(l.items) == 0 {
		l.parser.send(Delta{Field: s.Field, Value: jsontext.Value("[]")})
	}
	s.value = jsonobject.Array(l.items...)
}
