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
	// FirstToken is when a model's turn began to reach listeners, if it did.
	FirstToken time.Time
	Response   llm.Response // with the cost in its Usage, if that is known
	Result     string       // of a tool call
}

// A watch is a span that monitors have begun. It is nil if there are none.
type watch struct {
	Span
	monitors []Monitor
	contexts []context.Context
}

func (r *runner) watch(ctx context.Context, agent *Agent, span Span) (context.Context, *watch) {
	if len(r.rt.opts.Monitors) == 0 {
		return ctx, nil
	}
	w := &watch{Span: span, monitors: r.rt.opts.Monitors}
	w.ThreadID, w.RunID, w.Agent, w.Transient, w.Began = r.key.id, r.state.RunID, agent.Name, r.state.Transient, time.Now()
	for _, monitor := range w.monitors {
		ctx = monitor.Begin(ctx, &w.Span)
		w.contexts = append(w.contexts, ctx)
	}
	return ctx, w
}

// end takes the span's outcome from the fields that are for End.
func (w *watch) end(outcome Span) {
	if w == nil {
		return
	}
	w.Err, w.Finish, w.FirstToken, w.Response, w.Result = outcome.Err, outcome.Finish, outcome.FirstToken, outcome.Response, outcome.Result
	for i, monitor := range slices.Backward(w.monitors) {
		monitor.End(w.contexts[i], &w.Span)
	}
}

// endWatch tells monitors that this process has stopped writing the run.
func (r *runner) endWatch(lost error) {
	if lost != nil {
		r.watched.end(Span{Err: lost})
	} else {
		r.watched.end(Span{Err: errorOf(r.state.End), Finish: FinishReason(r.state.End.Reason)})
	}
}

// stream makes one model call under watch. d is the draft that write adds to.
func (inv *invocation) stream(model llm.Model, request *llm.Request, d *draft, write func(llm.Delta)) (response llm.Response, err error) {
	ctx, watched := inv.watchModel(model, request)
	if watched != nil {
		defer func() {
			outcome := Span{Err: err, FirstToken: d.began, Response: response}
			outcome.Response.Usage = model.Info().Priced(response.Usage)
			watched.end(outcome)
		}()
	}
	return model.Stream(ctx, request, write)
}

// watchModel keeps a span's copies out of the frame that waits for the model.
//
//go:noinline
func (inv *invocation) watchModel(model llm.Model, request *llm.Request) (context.Context, *watch) {
	return inv.run.watch(inv.work, inv.agent, Span{Kind: ModelSpan, Model: model.Info().Origin, Request: request})
}

// endingWith returns a child of ctx that also ends with other, for its cause.
func endingWith(ctx, other context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		detach()
		cancel(nil)
	}
}
