package front

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/webhook"
)

// WebhookTimeout is the longest that a request waits for deliveries, which go on after
// it. It is below the timeout of common proxies.
const WebhookTimeout = 30 * time.Second

// A Run is a run as one request's caller may see it. Its methods end with that request.
type Run struct {
	ThreadID, ID string

	request *Request
	run     *freshet.Run
}

// Start begins a run for the caller, within the limits and only on a thread that is
// theirs. Every protocol starts its runs here.
func (r *Request) Start(agent *freshet.Agent, in freshet.Input) (*Run, error) {
	in.User, in.Header = r.caller.User, r.Header
	in.Terms.User, in.Terms.Restricted = r.caller.ID, !r.caller.Admin
	in.Terms.Limits = admit.Limits{Total: r.front.Limits.MaxRuns, PerUser: r.front.Limits.MaxRunsPerCaller}
	return r.screened(r.front.rt.Start(r.Context(), agent, in))
}

func (r *Request) screened(run *freshet.Run, err error) (*Run, error) {
	if err != nil {
		return nil, err
	}
	return &Run{ThreadID: run.ThreadID, ID: run.ID, request: r, run: run}, nil
}

func (r *Run) view() *view { return r.request.view(r.run.Hidden) }

// StoreName returns the name of the run's store. See [Stores.Name].
func (r *Run) StoreName() string { return r.request.StoreName(r.run.Store()) }

// Events is like [freshet.Run.Batched]. The second value is true for the event that ends
// the run. It is false for a RUN_ERROR that ends only this stream.
func (r *Run) Events(flush func() error) iter.Seq2[*agui.Event, bool] {
	return func(yield func(*agui.Event, bool) bool) {
		view := r.view()
		for event, err := range r.run.Batched(r.request.Context(), flush) {
			ended := event.Type == agui.RunFinished
			switch event.Type {
			case "":
				return // the client has gone
			case agui.RunError:
				_, ended = errors.AsType[*freshet.RunError](err)
				if r.request.front.Mounted && view != nil { // there is no route on which an admin could read the cause
					r.request.Logger().Warn("a run failed", "thread", r.ThreadID, "run", r.ID, "error", event.Message)
				}
			}
			if view.event(event) && !yield(event, ended) {
				return
			}
		}
	}
}

// Replay is like [freshet.Run.Replay].
func (r *Run) Replay() (shown []*agui.Event, err error) {
	events, err := r.run.Replay(r.request.Context())
	view := r.view()
	for _, event := range events {
		if view.event(&event) {
			shown = append(shown, &event)
		}
	}
	return shown, err
}

// Wait returns the result once the run has ended, whether or not it succeeded. If the end
// is not known, it returns a [*Problem] that names the run.
func (r *Run) Wait() (*freshet.Result, error) {
	result, err := r.run.Wait(r.request.Context())
	if result == nil {
		p := r.request.problemFor(err)
		p.ThreadID, p.RunID = r.ThreadID, r.ID
		return nil, p
	}
	return r.view().result(result), nil
}

// WaitForDelivery waits for the run's end, and then up to timeout for its agent's
// webhook. Without a webhook it returns at once.
func (r *Run) WaitForDelivery(agent *freshet.Agent, timeout time.Duration) {
	if hook := webhook.Of(agent); hook != nil && timeout > 0 {
		_, _ = r.Wait() // the caller reads the result afterwards
		ctx, cancel := context.WithTimeout(r.request.Context(), min(timeout, WebhookTimeout))
		defer cancel()
		hook.Wait(ctx, r.run)
	}
}

// Progress is like [freshet.Run.Progress].
func (r *Run) Progress() (*freshet.Result, error) {
	result, err := r.run.Progress(r.request.Context())
	if err != nil {
		return nil, err
	}
	return r.view().result(result), nil
}

// Cancel is like [freshet.Run.Cancel].
func (r *Run) Cancel() error { return r.run.Cancel(r.request.Context()) }
