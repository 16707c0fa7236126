package freshet

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/thread"
)

// A Run is a handle on one run, which may be going on in this process or
// another, or be over. It is safe for concurrent use.
type Run struct {
	ThreadID string
	ID       string
	Agent    string
	Hidden   Hidden

	begun  bool   // by the Start that returned this handle
	queued bool   // likewise
	seq    int64  // tells it from other runs with its id
	heir   *Agent // if set, carries the run on should its owner be gone
	rt     *Runtime
	key    threadKey
	runner *runner                  // nil unless the run was live here when the handle was made
	first  atomic.Pointer[listener] // has heard everything, until Events takes it
}

func (r *runner) handle() *Run {
	return &Run{ThreadID: r.key.id, ID: r.state.RunID, Agent: r.state.Agent, Hidden: Hidden{r.state.Hidden, r.state.Shown, r.state.HiddenCalls}, seq: r.state.Seq, rt: r.rt, key: r.key, runner: r}
}

// existing returns a handle on a run in a log, or nil for nil.
func (rt *Runtime) existing(key threadKey, log *thread.Log, run *thread.Run) *Run {
	if run == nil {
		return nil
	}
	handle := &Run{ThreadID: key.id, ID: run.RunID, Agent: run.Agent, Hidden: hiddenIn(log, rt.agentOf(log.Run()), nil), seq: run.Seq, rt: rt, key: key}
	handle.Hidden.Calls = append(handle.Hidden.Calls, run.HiddenCalls...)
	handle.runner = handle.live()
	return handle
}

// live returns the run's runner in this process, or nil.
func (r *Run) live() *runner {
	if live := r.rt.runnerOf(r.key); live != nil && live.state.Seq == r.seq && live.state.RunID == r.ID {
		return live
	}
	return nil
}

// Events returns the run as one AG-UI stream, from RUN_STARTED to its final
// event. The first call on a run that [Runtime.Start] began gives every event.
// Any other rejoins: it restores the thread with a snapshot, then follows.
//
// An error comes only with the last pair, and is the one that [Run.Wait] would
// return, [ErrTooSlow], or that of ctx (which comes with no event). Leaving the
// loop does not cancel the run. Treat the events as read-only.
func (r *Run) Events(ctx context.Context) iter.Seq2[agui.Event, error] {
	return func(yield func(agui.Event, error) bool) {
		r.Batched(ctx, nil)(func(event *agui.Event, err error) bool { return yield(*event, err) })
	}
}

// Batched is [Run.Events] for those who encode events into a buffer. It calls
// flush whenever no further event is ready, and stops if that fails. Each event
// is lent for one turn of the loop, which may set its fields but not keep it.
func (r *Run) Batched(ctx context.Context, flush func() error) iter.Seq2[*agui.Event, error] {
	return func(yield func(*agui.Event, error) bool) {
		out := &output{yield: yield, flush: flush}
		if l := r.first.Swap(nil); l != nil && !l.wasDropped() {
			out.drain(ctx, r.runner, l)
		} else {
			r.rejoin(ctx, out)
		}
	}
}

// Wait returns the run's result once it has ended. If the run did not succeed,
// a [*RunError] comes with the result. Any other error comes without one, and
// means that the run's end is not known.
func (r *Run) Wait(ctx context.Context) (*Result, error) {
	for live := r.runner; ; live = r.live() {
		if live != nil {
			select {
			case <-live.done:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			if live.lost == nil {
				return r.result(ctx, live.state), errorOf(live.state.End)
			}
			if r.begun { // any other handle may have met a runner whose claim was about to fail
				return nil, live.lost
			}
		}
		_, run, err := r.rt.findRun(ctx, r.key, r.ID)
		if err != nil {
			return nil, err
		}
		if run.End != nil {
			return r.result(ctx, run), errorOf(run.End)
		}
		if err := r.pause(ctx); err != nil {
			return nil, err
		}
	}
}

// pause waits between two looks at a run that is not live here. A caller who
// has repeated the run's input may be all that there is to recover it.
func (r *Run) pause(ctx context.Context) error {
	if r.heir != nil && r.rt.Agent(r.heir.Name) == nil {
		if _, err := r.rt.recoverThread(ctx, r.key, r.heir); err != nil {
			return err
		}
	}
	return r.rt.pause(ctx)
}

// Progress returns the run's result, or what there is of it so far.
func (r *Run) Progress(ctx context.Context) (*Result, error) {
	live := cmp.Or(r.live(), r.runner)
	if live != nil && live.isOver() && live.lost == nil {
		return r.result(ctx, live.state), nil
	}
	if live == nil || live.isOver() {
		_, run, err := r.rt.findRun(ctx, r.key, r.ID)
		if err != nil {
			return nil, err
		}
		return r.result(ctx, run), nil
	}
	result := r.result(ctx, live.stored().Run())
	if text := live.feed.draftText(); text != "" && result.Status == StatusRunning {
		result.Output = text
	}
	return result, nil
}

// result reads the result off a view of the run.
func (r *Run) result(ctx context.Context, run *thread.Run) *Result {
	agent := r.rt.agentOf(run)
	if r.runner != nil {
		agent = r.runner.agent
	}
	result := newResult(r.ThreadID, run, cmp.Or(agent, &Agent{}))
	if agent != nil && agent.Observer != nil {
		result.Streaming = agent.Observer.Report(ctx, r)
	}
	return result
}

// Store returns the store that keeps the run's thread.
func (r *Run) Store() thread.Store { return r.key.store }

// Cancel stops the run, wherever it is going on, and returns when it has
// ended. It does nothing to a run that is over.
func (r *Run) Cancel(ctx context.Context) error {
	for {
		if live := r.live(); live != nil {
			live.stop(errCancelled)
			select {
			case <-live.done:
			case <-ctx.Done():
				return ctx.Err()
			}
			if live.lost == nil {
				return nil
			}
		}
		log, run, err := r.rt.findRun(ctx, r.key, r.ID)
		if errors.Is(err, ErrNotFound) || err == nil && (run.End != nil || run.Seq != r.seq) {
			return nil
		}
		if err == nil && r.live() == nil {
			err = r.rt.cancelOpen(ctx, r.key, log, errCancelled)
		}
		if err != nil && !errors.Is(err, thread.ErrConflict) {
			return err
		}
	}
}
