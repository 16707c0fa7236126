// Package intake turns the input of a run into records. It owns the rules for whose copy
// of a conversation counts, for answers to pending calls and approvals, for the state that
// an input brings, and for idempotency keys.
package intake

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/llm"
)

// Errors that an input can cause.
var (
	ErrInvalid     = errors.New("invalid input")
	ErrInterrupted = errors.New("the thread is waiting for an approval")
	ErrKeyReused   = errors.New("the idempotency key was already used for a different request")

	errEmptyPrompt = Invalidf("the prompt is empty: send a user message, or the results of pending tool calls")
)

type invalidError string

func (e invalidError) Error() string { return string(e) }
func (e invalidError) Unwrap() error { return ErrInvalid }

// Invalidf returns an error that matches [ErrInvalid].
func Invalidf(format string, args ...any) error { return invalidError(fmt.Sprintf(format, args...)) }

// Terms are what package server adds to an input, on behalf of a remote caller.
type Terms struct {
	// User is whose a new thread is. It takes the place of the id that tools are given,
	// since ids from several sources could collide.
	User string
	// Restricted refuses another user's thread, as if it did not exist.
	Restricted bool
	// Limits apply to the run besides the runtime's own.
	Limits admit.Limits

	// Earlier is history that is kept elsewhere. A new thread starts from it, and one
	// that exists ignores it.
	Earlier []llm.Message
	// SpentSteps and SpentTime count against the agent's MaxSteps and Timeout, so that
	// those hold for a whole task that goes on over several runs.
	SpentSteps int
	SpentTime  time.Duration

	// Transient says that the agent was made for this run and is known nowhere else.
	// If the process dies, the run ends with an error.
	Transient bool
	// Release, if set, is called once the input needs no more work here: when its run
	// stops, or at once if it begins none. It must not wait.
	Release func()
}

// An Input is what a caller brings to an agent.
type Input struct {
	Agent string
	// ClientHistory says that the client's copy of the conversation counts.
	ClientHistory bool

	// Messages are the client's, which the thread may already hold. Results and Request
	// are always new. Earlier is that of the [Terms].
	Earlier, Messages, Results, Request []llm.Message
	Resume                              []agui.Resume
	State                               jsontext.Value

	// IsRefused reports whether a user's message is no input of the agent's.
	IsRefused func(llm.Message) bool
	// CheckEdit checks the arguments that an approver has given a tool of some agent's.
	CheckEdit func(agent, tool string, arguments jsontext.Value) error
}

// Check reports what is wrong with the input, as far as can be told without its thread.
func (in *Input) Check() error {
	n := 0
	for _, messages := range [][]llm.Message{in.Earlier, in.Messages} {
		for _, m := range messages {
			if err := CheckMessage(m); err != nil {
				return Invalidf("message %d: %v", n, err)
			}
			n++
		}
	}
	// Only the newest message is refused for a text file that cannot be read. Clients repeat
	// the others with every request, so those are sent as far as they can be read, with a notice.
	for _, m := range slices.Concat(in.Messages[max(len(in.Messages)-1, 0):], in.Request) {
		for _, part := range m.Parts {
			if part.Type != llm.MediaPart {
				continue
			}
			if err := attachment.Check(part.Media); err != nil {
				return Invalidf("%v", err)
			}
		}
	}
	for i := range in.Resume {
		if err := in.Resume[i].Validate(); err != nil {
			return Invalidf("resume[%d]: %v", i, err)
		}
	}
	return nil
}

// CheckMessage reports what keeps a message from being stored.
func CheckMessage(m llm.Message) error {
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
