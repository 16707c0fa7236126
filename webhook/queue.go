package webhook

import (
	"sync"

	"github.com/freshet-run/freshet/agui"
)

const (
	// maxQueueBytes bounds what waits for a store that is slow or away. What a
	// run writes past it is sent from the log, once the run has ended.
	maxQueueBytes = 16 << 20
	// wakeItems is the most deltas that wait only because they will be joined.
	wakeItems = 512
	// keptItems is the most room that a queue keeps after a burst.
	keptItems = 64
)

// An item is an event in a queue. The deltas of one message share their event.
type item struct {
	event *agui.Event
	delta string
}

// A queue is all of a webhook that a run's own path touches. It wakes its
// sender when a batch may be full, rather than for every token.
type queue struct {
	joins bool // neighbouring deltas become one event
	wake  chan struct{}
	spare []item // the sender's, to take the place of items

	mu         sync.Mutex
	items      []item
	last       *agui.Event
	bytes      int
	room       int // how many more events can wait without the sender's notice
	overflowed bool
}

func (q *queue) push(event *agui.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.overflowed = q.overflowed || q.bytes > maxQueueBytes; q.overflowed {
		return
	}
	continued := continues(q.last, event)
	if !continued {
		q.last = new(*event)
		q.bytes += 512 + len(event.Content.String()) + len(event.Snapshot) + len(event.Patch) + len(event.Value)
	}
	if !continued || !q.joins {
		q.room--
	}
	q.items = append(q.items, item{q.last, event.Delta})
	q.bytes += 24 + len(event.Delta)
	if q.room <= 0 || len(q.items) >= wakeItems {
		signal(q.wake)
	}
}

// drain empties the queue into add. It reports whether there was anything, and
// whether events were dropped after those.
func (q *queue) drain(add func(*agui.Event)) (some, overflowed bool) {
	q.mu.Lock()
	items, overflowed := q.items, q.overflowed
	q.items, q.bytes, q.spare = q.spare, 0, nil
	q.mu.Unlock()
	var event agui.Event
	for _, it := range items {
		event = *it.event
		event.Delta = it.delta
		add(&event)
	}
	if clear(items); cap(items) <= keptItems {
		q.spare = items[:0]
	}
	return len(items) > 0, overflowed
}

// wakeAfter asks for a signal once there are that many events, or anything at
// all if it is 0.
func (q *queue) wakeAfter(events int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.room = events - len(q.items); q.room <= 0 && len(q.items) > 0 {
		signal(q.wake)
	}
}

// abandon drops all that is and will be in the queue.
func (q *queue) abandon() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items, q.overflowed = nil, true
}

// continues reports whether event is the next delta of the message or call
// that previous, which may be nil, is a delta of.
func continues(previous, event *agui.Event) bool {
	return previous != nil && event.IsDelta() && event.Type == previous.Type &&
		event.MessageID == previous.MessageID && event.ToolCallID == previous.ToolCallID
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
