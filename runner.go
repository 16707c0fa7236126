package freshet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/freshet-run/freshet/thread"
)

// A runner is a run that this process is writing. It owns the log and the
// feed, which the run's agent and its sub-agents share.
type runner struct {
	rt     *Runtime
	key    threadKey
	agent  *Agent
	header http.Header
	feed   feed

	watched *watch
	release func() // the input's, if any

	// ctx ends the run. work, its child, ends only model calls and waiting,
	// which lets a shutdown drain the tools.
	ctx, work      context.Context
	stop, stopWork context.CancelCauseFunc

	mu         sync.Mutex
	log        *thread.Log
	state      *thread.Run // its Start never changes, and is read without mu
	unwritable error       // why nothing more may be stored
	attendance attendance

	stateTurn      sync.Mutex      // held for the whole of an update to the shared state
	callIDs        map[string]bool // guarded by the feed's mutex
	hasUnreadCalls bool            // callIDs may lack older ones
	noticed        sync.Map

	done chan struct{}
	lost error // why the run's end is not in the log; set before done is closed
}

// errOver is what writing to a run gives once it has ended or was released.
var errOver = errors.New("the run is over")

func (rt *Runtime) newRunner(ctx context.Context, key threadKey, log *thread.Log, agent *Agent) *runner {
	r := &runner{
		rt: rt, key: key, agent: agent, log: log, state: log.Run(),
		callIDs: log.CallIDs(), hasUnreadCalls: log.HasCheckpoint(), done: make(chan struct{}),
	}
	ctx, r.watched = r.watch(ctx, agent, Span{Kind: RunSpan})
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.work, r.stopWork = context.WithCancelCause(r.ctx)
	return r
}

// launch stores what is staged, which makes the run this process's own, and
// starts the loop. prelude, if not nil, comes first. The caller has taken room
// for the run.
func (r *runner) launch(resumed bool, prelude func() error) error {
	if err := r.observe(resumed); err != nil {
		r.stop(err)
		r.rt.room.leave()
		r.endWatch(err)
		return err
	}
	r.rt.presenceOn(r.key.store).add(r)
	root := r.rootInvocation()

	// Whoever sees the run in the store must find its runner here.
	r.mu.Lock()
	r.rt.changeSlot(r.key, func(s *slot) { s.runner = r })
	records, err := r.storeLocked()
	if err == nil && r.feed.observer != nil {
		r.feed.observer.Begin()
	}
	if err == nil && !resumed {
		r.feed.publish(startedEvent(r.key.id, r.state))
		r.feed.stored(records)
	}
	if err != nil {
		r.release = nil // Start tries again, or calls it
		r.sealLocked(err)
	}
	r.mu.Unlock()
	if err != nil {
		r.close(err)
		return err
	}

	go func() {
		timeout := time.AfterFunc(time.Until(r.deadline()), func() { r.stop(r.timedOut()) })
		defer timeout.Stop()
		r.finish(root.loop(prelude))
	}()
	return nil
}

func (r *runner) deadline() time.Time { return time.UnixMilli(r.state.Deadline) }

func (r *runner) timedOut() error {
	spent := time.Duration(r.state.SpentMillis) * time.Millisecond
	return timedOut("the run", (r.deadline().Sub(r.state.Started) + spent).Round(10*time.Millisecond))
}

func timedOut(what string, limit time.Duration) error {
	return &RunError{FinishTimeout, fmt.Sprintf("%s timed out after %v; raise timeout if the task needs longer", what, limit)}
}

// finish stores the run's end, or releases the run.
func (r *runner) finish(cause error) {
	r.mu.Lock()
	var lost error
	if errors.Is(cause, ErrShutdown) {
		lost = ErrShutdown
		r.log.Add(thread.Record{Lease: &thread.Lease{}})
	} else {
		addEnd(r.log, endFor(cause))
	}
	err := r.commitLocked()
	if errors.Is(err, thread.ErrConflict) {
		lost = ErrMoved
	} else if err != nil && lost == nil {
		r.state.End = endFor(err)
	}
	r.sealLocked(lost)
	r.mu.Unlock()
	r.close(err)
}

func (r *runner) sealLocked(lost error) {
	r.unwritable, r.lost = errOver, lost
	r.attendance.stop()
}

// close tells everyone that the run is no longer written here.
func (r *runner) close(commitErr error) {
	// The thread is free before anyone hears of the end, so that a client's
	// next message never finds it busy.
	r.stop(errOver)
	r.rt.presenceOn(r.key.store).remove(r)
	r.rt.changeSlot(r.key, func(s *slot) { s.runner = nil })
	r.rt.room.leave()
	r.rt.settleLater(r.key, commitErr)
	if r.endWatch(r.lost); r.release != nil {
		r.release()
	}
	if r.lost != nil {
		r.feed.close(brokenOff(r.lost), r.lost, r.lost)
	} else {
		r.feed.close(finalEvent(r.key.id, r.state), errorOf(r.state.End), nil)
	}
	close(r.done)
}

func (r *runner) isOver() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// commitLocked stores what is staged, and only then tells listeners of it.
func (r *runner) commitLocked() error {
	records, err := r.storeLocked()
	r.feed.stored(records)
	return err
}

func (r *runner) storeLocked() ([]thread.Record, error) {
	if r.unwritable != nil {
		return nil, r.unwritable
	}
	// What happened is stored even if the run was just cancelled.
	records, err := r.log.Commit(context.WithoutCancel(r.ctx))
	if err != nil {
		r.unwritable = err
		r.stop(err)
	}
	return records, err
}

// stored returns a copy of the log as far as it is stored.
func (r *runner) stored() *thread.Log {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Committed()
}
