package freshet

import (
	"context"
	"sync"
	"time"

	"github.com/freshet-run/freshet/thread"
)

// A Queue spreads runs over the runtimes that share a store. Package cluster
// provides one. A run waits in its log, as one without an owner, so a queue
// that loses an offer only leaves that run to [Runtime.Maintain].
type Queue interface {
	// Offer has some runtime call [Runtime.Claim]. It must not wait.
	Offer(threadID string)
}

// Claim takes the run that is waiting in a thread of the runtime's own store.
// It returns nil if there is none, and [ErrFull] if the runtime has no room or
// owes what it has to runs that have waited longer.
func (rt *Runtime) Claim(ctx context.Context, threadID string) (*Run, error) {
	if rt.room.behind.Load() || rt.room.isFull() {
		return nil, ErrFull
	}
	return rt.recoverThread(ctx, threadKey{rt.opts.Store, threadID}, nil)
}

// mayQueue reports whether other runtimes have all that a run needs.
func (rt *Runtime) mayQueue(agent *Agent, start *thread.Start) bool {
	return rt.opts.Queue != nil && !start.Credentials && rt.Agent(agent.Name) == agent && rt.storeOf(agent) == rt.opts.Store
}

// queue stores the staged start of a run that has no owner.
func (rt *Runtime) queue(ctx context.Context, key threadKey, log *thread.Log) (*Run, error) {
	if err := rt.backlog.admit(ctx, &rt.opts, log.User); err != nil {
		return nil, err
	}
	if _, err := log.Commit(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	run := rt.existing(key, log, log.Run())
	run.queued = true
	return run, nil
}

// A backlog bounds the queue. It holds what the store's index said a moment
// ago, and what was queued here since.
type backlog struct {
	mu      sync.Mutex
	waiting int
	open    map[string]int // waiting or going on, by owner
	counted time.Time
	took    time.Duration
}

func (b *backlog) admit(ctx context.Context, opts *Options, owner string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A refusal should rest on a fresh count, but a flood of them must not keep
	// the store counting.
	if age := time.Since(b.counted); age >= 10*b.took && (age > time.Second || b.refusal(opts, owner) != nil) {
		if err := b.count(ctx, opts.Store); err != nil {
			return err
		}
	}
	if err := b.refusal(opts, owner); err != nil {
		return err
	}
	b.waiting++
	b.open[owner]++
	return nil
}

func (b *backlog) refusal(opts *Options, owner string) error {
	switch {
	case opts.MaxRunsPerOwner > 0 && b.open[owner] >= opts.MaxRunsPerOwner:
		return ErrTooManyRuns
	case opts.MaxRuns > 0 && b.waiting >= opts.MaxRuns:
		return ErrFull
	}
	return nil
}

func (b *backlog) count(ctx context.Context, store thread.Store) error {
	began, waiting, open := time.Now(), 0, map[string]int{}
	for head, err := range thread.AllHeads(ctx, store, thread.Query{Running: true}) {
		if err != nil {
			return err
		}
		if open[head.User]++; head.Owner == "" {
			waiting++
		}
	}
	b.waiting, b.open, b.counted, b.took = waiting, open, time.Now(), min(time.Since(began), time.Second/10)
	return nil
}
