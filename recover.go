package freshet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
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
// [Runtime.Maintain] instead. It takes no more than there is room for, those
// that have waited longest first.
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
		full  atomic.Bool
		group errgroup.Group
	)
	group.SetLimit(max(rt.room.free(32), 1)) // claims share commits, but do not race for the last room
	for _, store := range stores {
		orphans, err := rt.orphans(ctx, store)
		mu.Lock()
		errs = append(errs, err)
		mu.Unlock()
		for _, id := range slices.Backward(orphans) {
			if rt.room.isFull() {
				full.Store(true)
				break
			}
			group.Go(func() error {
				run, err := rt.recoverThread(ctx, threadKey{store, id}, nil)
				if errors.Is(err, ErrFull) {
					full.Store(true)
					return nil
				}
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
	if slices.Contains(stores, rt.opts.Store) {
		rt.room.behind.Store(full.Load())
	}
	return runs, errors.Join(errs...)
}

// orphans returns the threads whose runs seem to have no owner, newest first. It
// also clears away the notes that have lapsed.
func (rt *Runtime) orphans(ctx context.Context, store thread.Store) ([]string, error) {
	beating, err := rt.presenceOn(store).heartbeats(ctx)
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
// owner and nobody here is already seeing to the thread. heir, if not nil, is an
// agent to know besides the runtime's.
func (rt *Runtime) recoverThread(ctx context.Context, key threadKey, heir *Agent) (*Run, error) {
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
	if heir != nil && log.Run().Agent == heir.Name && !log.Run().Transient {
		agent = heir
	}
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
		cause = errors.New("the run was interrupted, and cannot go on without the credentials of its request, which are never stored; send a new message")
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
		return nil, rt.endOpen(ctx, key, log, cause)
	}

	if err := rt.room.take(); err != nil {
		return nil, err
	}
	resumed := hasHadOwner(open)
	addLostCalls(log, agent)
	log.Add(rt.lease())
	r := rt.newRunner(context.WithoutCancel(ctx), key, log, agent)
	r.hasUnreadCalls = r.hasUnreadCalls || resumed // clients may have seen calls that were never stored
	if open.Detached {
		r.awaitClient()
	}
	if err := r.launch(true, nil); err != nil {
		return nil, err
	}
	if resumed {
		rt.opts.Logger.Info("resumed a run", "thread", key.id, "run", open.RunID, "agent", agent.Name)
	}
	return r.handle(), nil
}

// hasHadOwner is false for a run that is still in the queue.
func hasHadOwner(run *thread.Run) bool {
	return slices.ContainsFunc(run.Records, func(r thread.Record) bool { return r.Lease != nil && r.Lease.Owner != "" })
}

// endOpen ends a run that nobody is writing. Its observer learns of that from
// the log, unless the run is still in the queue and so was never observed.
func (rt *Runtime) endOpen(ctx context.Context, key threadKey, log *thread.Log, cause error) error {
	var told feed
	open := log.Run()
	if agent := rt.agentOf(open); agent != nil && agent.Observer != nil && !hasHadOwner(open) {
		var err error
		if told.observer, err = agent.Observer.Observe(ctx, rt.existing(key, log, open), replayRun(key.id, open)); err != nil {
			return fmt.Errorf("observing the run: %w", err)
		}
	}
	addLostCalls(log, rt.agentOf(open))
	addEnd(log, endFor(cause))
	records, err := log.Commit(ctx)
	if err == nil && told.observer != nil {
		told.observer.Begin()
	}
	told.stored(records)
	told.close(finalEvent(key.id, open), nil, err)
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
		return rt.endOpen(ctx, key, log, cause)
	}
	// The note lasts as long as the run can, in case its owner dies first.
	lifetime := max(time.Until(time.UnixMilli(log.Run().Deadline)), rt.opts.HeartbeatTimeout)
	if err := lapse.Put(ctx, key.store, cancelSignal(key.id, log.Run()), lifetime); err != nil {
		return err
	}
	rt.presenceOn(key.store).radio.call(key.id, log.Run(), call{Cancel: true})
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
		_, err := rt.recoverThread(ctx, key, nil)
		rt.settleLater(key, err)
	})
}
