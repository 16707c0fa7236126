// Package freshettest is a scripted model, for testing agents without a
// provider:
//
//	model := freshettest.NewModel(
//		freshettest.Call("weather", `{"City": "Oslo"}`),
//		freshettest.Say("Take an umbrella."),
//	)
//	agent := &freshet.Agent{Name: "guide", Model: model, Tools: tools}
//
// It imports no test library, so a demo can link it too.
package freshettest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/freshet-run/freshet/llm"
)

// A Reply is one scripted model turn.
type Reply struct {
	Reasoning string
	Text      string
	Calls     []llm.ToolCall // an empty ID is filled in
	// Finish defaults to FinishToolCalls if there are calls, and otherwise to FinishStop.
	Finish llm.Finish
	// Err fails the turn once the rest has been streamed. Use an
	// [*llm.Error] for a failure that is retried.
	Err error
	// Delay is the pause before each word.
	Delay time.Duration
}

// Say returns a reply that answers with text.
func Say(text string) Reply { return Reply{Text: text} }

// Call returns a reply that calls a tool with a JSON object of arguments.
func Call(tool, arguments string) Reply {
	return Reply{Calls: []llm.ToolCall{{Name: tool, Arguments: arguments}}}
}

// A Model is an [llm.Model] that follows a script. It streams word by word, and
// reports a token for each word.
type Model struct {
	// Schemas is what Info says of output schemas. Set it before the model is
	// used, to have a typed agent ask for JSON. Replies are never checked.
	Schemas llm.SchemaSupport

	script func(n int, req *llm.Request) Reply
	record bool

	mu       sync.Mutex
	calls    int
	requests []llm.Request
}

// NewModel returns a model that gives the replies in order, and then fails.
func NewModel(replies ...Reply) *Model {
	return &Model{record: true, script: func(n int, _ *llm.Request) Reply {
		if n >= len(replies) {
			return Reply{Err: fmt.Errorf("freshettest: model call %d was not expected: the script has %d replies", n+1, len(replies))}
		}
		return replies[n]
	}}
}

// NewModelFunc returns a model that calls reply for each turn, perhaps from several
// goroutines at once. It keeps no requests, so its memory does not grow.
func NewModelFunc(reply func(req *llm.Request) Reply) *Model {
	return &Model{script: func(_ int, req *llm.Request) Reply { return reply(req) }}
}

// Requests returns what a model made by [NewModel] has been asked so far.
func (m *Model) Requests() []llm.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Info names the model "freshettest/scripted".
func (m *Model) Info() llm.Info {
	return llm.Info{Origin: llm.Origin{Provider: "freshettest", Model: "scripted"}, Schemas: m.Schemas}
}

// Stream plays the next reply.
func (m *Model) Stream(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (llm.Response, error) {
	m.mu.Lock()
	n := m.calls
	m.calls++
	if m.record {
		m.requests = append(m.requests, *req)
	}
	m.mu.Unlock()
	reply := m.script(n, req)

	response := llm.Response{Finish: cmp.Or(reply.Finish, llm.FinishStop), Usage: &llm.Usage{InputTokens: countWords(req)}}
	for _, part := range []llm.Part{{Type: llm.ReasoningPart, Text: reply.Reasoning}, {Text: reply.Text}} {
		if part.Text == "" {
			continue
		}
		response.Parts = append(response.Parts, llm.Part{Type: part.Type})
		said := 0
		for word := range strings.SplitAfterSeq(part.Text, " ") {
			if err := pause(ctx, reply.Delay); err != nil {
				return response, err
			}
			if word != "" {
				onDelta(llm.Delta{Type: part.Type, Text: word})
				said += len(word)
				response.Parts[len(response.Parts)-1].Text = part.Text[:said]
				response.Usage.OutputTokens++
			}
		}
	}
	for i, call := range reply.Calls {
		onDelta(llm.Delta{Type: llm.CallPart, Call: i, ID: call.ID, Name: call.Name, Text: call.Arguments})
		response.Usage.OutputTokens++
		if reply.Err == nil && (reply.Finish == "" || reply.Finish == llm.FinishToolCalls) {
			response.Parts, response.Finish = append(response.Parts, llm.Part{Type: llm.CallPart, Call: &call}), llm.FinishToolCalls
		}
	}
	return response, reply.Err
}

func countWords(req *llm.Request) int {
	words := len(strings.Fields(req.System))
	for _, m := range req.Messages {
		words += strings.Count(m.Text(), " ") + 1
	}
	return words
}

func pause(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
