package freshet

import (
	"context"
	"slices"
	"sync"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
)

// maxBacklog is how many bytes of events may wait for one listener: more than
// the longest answer that a model can write.
const maxBacklog = 16 << 20

// An item is an event in a listener's queue. The deltas of one message share
// their event, so a token costs a queue three words.
type item struct {
	event *agui.Event
	delta string
}

func (it item) size() int {
	if it.delta != "" {
		return 32 + len(it.delta)
	}
	return 512 + len(it.event.Content.String())
}

// A feed passes a live run's events to its listeners, from memory and without
// ever waiting for one. It also holds what a listener that joins late cannot
// get from the log: the open step and the draft.
type feed struct {
	mu        sync.Mutex
	listeners []*listener
	step      string
	draft     *draft
	closed    bool
}

// A listener is one reader's queue. The feed's mutex guards it.
type listener struct {
	feed    *feed
	wake    chan struct{}
	queue   []item
	backlog int
	ended   bool
	err     error // what goes with the last item
}

func (f *feed) listen() *listener {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.listenLocked()
}

func (f *feed) listenLocked() *listener {
	l := &listener{feed: f, wake: make(chan struct{}, 1)}
	f.listeners = append(f.listeners, l)
	return l
}

func (f *feed) publish(events ...*agui.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range events {
		f.send(item{event: event})
	}
}

func (f *feed) send(it item) {
	for i := len(f.listeners) - 1; i >= 0; i-- {
		l := f.listeners[i]
		if l.backlog += it.size(); l.backlog <= maxBacklog || len(l.queue) == 0 {
			l.push(it)
			continue
		}
		f.listeners = slices.Delete(f.listeners, i, i+1)
		l.queue, l.ended, l.err = nil, true, ErrTooSlow
		l.push(item{event: brokenOff(ErrTooSlow)})
	}
}

func (l *listener) push(it item) {
	if l.queue = append(l.queue, it); len(l.queue) == 1 {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

// beginStep finishes the open step, if any, and starts the next.
func (f *feed) beginStep(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endStep()
	f.step = name
	f.send(item{event: stamped(agui.Event{Type: agui.StepStarted, StepName: name})})
}

func (f *feed) endStep() {
	if f.step != "" {
		f.send(item{event: stamped(agui.Event{Type: agui.StepFinished, StepName: f.step})})
		f.step = ""
	}
}

// open makes d the draft that write adds to.
func (f *feed) open(d *draft) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.draft, d.emit = d, f.send
}

func (f *feed) write(delta llm.Delta) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.draft.write(delta)
}

func (f *feed) endDraft() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.draft.end()
}

// settle forgets the draft, because it is in the log or was withdrawn by the
// given events.
func (f *feed) settle(events ...*agui.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.draft = nil
	for _, event := range events {
		f.send(item{event: event})
	}
}

// close sends the final event. err goes with it.
func (f *feed) close(final *agui.Event, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.draft != nil {
		f.draft.end()
	}
	f.endStep()
	for _, l := range f.listeners {
		l.ended, l.err = true, err
		l.push(item{event: final})
	}
	f.listeners, f.draft, f.closed = nil, nil, true
}

// draftText returns the answer that is being written, so far.
func (f *feed) draftText() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.draft == nil {
		return ""
	}
	return f.draft.text.String()
}

func (f *feed) hasListeners() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.listeners) > 0
}

// take waits for items and returns all that there are. spare, an earlier
// result, becomes the queue. If ended, the last item is the final event.
func (l *listener) take(ctx context.Context, spare []item) (items []item, ended bool, err error) {
	clear(spare)
	for {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return nil, true, ctx.Err()
		}
		l.feed.mu.Lock()
		if len(l.queue) > 0 {
			items, ended, err = l.queue, l.ended, l.err
			l.queue, l.backlog = spare[:0], 0
		}
		l.feed.mu.Unlock()
		if items != nil {
			return items, ended, err
		}
	}
}

// wasDropped reports whether the listener fell too far behind.
func (l *listener) wasDropped() bool {
	l.feed.mu.Lock()
	defer l.feed.mu.Unlock()
	return l.err == ErrTooSlow //nolint:errorlint // the feed set this very value
}

// leave removes the listener, and reports whether it was still listening.
func (l *listener) leave() bool {
	f := l.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.Index(f.listeners, l)
	if i >= 0 {
		f.listeners = slices.Delete(f.listeners, i, i+1)
	}
	return i >= 0
}
