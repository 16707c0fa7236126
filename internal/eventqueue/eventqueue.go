// Package eventqueue holds the events that wait for one reader, such as a client
// or a webhook, within a bound on their size.
package eventqueue

import (
	"github.com/freshet-run/freshet/agui"
)

const (
	// maxBytes is more than the longest answer that a model can write.
	maxBytes = 16 << 20
	// maxSpareItems is the most room that a queue keeps after a burst.
	maxSpareItems = 1024
)

// An Item is an event in a queue. The deltas of one message share one Event and
// differ only in Delta, so that a token takes little room.
type Item struct {
	Event *agui.Event
	Delta string
}

// Whole returns the item as an event of its own.
func (it Item) Whole() agui.Event {
	event := *it.Event
	event.Delta = it.Delta
	return event
}

// Size returns about how many bytes the item keeps in memory.
func (it Item) Size() int {
	if it.Delta != "" {
		return 32 + len(it.Delta)
	}
	return 512 + len(it.Event.Content.String()) + len(it.Event.Snapshot) + len(it.Event.Patch) + len(it.Event.Value)
}

// A Queue is empty as its zero value. It is not safe for concurrent use.
type Queue struct {
	items []Item
	taken []Item // what the last Take returned, which the next one reuses
	bytes int
}

// Len returns how many items are waiting.
func (q *Queue) Len() int { return len(q.items) }

// IsFull reports whether the reader has fallen so far behind that it should get no more.
func (q *Queue) IsFull() bool { return q.bytes > maxBytes }

// Push adds an item.
func (q *Queue) Push(it Item) {
	q.items = append(q.items, it)
	q.bytes += it.Size()
}

// Take empties the queue and returns its items, which are valid until the next Take.
func (q *Queue) Take() []Item {
	spare := q.taken[:0]
	clear(q.taken)
	if cap(spare) > maxSpareItems {
		spare = nil
	}
	q.items, q.taken, q.bytes = spare, q.items, 0
	return q.taken
}
