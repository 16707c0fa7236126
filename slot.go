package freshet

import (
	"fmt"
	"slices"

	"github.com/freshet-run/freshet/thread"
)

// maxWaiting bounds the queue of one thread.
const maxWaiting = 32

type threadKey struct {
	store thread.Store
	id    string
}

// A slot lines up those in this process who want to write one thread. It is
// there for order and to avoid wasted work; only the store's compare-and-append
// keeps writers apart. Runtime.mu guards it.
type slot struct {
	runner  *runner
	queue   []*ticket
	changed chan struct{} // closed and replaced whenever anything above changes
}

// A ticket is a place in a slot's queue. Only its first ticket may write, and
// only while the slot has no runner.
type ticket struct {
	rt  *Runtime
	key threadKey
}

func (rt *Runtime) enqueue(key threadKey) (*ticket, error) {
	t := &ticket{rt, key}
	var err error
	rt.changeSlot(key, func(s *slot) {
		switch {
		case rt.closing:
			err = ErrShutdown
		case len(s.queue) >= maxWaiting:
			err = fmt.Errorf("%w, and %d more are waiting", ErrBusy, len(s.queue))
		default:
			s.queue = append(s.queue, t)
		}
	})
	return t, err
}

func (t *ticket) leave() {
	t.rt.changeSlot(t.key, func(s *slot) {
		s.queue = slices.DeleteFunc(s.queue, func(other *ticket) bool { return other == t })
	})
}

// A turn is a ticket's view of its slot at one moment.
type turn struct {
	mine    bool
	closing bool
	runner  *runner
	changed <-chan struct{}
}

func (t *ticket) look() turn {
	t.rt.mu.Lock()
	defer t.rt.mu.Unlock()
	s := t.rt.slots[t.key]
	return turn{s.runner == nil && s.queue[0] == t, t.rt.closing, s.runner, s.watch()}
}

func (s *slot) watch() <-chan struct{} {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (rt *Runtime) changeSlot(key threadKey, change func(*slot)) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	s := rt.slots[key]
	if s == nil {
		s = &slot{}
		rt.slots[key] = s
	}
	change(s)
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
	if s.runner == nil && len(s.queue) == 0 {
		delete(rt.slots, key)
	}
}

// runnerOf returns the runner that is writing a thread here, or nil.
func (rt *Runtime) runnerOf(key threadKey) *runner {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if s := rt.slots[key]; s != nil {
		return s.runner
	}
	return nil
}

// busySlots returns all runners, and a channel that tells when some slot has
// changed, which is nil if there are no slots.
func (rt *Runtime) busySlots() (runners []*runner, changed <-chan struct{}) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	for _, s := range rt.slots {
		if s.runner != nil {
			runners = append(runners, s.runner)
		}
		if s.changed != nil {
			close(s.changed) // so that those who wait see that the runtime is closing
			s.changed = nil
		}
		changed = s.watch()
	}
	return runners, changed
}
