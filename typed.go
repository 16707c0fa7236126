package freshet

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
)

// A thread keeps a typed input as the caller wrote it, a JSON object or a plain
// prompt, so that clients and the log agree. It is worded for the model in each
// request. Only an input with media is stored as worded, to keep the bytes out
// of the text.

// inputMessage checks an input object, and returns it as a thread keeps it.
func (a *Agent) inputMessage(fields jsontext.Value) (llm.Message, error) {
	worded, err := a.Signature.RenderInput(fields)
	m := userMessage(worded)
	if len(worded.Media) == 0 {
		m = llm.Text(llm.User, string(fields))
	}
	m.ID = rand.Text()
	return m, err
}

// word returns a user's message as the agent's model should read it.
func (a *Agent) word(m llm.Message) (llm.Message, error) {
	text := m.Text()
	if slices.ContainsFunc(a.Signature.Inputs, func(f signature.Field) bool { return strings.HasPrefix(text, f.Title()+":") }) {
		return m, nil
	}
	fields, promptErr := a.Signature.PromptInput(text)
	worded, err := a.Signature.RenderInput(jsontext.Value(text))
	switch {
	case err == nil:
	case promptErr == nil:
		worded, err = a.Signature.RenderInput(fields)
	case jsontext.Value(text).Kind() != '{':
		err = promptErr
	}
	if err != nil {
		return m, err
	}
	attached := slices.DeleteFunc(slices.Clone(m.Parts), func(p llm.Part) bool { return p.Type != llm.MediaPart })
	m.Parts = slices.Concat(userMessage(worded).Parts, attached)
	return m, nil
}

func userMessage(worded signature.Message) llm.Message {
	m := llm.Text(llm.User, worded.Text)
	for _, media := range worded.Media {
		m.Parts = append(m.Parts, llm.Part{Type: llm.MediaPart, Media: &llm.Media{MIMEType: media.MIMEType, Name: media.Name, Data: media.Data, URL: media.URL}})
	}
	return m
}

// wordIfValid is [Agent.word] for history. A message that does not fit the signature, as
// when the agent has changed, stays as it is.
func (a *Agent) wordIfValid(m llm.Message) llm.Message {
	m, _ = a.word(m)
	return m
}

// checkTyped refuses a new message that is no input of the agent's. What the
// caller gave as a prompt may be any text, even JSON.
func (a *Agent) checkTyped(messages []llm.Message, isPrompt bool) error {
	if a.Signature == nil || len(messages) == 0 || messages[len(messages)-1].Role != llm.User {
		return nil
	}
	last := messages[len(messages)-1]
	var err error
	if !isPrompt {
		err = a.checkInputObject(last)
	}
	if err == nil {
		_, err = a.word(last)
	}
	if err != nil {
		return intake.Invalidf("%v", err)
	}
	return nil
}

// firstKey finds the first key of what may be a JSON object with a mistake in it.
var firstKey = regexp.MustCompile(`^\s*\{\s*"(\w+)"\s*:`)

// checkInputObject reports the fault of a user's message that is written as an
// input object but is not a valid one.
func (a *Agent) checkInputObject(m llm.Message) error {
	if a.Signature == nil || m.Role != llm.User {
		return nil
	}
	text := jsontext.Value(m.Text())
	key := firstKey.FindSubmatch(text)
	namesInput := key != nil && slices.ContainsFunc(a.Signature.Inputs, func(f signature.Field) bool { return f.Name == string(key[1]) })
	if text.Kind() != '{' || !namesInput && !text.IsValid(jsonx.Lenient) {
		return nil
	}
	_, err := a.Signature.RenderInput(text)
	return err
}

// inputSchema describes the arguments with which a sub-agent is called.
func (a *Agent) inputSchema() jsontext.Value {
	if a.Signature == nil {
		return taskSchema
	}
	return a.Signature.InputSchema()
}

// taskMessage is a sub-agent's input.
func (a *Agent) taskMessage(arguments jsontext.Value) (llm.Message, error) {
	if a.Signature != nil {
		return a.inputMessage(arguments)
	}
	var in struct {
		Task string `json:"task"`
	}
	err := jsonx.Unmarshal(arguments, &in)
	return newMessage(llm.User, in.Task), err
}

// report is a sub-agent's answer, as its parent reads it.
func (a *Agent) report(last *journal.Turn) (string, error) {
	switch {
	case last.Typed && len(a.OutputSchema) > 0:
		return string(last.Output), nil
	case a.Signature == nil || !last.Typed:
		return last.Message.Text(), nil
	}
	return a.Signature.RenderOutput(last.Output)
}
