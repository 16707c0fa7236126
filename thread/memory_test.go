package thread_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet/store/storetest"
	"github.com/freshet-run/freshet/thread"
)

func inProcess(newStore func() thread.Store) func(*testing.T) storetest.Opener {
	return func(*testing.T) storetest.Opener {
		store := newStore()
		return func() (thread.Store, error) { return store, nil }
	}
}

func TestMemoryContract(t *testing.T) {
	storetest.Run(t, inProcess(func() thread.Store { return thread.NewMemory(nil) }), nil)
}

func TestNoneContract(t *testing.T) {
	storetest.Run(t, inProcess(thread.NewNone), &storetest.Options{ForgetsIdle: true})
}

// memoryProbe starts threads in a store and sees which of them it still has.
type memoryProbe struct {
	*testing.T
	store thread.Store
}

func (p memoryProbe) start(id string, size int, status thread.Status) {
	p.Helper()
	head := &thread.Head{ID: id, Status: status, Updated: time.Now()}
	if err := p.store.Append(p.Context(), id, thread.Entry{Seq: 1, Data: make([]byte, size)}, head); err != nil {
		p.Fatal(err)
	}
}

func (p memoryProbe) want(id string, kept bool) {
	p.Helper()
	entries, err := p.store.Read(p.Context(), id, 0, 1)
	if err != nil || (len(entries) == 1) != kept {
		p.Fatalf("thread %q has %d entries (error %v), want kept = %v", id, len(entries), err, kept)
	}
}

func TestMemoryForgetsTheLeastRecentlyUsed(t *testing.T) {
	p := memoryProbe{t, thread.NewMemory(&thread.MemoryOptions{MaxBytes: 35_000})}
	p.start("running", 10_000, thread.Running)
	p.start("read", 10_000, thread.Idle)
	p.start("unread", 10_000, thread.Idle)
	p.want("read", true)
	p.start("new", 10_000, thread.Waiting)
	p.want("unread", false)
	p.want("read", true)
	if heads, _, _ := p.store.List(t.Context(), thread.Query{Limit: 10}); len(heads) != 3 {
		t.Errorf("listed %v, want the three that are left", heads)
	}
	if err := p.store.Append(t.Context(), "unread", thread.Entry{Seq: 2, Data: []byte("x")}, nil); !errors.Is(err, thread.ErrConflict) {
		t.Errorf("a stale writer got %v, want a conflict", err)
	}

	p.start("huge", 100_000, thread.Idle)
	p.want("new", false)
	p.want("running", true)
	p.want("huge", true)
}

func TestNoneKeepsAWaitingThreadForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := memoryProbe{t, thread.NewNone()}
		p.start("running", 1, thread.Running)
		p.start("used", 1, thread.Waiting)
		p.start("abandoned", 1, thread.Waiting)
		time.Sleep(59 * time.Minute)
		p.want("used", true)
		time.Sleep(time.Minute)
		p.want("abandoned", false)
		p.want("used", true)
		p.want("running", true)
	})
}
