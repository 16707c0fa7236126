package freshet

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/internal/follow"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/lease"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/thread"
)

// A runner drives a run that this process is writing. All that the run's goroutines share
// and change is in the [live.Run], behind that package's locks.
type runner struct {
	*live.Run
	rt     *Runtime
	permit *admit.Permit[*runner]
	store  thread.Store
	info   RunInfo
	header http.Header
	// record's Start never changes. The rest is read under the run's lock, or once it is done.
	record *journal.Run

	// ctx ends the run. work, its child, ends only model calls and waiting, which lets a
	// shutdown finish the tools.
	ctx, work      context.Context
	stop, stopWork context.CancelCauseFunc

	span         *Span
	stateUpdates sync.Mutex // held from reading the shared state until its change is staged
}

// errOver is why a run's context has ended once the run has.
var errOver = errors.New("the run is over")

// newRunner takes charge of a permit, and of a log in which an open run is staged. The
// caller calls begin next.
func (rt *Runtime) newRunner(ctx context.Context, permit *admit.Permit[*runner], log *journal.Log, agent *Agent, resumed bool) *runner {
	r := &runner{rt: rt, permit: permit, store: log.Store, record: log.Run(), span: &Span{Kind: RunSpan}}
	r.info = RunInfo{ThreadID: log.ID, RunID: r.record.RunID, Agent: agent, User: r.record.User, transient: r.record.Transient}
	ctx, endSpan := rt.monitors().begin(ctx, r.info, r.span)
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.work, r.stopWork = context.WithCancelCause(r.ctx)
	r.Run = live.New(r.ctx, log, live.Options{
		Fail:    r.stop,
		Detach:  permit.WakeRequests, // a message that is waiting for the thread can now cancel the run
		Abandon: func() { r.stop(errAbandoned) },
		Grace:   rt.opts.DisconnectGrace,
		Resumed: resumed,
	})

	permit.OnRelease(rt.process.Own(log.Store, log.ID, r.record, lease.Handler{
		Cancel:          func() { r.stop(errCancelled) },
		SetRemoteClient: r.SetRemoteClient,
		Forward: func(ctx context.Context, send func([]byte)) {
			follow.Forward(ctx, r.Run, rt.process.SweepInterval(), send)
		},
	}))
	permit.OnRelease(endSpan)
	permit.OnRelease(func() {
		if rt.behind.Load() {
			rt.wantSweep()
		}
	})
	return r
}

// begin stores what is staged, which makes the run this process's own. past is the run if
// it is being taken over. After an error the runner is closed, and otherwise the caller
// calls run.
func (r *runner) begin(past *journal.Run) error {
	// Whoever sees the run in the store must find its runner here, so that comes first.
	err := r.permit.Attach(r)
	var observation Observation
	if err == nil {
		observation, err = observe(r.ctx, r.info.Agent, r.handle(), past)
	}
	if err == nil {
		err = r.Begin(observation, past == nil)
		defer r.rt.endLater(r.store, r.info.ThreadID, err)
	}
	if err != nil {
		r.close(err)
	}
	return err
}

// run goes through the loop, after prelude if that is set, and then stores the run's end
// or releases the run.
func (r *runner) run(prelude func() error) {
	timeout := time.AfterFunc(time.Until(r.deadline()), func() { r.stop(r.timedOut()) })
	cause := r.newInvocation(r.ctx, r.work, nil, r.info).loop(prelude)
	timeout.Stop()

	var lost error
	err := r.Finish(func(log *journal.Log) {
		if errors.Is(cause, ErrShutdown) {
			lost = ErrShutdown
			log.Add(journal.Record{Lease: &journal.Lease{}})
		} else {
			log.AddEnd(endFor(cause))
		}
	})
	switch {
	case errors.Is(err, thread.ErrConflict):
		lost = ErrMoved
	case lost != nil:
		lease.AnnounceRelease(r.store)
	case err != nil:
		r.Update(func(*journal.Log) { r.record.End = endFor(err) })
	}
	r.close(lost)
	r.rt.endLater(r.store, r.info.ThreadID, err)
}

// close releases all that the run holds. lost, if not nil, is why its end is not known here.
func (r *runner) close(lost error) {
	r.stop(errOver)
	r.span.Err = lost
	if lost == nil {
		r.span.Err, r.span.Finish = errorOf(r.record.End), FinishReason(r.record.End.Reason)
	}
	// The thread is free before anyone hears of the end, so that a client's next message
	// never finds it busy.
	r.permit.Release()
	r.Close(r.span.Err, lost)
}

func (r *runner) deadline() time.Time { return time.UnixMilli(r.record.Deadline) }

func (r *runner) timedOut() error {
	spent := time.Duration(r.record.SpentMillis) * time.Millisecond
	return timedOut("the run", (r.deadline().Sub(r.record.Started) + spent).Round(10*time.Millisecond))
}

func (r *runner) isDone() bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}
