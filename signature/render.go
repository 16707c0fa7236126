package signature

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
)

// A Message is an input as a model gets it.
type Message struct {
	Text  string  // a "Title: value" paragraph for each input
	Media []Media // to attach, in the order in which Text numbers them
}

// PromptInput returns the input object that a plain prompt stands for. The
// signature must have just one required input, or just one input, and that must
// be a string.
func (s *Signature) PromptInput(prompt string) (jsontext.Value, error) {
	fields := s.Inputs
	if len(fields) > 1 {
		fields = slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Optional })
	}
	if len(fields) != 1 || fields[0].Type != String || fields[0].Array {
		return nil, fmt.Errorf("a plain prompt cannot fill the inputs %s: give them as a JSON object", joinFields(s.Inputs))
	}
	return jsonobject.Object{{Name: fields[0].Name, Value: jsonx.AppendString(nil, prompt)}}.JSON(), nil
}

// RenderInput checks an input object and words it for the model. A missing,
// unknown or ill-typed field is an error that names it; null counts as missing.
func (s *Signature) RenderInput(in jsontext.Value) (Message, error) {
	if in.Kind() != '{' || !in.IsValid(jsonx.Lenient) {
		return Message{}, fmt.Errorf("input: it must be a JSON object with the fields %s", names(s.Inputs))
	}
	in, err := new(checker).object(s.Inputs, in, "")
	if err != nil {
		return Message{}, fmt.Errorf("input: %w", err)
	}
	values, _ := membersOf(in)
	m, err := s.message(values)
	if err != nil {
		return Message{}, fmt.Errorf("input: %w", err)
	}
	if m.Text == "" {
		m.Text = "(No fields were given.)" // providers refuse an empty message
	}
	return m, nil
}

// RenderOutput words an output object as "Title: value" lines, without its
// internal fields.
func (s *Signature) RenderOutput(out jsontext.Value) (string, error) {
	values, ok := membersOf(out)
	if !ok {
		return "", errors.New("output: it must be a JSON object")
	}
	return renderLines(slices.DeleteFunc(slices.Clone(s.Outputs), func(f Field) bool { return f.Internal }), values), nil
}

// RenderExample turns an object that holds both inputs and outputs into a user's
// message and the reply to it. Internal fields are shown, since the model is to
// write them. An example must have an input and an output, but its values are
// not checked and other keys are ignored.
func (s *Signature) RenderExample(example jsontext.Value) (user Message, assistant string, err error) {
	return s.renderExample(example, s.Outputs, renderLines)
}

// RenderJSONExample is like [Signature.RenderExample], but the assistant's side
// is a JSON object.
func (s *Signature) RenderJSONExample(example jsontext.Value) (user Message, assistant string, err error) {
	return s.renderExample(example, s.jsonOutputs(), renderObject)
}

func (s *Signature) renderExample(example jsontext.Value, outputs []Field, render func([]Field, map[string]jsontext.Value) string) (user Message, assistant string, err error) {
	values, ok := membersOf(example)
	if !ok {
		return Message{}, "", errors.New("example: it must be a JSON object")
	}
	user, err = s.message(values)
	if err != nil {
		return Message{}, "", fmt.Errorf("example: %w", err)
	}
	assistant = render(outputs, values)
	if user.Text == "" || assistant == "" {
		return Message{}, "", fmt.Errorf("example: it needs one of the inputs (%s) and one of the outputs (%s)", names(s.Inputs), names(s.Outputs))
	}
	return user, assistant, nil
}

func (s *Signature) message(values map[string]jsontext.Value) (Message, error) {
	var m Message
	var paragraphs []string
	// Providers cache the start of a request, so what seldom changes goes first.
	for _, cached := range []bool{true, false} {
		for _, f := range s.Inputs {
			v := values[f.Name]
			if f.Cache != cached || isNull(v) {
				continue
			}
			if !f.Type.isMedia() {
				paragraphs = append(paragraphs, f.render(v))
				continue
			}
			mention, err := m.attach(f, v)
			if err != nil {
				return m, err
			}
			paragraphs = append(paragraphs, f.Title()+": "+mention)
		}
	}
	m.Text = strings.Join(paragraphs, "\n\n")
	return m, nil
}

func renderLines(fields []Field, values map[string]jsontext.Value) string {
	var lines []string
	for _, f := range fields {
		if v := values[f.Name]; !isNull(v) {
			lines = append(lines, f.render(v))
		}
	}
	return strings.Join(lines, "\n")
}

// renderObject returns "" if no field has a value.
func renderObject(fields []Field, values map[string]jsontext.Value) string {
	var o jsonobject.Object
	for _, f := range fields {
		if v := values[f.Name]; !isNull(v) {
			o.Add(f.Name, v)
		}
	}
	if len(o) == 0 {
		return ""
	}
	return oneLine(o.JSON())
}

// oneLine writes valid JSON on one line, with a space after each colon and comma.
func oneLine(v jsontext.Value) string {
	v = v.Clone()
	_ = v.Format(jsonx.Lenient, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)) // it is valid
	return string(v)
}

func (f Field) render(v jsontext.Value) string {
	label := f.Title() + ":"
	switch {
	case v.Kind() != '"' || f.Type == JSON:
		return label + " " + oneLine(v)
	case f.Type == Code:
		fence := strings.Repeat("`", max(3, longestRun(v, '`')+1))
		return label + "\n" + fence + f.Language + "\n" + unquote(v) + "\n" + fence
	}
	return label + " " + unquote(v)
}

func longestRun(text []byte, c rune) int {
	longest := 0
	for run := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r != c }) {
		longest = max(longest, len(run))
	}
	return longest
}
