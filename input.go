package freshet

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/attachment"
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
	// Earlier is history that is kept elsewhere. A new thread starts from it,
	// and one that exists ignores it. Give it or Messages, not both.
	Earlier []llm.Message
	// ToolResults continues a waiting thread. It answers every pending call.
	ToolResults []ToolResult
	// Resume continues an interrupted thread. It answers every interrupt;
	// see [Approve] and [Refuse]. Answering again returns the same run.
	Resume []agui.Resume
	// Spent counts against the agent's MaxSteps and Timeout, so that they hold
	// for a whole task that goes on over several runs.
	Spent Spent

	// State is a JSON object whose members are set in the thread's shared
	// state. With Messages it is part of the client's copy of the thread, and
	// counts only where that does.
	State jsontext.Value

	// Tools are the caller's to run, in this run only. Where a name is also
	// one of the agent's tools, the agent's counts.
	Tools []agui.Tool
	// Context is shown to the model, in this run only.
	Context []agui.Context
	// User is the caller's identity, for tools. Its "id" owns a new thread.
	User map[string]string
	// Owner owns a new thread in place of User's id, where ids from several
	// sources could collide.
	Owner string
	// Restricted refuses a thread that has another owner, with [ErrNotFound].
	Restricted bool
	// Header holds the caller's HTTP headers, for tools that forward some.
	Header http.Header

	// RunID names the run. If empty, one is made.
	RunID string
	// IdempotencyKey makes a repeat of this input return the same run, for as
	// long as the thread is kept. The key then determines RunID, and Thread if that is empty.
	IdempotencyKey string

	// Background lets the run outlive the context that started it.
	Background bool
	// Queued lets a background run wait for whichever runtime has room, if this
	// one has a [Queue]. A run that could go on nowhere else starts here.
	Queued bool
	// Attended is for a run whose listeners are remote clients, who cannot
	// say whether they stopped or reloaded. The run outlives the context that
	// started it, and follows the agent's OnDisconnect when they have left.
	Attended bool
	// Transient is for an agent that was made for this run and is known nowhere
	// else. If the process dies, the run ends with an error.
	Transient bool
	// Release, if set, is called once, when the input needs no more work here:
	// as its run stops, or by Start if that begins none. It must not wait.
	Release func()
}

// Spent is what a task has used before a run.
type Spent struct {
	Steps int
	Time  time.Duration
}

// A ToolResult answers a call that was the caller's to run.
type ToolResult struct {
	ID      string
	Content string
	IsError bool
}

// prepared checks in and returns a copy with its ids filled in.
func (in Input) prepared(agent *Agent) (*Input, error) {
	if in.IdempotencyKey != "" {
		in.RunID = digest("run", agent.Name, in.owner(), in.IdempotencyKey)
		if in.Thread == "" {
			in.Thread = threadOfKey(in.RunID)
		}
	}
	if in.Thread == "" {
		in.Thread = newID()
	}
	if in.RunID == "" {
		in.RunID = newID()
	}
	if len(in.Thread) > thread.MaxIDBytes || len(in.RunID) > thread.MaxIDBytes {
		return nil, invalidInput("thread and run ids may have at most %d bytes", thread.MaxIDBytes)
	}
	if in.Spent.Steps < 0 || in.Spent.Time < 0 {
		return nil, invalidInput("what is spent cannot be negative")
	}
	n := 0
	for _, messages := range [][]llm.Message{in.Earlier, in.Messages} {
		for _, m := range messages {
			if err := checkMessage(m); err != nil {
				return nil, invalidInput("message %d: %v", n, err)
			}
			n++
		}
	}
	// Clients repeat the messages before the last, which the thread may already hold.
	if err := checkAttachments(in.Messages[max(len(in.Messages)-1, 0):]...); err != nil {
		return nil, err
	}
	for i := range in.Resume {
		if err := in.Resume[i].Validate(); err != nil {
			return nil, invalidInput("resume[%d]: %v", i, err)
		}
	}
	if len(in.Tools) > 0 {
		own := agent.allTools()
		in.Tools = slices.DeleteFunc(slices.Clone(in.Tools), func(t agui.Tool) bool { return findTool(own, t.Name) != nil })
	}
	if err := validateTools(callerTools(in.Tools)); err != nil {
		return nil, invalidInput("%v", err)
	}
	return &in, nil
}

// request returns the message that Prompt or Fields stands for, if any.
func (in *Input) request(agent *Agent) ([]llm.Message, error) {
	switch {
	case len(in.Attachments) > 0 && in.Prompt == "":
		return nil, invalidInput("attachments need a prompt to go with")
	case in.Fields == nil && in.Prompt == "":
		return nil, nil
	case in.Fields == nil:
		m := llm.Message{ID: newID(), Role: llm.User, Parts: []llm.Part{{Text: in.Prompt}}}
		for _, media := range in.Attachments {
			m.Parts = append(m.Parts, llm.Part{Type: llm.MediaPart, Media: &media})
		}
		return []llm.Message{m}, checkAttachments(m)
	case agent.Signature == nil:
		return nil, invalidInput("agent %s has no signature, so it takes a prompt, not an input object", agent.Name)
	case in.Prompt != "":
		return nil, invalidInput("give a prompt or an input object, not both")
	}
	fields, err := jsonx.Marshal(in.Fields)
	if err != nil {
		return nil, invalidInput("the input is not JSON: %v", err)
	}
	m, err := agent.inputMessage(fields)
	if err != nil {
		return nil, invalidInput("%v", err)
	}
	return []llm.Message{m}, checkAttachments(m)
}

// checkAttachments refuses text files that the model would misread.
func checkAttachments(messages ...llm.Message) error {
	for _, m := range messages {
		for _, part := range m.Parts {
			if part.Type != llm.MediaPart {
				continue
			}
			if err := attachment.Check(part.Media); err != nil {
				return invalidInput("%v", err)
			}
		}
	}
	return nil
}

func checkMessage(m llm.Message) error {
	if m.Role != llm.User && m.Role != llm.Assistant && m.Role != llm.Tool {
		return fmt.Errorf("the role is %q, not user, assistant or tool", m.Role)
	}
	for _, part := range m.Parts {
		switch {
		case part.Type == llm.CallPart && (part.Call == nil || m.Role != llm.Assistant):
			return fmt.Errorf("a call part needs a Call, and the role %s", llm.Assistant)
		case part.Type == llm.MediaPart && part.Media == nil:
			return fmt.Errorf("a %s part needs Media", part.Type)
		}
	}
	return nil
}

// fingerprint tells apart two requests that have one idempotency key.
func (in *Input) fingerprint() string {
	if in.IdempotencyKey == "" {
		return ""
	}
	data, _ := json.Marshal([]any{in.Prompt, in.Attachments, in.Fields, in.Messages, in.Earlier, in.ToolResults, in.Resume, in.State, in.Tools, in.Context}, jsonx.Lenient, json.Deterministic(true)) // what cannot be encoded fails when it is stored
	return digest(string(data))
}

// digest returns a short name for a list of strings, safe in any key or URL.
func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(hash.Sum(nil)[:16])
}
