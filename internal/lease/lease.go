// Package lease tells which processes are alive, and carries what they say to each
// other about a run: cancel it, it has a client here, send me its events. Runs and
// webhooks share its one kind of heartbeat.
//
// All of that goes through notes in the store, and also through its messages where
// it has them. Nothing here is relied on for safety: it decides who should write, so
// that work is not wasted, and the store's compare-and-append decides who does.
package lease

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/storekey"
	"github.com/freshet-run/freshet/thread"
)

// A Process is the owner of runs or of webhook deliveries. It is safe for concurrent
// use. It has goroutines, and remembers a store, only while it holds something there.
type Process struct {
	ID string
	// Timeout is how long a process may be silent before others take over its work.
	Timeout time.Duration
	// HeartbeatPrefix begins the key of the heartbeat. A process sees only the heartbeats
	// that have its own prefix. It may be changed before the first use.
	HeartbeatPrefix string

	logger     *slog.Logger
	heartbeats sync.WaitGroup

	mu      sync.Mutex
	stores  map[storekey.Key]*holdings
	outages map[storekey.Key]int // how often each store has failed lately
}

// holdings are what a process holds in one store. The process's mutex guards them.
type holdings struct {
	store       thread.Store
	count       int
	runs        map[string]*ownedRun // by name
	unsubscribe func()               // set once there has been a run
	released    chan struct{}        // closed when count is back at zero
}

// NewProcess returns a process with a new id.
func NewProcess(timeout time.Duration, logger *slog.Logger) *Process {
	return &Process{ID: rand.Text(), Timeout: timeout, HeartbeatPrefix: heartbeatPrefix, logger: logger, stores: map[storekey.Key]*holdings{}, outages: map[storekey.Key]int{}}
}

// PollInterval is how often the store is asked what other processes have done.
func (p *Process) PollInterval() time.Duration { return min(250*time.Millisecond, p.Timeout/5) }

// SweepInterval is how often work without an owner is looked for.
func (p *Process) SweepInterval() time.Duration { return min(time.Second, p.Timeout/5) }

// Lease returns the record that gives an open run to the process.
func (p *Process) Lease() journal.Record {
	return journal.Record{Lease: &journal.Lease{Owner: p.ID, Until: time.Now().Add(p.Timeout).UnixMilli()}}
}

// Hold keeps the process's heartbeat going in a store until release is called. The
// first beat comes after a fifth of the timeout, so short work writes none. Until
// then the caller's own record, such as a [Process.Lease], must vouch for it.
func (p *Process) Hold(store thread.Store) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hold(store)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.release(h)
	}
}

func (p *Process) hold(store thread.Store) *holdings {
	key := storekey.Of(store)
	h := p.stores[key]
	if h == nil {
		h = &holdings{store: store, runs: map[string]*ownedRun{}, released: make(chan struct{})}
		p.stores[key] = h
		p.heartbeats.Go(func() { p.beat(h) })
	}
	h.count++
	return h
}

func (p *Process) release(h *holdings) {
	h.count--
	if h.count > 0 {
		return
	}
	delete(p.stores, storekey.Of(h.store))
	close(h.released)
	if h.unsubscribe != nil {
		h.unsubscribe()
	}
}

// Wait returns once all holds are released and their heartbeats are deleted.
func (p *Process) Wait() { p.heartbeats.Wait() }

func (p *Process) beat(h *holdings) {
	key, written := p.HeartbeatPrefix+p.ID, false
	p.repeat(h, p.Timeout/5, func(ctx context.Context) {
		written = true
		if err := putNote(ctx, h.store, key, p.Timeout); err != nil {
			p.logger.Warn("the heartbeat could not be stored", "error", err)
		}
	})
	if written {
		ctx, cancel := context.WithTimeout(context.Background(), p.Timeout/5)
		defer cancel()
		_ = h.store.DeleteNote(ctx, key) // or else it expires
	}
}

// repeat calls task after each interval, until the holdings are released.
func (p *Process) repeat(h *holdings, interval time.Duration, task func(context.Context)) {
	for {
		select {
		case <-h.released:
			return
		case <-time.After(interval):
		}
		ctx, cancel := context.WithTimeout(context.Background(), p.Timeout)
		task(ctx)
		cancel()
	}
}

// Alive returns the ids of the processes that have a heartbeat in a store. It deletes
// the heartbeats that have expired.
func (p *Process) Alive(ctx context.Context, store thread.Store) (map[string]bool, error) {
	began := time.Now()
	alive, err := sweepNotes(ctx, store, p.HeartbeatPrefix)
	if err != nil && ctx.Err() == nil || time.Since(began) > p.Timeout/2 {
		key := storekey.Of(store)
		p.countOutage(key, 1)
		time.AfterFunc(p.Timeout/2, func() { p.countOutage(key, -1) })
	}
	return alive, err
}

func (p *Process) countOutage(key storekey.Key, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outages[key] += n
	if p.outages[key] == 0 {
		delete(p.outages, key)
	}
}

// OwnedElsewhere reports whether another process is writing an open run. Just after
// an outage of the store it assumes so, since the owner could not have said otherwise.
func (p *Process) OwnedElsewhere(ctx context.Context, store thread.Store, run *journal.Run) (bool, error) {
	owner := run.Lease.Owner
	if owner == "" || owner == p.ID {
		return false, nil
	}
	if run.Lease.Until > time.Now().UnixMilli() {
		return true, nil
	}
	beats, _, err := readNotes(ctx, store, p.HeartbeatPrefix+owner)
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(beats) > 0 || p.outages[storekey.Of(store)] > 0, err
}

// Ping reports whether a store answers.
func Ping(ctx context.Context, store thread.Store) error {
	_, err := store.Notes(ctx, heartbeatPrefix, "", 1)
	return err
}
