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

	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/lease"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// maxResumes stops a run that itself crashes each process that takes it up.
const maxResumes = 3

// A Queue spreads runs over the runtimes that share a store. Package cluster provides
// one. A run waits in its log, as one without an owner, so a queue that loses an offer
// only leaves that run to [Runtime.Maintain].
type Queue interface {
	// Offer has some runtime call [Runtime.Claim]. It must not wait.
	Offer(threadID string)
}

// Claim takes the run that is waiting in a thread of the runtime's own store. It returns
// nil if there is none. It returns [ErrFull] if the runtime has no room, or if older runs
// are waiting for the room that it has.
func (rt *Runtime) Claim(ctx context.Context, threadID string) (*Run, error) {
	if rt.behind.Load() || rt.runs.Free(1) == 0 {
		return nil, ErrFull
	}
	return rt.recoverThread(ctx, rt.opts.Store, threadID, nil)
}

// Maintain recovers runs as their owners die or release them, and deletes
// threads that are older than the retention, until ctx ends. It logs what goes
// wrong.
func (rt *Runtime) Maintain(ctx context.Context) {
	for _, store := range rt.stores() {
		defer lease.OnRelease(store, rt.wantSweep)()
	}
	var group sync.WaitGroup
	every := func(interval time.Duration, sooner <-chan struct{}, what string, task func() error) {
		group.Go(func() {
			for ctx.Err() == nil {
				began := time.Now()
				if err := task(); err != nil && ctx.Err() == nil {
					rt.opts.Logger.Warn(what+" failed", "error", err)
				}
				took := time.Since(began)
				select {
				case <-time.After(interval):
				case <-sooner:
					_ = sleep(ctx, min(took, interval/4)) // keeps a stream of requests from making it sweep without a break
				case <-ctx.Done():
				}
			}
		})
	}
	every(rt.process.SweepInterval(), rt.sweepWanted, "recovering runs", func() error {
		_, err := rt.Recover(ctx)
		return err
	})
	if retention := rt.opts.Retention; retention > 0 {
		every(min(retention/4, time.Hour), nil, "deleting old threads", func() error { return rt.Expire(ctx, retention) })
	}
	group.Wait()
}

// Expire deletes, in all the stores that the runtime knows of, the threads whose
// last run ended more than retention ago.
func (rt *Runtime) Expire(ctx context.Context, retention time.Duration) error {
	var errs []error
	for _, store := range rt.stores() {
		_, err := rt.Threads(store).Expire(ctx, time.Now().Add(-retention))
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (rt *Runtime) wantSweep() {
	select {
	case rt.sweepWanted <- struct{}{}:
	default:
	}
}

// Recover takes over the open runs of the runtime's agents whose owner has died or released
// them, and returns those that now go on here. After a crash that is once the owner's
// heartbeat has expired, so a long-lived program calls [Runtime.Maintain] instead.
//
// It looks in the given stores, or else in all that the runtime knows of. It takes no more
// runs than there is room for, and those that have waited longest first.
func (rt *Runtime) Recover(ctx context.Context, stores ...thread.Store) ([]*Run, error) {
	if len(stores) == 0 {
		stores = rt.stores()
	}
	var (
		mu    sync.Mutex
		runs  []*Run
		errs  []error
		full  atomic.Bool
		group errgroup.Group
	)
	note := func(run *Run, err error) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case errors.Is(err, ErrFull):
			full.Store(true)
		case err != nil:
			errs = append(errs, err)
		case run != nil:
			runs = append(runs, run)
		}
	}
	// Claims that are made at once share commits, but must not race for the last room.
	group.SetLimit(max(rt.runs.Free(32), 1))
	for _, store := range stores {
		orphans, err := rt.orphans(ctx, store)
		note(nil, err)
		for _, id := range slices.Backward(orphans) {
			if rt.runs.Free(1) == 0 {
				full.Store(true)
				break
			}
			group.Go(func() error {
				note(rt.recoverThread(ctx, store, id, nil))
				return nil
			})
		}
	}
	_ = group.Wait() // errs has them all
	if slices.ContainsFunc(stores, sameStore(rt.opts.Store)) {
		rt.behind.Store(full.Load())
	}
	return runs, errors.Join(errs...)
}

// orphans returns the threads whose runs seem to have no owner, newest first. It also
// deletes the notes that have expired.
func (rt *Runtime) orphans(ctx context.Context, store thread.Store) ([]string, error) {
	alive, err := rt.process.Alive(ctx, store)
	if err != nil {
		return nil, err
	}
	if err := lease.SweepSignals(ctx, store); err != nil {
		return nil, err
	}
	var ids []string
	for head, err := range thread.AllHeads(ctx, store, thread.Query{Running: true}) {
		if err != nil {
			return ids, err
		}
		agent, transient := rt.Agent(head.Agent), head.Agent == ""
		owned := head.Owner == rt.process.ID || alive[head.Owner]
		if !owned && (transient || agent != nil && sameStore(store)(rt.storeOf(agent))) {
			ids = append(ids, head.ID)
		}
	}
	return ids, nil
}

// recoverThread takes over a thread's open run, if it has one without a living owner and
// nobody here is already seeing to the thread. other, if not nil, is an agent to know
// besides the runtime's.
func (rt *Runtime) recoverThread(ctx context.Context, store thread.Store, threadID string, other *Agent) (*Run, error) {
	request, err := rt.runs.Request(store, threadID, "", admit.Limits{})
	if err != nil {
		return nil, nil // the thread is busy here, or this runtime is shutting down
	}
	defer request.Release()
	if status, _ := request.Status(); !status.Next {
		return nil, nil
	}
	log, err := journal.Open(ctx, store, threadID)
	if err != nil || log.Status() != thread.Running {
		return nil, err
	}
	open := log.Run()
	if owned, err := rt.process.OwnedElsewhere(ctx, store, open); owned || err != nil {
		return nil, err
	}
	agent := rt.agentOf(open)
	if other != nil && open.Agent == other.Name && !open.Transient {
		agent = other
	}
	if agent == nil && !open.Transient && open.Lease.Owner != rt.process.ID {
		return nil, nil
	}
	run, err := rt.takeOver(ctx, request, log, agent)
	if errors.Is(err, thread.ErrConflict) || errors.Is(err, ErrShutdown) {
		return nil, nil
	}
	return run, err
}

// takeOver claims an open run whose owner is gone, or ends it if it cannot go on. The
// request is next for the thread. agent is nil if it is unknown.
func (rt *Runtime) takeOver(ctx context.Context, request *admit.Request[*runner], log *journal.Log, agent *Agent) (*Run, error) {
	open := log.Run()
	var cause error
	switch {
	case open.Lease.Owner == rt.process.ID:
		cause = errors.New("the run failed because the store could not be written")
	case agent == nil && !open.Credentials:
		cause = fmt.Errorf("the run was interrupted, and its agent %q is not known here", open.Agent)
	case open.Credentials:
		cause = errors.New("the run was interrupted, and cannot go on without the credentials of its request, which are never stored; send a new message")
	case open.Lease.Owner != "" && open.Resumes >= maxResumes:
		cause = fmt.Errorf("the run was interrupted %d times, and was given up", open.Resumes+1)
	default:
		cancelled, err := lease.CancelRequested(ctx, log.Store, log.ID, open)
		if err != nil {
			return nil, err
		}
		if cancelled {
			cause = errCancelled
		}
	}
	if cause != nil {
		return nil, rt.endOpen(ctx, log, cause)
	}

	permit, err := request.Grant(log.User)
	if err != nil {
		return nil, err
	}
	resumed := open.HasHadOwner()
	addLostCalls(log, agent)
	log.Add(rt.process.Lease())
	r := rt.newRunner(context.WithoutCancel(ctx), permit, log, agent, resumed)
	if err := r.begin(open); err != nil {
		return nil, err
	}
	go r.run(nil)
	if resumed {
		rt.opts.Logger.Info("resumed a run", "thread", log.ID, "run", open.RunID, "agent", agent.Name)
	}
	return r.handle(), nil
}

// endOpen ends a run that nobody is writing. Its observer learns of that from the log,
// unless the run is still in the queue and so was never observed.
func (rt *Runtime) endOpen(ctx context.Context, log *journal.Log, cause error) (err error) {
	open := log.Run()
	var observation Observation
	if !open.HasHadOwner() {
		observation, err = observe(ctx, rt.agentOf(open), rt.handleOf(log, open), open)
		if err != nil {
			return err
		}
	}
	addLostCalls(log, rt.agentOf(open))
	log.AddEnd(endFor(cause))
	records, err := log.Commit(ctx)
	if observation == nil {
		return err
	}
	if err == nil {
		observation.Begin()
		for _, record := range records {
			live.EmitRecord(record, func(it eventqueue.Item) { observation.Event(it.Whole()) })
		}
		observation.Event(*live.FinalEvent(log.ID, open))
	}
	observation.Close(err)
	return err
}

// cancelOpen takes one step towards cancelling an open run that has no runner here. The
// caller looks at the thread again afterwards.
func (rt *Runtime) cancelOpen(ctx context.Context, log *journal.Log, cause error) error {
	owned, err := rt.process.OwnedElsewhere(ctx, log.Store, log.Run())
	if err != nil {
		return err
	}
	if !owned {
		return rt.endOpen(ctx, log, cause)
	}
	if err := rt.process.RequestCancel(ctx, log.Store, log.ID, log.Run()); err != nil {
		return err
	}
	return sleep(ctx, rt.process.PollInterval())
}

// endLater follows up a commit that failed. Its run was reported as failed, but may still
// be open in the log under an owner that is alive. So the run is ended there too, as soon
// as the store is back.
func (rt *Runtime) endLater(store thread.Store, threadID string, commitErr error) {
	if commitErr == nil || errors.Is(commitErr, thread.ErrConflict) {
		return
	}
	time.AfterFunc(rt.opts.HeartbeatTimeout/5, func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_, err := rt.recoverThread(ctx, store, threadID, nil)
		rt.endLater(store, threadID, err)
	})
}

// addLostCalls stages a call of unknown usage for each agent that was due to call
// its model when the run's owner vanished. agent is nil if it is not known here.
func addLostCalls(log *journal.Log, agent *Agent) {
	run := log.Run()
	if run.Lease.Owner == "" {
		return // it was released in good order, or never begun
	}
	names, invocations := run.AgentNames(), []string{""}
	for _, entered := range run.Entered {
		invocations = append(invocations, entered.Invocation)
	}
	for _, id := range invocations {
		if c := log.Of(id); len(c.OpenCalls()) > 0 || c.Last != nil && c.Last.Finish != llm.FinishToolCalls {
			continue
		}
		spend := &journal.Spend{}
		if member := agent.member(names[id]); member != nil {
			spend.Origin = member.Model.Info().Origin
		}
		log.Add(journal.Record{Invocation: id, Spend: spend})
	}
}
