package signature

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/internal/pattern"
)

const (
	maxText   = 256 << 10 // bytes in a signature
	maxFields = 256       // on one side, or in one object
	maxDepth  = 16        // objects within objects
	maxName   = 50
)

// A SyntaxError says what is wrong with the text of a signature, and where.
type SyntaxError struct {
	Line, Column int // from 1; columns count characters
	Problem      string
}

func (e *SyntaxError) Error() string {
	if e.Line > 1 {
		return fmt.Sprintf("signature, line %d, column %d: %s", e.Line, e.Column, e.Problem)
	}
	return fmt.Sprintf("signature, column %d: %s", e.Column, e.Problem)
}

// Parse reads a signature. Its errors are of type [*SyntaxError].
func Parse(text string) (*Signature, error) { return parse(text, true) }

// ParseInputs is like [Parse], but the arrow and the outputs may be left out. It
// is for an agent whose output is described by a JSON Schema.
func ParseInputs(text string) (*Signature, error) { return parse(text, false) }

func parse(text string, needsOutputs bool) (*Signature, error) {
	g := grammar{text: text}
	if len(text) > maxText {
		g.fail(maxText, "a signature may be %d KiB long at most", maxText>>10)
	}
	s := &Signature{Description: g.description()}
	s.Inputs = g.fields(input, nil)
	if needsOutputs || strings.TrimSpace(g.rest()) != "" {
		g.expect("->", `"," or "->"`)
	}
	if needsOutputs || strings.TrimSpace(g.rest()) != "" {
		s.Outputs = g.fields(output, s.Inputs)
	}
	g.space()
	if g.rest() != "" {
		g.unexpected(`"," or the end`)
	}
	if g.err != nil {
		return nil, g.err
	}
	return s, nil
}

// A place is where a field stands.
type place int

const (
	input place = iota
	output
	member
)

// A grammar reads a signature by recursive descent. After the first error it
// sees no more text, so that its methods need not pass errors up.
type grammar struct {
	text  string
	at    int
	depth int
	err   error
}

var (
	identifier = regexp.MustCompile(`^[\pL\pN_]+`)
	fieldName  = regexp.MustCompile(`^([a-z][a-zA-Z0-9]*|[a-z]+(_[a-z0-9]+)*)$`)
	memberName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)
	word       = regexp.MustCompile(`^[a-zA-Z_][\w+#.-]*`)
	markers    = regexp.MustCompile(`^[?!]+`)
	numeral    = regexp.MustCompile(`^-?\d+(\.\d+)?`)
)

func (g *grammar) fields(where place, taken []Field) []Field {
	var fields []Field
	for more := true; more; more = g.token(",") {
		start := g.space()
		f := g.field(where)
		if err := f.fits(where, fields, taken); err != nil {
			g.fail(start, "%s: %v", f.Name, err)
		}
		fields = append(fields, f)
	}
	return fields
}

func (g *grammar) field(where place) Field {
	start := g.at
	f := Field{Name: g.match(identifier), Type: String}
	switch {
	case f.Name == "":
		g.unexpected("a field name")
	case where == member && !memberName.MatchString(f.Name):
		g.fail(start, "%.50q is no name: use letters, digits and _, and start with a letter", f.Name)
	case where != member && !fieldName.MatchString(f.Name):
		g.fail(start, "%.50q is no field name: use camelCase or snake_case", f.Name)
	case where != member && (len(f.Name) < 2 || len(f.Name) > maxName):
		g.fail(start, "a field name has 2 to %d characters", maxName)
	}
	marks := g.match(markers)
	f.Optional, f.Internal = strings.Contains(marks, "?"), strings.Contains(marks, "!")
	if g.token(":") {
		g.fieldType(&f)
	}
	f.Description = g.description()
	return f
}

func (g *grammar) fieldType(f *Field) {
	start := g.space()
	f.Type = Type(g.match(identifier))
	switch {
	case f.Type == "":
		g.unexpected("a type")
	case !slices.Contains(types, f.Type):
		g.fail(start, "unknown type %.50q: the types are %s", f.Type, strings.Trim(fmt.Sprint(types), "[]"))
	case f.Type == Class:
		f.Array = g.take("[]")
		g.class(f)
		return
	case f.Type == Object && g.token("{"):
		g.depth++
		if g.depth > maxDepth {
			g.fail(start, "objects may nest %d deep at most", maxDepth)
		}
		f.Fields = g.fields(member, nil)
		g.expect("}", `"," or "}"`)
		g.depth--
	case g.take("("):
		g.modifiers(f)
	}
	f.Array = g.take("[]")
}

func (g *grammar) class(f *Field) {
	f.Options = splitOptions(g.required(`the options in quotes, as in class "low, high"`))
	if !g.token("(") {
		return
	}
	for more := true; more; more = g.token(",") {
		start := g.space()
		option, ok := g.quoted()
		if !ok {
			option = g.match(word)
		}
		if !slices.Contains(f.Options, option) {
			g.fail(start, "expected one of the class's options and its meaning in quotes")
		} else if f.Meanings[option] != "" {
			g.fail(start, "%q is described twice", option)
		}
		g.meaning(f, option)
	}
	g.expect(")", `"," or ")"`)
}

func splitOptions(list string) []string {
	var options []string
	for option := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '|' }) {
		option = strings.TrimSpace(option)
		if option != "" {
			options = append(options, option)
		}
	}
	return options
}

func (g *grammar) meaning(f *Field, value string) {
	start := g.space()
	meaning := g.description()
	if meaning == "" {
		g.fail(start, "expected what %q means, in quotes", value)
	}
	if f.Meanings == nil {
		f.Meanings = map[string]string{}
	}
	f.Meanings[value] = meaning
}

// modifierTypes gives the types that each modifier fits; none means all.
var modifierTypes = map[string][]Type{
	"min": {String, Number}, "max": {String, Number}, "integer": {Number},
	"format": {String}, "pattern": {String}, "true": {Boolean}, "false": {Boolean},
	"item": nil, "cache": nil,
}

func (g *grammar) modifiers(f *Field) {
	var seen []string
	for more := true; more; more = g.token(",") {
		start := g.space()
		name := g.match(word)
		fits, known := modifierTypes[name]
		switch {
		case name == "":
			g.unexpected("a modifier")
		case !known && f.Type == Code && f.Language == "":
			f.Language = name
		case !known:
			g.fail(start, "unknown modifier %.50q for type %s", name, f.Type)
		case fits != nil && !slices.Contains(fits, f.Type):
			g.fail(start, "%s does not apply to type %s", name, f.Type)
		case slices.Contains(seen, name):
			g.fail(start, "%s is given twice", name)
		default:
			seen = append(seen, name)
			g.modifier(f, name)
		}
	}
	g.expect(")", `"," or ")"`)
}

func (g *grammar) modifier(f *Field, name string) {
	start := g.space()
	switch name {
	case "min":
		f.Min = g.number()
	case "max":
		f.Max = g.number()
	case "integer":
		f.Integer = true
	case "cache":
		f.Cache = true
	case "item":
		f.Item = g.required("a description in quotes")
	case "true", "false":
		g.meaning(f, name)
	case "format":
		f.Format = g.match(word)
		if formats[f.Format].valid == nil {
			g.fail(start, "the formats are email, uri, date and date-time")
		}
	case "pattern":
		f.Pattern = g.required("a regular expression in quotes")
		if _, err := pattern.Compile(f.Pattern); err != nil {
			g.fail(start, "%.200v", err)
		}
		f.PatternHint = g.description()
	}
}

// fits checks the rules that hold however a field was declared. The siblings are
// the fields before it, and taken are other fields whose names it may not reuse.
func (f *Field) fits(where place, siblings, taken []Field) error {
	options := map[string]bool{}
	for _, option := range f.Options {
		options[strings.ToLower(option)] = true
	}
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{len(siblings) == maxFields, fmt.Sprintf("a list may have %d fields at most", maxFields)},
		{named(siblings, f.Name) || named(taken, f.Name), "the name is used twice"},
		{f.Internal && where != output, "only an output can be internal"},
		{f.Cache && where != input, "cache applies only to inputs"},
		{f.Item != "" && (!f.Array || where == member), "item applies only to an array that is an input or output"},
		{f.Type == Class && where == input, "an input cannot be a class: use string"},
		{f.Type == Class && len(options) == 0, "a class needs options"},
		{len(options) < len(f.Options), "class options must differ in more than case"},
		{f.Type.isMedia() && where == member, "an object cannot hold an image, audio or a file"},
		{f.Type.isMedia() && where == output && (f.Type != Audio || f.Array), "an output cannot be an image, a file or an array of audio"},
		{f.Type == Code && f.Array && where != member, "code cannot be an array: use string[]"},
		{f.Min != nil && f.Max != nil && *f.Min > *f.Max, "min is above max"},
	} {
		if rule.broken {
			return errors.New(rule.text)
		}
	}
	return nil
}
