package freshet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshet-run/freshet/internal/lapse"
	"github.com/freshet-run/freshet/thread"
)

// maxResumes stops a run that itself crashes each process that takes it up.
const maxResumes = 3

// Recover takes over the open runs of the runtime's agents whose owner has
// died or released them, and returns those that now go on here. After a crash
// that is once the owner's heartbeat has lapsed, so a long-lived program calls
// [Runtime.Maintain] instead.
func (rt *Runtime) Recover(ctx context.Context) ([]*Run, error) {
	return rt.RecoverIn(ctx, rt.stores()...)
}

// RecoverIn is [Runtime.Recover] for the given stores, such as those that only
// transient agents use.
func (rt *Runtime) RecoverIn(ctx context.Context, stores ...thread.Store) ([]*Run, error) {
	var (
		mu    sync.Mutex
		runs  []*Run
		errs  []error
		group errgroup.Group
	)
	group.SetLimit(32) // so that claims share commits
	for _, store := range stores {
		orphans, err := rt.orphans(ctx, store)
		mu.Lock()
		errs = append(errs, err)
		mu.Unlock()
		for _, id := range orphans {
			group.Go(func() error {
				run, err := rt.recoverThread(ctx, threadKey{store, id})
				mu.Lock()
				defer mu.Unlock()
				if errs = append(errs, err); run != nil {
					runs = append(runs, run)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // errs has them all
	return runs, errors.Join(errs...)
}

// orphans returns the threads whose runs seem to have no owner. It also clears
// away the notes that have lapsed.
func (rt *Runtime) orphans(ctx context.Context, store thread.Store) ([]string, error) {
	beating, err := lapse.Sweep(ctx, store, heartbeatPrefix)
	if err != nil {
		return nil, err
	}
	if _, err := lapse.Sweep(ctx, store, signalPrefix); err != nil {
		return nil, err
	}
	var ids []string
	for head, err := range thread.AllHeads(ctx, store, thread.Query{Running: true}) {
		if err != nil {
			return ids, err
		}
		agent := rt.Agent(head.Agent)
		owned := head.Owner == rt.id || beating[heartbeatPrefix+head.Owner]
		if transient := head.Agent == ""; !owned && (transient || agent != nil && rt.storeOf(agent) == store) {
			ids = append(ids, head.ID)
		}
	}
	return ids, nil
}

// recoverThread takes over a thread's open run, if it has one without a living
// owner and nobody here is already seeing to the thread.
func (rt *Runtime) recoverThread(ctx context.Context, key threadKey) (*Run, error) {
	ticket, err := rt.enqueue(key)
	if err != nil {
		return nil, nil // busy or shutting down: not ours to recover
	}
	defer ticket.leave()
	if !ticket.look().mine {
		return nil, nil
	}
	log, err := thread.Open(ctx, key.store, key.id)
	if err != nil || log.Status() != thread.Running {
		return nil, err
	}
	if alive, err := rt.ownerAlive(ctx, key.store, log.Run()); alive || err != nil {
		return nil, err
	}
	agent := rt.agentOf(log.Run())
	if agent == nil && !log.Run().Transient && log.Run().Lease.Owner != rt.id {
		return nil, nil
	}
	run, err := rt.takeOver(ctx, key, log, agent)
	if errors.Is(err, thread.ErrConflict) {
		return nil, nil
	}
	return run, err
}

// takeOver claims an open run whose owner is gone, or ends it if it cannot go
// on. The caller holds the thread's turn. agent is nil if it is unknown.
func (rt *Runtime) takeOver(ctx context.Context, key threadKey, log *thread.Log, agent *Agent) (*Run, error) {
	open := log.Run()
	var cause error
	switch {
	case open.Lease.Owner == rt.id:
		cause = errors.New("the run failed because the store could not be written")
	case agent == nil && !open.Credentials:
		cause = fmt.Errorf("the run was interrupted, and its agent %q is not known here", open.Agent)
	case open.Credentials:
		cause = errors.New("the run was interrupted, and cannot go on without the credentials of its request, which are never stored; send the request again")
	case open.Lease.Owner != "" && open.Resumes >= maxResumes:
		cause = fmt.Errorf("the run was interrupted %d times, and was given up", open.Resumes+1)
	default:
		signals, err := lapse.Current(ctx, key.store, cancelSignal(key.id, open))
		if err != nil {
			return nil, err
		}
		if len(signals) > 0 {
			cause = errCancelled
		}
	}
	if cause != nil {
		return nil, endOpen(ctx, log, cause)
	}

	log.Add(rt.lease())
	r := rt.newRunner(context.WithoutCancel(ctx), key, log, agent)
	if open.Detached {
		r.awaitClient()
	}
	if err := r.launch(true, nil); err != nil {
		return nil, err
	}
	rt.opts.Logger.Info("resumed a run", "thread", key.id, "run", open.RunID, "agent", agent.Name)
	return r.handle(), nil
}

// endOpen ends a run that nobody is writing.
func endOpen(ctx context.Context, log *thread.Log, cause error) error {
	addEnd(log, endFor(cause))
	_, err := log.Commit(ctx)
	return err
}

// cancelOpen takes one step towards cancelling an open run that has no runner
// here. The caller looks at the thread again afterwards.
func (rt *Runtime) cancelOpen(ctx context.Context, key threadKey, log *thread.Log, cause error) error {
	alive, err := rt.ownerAlive(ctx, key.store, log.Run())
	if err != nil {
		return err
	}
	if !alive {
		return endOpen(ctx, log, cause)
	}
	// The note lasts as long as the run can, in case its owner dies first.
	lifetime := max(time.Until(time.UnixMilli(log.Run().Deadline)), rt.opts.HeartbeatTimeout)
	if err := lapse.Put(ctx, key.store, cancelSignal(key.id, log.Run()), lifetime); err != nil {
		return err
	}
	return sleep(ctx, rt.pollInterval())
}

func cancelSignal(threadID string, run *thread.Run) string {
	return signalPrefix + signalName(threadID, run) + "/cancel"
}

// settleLater follows up a commit that failed. Its run was reported as failed
// but may still be open in the log, under an owner that is alive. So the run is
// ended there too, as soon as the store is back.
func (rt *Runtime) settleLater(key threadKey, commitErr error) {
	if commitErr == nil || errors.Is(commitErr, thread.ErrConflict) {
		return
	}
	time.AfterFunc(rt.opts.HeartbeatTimeout/5, func() {
		ctx, cancel := storeContext(context.Background())
		defer cancel()
		_, err := rt.recoverThread(ctx, key)
		rt.settleLater(key, err)
	})
}

// Maintain recovers runs as their owners lapse, and deletes threads that are
// older than the retention, until ctx ends. It logs what goes wrong.
func (rt *Runtime) Maintain(ctx context.Context) {
	var group sync.WaitGroup
	every := func(interval time.Duration, what string, task func() error) {
		group.Go(func() {
			for ; ctx.Err() == nil; _ = sleep(ctx, interval) {
				if err := task(); err != nil && ctx.Err() == nil {
					rt.opts.Logger.Warn(what+" failed", "error", err)
				}
			}
		})
	}
	every(min(time.Second, rt.opts.HeartbeatTimeout/5), "recovering runs", func() error {
		_, err := rt.Recover(ctx)
		return err
	})
	if retention := rt.opts.Retention; retention > 0 {
		every(min(retention/4, time.Hour), "deleting old threads", func() error {
			var errs []error
			for _, store := range rt.stores() {
				_, err := rt.Threads(store).Expire(ctx, time.Now().Add(-retention))
				errs = append(errs, err)
			}
			return errors.Join(errs...)
		})
	}
	group.Wait()
}
