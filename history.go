package freshet

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// A change is what an input does to a thread.
type change struct {
	rewind   *thread.Rewind
	messages []llm.Message
	// repeat says that the input brings nothing that the thread lacks.
	repeat bool
}

// reconcile works out what is new in an input, under the agent's history rule.
func reconcile(ctx context.Context, log *thread.Log, agent *Agent, in *Input) (change, error) {
	var c change
	incoming := withIDs(in.Messages)
	switch {
	case len(incoming) == 0:
	case !log.Exists():
		c.messages = incoming
	case agent.History == HistoryClient:
		if err := log.ReadAll(ctx); err != nil {
			return c, err
		}
		c = followClient(log, incoming)
	default:
		// Without an assistant message the client is sending only what is new.
		if slices.ContainsFunc(incoming, hasRole(llm.Assistant)) {
			if err := log.ReadUntil(ctx, func() bool { return knows(log, incoming[0]) }); err != nil {
				return c, err
			}
		}
		c.messages = newFromClient(log, incoming)
		c.repeat = len(c.messages) == 0
	}
	for _, result := range in.ToolResults {
		m := llm.Text(llm.Tool, result.Content)
		m.ID, m.CallID, m.IsError = newID(), result.ID, result.IsError
		c.messages, c.repeat = append(c.messages, m), false
	}
	if in.Prompt != "" {
		m := llm.Text(llm.User, in.Prompt)
		m.ID = newID()
		c.messages, c.repeat = append(c.messages, m), false
	}
	return c, nil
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
	if log.Status() == thread.Waiting {
		for _, call := range log.OpenCalls() {
			pending[call.ID] = true
		}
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
func followClient(log *thread.Log, incoming []llm.Message) change {
	kept, rest := agreement(log.Messages, incoming)
	rest = slices.DeleteFunc(slices.Clone(rest), func(m llm.Message) bool {
		i, ok := log.Index(m.ID)
		return ok && i < kept
	})
	c := change{messages: rest}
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
	return c
}

// agreement returns how many stored messages a client's copy agrees with, and
// the rest of that copy. A copy is lossy: it may lack empty turns and results.
func agreement(stored, incoming []llm.Message) (kept int, rest []llm.Message) {
	for _, m := range stored {
		answers := func(other llm.Message) bool { return other.CallID == m.CallID }
		switch {
		case len(incoming) > 0 && sameMessage(m, incoming[0]):
			incoming = incoming[1:]
		case m.Role == llm.Assistant && thread.IsEmpty(m):
		case m.Role == llm.Tool && !slices.ContainsFunc(leadingResults(incoming), answers):
		default:
			return kept, incoming
		}
		kept++
	}
	return kept, incoming
}

func leadingResults(messages []llm.Message) []llm.Message {
	n := 0
	for n < len(messages) && messages[n].Role == llm.Tool {
		n++
	}
	return messages[:n]
}

func sameMessage(a, b llm.Message) bool {
	if a.ID != b.ID || a.Role != b.Role || a.Text() != b.Text() {
		return false
	}
	if a.Role == llm.User {
		return slices.EqualFunc(a.Parts, b.Parts, func(a, b llm.Part) bool { return reflect.DeepEqual(a.Media, b.Media) })
	}
	return slices.Equal(a.Calls(), b.Calls())
}

// drifted reports whether a client that sent its copy of the conversation holds
// something other than the thread does, from its first message on.
func drifted(log *thread.Log, incoming []llm.Message) bool {
	first, ok := log.Index(incoming[0].ID)
	if !ok {
		return true
	}
	visible := slices.DeleteFunc(slices.Clone(log.Messages[first:]), func(m llm.Message) bool {
		return m.Role == llm.Assistant && m.Text() == "" && len(m.Calls()) == 0
	})
	return !slices.EqualFunc(visible, incoming, sameMessage)
}

// checkAnswers requires explicit results to answer exactly the pending calls.
func checkAnswers(log *thread.Log, results []ToolResult) error {
	var pending []string
	for _, call := range log.OpenCalls() {
		pending = append(pending, call.ID)
	}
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

func knows(log *thread.Log, m llm.Message) bool {
	_, ok := log.Index(m.ID)
	return ok
}

func hasRole(role llm.Role) func(llm.Message) bool {
	return func(m llm.Message) bool { return m.Role == role }
}
