package webhook

import (
	"sync"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
)

// maxJoinedDeltas is how many deltas may wait in a queue before its sender is woken.
const maxJoinedDeltas = 512

// A queue holds the events that wait for a sender. It is the only part of a webhook that
// the run itself touches. It wakes the sender when a batch may be full, not for every token.
type queue struct {
	joinsDeltas bool // neighbouring deltas count as one event
	wake        chan struct{}

	mu        sync.Mutex
	events    eventqueue.Queue
	last      *agui.Event // shared by the deltas that continue it
	untilWake int         // how many more events may come before the sender is woken
	// After an overflow all events are dropped. They are sent from the log once the run has ended.
	overflowed bool
}

func (q *queue) push(event *agui.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.overflowed || q.events.IsFull() {
		q.overflowed = true
		return
	}
	continued := continues(q.last, event)
	if !continued {
		q.last = new(*event)
	}
	if !continued || !q.joinsDeltas {
		q.untilWake--
	}
	q.events.Push(eventqueue.Item{Event: q.last, Delta: event.Delta})
	if q.untilWake <= 0 || q.events.Len() >= maxJoinedDeltas {
		signal(q.wake)
	}
}

// take empties the queue, and reports whether events were dropped after those it returns.
func (q *queue) take() (items []eventqueue.Item, overflowed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.events.Take(), q.overflowed
}

// wakeAfter asks for a signal once the queue holds that many events, and at least one.
func (q *queue) wakeAfter(events int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.untilWake = events - q.events.Len()
	if q.untilWake <= 0 && q.events.Len() > 0 {
		signal(q.wake)
	}
}

// abandon drops the queue's events, and all that come later.
func (q *queue) abandon() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.events, q.overflowed = eventqueue.Queue{}, true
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
