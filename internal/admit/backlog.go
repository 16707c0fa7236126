package admit

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/freshet-run/freshet/thread"
)

// A Backlog applies limits to the queue that all the processes on a store share. It
// goes by what the store's index said a moment ago and what was queued here since.
type Backlog struct {
	counting singleflight.Group

	mu sync.Mutex
	// The total is of the runs that wait. A user's count has those that go on, too.
	counts  Counts
	counted time.Time
	took    time.Duration
}

// Admit counts one more queued run of a user's, or says why there may be none.
func (b *Backlog) Admit(ctx context.Context, store thread.Store, user string, limits Limits) error {
	if b.needsCount(user, limits) {
		// Callers share a count, so it must not end with the context of the first.
		_, err, _ := b.counting.Do("", func() (any, error) { return nil, b.count(context.WithoutCancel(ctx), store) })
		if err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.counts.Check(user, limits)
	if err == nil {
		b.counts.Add(user, 1)
	}
	return err
}

// needsCount reports whether to read the index again. A refusal should rest on a
// fresh count, but a flood of refusals must not keep the store counting.
func (b *Backlog) needsCount(user string, limits Limits) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	age := time.Since(b.counted)
	return age >= 10*b.took && (age > time.Second || b.counts.Check(user, limits) != nil)
}

func (b *Backlog) count(ctx context.Context, store thread.Store) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var counts Counts
	began := time.Now()
	for head, err := range thread.AllHeads(ctx, store, thread.Query{Running: true}) {
		if err != nil {
			return err
		}
		counts.Add(head.User, 1)
		if head.Owner != "" {
			counts.total--
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts, b.counted, b.took = counts, time.Now(), min(time.Since(began), time.Second/10)
	return nil
}
