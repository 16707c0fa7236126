package live

import (
	"context"
	"errors"
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
)

// A Listener is one reader of a run's events. The run never waits for it: a listener
// that falls too far behind is dropped.
type Listener struct {
	run  *Run
	wake chan struct{}

	// The run's mutex guards the rest.
	queue eventqueue.Queue
	ended bool  // the last item in the queue is the last of all
	err   error // what goes with that item
}

// Listen returns a listener for all events from now on.
func (r *Run) Listen() *Listener {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.listen()
}

func (r *Run) listen() *Listener {
	l := &Listener{run: r, wake: make(chan struct{}, 1)}
	r.listeners = append(r.listeners, l)
	return l
}

// Publish sends an event that is not stored.
func (r *Run) Publish(event *agui.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send(eventqueue.Item{Event: event})
}

// send is called with the run locked.
func (r *Run) send(it eventqueue.Item) {
	if r.observer != nil {
		r.observer.Event(it.Whole())
	}
	for i, l := range slices.Backward(r.listeners) {
		if !l.queue.IsFull() {
			l.push(it)
			continue
		}
		r.listeners = slices.Delete(r.listeners, i, i+1)
		l.queue, l.ended, l.err = eventqueue.Queue{}, true, ErrTooSlow
		l.push(eventqueue.Item{Event: BrokenOff(ErrTooSlow)})
	}
}

func (l *Listener) push(it eventqueue.Item) {
	l.queue.Push(it)
	if l.queue.Len() == 1 {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

// Take waits for items and returns all that there are. They are valid until the next
// Take. If ended is set, the last item is the final event and err goes with it. If ctx
// ends first, there are no items and err is that of ctx.
func (l *Listener) Take(ctx context.Context) (items []eventqueue.Item, ended bool, err error) {
	for {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return nil, true, ctx.Err()
		}
		l.run.mu.Lock()
		items, ended, err = l.queue.Take(), l.ended, l.err
		l.run.mu.Unlock()
		if len(items) > 0 {
			return items, ended, err
		}
	}
}

// WasDropped reports whether the listener fell too far behind.
func (l *Listener) WasDropped() bool {
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	return errors.Is(l.err, ErrTooSlow)
}

// Close removes the listener. left says that its client has gone, which detaches an
// attended run that has no other.
func (l *Listener) Close(left bool) {
	r := l.run
	r.mu.Lock()
	i := slices.Index(r.listeners, l)
	if i >= 0 {
		r.listeners = slices.Delete(r.listeners, i, i+1)
	}
	r.mu.Unlock()
	if i >= 0 && left {
		r.clientLeft()
	}
}
