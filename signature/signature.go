// Package signature gives an agent typed inputs and outputs.
//
// A signature is written as text, in the grammar of the Ax framework,
//
//	complaint:string -> reply:string, urgency:class "low, high", tags:string[]
//
// and read with [Parse], or derived from two Go structs with [For]. It checks
// an input and words it for a model ([Signature.RenderInput]), asks the model
// for "Title: value" lines ([Signature.Instructions]) or for a JSON object
// ([Signature.JSONInstructions]), and turns the reply into typed values while it
// streams ([Parser]). Nothing here calls a model.
package signature

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Signature lists what an agent takes and what it gives. Its methods do not
// change it, so it may be shared between goroutines.
type Signature struct {
	Description string
	Inputs      []Field
	Outputs     []Field
}

// A Type is the type of a field or, for an array, of its items.
type Type string

// The types, with the JSON that each becomes where the name does not say.
const (
	String        Type = "string"
	Number        Type = "number"
	Boolean       Type = "boolean"
	Class         Type = "class"         // one of the field's Options
	Code          Type = "code"          // a string, without its code fence
	URL           Type = "url"           // a string
	JSON          Type = "json"          // any value
	Object        Type = "object"        // an object with the field's Fields, or any object
	Date          Type = "date"          // "2027-01-02"
	DateTime      Type = "datetime"      // "2027-01-02T10:00:00Z"
	DateRange     Type = "dateRange"     // {"start": date, "end": date}
	DateTimeRange Type = "datetimeRange" // {"start": datetime, "end": datetime}
	Image         Type = "image"         // a [Media]
	File          Type = "file"          // a [Media]
	Audio         Type = "audio"         // a [Media]; as an output, a string of the words to speak
)

var types = []Type{String, Number, Boolean, Class, Code, URL, JSON, Object, Date, DateTime, DateRange, DateTimeRange, Image, File, Audio}

func (t Type) isMedia() bool { return t == Image || t == File || t == Audio }
func (t Type) isText() bool  { return t == String || t == Code || t == Audio }
func (t Type) isJSON() bool  { return t == JSON || t == Object }
func (t Type) isRange() bool { return t == DateRange || t == DateTimeRange }

// A Field is an input, an output or a member of an object. Its JSON form is a
// summary; [Field.String] gives all of it.
type Field struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Array    bool   `json:"array"`
	Optional bool   `json:"optional"`
	Internal bool   `json:"internal"` // an output that is asked for and never shown

	Description string            `json:"-"`
	Item        string            `json:"-"` // describes each item of an array
	Options     []string          `json:"-"` // of a class
	Meanings    map[string]string `json:"-"` // of class options, or of "true" and "false"
	Fields      []Field           `json:"-"` // of an object
	Min, Max    *float64          `json:"-"` // of a number, or of a string's length in characters
	Integer     bool              `json:"-"` // a number without a fraction
	Format      string            `json:"-"` // of a string: email, uri, date or date-time
	Pattern     string            `json:"-"` // a regular expression that a string must match
	PatternHint string            `json:"-"` // the pattern in words
	Language    string            `json:"-"` // of code
	Cache       bool              `json:"-"` // an input that seldom changes, and so goes first
}

// Title returns the field's label in prompts and replies: "Due At" for dueAt.
func (f Field) Title() string {
	var title []rune
	var last rune
	for _, r := range strings.ReplaceAll(f.Name, "_", " ") {
		switch {
		case len(title) == 0:
			r = unicode.ToUpper(r)
		case last != ' ' && (unicode.IsUpper(r) || unicode.IsDigit(r) && !unicode.IsDigit(last)):
			title = append(title, ' ')
		}
		title, last = append(title, r), r
	}
	return strings.TrimSpace(string(title))
}

// String returns the signature as text, which [Parse] reads back.
func (s *Signature) String() string {
	text := joinFields(s.Inputs) + " -> " + joinFields(s.Outputs)
	if s.Description != "" {
		return quote(s.Description) + " " + text
	}
	return text
}

// String returns the field as it is written in a signature.
func (f Field) String() string {
	text := f.Name
	if f.Optional {
		text += "?"
	}
	if f.Internal {
		text += "!"
	}
	text += ":" + string(f.Type)
	if len(f.Fields) > 0 {
		text += "{ " + joinFields(f.Fields) + " }"
	}
	if f.Type != Class {
		text += bracket(f.modifiers())
	}
	if f.Array {
		text += "[]"
	}
	if f.Type == Class {
		text += " " + quote(strings.Join(f.Options, ", ")) + bracket(f.modifiers())
	}
	if f.Description != "" {
		text += " " + quote(f.Description)
	}
	return text
}

func (f Field) modifiers() []string {
	var list []string
	add := func(present bool, modifier string) {
		if present {
			list = append(list, modifier)
		}
	}
	add(f.Language != "", f.Language)
	add(f.Integer, "integer")
	if f.Min != nil {
		list = append(list, "min "+decimal(*f.Min))
	}
	if f.Max != nil {
		list = append(list, "max "+decimal(*f.Max))
	}
	add(f.Format != "", "format "+f.Format)
	add(f.Pattern != "" && f.PatternHint == "", "pattern "+quote(f.Pattern))
	add(f.PatternHint != "", "pattern "+quote(f.Pattern)+" "+quote(f.PatternHint))
	for _, value := range slices.Sorted(maps.Keys(f.Meanings)) {
		add(f.Type == Class, quote(value)+" "+quote(f.Meanings[value]))
		add(f.Type != Class, value+" "+quote(f.Meanings[value]))
	}
	add(f.Item != "", "item "+quote(f.Item))
	add(f.Cache, "cache")
	return list
}

func joinFields(fields []Field) string {
	texts := make([]string, len(fields))
	for i, f := range fields {
		texts[i] = f.String()
	}
	return strings.Join(texts, ", ")
}

func bracket(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return "(" + strings.Join(list, ", ") + ")"
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(s string) string    { return `"` + escaper.Replace(s) + `"` }
func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func named(fields []Field, name string) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name })
}

func names(fields []Field) string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.Name
	}
	return strings.Join(list, ", ")
}

// fold makes the spellings of a name alike: dueAt, "Due At", DUE_AT, due-at.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if isSeparator(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func isSeparator(r rune) bool { return r == ' ' || r == '_' || r == '-' }
