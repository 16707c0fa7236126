package freshet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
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
	m.ID = newID()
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

// wordAll words the user's messages of a context. One that does not fit the
// signature, as when the agent has changed, stays as it is.
func (a *Agent) wordAll(c *thread.Context) {
	if a.Signature == nil {
		return
	}
	for _, group := range append(slices.Clip(c.Past), c.Request) {
		for i, m := range group {
			if m.Role == llm.User {
				group[i], _ = a.word(m)
			}
		}
	}
}

// checkTyped refuses a new message that is no input of the agent's.
func (a *Agent) checkTyped(messages []llm.Message) error {
	if a.Signature == nil || len(messages) == 0 || messages[len(messages)-1].Role != llm.User {
		return nil
	}
	if _, err := a.word(messages[len(messages)-1]); err != nil {
		return invalidInput("%v", err)
	}
	return nil
}

// instructions returns the agent's system prompt, and the turns that show its
// examples.
func (a *Agent) instructions() (system string, examples []llm.Message, err error) {
	if a.Signature == nil {
		return a.System, nil, nil
	}
	system = strings.TrimSpace(a.System + "\n\n" + a.Signature.Instructions())
	for i, example := range a.Examples {
		user, assistant, err := a.Signature.RenderExample(example)
		if err != nil {
			return "", nil, fmt.Errorf("example %d: %w", i+1, err)
		}
		examples = append(examples, userMessage(user), llm.Text(llm.Assistant, assistant))
	}
	if len(examples) > 0 {
		system += fmt.Sprintf("\n\nThe first %d exchanges are examples, and no part of the conversation.", len(a.Examples))
	}
	return system, examples, nil
}

// readFields makes the attempt of a typed agent stream its fields. Once a reply
// without calls has ended, closeFields sets the attempt's output or says why it has none.
func (a *Agent) readFields(try *attempt) (closeFields func() error) {
	if a.Signature == nil {
		return func() error { return nil }
	}
	parser := try.draft.parseFields(a.Signature)
	return func() (err error) {
		switch finish := try.response.Finish; {
		case finish == llm.FinishStop:
			if try.output, err = parser.Close(); err != nil {
				return &invalidReply{try.draft.text.String(), err}
			}
		case finish == llm.FinishLength && isOneText(a.Signature.Outputs):
			// An answer without a label is held back to its end, and is still worth having.
			_, _ = parser.Close() // for its deltas; the run fails whatever it says
		}
		return nil
	}
}

// parseFields makes a draft stream the fields of a signature instead of its text.
func (d *draft) parseFields(s *signature.Signature) *signature.Parser {
	parser := s.NewParser(func(delta signature.Delta) {
		if delta.Value == nil {
			d.writeText(delta.Field.Name, delta.Text)
		} else {
			d.writeValue(delta.Field.Name, delta.Value, delta.Field.Array)
		}
	})
	d.parse = parser.Write
	return parser
}

func isOneText(outputs []signature.Field) bool {
	return len(outputs) == 1 && !outputs[0].Array && (outputs[0].Type == signature.String || outputs[0].Type == signature.Code)
}

// An invalidReply is an answer that does not fit the signature.
type invalidReply struct {
	reply string
	fault error // worded for the model
}

func (e *invalidReply) Error() string {
	return "the model's answer does not fit the signature: " + e.fault.Error()
}

// correction is what asks the model to try again.
func (e *invalidReply) correction() []llm.Message {
	reply := e.reply
	if strings.TrimSpace(reply) == "" {
		reply = "(no answer)"
	}
	return []llm.Message{llm.Text(llm.Assistant, reply), llm.Text(llm.User, e.fault.Error()+"\nWrite the whole reply again, each field on a new line after its title and a colon.")}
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
	m := llm.Text(llm.User, in.Task)
	m.ID = newID()
	return m, err
}

// report is a sub-agent's answer, as its parent reads it.
func (a *Agent) report(last *thread.Turn) (string, error) {
	if a.Signature == nil || !last.Typed {
		return last.Message.Text(), nil
	}
	return a.Signature.RenderOutput(last.Output)
}
