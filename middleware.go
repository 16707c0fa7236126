package freshet

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

// Middleware wraps the work of agents. Each function is optional. It takes the next
// handler and returns one that may change what goes in or comes out, or not call next at
// all. Of several, the first is outermost. Handlers are called concurrently.
//
// An error fails what was being done. If it is a [*RunError] from Model or Answer, the
// run ends at once, with that reason.
type Middleware struct {
	// Input gets the messages that an input adds to a thread, before they are stored, and
	// a sub-agent's task. An error refuses the input. It is called again for the same
	// input if another process got to the thread first.
	Input func(next InputHandler) InputHandler
	// Model wraps each request to a model: each attempt at a turn, and each summary and
	// probe. If the response is not what was streamed, listeners are corrected.
	Model func(next ModelHandler) ModelHandler
	// Tool wraps each run of a tool, within its timeout. The call has been stored, and
	// what Tool returns is stored as its result. It does not see calls to sub-agents.
	Tool func(next ToolHandler) ToolHandler
	// Answer gets an agent's final text before it is stored, also if that was cut short.
	// Listeners have seen the text, and are corrected if it changes or is refused. To keep
	// it from them in the first place, hold back its deltas in Model.
	Answer func(next AnswerHandler) AnswerHandler
}

type (
	// An InputHandler returns the messages to store.
	InputHandler func(context.Context, *InputRequest) ([]llm.Message, error)
	// A ModelHandler does what [llm.Model.Stream] does.
	ModelHandler func(context.Context, *ModelRequest) (llm.Response, error)
	// A ToolHandler does what a tool's Run does.
	ToolHandler func(context.Context, *ToolRequest) (string, error)
	// An AnswerHandler returns the text to store.
	AnswerHandler func(context.Context, *AnswerRequest) (string, error)
)

// RunInfo tells middleware whose work it wraps. Handlers only read it.
type RunInfo struct {
	ThreadID, RunID string
	// Agent is the one at work. SubagentRunID is set if that is a sub-agent.
	Agent         *Agent
	SubagentRunID string
	// User is the identity of whoever started the run.
	User map[string]string

	transient bool
}

// An InputRequest holds new messages. A handler may change them and their parts in place.
type InputRequest struct {
	RunInfo
	Messages []llm.Message
}

// A ModelRequest holds the arguments of one call of [llm.Model.Stream]. The request's
// slices are shared with the thread, so a handler replaces them rather than changing them.
type ModelRequest struct {
	RunInfo
	Model   llm.Model
	Request *llm.Request
	OnDelta func(llm.Delta)
}

// A ToolRequest holds a tool and the argument of its Run.
type ToolRequest struct {
	RunInfo
	Tool *tool.Tool
	Call tool.Call
}

// An AnswerRequest holds an answer. A typed answer is a JSON object, and must stay one.
type AnswerRequest struct {
	RunInfo
	Text string
}

// wrap puts the runtime's and then the agent's middleware of one kind around a handler.
func wrap[H any](rt *Runtime, agent *Agent, handler H, kind func(Middleware) func(H) H) H {
	for _, list := range [][]Middleware{agent.Middleware, rt.opts.Middleware} {
		for _, middleware := range slices.Backward(list) {
			if around := kind(middleware); around != nil {
				handler = around(handler)
			}
		}
	}
	return handler
}

// handleInput returns the messages as middleware has changed them, and whether it has.
func (rt *Runtime) handleInput(ctx context.Context, info RunInfo, given []llm.Message) (messages []llm.Message, changed bool, err error) {
	if !slices.ContainsFunc(slices.Concat(rt.opts.Middleware, info.Agent.Middleware), func(m Middleware) bool { return m.Input != nil }) {
		return given, false, nil
	}
	keep := func(_ context.Context, req *InputRequest) ([]llm.Message, error) { return req.Messages, nil }
	handler := wrap[InputHandler](rt, info.Agent, keep, func(m Middleware) func(InputHandler) InputHandler { return m.Input })
	req := &InputRequest{info, slices.Clone(given)}
	for i := range req.Messages {
		req.Messages[i].Parts = slices.Clone(given[i].Parts)
	}
	messages, err = handler(ctx, req)
	if err != nil {
		return nil, false, err
	}
	for _, m := range messages {
		if err := intake.CheckMessage(m); err != nil {
			return nil, false, fmt.Errorf("input middleware returned a message that cannot be stored: %w", err)
		}
	}
	return intake.WithIDs(messages), !reflect.DeepEqual(messages, given), nil
}

func (rt *Runtime) handleModel(ctx context.Context, req *ModelRequest) (llm.Response, error) {
	stream := rt.monitors().aroundModel(func(ctx context.Context, req *ModelRequest) (llm.Response, error) {
		return req.Model.Stream(ctx, req.Request, req.OnDelta)
	})
	return wrap(rt, req.Agent, stream, func(m Middleware) func(ModelHandler) ModelHandler { return m.Model })(ctx, req)
}

func (rt *Runtime) handleTool(ctx context.Context, req *ToolRequest) (string, error) {
	run := func(ctx context.Context, req *ToolRequest) (string, error) { return req.Tool.Run(ctx, req.Call) }
	wrapped := wrap[ToolHandler](rt, req.Agent, run, func(m Middleware) func(ToolHandler) ToolHandler { return m.Tool })
	return rt.monitors().aroundTool(rt.withinLimits(wrapped))(ctx, req)
}

func (rt *Runtime) handleAnswer(ctx context.Context, req *AnswerRequest) (string, error) {
	keep := func(_ context.Context, req *AnswerRequest) (string, error) { return req.Text, nil }
	return wrap[AnswerHandler](rt, req.Agent, keep, func(m Middleware) func(AnswerHandler) AnswerHandler { return m.Answer })(ctx, req)
}
