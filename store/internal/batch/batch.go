// Package batch lets concurrent writes share a commit. There is no timer: a
// batch is whatever arrived while the one before it was being committed.
package batch

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

const (
	// These bound a batch, so that a long queue is answered in steps, and so that
	// a huge entry that fails does not fail other writes.
	maxWrites = 1024
	maxBytes  = 8 << 20

	maxYields = 4
)

// A Write is a change that waits for its commit.
type Write struct {
	backend.Change
	// Conflict is set by the commit function if the position was taken.
	Conflict bool

	ctx  context.Context
	done chan error
}

// A Committer runs one commit at a time.
type Committer struct {
	commit  func([]*Write) error
	wake    chan struct{}
	stopped chan struct{}

	mu     sync.Mutex
	queue  []*Write
	closed bool
}

// Start returns a Committer that passes batches to commit. An error from
// commit fails every write of its batch.
func Start(commit func([]*Write) error) *Committer {
	c := &Committer{commit: commit, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go c.run()
	return c
}

// Write returns once a change is committed. If ctx ends first, the change may
// still be made.
func (c *Committer) Write(ctx context.Context, change backend.Change) error {
	write := &Write{Change: change, ctx: ctx, done: make(chan error, 1)}
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return backend.ErrClosed
	}
	c.queue = append(c.queue, write)
	select {
	case c.wake <- struct{}{}:
	default:
	}
	c.mu.Unlock()

	select {
	case err := <-write.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Stop commits what is waiting and refuses what comes later. Call it once.
func (c *Committer) Stop() {
	c.mu.Lock()
	c.closed = true
	close(c.wake)
	c.mu.Unlock()
	<-c.stopped
}

func (c *Committer) run() {
	defer close(c.stopped)
	for range c.wake {
		for c.gather() {
			if writes := c.take(); len(writes) > 0 {
				answer(writes, c.commit(writes))
			}
		}
	}
}

// gather reports whether writes are waiting. First it lets goroutines that are
// ready to run add theirs: on a single core, the scheduler would otherwise run
// the committer straight after the first writer, for a batch of one. With
// nothing else to run, a yield returns at once.
func (c *Committer) gather() bool {
	for range maxYields {
		before := c.waiting()
		runtime.Gosched()
		if c.waiting() == before {
			break
		}
	}
	return c.waiting() > 0
}

func (c *Committer) waiting() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue)
}

// take removes a batch from the queue, and leaves out writes whose context has ended.
func (c *Committer) take() []*Write {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, size := 1, len(c.queue[0].Data)
	for ; n < min(len(c.queue), maxWrites); n++ {
		size += len(c.queue[n].Data)
		if size > maxBytes {
			break
		}
	}
	writes := slices.Clone(c.queue[:n])
	c.queue = slices.Delete(c.queue, 0, n)
	return slices.DeleteFunc(writes, func(w *Write) bool { return w.ctx.Err() != nil })
}

func answer(writes []*Write, err error) {
	for _, write := range writes {
		if err == nil && write.Conflict {
			write.done <- thread.ErrConflict
		} else {
			write.done <- err
		}
	}
}
