package freshet

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/follow"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/thread"
)

// A Run is a handle on one run, which may be going on in this process or
// another, or be over. It is safe for concurrent use.
type Run struct {
	ThreadID string
	ID       string
	Agent    string
	Hidden   Hidden

	rt    *Runtime
	store thread.Store
	seq   int64 // tells the run from others with its id

	// begun and queued say what the Start that returned this handle did.
	begun, queued bool
	recoverWith   *Agent                        // if set, carries the run on should its owner be gone
	runner        *runner                       // nil unless the run was written here when the handle was made
	first         atomic.Pointer[live.Listener] // has heard everything, until Events takes it
}

func (r *runner) handle() *Run {
	hidden := Hidden{r.record.Hidden, r.record.Shown, r.record.HiddenCalls}
	return &Run{ThreadID: r.info.ThreadID, ID: r.info.RunID, Agent: r.record.Agent, Hidden: hidden, rt: r.rt, store: r.store, seq: r.record.Seq, runner: r}
}

// handleOf returns a handle on a run in a log.
func (rt *Runtime) handleOf(log *journal.Log, run *journal.Run) *Run {
	hidden := hiddenIn(log, rt.agentOf(log.Run()), nil)
	hidden.Calls = append(hidden.Calls, run.HiddenCalls...)
	handle := &Run{ThreadID: log.ID, ID: run.RunID, Agent: run.Agent, Hidden: hidden, rt: rt, store: log.Store, seq: run.Seq}
	handle.runner = handle.runnerHere()
	return handle
}

// runnerHere returns the runner that is writing the run in this process, or nil.
func (r *Run) runnerHere() *runner {
	if here := r.rt.runs.RunOf(r.store, r.ThreadID); here != nil && here.record.Seq == r.seq && here.record.RunID == r.ID {
		return here
	}
	return nil
}

func (r *Run) read(ctx context.Context) (*journal.Log, *journal.Run, error) {
	return journal.OpenRun(ctx, r.store, r.ThreadID, r.ID)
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

// Batched is [Run.Events] for a caller that encodes events into a buffer. It calls flush
// whenever no further event is ready, and stops if that fails. An event is valid for one
// pass of the loop, which may set its fields but must not keep it.
func (r *Run) Batched(ctx context.Context, flush func() error) iter.Seq2[*agui.Event, error] {
	return func(yield func(*agui.Event, error) bool) {
		out := &follow.Output{Yield: yield, Flush: flush}
		if l := r.takeFirstListener(); l != nil {
			out.Drain(ctx, l)
			return
		}
		follow.Rejoin(ctx, follow.Source{
			Process: r.rt.process, Store: r.store, ThreadID: r.ThreadID, RunID: r.ID,
			Here:  func() *live.Run { return cmp.Or(r.runnerHere(), &runner{}).Run },
			Pause: r.pause, Closing: r.rt.runs.IsClosed, Failure: errorOf,
		}, cmp.Or(r.runner, &runner{}).Run, out)
	}
}

// takeFirstListener returns, once, the listener that has heard the whole run, or nil.
func (r *Run) takeFirstListener() *live.Listener {
	if l := r.first.Swap(nil); l != nil && !l.WasDropped() {
		return l
	}
	return nil
}

// Wait returns the run's result once it has ended. If the run did not succeed,
// a [*RunError] comes with the result. Any other error comes without one, and
// means that the run's end is not known.
func (r *Run) Wait(ctx context.Context) (*Result, error) {
	for here := r.runner; ; here = r.runnerHere() {
		if here != nil {
			select {
			case <-here.Done():
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			if here.Lost() == nil {
				return r.result(ctx, here.record), errorOf(here.record.End)
			}
			if r.begun { // any other handle may have met a runner that failed to take the run over
				return nil, here.Lost()
			}
		}
		_, run, err := r.read(ctx)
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

// pause waits between two looks at a run that is not written here. A caller who
// has repeated the run's input may be all that there is to recover it.
func (r *Run) pause(ctx context.Context) error {
	if r.recoverWith != nil && r.rt.Agent(r.recoverWith.Name) == nil {
		if _, err := r.rt.recoverThread(ctx, r.store, r.ThreadID, r.recoverWith); err != nil {
			return err
		}
	}
	if r.rt.runs.IsClosed() {
		return ErrShutdown
	}
	return sleep(ctx, r.rt.process.PollInterval())
}

// Progress returns the run's result, or what there is of it so far.
func (r *Run) Progress(ctx context.Context) (*Result, error) {
	if here := cmp.Or(r.runnerHere(), r.runner); here != nil {
		stored := here.Stored().Run()
		switch {
		case !here.isDone():
			result := r.result(ctx, stored)
			if text := here.DraftText(); text != "" && result.Status == StatusRunning {
				result.Output = text
			}
			return result, nil
		case here.Lost() == nil:
			return r.result(ctx, here.record), nil
		}
	}
	_, run, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	return r.result(ctx, run), nil
}

// result reads the result off a view of the run.
func (r *Run) result(ctx context.Context, run *journal.Run) *Result {
	agent := r.rt.agentOf(run)
	if r.runner != nil {
		agent = r.runner.info.Agent
	}
	result := newResult(r.ThreadID, run, cmp.Or(agent, &Agent{}))
	if agent != nil && agent.Observer != nil {
		result.Streaming = agent.Observer.Report(ctx, r)
	}
	return result
}

// Store returns the store that keeps the run's thread.
func (r *Run) Store() thread.Store { return r.store }

// Cancel stops the run, wherever it is going on, and returns when it has
// ended. It does nothing to a run that is over.
func (r *Run) Cancel(ctx context.Context) error {
	for {
		if here := r.runnerHere(); here != nil {
			here.stop(errCancelled)
			select {
			case <-here.Done():
			case <-ctx.Done():
				return ctx.Err()
			}
			if here.Lost() == nil {
				return nil
			}
		}
		log, run, err := r.read(ctx)
		if errors.Is(err, ErrNotFound) || err == nil && (run.End != nil || run.Seq != r.seq) {
			return nil
		}
		if err == nil && r.runnerHere() == nil {
			err = r.rt.cancelOpen(ctx, log, errCancelled)
		}
		if err != nil && !errors.Is(err, thread.ErrConflict) {
			return err
		}
	}
}
