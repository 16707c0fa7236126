package freshet

import (
	"context"
	"slices"
	"time"

	"github.com/freshet-run/freshet/llm"
)

// A Monitor hears when runs, sub-agents, model calls and tool calls begin and
// end, for logs, metrics and traces. It hears nothing of single tokens. Its
// methods are called concurrently on the run's own path, and must not wait.
type Monitor interface {
	// Begin returns the context for the work, and for the spans within it.
	Begin(context.Context, *Span) context.Context
	// End gets the context that Begin returned.
	End(context.Context, *Span)
}

// A SpanKind says what work a [Span] stands for.
type SpanKind int

// The kinds of span.
const (
	RunSpan SpanKind = iota // as long as one process writes the run
	SubagentSpan
	ModelSpan // one attempt, or a summary
	ToolSpan
)

// A Span is one piece of work. Monitors only read it.
type Span struct {
	Kind            SpanKind
	ThreadID, RunID string
	Agent           string
	// Transient says that the agent came with its input, so that there is no
	// bound on how many names of agents, models and tools may turn up.
	Transient bool
	Began     time.Time

	Model   llm.Origin   // of a model call
	Request *llm.Request // likewise
	Call    llm.ToolCall // of a tool call

	// The rest is set for End.
	Err error
	// Finish is how a run ended. It is empty if the run did not end here.
	Finish FinishReason
	// FirstToken is when the model sent its first piece, if it did.
	FirstToken time.Time
	Response   llm.Response // with the cost in its Usage, if that is known
	Result     string       // of a tool call
}

// monitors tells each of a runtime's monitors of spans.
type monitors []Monitor

func (rt *Runtime) monitors() monitors { return rt.opts.Monitors }

// begin returns the context for a span's work. The caller sets the span's outcome, and
// then calls end.
func (all monitors) begin(ctx context.Context, info RunInfo, span *Span) (_ context.Context, end func()) {
	span.ThreadID, span.RunID, span.Agent, span.Transient, span.Began = info.ThreadID, info.RunID, info.Agent.Name, info.transient, time.Now()
	contexts := make([]context.Context, len(all))
	for i, monitor := range all {
		ctx = monitor.Begin(ctx, span)
		contexts[i] = ctx
	}
	return ctx, func() {
		for i, monitor := range slices.Backward(all) {
			monitor.End(contexts[i], span)
		}
	}
}

// aroundModel is the middleware that makes a span of each model call.
func (all monitors) aroundModel(next ModelHandler) ModelHandler {
	if len(all) == 0 {
		return next
	}
	return func(ctx context.Context, req *ModelRequest) (llm.Response, error) {
		model, onDelta := req.Model.Info(), req.OnDelta
		span := &Span{Kind: ModelSpan, Model: model.Origin, Request: req.Request}
		ctx, end := all.begin(ctx, req.RunInfo, span)
		defer end()
		response, err := next(ctx, &ModelRequest{req.RunInfo, req.Model, req.Request, func(delta llm.Delta) {
			if span.FirstToken.IsZero() {
				span.FirstToken = time.Now()
			}
			onDelta(delta)
		}})
		span.Response, span.Err = response, err
		span.Response.Usage = model.Priced(response.Usage)
		return response, err
	}
}

// aroundTool is the middleware that makes a span of each tool call.
func (all monitors) aroundTool(next ToolHandler) ToolHandler {
	return func(ctx context.Context, req *ToolRequest) (string, error) {
		span := &Span{Kind: ToolSpan, Call: llm.ToolCall{ID: req.Call.ID, Name: req.Tool.Name, Arguments: string(req.Call.Arguments)}}
		ctx, end := all.begin(ctx, req.RunInfo, span)
		defer end()
		text, err := next(ctx, req)
		span.Result, span.Err = text, err
		if err != nil {
			span.Result = "Error: " + err.Error()
		}
		return text, err
	}
}
