package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// A runner is a run that this process is writing.
type runner struct {
	rt     *Runtime
	key    threadKey
	agent  *Agent
	tools  []tool.Tool // the agent's and the caller's
	header http.Header
	feed   feed

	// ctx ends the run. work, its child, ends only model calls and waiting,
	// which lets a shutdown drain the tools.
	ctx, work      context.Context
	stop, stopWork context.CancelCauseFunc

	// The loop's goroutine alone adds messages, so it reads the log freely.
	// mu orders every write, and what listeners do with the log.
	mu         sync.Mutex
	log        *thread.Log
	state      *thread.Run
	unwritable error // why nothing more may be stored
	attendance attendance

	// Only the loop's goroutine uses these.
	model   int // the first of the agent's models that has not failed
	callIDs map[string]bool
	noticed map[string]bool

	done chan struct{}
	lost error // why the run's end is not in the log; set before done is closed
}

// Reasons to end a run that come from outside it.
var (
	errCancelled  = &RunError{FinishCancelled, "the run was cancelled"}
	errSuperseded = &RunError{FinishCancelled, "the run was cancelled: its client had left, and a new message arrived"}
	errAbandoned  = &RunError{FinishCancelled, "the run was cancelled: its client left and did not come back"}
)

// errPending ends a run whose open calls are all the caller's to answer.
var errPending = errors.New("calls are pending")

// errOver is what writing to a run gives once it has ended or was released.
var errOver = errors.New("the run is over")

func (rt *Runtime) newRunner(ctx context.Context, key threadKey, log *thread.Log, agent *Agent) *runner {
	r := &runner{rt: rt, key: key, agent: agent, log: log, state: log.Run(), done: make(chan struct{})}
	r.tools = append(slices.Clip(agent.Tools), callerTools(r.state.Tools)...)
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.work, r.stopWork = context.WithCancelCause(r.ctx)
	return r
}

// launch stores what is staged, which makes the run this process's own, and
// starts the loop. prelude, if not nil, comes first.
func (r *runner) launch(prelude func() error) error {
	// Whoever sees the run in the store must find its runner here.
	r.mu.Lock()
	r.rt.changeSlot(r.key, func(s *slot) { s.runner = r })
	err := r.commitLocked()
	r.mu.Unlock()
	if err != nil {
		r.finish(err)
		return err
	}
	r.rt.presenceOn(r.key.store).add(r)
	go func() {
		timeout := time.AfterFunc(time.Until(time.UnixMilli(r.state.Deadline)), func() { r.stop(r.timedOut()) })
		defer timeout.Stop()
		r.finish(r.loop(prelude))
	}()
	return nil
}

// loop is the one loop: see where the log stands, take the next step, append.
// It cannot tell a fresh run from one that it takes up after a crash. It
// returns why the run ends, which is nil for an answer.
func (r *runner) loop(prelude func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			r.rt.opts.Logger.Error("a run panicked", "thread", r.key.id, "run", r.state.RunID, "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("the run panicked: %v", p)
		}
	}()
	if prelude != nil {
		err = prelude()
	}
	maxSteps := cmp.Or(r.agent.MaxSteps, DefaultMaxSteps)
	for err == nil {
		switch last, open := r.state.LastTurn(), r.log.OpenCalls(); {
		case last != nil && last.Finish != llm.FinishToolCalls:
			return endingOf(last.Finish)
		case r.work.Err() != nil:
			return context.Cause(r.work)
		case time.Now().UnixMilli() >= r.state.Deadline:
			return r.timedOut()
		case len(open) > 0:
			err = r.callTools(open)
		case r.state.Turns >= maxSteps:
			return &RunError{FinishMaxSteps, fmt.Sprintf("the run reached its limit of %d steps without an answer; raise maxSteps if the task needs more", maxSteps)}
		default:
			err = r.callModel()
		}
	}
	return err
}

func endingOf(finish llm.Finish) error {
	switch finish {
	case llm.FinishStop:
		return nil
	case llm.FinishLength:
		return &RunError{FinishLength, "the model's answer was cut off at its output limit; raise maxOutputTokens"}
	case llm.FinishContentFilter:
		return &RunError{FinishContentFilter, "the model refused to answer, or its provider filtered the answer"}
	}
	return errors.New("the model's turn did not end properly")
}

func (r *runner) timedOut() error {
	limit := time.UnixMilli(r.state.Deadline).Sub(r.state.Started).Round(10 * time.Millisecond)
	return &RunError{FinishTimeout, fmt.Sprintf("the run timed out after %v; raise timeout if the task needs longer", limit)}
}

// finish stores the run's end, or releases the run, and tells its listeners.
func (r *runner) finish(cause error) {
	r.mu.Lock()
	released := errors.Is(cause, ErrShutdown)
	if released {
		r.log.Add(thread.Record{Lease: &thread.Lease{}})
	} else {
		addEnd(r.log, cause)
	}
	err := r.commitLocked()
	r.unwritable = errOver
	r.attendance.stop()
	switch {
	case released:
		r.lost = ErrShutdown
	case errors.Is(err, thread.ErrConflict):
		r.lost = ErrMoved
	case err != nil:
		r.state.End = &thread.End{Reason: string(FinishError), Error: err.Error()}
	}
	r.mu.Unlock()

	// The thread is free before anyone hears of the end, so that a client's
	// next message never finds it busy.
	r.stop(errOver)
	r.rt.presenceOn(r.key.store).remove(r)
	r.rt.changeSlot(r.key, func(s *slot) { s.runner = nil })
	r.rt.settleLater(r.key, err)
	if r.lost != nil {
		r.feed.close(brokenOff(r.lost), r.lost)
	} else {
		r.feed.close(finalEvent(r.key.id, r.state), errorOf(r.state.End))
	}
	close(r.done)
}

// addEnd stages the end of the open run. Unless they are the caller's to
// answer, it closes the open calls, which would otherwise poison the thread.
func addEnd(log *thread.Log, cause error) {
	end := endFor(cause)
	if end.Error != "" {
		closeCalls(log, end.Error)
	}
	log.Add(thread.Record{End: end})
}

func endFor(cause error) *thread.End {
	end := &thread.End{Reason: string(FinishError)}
	var runErr *RunError
	var modelErr *llm.Error
	switch {
	case cause == nil:
		end.Reason = string(FinishStop)
	case errors.Is(cause, errPending):
		end.Reason = string(FinishToolCalls)
	case errors.As(cause, &runErr):
		end.Reason, end.Error = string(runErr.Reason), runErr.Message
	case errors.Is(cause, context.Canceled):
		end.Reason, end.Error = string(FinishCancelled), errCancelled.Message
	case errors.Is(cause, context.DeadlineExceeded):
		end.Reason, end.Error = string(FinishTimeout), "the run timed out: the caller's deadline passed"
	default:
		end.Error, end.Refused = cause.Error(), errors.As(cause, &modelErr) && isRefusal(modelErr)
	}
	return end
}

// add stages records. They are stored by the next commit, so that a step
// which is followed at once by another costs no write of its own.
func (r *runner) add(records ...thread.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log.Add(records...)
}

// commit stores what is staged and then records, and only then tells
// listeners of them.
func (r *runner) commit(records ...thread.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log.Add(records...)
	return r.commitLocked()
}

func (r *runner) commitLocked() error {
	if r.unwritable != nil {
		return r.unwritable
	}
	// What happened is stored even if the run was just cancelled.
	records, err := r.log.Commit(context.WithoutCancel(r.ctx))
	if err != nil {
		r.unwritable = err
		r.stop(err)
		return err
	}
	for _, record := range records {
		switch {
		case record.Start != nil:
			r.feed.publish(startedEvent(r.key.id, r.state))
		case record.Turn != nil:
			r.feed.settle()
		case record.Result != nil:
			r.feed.publish(resultEvent(record.Result.Message))
		}
	}
	return nil
}

// stored returns a copy of the log as far as it is stored.
func (r *runner) stored() *thread.Log {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Committed()
}

func (r *runner) isOver() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}
