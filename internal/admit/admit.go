// Package admit decides when a run may begin in this process. It owns the limits on
// runs, the order of those who want the same thread, and the release of all that a
// run holds.
//
// A [Request] waits for its thread, and is then granted a [Permit]. This keeps order
// and avoids wasted work. Only the store's compare-and-append keeps writers apart.
package admit

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/freshet-run/freshet/internal/storekey"
	"github.com/freshet-run/freshet/thread"
)

// maxWaiting bounds the requests that wait for one thread.
const maxWaiting = 32

// A Controller admits the runs of one runtime. R is what stands for a run that has
// been admitted. A Controller is safe for concurrent use.
type Controller[R comparable] struct {
	maxRuns int

	mu      sync.Mutex
	counts  Counts
	threads map[threadKey]*threadState[R]
	closed  bool
	idle    chan struct{} // closed once the controller is closed and has no threads
}

type threadKey struct {
	store storekey.Key
	id    string
}

// A threadState exists while a thread has a permit or a request.
type threadState[R comparable] struct {
	permit   *Permit[R]
	requests []*Request[R] // oldest first
	changed  chan struct{} // made when someone waits, and closed by the next change
}

// New returns a controller that admits maxRuns runs at once, or any number for zero.
func New[R comparable](maxRuns int) *Controller[R] {
	return &Controller[R]{maxRuns: maxRuns, threads: map[threadKey]*threadState[R]{}, idle: make(chan struct{})}
}

// change calls do with the controller locked, and wakes those who wait for the thread.
func (c *Controller[R]) change(key threadKey, do func(*threadState[R]) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.threads[key]
	if state == nil && c.closed {
		return ErrShutdown
	}
	if state == nil {
		state = &threadState[R]{}
		c.threads[key] = state
	}
	err := do(state)
	state.wake()
	if state.permit == nil && len(state.requests) == 0 {
		delete(c.threads, key)
		if c.closed && len(c.threads) == 0 {
			close(c.idle)
		}
	}
	return err
}

func (s *threadState[R]) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (s *threadState[R]) run() (run R) {
	if s != nil && s.permit != nil {
		return s.permit.run
	}
	return run
}

// RunOf returns the run that is writing a thread here, or the zero R.
func (c *Controller[R]) RunOf(store thread.Store, threadID string) R {
	key := threadKey{storekey.Of(store), threadID}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.threads[key].run()
}

// Free returns how many more runs would be admitted, up to most.
func (c *Controller[R]) Free(most int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.maxRuns == 0 {
		return most
	}
	return min(most, c.maxRuns-c.counts.total)
}

// IsClosed reports whether [Controller.Close] was called.
func (c *Controller[R]) IsClosed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed
}

// Close refuses all further runs. It returns those that are going on, and a channel
// that is closed once every request and permit has been released.
func (c *Controller[R]) Close() (runs []R, idle <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed && len(c.threads) == 0 {
		close(c.idle)
	}
	c.closed = true
	for _, state := range c.threads {
		state.wake()
		if run := state.run(); run != *new(R) {
			runs = append(runs, run)
		}
	}
	return runs, c.idle
}

// A Request is a place among those who want to write a thread. One goroutine uses it.
type Request[R comparable] struct {
	c       *Controller[R]
	key     threadKey
	user    string
	limits  Limits
	counted bool
}

// Request joins the end of a thread's line. limits are the caller's own, which apply
// besides the controller's. The caller must release the request.
func (c *Controller[R]) Request(store thread.Store, threadID, user string, limits Limits) (*Request[R], error) {
	r := &Request[R]{c: c, key: threadKey{storekey.Of(store), threadID}, user: user, limits: limits}
	return r, c.change(r.key, func(s *threadState[R]) error {
		switch {
		case c.closed:
			return ErrShutdown
		case len(s.requests) >= maxWaiting:
			return fmt.Errorf("%w, and %d more are waiting", ErrBusy, len(s.requests))
		}
		s.requests = append(s.requests, r)
		return nil
	})
}

// A Status is how a request stands at one moment.
type Status[R comparable] struct {
	Next    bool // nothing here is ahead of the request
	Run     R    // the run that is writing the thread here, if any
	Changed <-chan struct{}
}

// Status returns how the request stands, or [ErrShutdown].
func (r *Request[R]) Status() (Status[R], error) {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	if r.c.closed {
		return Status[R]{}, ErrShutdown
	}
	s := r.c.threads[r.key]
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return Status[R]{Next: s.permit == nil && s.requests[0] == r, Run: s.run(), Changed: s.changed}, nil
}

// Count makes the request count toward the limits, or says which it would exceed. A
// request that only finds an earlier run, or queues one, is never counted.
func (r *Request[R]) Count() error {
	if r.counted {
		return nil
	}
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	if err := cmp.Or(r.c.counts.Check(r.user, r.limits), r.c.counts.Check(r.user, Limits{Total: r.c.maxRuns})); err != nil {
		return err
	}
	r.c.counts.Add(r.user, 1)
	r.counted = true
	return nil
}

// Grant returns a permit to write the thread for a user's run. The request must be
// next. Its count passes to the permit, and it keeps its place behind that run.
func (r *Request[R]) Grant(user string) (*Permit[R], error) {
	if err := r.Count(); err != nil {
		return nil, err
	}
	p := &Permit[R]{c: r.c, key: r.key, user: user}
	return p, r.c.change(r.key, func(s *threadState[R]) error {
		r.c.counts.Add(r.user, -1)
		r.c.counts.Add(user, 1)
		s.permit, r.counted = p, false
		return nil
	})
}

// Release gives up the request's place, and its count if it has one.
func (r *Request[R]) Release() {
	_ = r.c.change(r.key, func(s *threadState[R]) error { // it cannot fail while the request is there
		s.requests = slices.DeleteFunc(s.requests, func(other *Request[R]) bool { return other == r })
		if r.counted {
			r.c.counts.Add(r.user, -1)
		}
		return nil
	})
}

// A Permit is all that one run holds in this process: its thread, its count, and
// whatever has been added with [Permit.OnRelease].
type Permit[R comparable] struct {
	c        *Controller[R]
	key      threadKey
	user     string
	run      R
	releases []func()
}

// Attach lets others find the permit's run. It fails if the controller has been closed.
func (p *Permit[R]) Attach(run R) error {
	return p.c.change(p.key, func(*threadState[R]) error {
		if p.c.closed {
			return ErrShutdown
		}
		p.run = run
		return nil
	})
}

// WakeRequests makes those who wait for the thread look at its run again.
func (p *Permit[R]) WakeRequests() {
	_ = p.c.change(p.key, func(*threadState[R]) error { return nil }) // after a shutdown nobody waits
}

// OnRelease adds something to release with the permit. release must not wait.
func (p *Permit[R]) OnRelease(release func()) { p.releases = append(p.releases, release) }

// Release frees the thread and the count, and then all else in the order of its adding.
func (p *Permit[R]) Release() {
	_ = p.c.change(p.key, func(s *threadState[R]) error { // it cannot fail while the permit is there
		s.permit = nil
		p.c.counts.Add(p.user, -1)
		return nil
	})
	for _, release := range p.releases {
		release()
	}
}
