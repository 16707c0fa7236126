package signature

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// InputInstructions returns the part of a system prompt that gives the
// signature's description and its inputs.
func (s *Signature) InputInstructions() string {
	var b strings.Builder
	if s.Description != "" {
		b.WriteString(s.Description + "\n\n")
	}
	b.WriteString("You are given these fields:\n")
	for _, f := range s.Inputs {
		f.describe(&b, f.Title())
	}
	return b.String()
}

// Instructions returns the text to add to a system prompt: the signature's
// description, its fields, and a request for a "Title: value" line for each output.
func (s *Signature) Instructions() string {
	var b strings.Builder
	b.WriteString(s.InputInstructions())
	b.WriteString("\nIf you have tools and need them, call them first, and write no fields until you have their results. " +
		"Then answer with these fields:\n")
	for _, f := range s.Outputs {
		f.asOutput().describe(&b, f.Title())
	}
	b.WriteString("\nStart each field on a new line with its title and a colon. A value may run over several lines. " +
		"Leave out an optional field that has no value. Write nothing before or after the fields, " +
		"and put no Markdown around the titles:\n")
	for _, f := range s.Outputs {
		b.WriteString("\n" + f.Title() + ": ...")
	}
	return b.String()
}

// JSONInstructions is like [Signature.Instructions], but asks for the object
// that [Signature.OutputSchema] describes.
func (s *Signature) JSONInstructions() string {
	var b strings.Builder
	b.WriteString(s.InputInstructions())
	b.WriteString("\nAnswer with one JSON object and nothing else. Its keys, in this order:\n")
	for _, f := range s.jsonOutputs() {
		f.describe(&b, strconv.Quote(f.Name))
	}
	return strings.TrimSpace(b.String())
}

// jsonOutputs returns the members of a JSON answer. Internal fields come first,
// so that a model which is held to their order reasons before it answers.
func (s *Signature) jsonOutputs() []Field {
	var internal, shown []Field
	for _, f := range s.Outputs {
		if f.Internal {
			internal = append(internal, f.asOutput())
		} else {
			shown = append(shown, f.asOutput())
		}
	}
	return append(internal, shown...)
}

// asOutput returns the field as a model is to write it.
func (f Field) asOutput() Field {
	if f.Type == Audio {
		f.Type, f.Description = String, sentences([]string{f.Description, "The words to be spoken aloud"})
	}
	return f
}

func (f Field) describe(b *strings.Builder, name string) {
	form := f.form()
	if f.Optional {
		form = "optional; " + form
	}
	fmt.Fprintf(b, "- %s (%s)", name, form)
	notes := append([]string{f.Description}, f.meanings()...)
	if f.Item != "" {
		notes = append(notes, "Each item: "+f.Item)
	}
	if text := sentences(notes); text != "" {
		b.WriteString(": " + text)
	}
	b.WriteByte('\n')
}

func (f Field) meanings() []string {
	var list []string
	for _, value := range slices.Sorted(maps.Keys(f.Meanings)) {
		list = append(list, fmt.Sprintf("%q means: %s", value, f.Meanings[value]))
	}
	return list
}

var forms = map[Type]string{
	String:        "text",
	Number:        "a number",
	Boolean:       "true or false",
	Code:          "code",
	URL:           "an absolute URL",
	JSON:          "valid JSON",
	Object:        "a JSON object",
	Date:          "a date, as YYYY-MM-DD",
	DateTime:      "a date and time with its offset, as in 2030-12-31T17:30:00+01:00",
	DateRange:     `{"start": "YYYY-MM-DD", "end": "YYYY-MM-DD"}, the end not before the start`,
	DateTimeRange: `{"start": "...", "end": "..."}, each as in 2030-12-31T17:30:00+01:00, the end not before the start`,
	Image:         "an attached image",
	File:          "an attached file",
	Audio:         "attached audio",
}

// form says in words what the field's value must be. Instructions and errors
// share it, so a correction repeats what was asked.
func (f Field) form() string {
	if !f.Array {
		return f.itemForm()
	}
	if f.Type.isMedia() {
		return "a list, each item " + f.itemForm()
	}
	return "a JSON array, each item " + f.itemForm()
}

func (f Field) itemForm() string {
	form, unit := forms[f.Type], ""
	switch {
	case f.Type == Class:
		return "one of: " + strings.Join(f.Options, ", ")
	case len(f.Fields) > 0:
		return "a JSON object with this schema: " + string(Field{Type: Object, Fields: f.Fields}.schema())
	case f.Language != "":
		return f.Language + " code"
	case f.Integer:
		form = "a whole number"
	case f.Format != "":
		form = formats[f.Format].form
	}
	if f.Type == String {
		unit = " characters"
	}
	if f.Min != nil {
		form += ", at least " + decimal(*f.Min) + unit
	}
	if f.Max != nil {
		form += ", at most " + decimal(*f.Max) + unit
	}
	if f.Pattern != "" {
		form += ", matching /" + f.Pattern + "/"
	}
	if f.PatternHint != "" {
		form += " (" + f.PatternHint + ")"
	}
	return form
}
