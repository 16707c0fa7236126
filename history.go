package freshet

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// A change is what an input does to a thread.
type change struct {
	rewind   *thread.Rewind
	messages []llm.Message
	// decisions answer the interrupts of the last run.
	decisions []thread.Record
	// held is the caller's own copy of the conversation, if it sent one that
	// does not count and so may have drifted.
	held    []llm.Message
	notices []string // of what was left out
	// repeat says that the input brings nothing that the thread lacks.
	repeat bool
}

// reconcile works out what is new in an input, under the agent's history rule.
func reconcile(ctx context.Context, log *thread.Log, agent *Agent, in *Input) (change, error) {
	var c change
	// Some clients add a tool message that holds their answer to an interrupt.
	// It is not the tool's result.
	interrupts := openInterrupts(log)
	incoming := slices.DeleteFunc(withIDs(in.Messages), func(m llm.Message) bool {
		return slices.ContainsFunc(interrupts, func(i agui.Interrupt) bool { return i.ToolCallID == m.CallID })
	})
	brought := len(incoming)
	incoming = agent.withoutRefusedInputs(log, incoming)
	if len(incoming) < brought {
		c.notices = []string{"an earlier message was left out, because it is not a valid input of the agent's"}
	}
	switch {
	case len(incoming) == 0 && !log.Exists():
		c.messages = withIDs(in.Earlier)
	case len(incoming) == 0:
	case !log.Exists():
		c.messages = incoming
	case agent.History == HistoryClient:
		if err := log.ReadAll(ctx); err != nil {
			return c, err
		}
		c.followClient(log, asStored(log, incoming))
	default:
		// Without an assistant message the client is sending only what is new.
		if slices.ContainsFunc(incoming, hasRole(llm.Assistant)) {
			if err := log.ReadUntil(ctx, func() bool { return knows(log, incoming[0]) }); err != nil {
				return c, err
			}
		}
		c.messages = newFromClient(log, incoming)
		if slices.ContainsFunc(incoming, func(m llm.Message) bool { return m.Role == llm.Assistant || knows(log, m) }) {
			c.held = incoming
		}
		c.repeat = len(c.messages) == 0
	}
	for _, result := range in.ToolResults {
		m := llm.Text(llm.Tool, result.Content)
		m.ID, m.CallID, m.IsError = newID(), result.ID, result.IsError
		c.messages, c.repeat = append(c.messages, m), false
	}
	request, err := in.request(agent)
	if err != nil {
		return c, err
	}
	if request != nil {
		c.messages, c.repeat = append(c.messages, request...), false
	}
	err = c.decide(log, agent, in)
	return c, err
}

// asStored puts each typed turn back as the model wrote it. Clients hold its
// fields, as messages of their own.
func asStored(log *thread.Log, incoming []llm.Message) []llm.Message {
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

// withIDs gives each message an id, and keeps only the first with each id.
func withIDs(messages []llm.Message) []llm.Message {
	out := make([]llm.Message, 0, len(messages))
	seen := make(map[string]bool, len(messages))
	for _, m := range messages {
		if m.ID == "" {
			m.ID = newID()
		}
		if !seen[m.ID] {
			out, seen[m.ID] = append(out, m), true
		}
	}
	return out
}

// newFromClient returns answers to pending calls, then user messages that the
// thread lacks. Nothing else that a client says is believed.
func newFromClient(log *thread.Log, incoming []llm.Message) []llm.Message {
	pending := map[string]bool{}
	for _, id := range pendingIDs(log) {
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
func (c *change) followClient(log *thread.Log, incoming []llm.Message) {
	kept, rest := agreement(log, incoming)
	rest = slices.DeleteFunc(slices.Clone(rest), func(m llm.Message) bool {
		i, ok := log.Index(m.ID)
		return ok && i < kept || !ok && kept == len(log.Messages) && knows(log, m)
	})
	c.messages = rest
	if kept < len(log.Messages) {
		c.rewind = &thread.Rewind{}
		if kept > 0 {
			c.rewind.After = log.Messages[kept-1].ID
		}
	}
	if len(rest) == 0 {
		// A list that ends in a question asks for an answer, again if need be,
		// unless that answer is being written now.
		c.repeat = log.Status() == thread.Running || c.rewind == nil && incoming[len(incoming)-1].Role == llm.Assistant
	}
}

// agreement returns how many stored messages a client's copy agrees with, and
// the rest of that copy. A copy is lossy: it may lack turns that showed nothing,
// and lack results or have them in another order.
func agreement(log *thread.Log, incoming []llm.Message) (kept int, rest []llm.Message) {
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
func isUnseen(log *thread.Log, i int) bool {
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
func drifted(log *thread.Log, held []llm.Message) bool {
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
func checkAnswers(log *thread.Log, results []ToolResult) error {
	pending := pendingIDs(log)
	for _, result := range results {
		i := slices.Index(pending, result.ID)
		if i < 0 {
			return invalidInput("the thread is not waiting for a result of call %q", result.ID)
		}
		pending = slices.Delete(pending, i, i+1)
	}
	if len(results) > 0 && len(pending) > 0 {
		return invalidInput("these calls need a result too: %s", strings.Join(pending, ", "))
	}
	return nil
}

// pendingIDs returns the calls that wait for the caller's results.
func pendingIDs(log *thread.Log) []string {
	var ids []string
	if run := log.Run(); run != nil && run.End != nil {
		for _, call := range run.End.Pending {
			ids = append(ids, call.ID)
		}
	}
	return ids
}

func knows(log *thread.Log, m llm.Message) bool { return log.Holds(m.ID) }

func hasRole(role llm.Role) func(llm.Message) bool {
	return func(m llm.Message) bool { return m.Role == role }
}
