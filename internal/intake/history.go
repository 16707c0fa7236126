package intake

import (
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// A Change is what an input does to a thread.
type Change struct {
	// Messages are those that the thread gains.
	Messages []llm.Message
	// Repeat says that the input brings nothing that the thread lacks.
	Repeat bool

	input  *Input
	rewind *journal.Rewind
	// decisions answer the interrupts of the last run.
	decisions []journal.Record
	// held is the caller's own copy of the conversation, if it sent one that
	// does not count and so may have drifted.
	held    []llm.Message
	notices []string // of what was left out
}

// Reconcile works out what is new in an input, under the agent's history rule.
func Reconcile(ctx context.Context, log *journal.Log, in *Input) (*Change, error) {
	c := &Change{input: in}
	// Some clients add a tool message that holds their answer to an interrupt.
	// It is not the tool's result.
	interrupts := log.LastEnd().Interrupts
	incoming := slices.DeleteFunc(WithIDs(in.Messages), func(m llm.Message) bool {
		return slices.ContainsFunc(interrupts, func(i agui.Interrupt) bool { return i.ToolCallID == m.CallID })
	})
	incoming = c.withoutRefused(log, incoming)
	switch {
	case len(incoming) == 0 && !log.Exists():
		c.Messages = WithIDs(in.Earlier)
	case len(incoming) == 0:
	case !log.Exists():
		c.Messages = incoming
	case in.ClientHistory:
		if err := log.ReadAll(ctx); err != nil {
			return nil, err
		}
		c.followClient(log, asStored(log, incoming))
	default:
		// Without an assistant message the client is sending only what is new.
		if slices.ContainsFunc(incoming, hasRole(llm.Assistant)) {
			if err := log.ReadUntil(ctx, func() bool { return knows(log, incoming[0]) }); err != nil {
				return c, err
			}
		}
		c.Messages = newFromClient(log, incoming)
		if slices.ContainsFunc(incoming, func(m llm.Message) bool { return m.Role == llm.Assistant || knows(log, m) }) {
			c.held = incoming
		}
		c.Repeat = len(c.Messages) == 0
	}
	if len(in.Results)+len(in.Request) > 0 {
		c.Messages, c.Repeat = slices.Concat(c.Messages, in.Results, in.Request), false
	}
	if err := c.decide(log); err != nil || c.Repeat {
		return c, err
	}
	if len(c.Messages) == 0 && len(in.Messages) == 0 && len(in.Resume) == 0 {
		return nil, errEmptyPrompt
	}
	if n := len(c.Messages); n > 0 && c.Messages[n-1].Role == llm.User && journal.IsEmpty(c.Messages[n-1]) {
		return nil, errEmptyPrompt
	}
	return c, nil
}

// withoutRefused removes the invalid inputs that a client has followed with another
// message. Clients keep a message that was refused and send it again with the next,
// which must neither fail nor bring it to the model.
func (c *Change) withoutRefused(log *journal.Log, incoming []llm.Message) []llm.Message {
	kept := incoming[:0]
	for i, m := range incoming {
		unanswered := i+1 < len(incoming) && incoming[i+1].Role == llm.User
		if unanswered && !knows(log, m) && c.input.IsRefused(m) {
			c.notices = []string{"an earlier message was left out, because it is not a valid input of the agent's"}
		} else {
			kept = append(kept, m)
		}
	}
	return kept
}

// asStored puts each typed turn back as the model wrote it. Clients hold its
// fields, as messages of their own.
func asStored(log *journal.Log, incoming []llm.Message) []llm.Message {
	out := make([]llm.Message, 0, len(incoming))
	for _, m := range incoming {
		turnID, _, _ := strings.Cut(m.ID, ".")
		if i, ok := log.Index(turnID); ok && log.TypedTurn(i) != nil {
			m = log.Messages[i]
		}
		if len(out) == 0 || out[len(out)-1].ID != m.ID {
			out = append(out, m)
		}
	}
	return out
}

// WithIDs gives each message an id, and keeps only the first with each id.
func WithIDs(messages []llm.Message) []llm.Message {
	out := make([]llm.Message, 0, len(messages))
	seen := make(map[string]bool, len(messages))
	for _, m := range messages {
		if m.ID == "" {
			m.ID = rand.Text()
		}
		if !seen[m.ID] {
			out, seen[m.ID] = append(out, m), true
		}
	}
	return out
}

// newFromClient returns answers to pending calls, then user messages that the
// thread lacks. Nothing else that a client says is believed.
func newFromClient(log *journal.Log, incoming []llm.Message) []llm.Message {
	pending := map[string]bool{}
	for _, id := range journal.IDsOf(log.LastEnd().Pending) {
		pending[id] = true
	}
	var answers, questions []llm.Message
	for _, m := range incoming {
		switch {
		case knows(log, m):
		case m.Role == llm.User:
			questions = append(questions, m)
		case m.Role == llm.Tool && pending[m.CallID]:
			answers, pending[m.CallID] = append(answers, m), false
		}
	}
	return append(answers, questions...)
}

// followClient keeps the thread as far as the client agrees with it, and takes
// the rest from the client.
func (c *Change) followClient(log *journal.Log, incoming []llm.Message) {
	kept, rest := agreement(log, incoming)
	rest = slices.DeleteFunc(slices.Clone(rest), func(m llm.Message) bool {
		i, ok := log.Index(m.ID)
		return ok && i < kept || !ok && kept == len(log.Messages) && knows(log, m)
	})
	c.Messages = rest
	if kept < len(log.Messages) {
		c.rewind = &journal.Rewind{}
		if kept > 0 {
			c.rewind.After = log.Messages[kept-1].ID
		}
	}
	if len(rest) == 0 {
		// A list that ends in a question asks for an answer, again if need be,
		// unless that answer is being written now.
		c.Repeat = log.Status() == thread.Running || c.rewind == nil && incoming[len(incoming)-1].Role == llm.Assistant
	}
}

// agreement returns how many stored messages a client's copy agrees with, and
// the rest of that copy. A copy is lossy: it may lack turns that showed nothing,
// and lack results or have them in another order.
func agreement(log *journal.Log, incoming []llm.Message) (kept int, rest []llm.Message) {
	for ; kept < len(log.Messages); kept++ {
		switch m := log.Messages[kept]; {
		case m.Role == llm.Tool:
			if i := slices.IndexFunc(leadingResults(incoming), func(other llm.Message) bool { return other.CallID == m.CallID }); i >= 0 {
				incoming[0], incoming[i] = incoming[i], incoming[0]
				incoming = incoming[1:]
			}
		case len(incoming) > 0 && sameMessage(m, incoming[0]):
			incoming = incoming[1:]
		case isUnseen(log, kept):
		default:
			return kept, incoming
		}
	}
	return kept, incoming
}

// isUnseen reports whether message i is a turn of which clients hold nothing.
func isUnseen(log *journal.Log, i int) bool {
	m := log.Messages[i]
	if m.Role != llm.Assistant || len(m.Calls()) > 0 {
		return false
	}
	if turn := log.TypedTurn(i); turn != nil {
		return len(turn.TextFields) == 0
	}
	return m.Text() == ""
}

func leadingResults(messages []llm.Message) []llm.Message {
	n := 0
	for n < len(messages) && messages[n].Role == llm.Tool {
		n++
	}
	return messages[:n]
}

// sameMessage compares what people write and edit. Arguments and results are
// matched by id alone, since clients may not be shown them.
func sameMessage(a, b llm.Message) bool {
	switch {
	case a.ID != b.ID || a.Role != b.Role:
		return false
	case a.Role == llm.Tool:
		return true
	case a.Role == llm.User:
		return a.Text() == b.Text() && slices.EqualFunc(a.Parts, b.Parts, func(a, b llm.Part) bool { return reflect.DeepEqual(a.Media, b.Media) })
	}
	return a.Text() == b.Text() && slices.EqualFunc(a.Calls(), b.Calls(), func(a, b llm.ToolCall) bool { return a.ID == b.ID })
}

// drifted reports whether a client holds something other than the thread does,
// from its first message on.
func drifted(log *journal.Log, held []llm.Message) bool {
	held = asStored(log, held)
	first, ok := log.Index(held[0].ID)
	if !ok {
		return true
	}
	shown := 0
	for i := first; i < len(log.Messages); i++ {
		if !isUnseen(log, i) {
			shown++
		}
	}
	return len(held) != shown || slices.ContainsFunc(held, func(m llm.Message) bool {
		i, ok := log.Index(m.ID)
		return !ok || !sameMessage(log.Messages[i], m)
	})
}

// checkAnswers requires explicit results to answer exactly the pending calls.
func checkAnswers(log *journal.Log, results []llm.Message) error {
	pending := journal.IDsOf(log.LastEnd().Pending)
	for _, result := range results {
		i := slices.Index(pending, result.CallID)
		if i < 0 {
			return Invalidf("the thread is not waiting for a result of call %q", result.CallID)
		}
		pending = slices.Delete(pending, i, i+1)
	}
	if len(results) > 0 && len(pending) > 0 {
		return Invalidf("these calls need a result too: %s", strings.Join(pending, ", "))
	}
	return nil
}

func knows(log *journal.Log, m llm.Message) bool { return log.Holds(m.ID) }

func hasRole(role llm.Role) func(llm.Message) bool {
	return func(m llm.Message) bool { return m.Role == role }
}
