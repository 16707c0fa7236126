package freshet

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// Input is what a run starts from. It needs a Prompt, Fields, Messages,
// ToolResults or Resume.
type Input struct {
	// Thread is any text. If empty, a new thread is made.
	Thread string
	Prompt string
	// Attachments go with Prompt. A text file must be UTF-8, begin with a byte
	// order mark, or have a charset in its MIMEType.
	Attachments []llm.Media
	// Fields is the input of an agent with a signature, in place of Prompt:
	// anything that encodes as a JSON object.
	Fields any
	// Messages come before Prompt. A new thread starts from all of them;
	// after that the agent's [History] says which count. If none is new, the
	// thread's latest run is returned instead of a new one.
	Messages []llm.Message
	// ToolResults continues a waiting thread. It answers every pending call.
	ToolResults []ToolResult
	// Resume continues an interrupted thread. It answers every interrupt;
	// see [Approve] and [Refuse]. Answering again returns the same run.
	Resume []agui.Resume

	// State is a JSON object whose members are set in the thread's shared
	// state. With Messages it is part of the client's copy of the thread, and
	// counts only where that does.
	State jsontext.Value

	// Tools are the caller's to run, in this run only. Where a name is also
	// one of the agent's tools, the agent's counts.
	Tools []agui.Tool
	// Context is shown to the model, in this run only.
	Context []agui.Context
	// User is the caller's identity, for tools. A new thread belongs to its "id".
	User map[string]string
	// Header holds the caller's HTTP headers, for tools that forward some.
	Header http.Header

	// RunID names the run. If empty, one is made.
	RunID string
	// IdempotencyKey makes a repeat of this input return the same run, for as
	// long as the thread is kept. The key then determines RunID, and Thread if that is empty.
	IdempotencyKey string

	// By default a run is cancelled with the context that started it. Each of these
	// lets it outlive that context, and the last one that is set counts.

	// Attended is for a run whose listeners are remote clients, who cannot say whether
	// they stopped or reloaded. When they have left, the agent's OnDisconnect applies.
	Attended bool
	// Background is for a run that goes on whether or not anyone listens.
	Background bool
	// Queued is for a background run that may wait for whichever runtime has room, if
	// this one has a [Queue]. A run that could go on nowhere else starts here.
	Queued bool

	// Terms are set by package server. Programs leave them zero.
	Terms intake.Terms
}

// A ToolResult answers a call that was the caller's to run.
type ToolResult struct {
	ID      string
	Content string
	IsError bool
}

// Approve lets an interrupt's call run. arguments, unless nil, is a JSON object
// that replaces the model's.
func Approve(interruptID string, arguments jsontext.Value) agui.Resume {
	payload := jsontext.Value(`{"approved":true}`)
	if arguments != nil {
		payload = fmt.Appendf(nil, `{"approved":true,"editedArgs":%s}`, arguments)
	}
	return agui.Resume{InterruptID: interruptID, Status: agui.ResumeResolved, Payload: payload}
}

// Refuse keeps an interrupt's call from running. The model reads the reason,
// which may be empty.
func Refuse(interruptID, reason string) agui.Resume {
	payload := append(jsonx.AppendString([]byte(`{"approved":false,"reason":`), reason), '}')
	return agui.Resume{InterruptID: interruptID, Status: agui.ResumeResolved, Payload: payload}
}

// A checkedInput is an input that has passed the checks which need no thread.
type checkedInput struct {
	Input
	content intake.Input
	key     *intake.Key // nil without an idempotency key
	user    string      // whose a new thread is
}

// check returns the input with its ids filled in, or what is wrong with it.
func (input Input) check(agent *Agent) (*checkedInput, error) {
	in := &checkedInput{Input: input, user: cmp.Or(input.Terms.User, input.User["id"])}
	in.Background = in.Background || in.Queued
	if len(in.Tools) > 0 {
		own := agent.allTools()
		in.Tools = slices.DeleteFunc(slices.Clone(in.Tools), func(t agui.Tool) bool { return findTool(own, t.Name) != nil })
	}
	if in.IdempotencyKey != "" {
		in.key = intake.NewKey(agent.Name, in.user, in.IdempotencyKey, in.Thread,
			in.Prompt, in.Attachments, in.Fields, in.Messages, in.Terms.Earlier, in.ToolResults, in.Resume, in.State, in.Tools, in.Context)
		in.Thread, in.RunID = in.key.ThreadID, in.key.RunID
	}
	in.Thread, in.RunID = cmp.Or(in.Thread, rand.Text()), cmp.Or(in.RunID, rand.Text())
	if len(in.Thread) > thread.MaxIDBytes || len(in.RunID) > thread.MaxIDBytes {
		return nil, intake.Invalidf("thread and run ids may have at most %d bytes", thread.MaxIDBytes)
	}
	if in.Terms.SpentSteps < 0 || in.Terms.SpentTime < 0 {
		return nil, intake.Invalidf("what is spent cannot be negative")
	}
	if err := validateTools(callerTools(in.Tools)); err != nil {
		return nil, intake.Invalidf("%v", err)
	}
	request, err := input.request(agent)
	if err != nil {
		return nil, intake.Invalidf("%v", err)
	}

	in.content = intake.Input{
		Agent: agent.Name, ClientHistory: agent.History == HistoryClient,
		Earlier: in.Terms.Earlier, Messages: in.Messages, Request: request, Resume: in.Resume, State: in.State,
		IsRefused: func(m llm.Message) bool { return agent.checkInputObject(m) != nil },
		CheckEdit: func(member, name string, arguments jsontext.Value) error {
			if t := agent.toolOf(member, name); t != nil {
				return t.CheckArguments(arguments)
			}
			return nil
		},
	}
	for _, result := range in.ToolResults {
		m := newMessage(llm.Tool, result.Content)
		m.CallID, m.IsError = result.ID, result.IsError
		in.content.Results = append(in.content.Results, m)
	}
	return in, in.content.Check()
}

// request returns the message that Prompt or Fields stands for, if any.
func (input Input) request(agent *Agent) ([]llm.Message, error) {
	switch {
	case len(input.Attachments) > 0 && input.Prompt == "":
		return nil, errors.New("attachments need a prompt to go with")
	case input.Fields == nil && input.Prompt == "":
		return nil, nil
	case input.Fields == nil:
		m := newMessage(llm.User, input.Prompt)
		for _, media := range input.Attachments {
			m.Parts = append(m.Parts, llm.Part{Type: llm.MediaPart, Media: &media})
		}
		return []llm.Message{m}, nil
	case agent.Signature == nil:
		return nil, fmt.Errorf("agent %s has no signature, so it takes a prompt, not an input object", agent.Name)
	case input.Prompt != "":
		return nil, errors.New("give a prompt or an input object, not both")
	}
	fields, err := jsonx.Marshal(input.Fields)
	if err != nil {
		return nil, fmt.Errorf("the input is not JSON: %w", err)
	}
	m, err := agent.inputMessage(fields)
	return []llm.Message{m}, err
}

func newMessage(role llm.Role, text string) llm.Message {
	return llm.Message{ID: rand.Text(), Role: role, Parts: []llm.Part{{Text: text}}}
}
