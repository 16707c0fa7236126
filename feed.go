package freshet

import (
	"context"
	"slices"
	"sync"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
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

func (it item) materialise() agui.Event {
	event := *it.event
	event.Delta = it.delta
	return event
}

func (it item) size() int {
	if it.delta != "" {
		return 32 + len(it.delta)
	}
	return 512 + len(it.event.Content.String())
}

// A feed passes a live run's events to its listeners, from memory and without
// ever waiting for one. It also holds what a listener that joins late cannot
// get from the log: the open steps and drafts.
type feed struct {
	mu        sync.Mutex
	listeners []*listener
	observer  Observation
	scopes    []*scope
}

// A scope is an invocation's part of the feed. The feed's mutex guards it.
type scope struct {
	feed       *feed
	invocation string
	step       string
	draft      *draft
}

// A listener is one reader's queue. The feed's mutex guards it.
type listener struct {
	feed    *feed
	wake    chan struct{}
	queue   []item
	backlog int
	waiting bool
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
	if f.observer != nil {
		f.observe(it)
	}
	for i, l := range slices.Backward(f.listeners) {
		if l.backlog += it.size(); l.backlog <= maxBacklog || len(l.queue) == 0 {
			l.push(it)
			continue
		}
		f.listeners = slices.Delete(f.listeners, i, i+1)
		l.queue, l.ended, l.err = nil, true, ErrTooSlow
		l.push(item{event: brokenOff(ErrTooSlow)})
	}
}

// observe is apart so that a token's way down the stack holds no copy of an event.
//
//go:noinline
func (f *feed) observe(it item) { f.observer.Event(it.materialise()) }

func (l *listener) push(it item) {
	if l.queue = append(l.queue, it); len(l.queue) == 1 {
		l.nudge()
	}
}

// nudge makes take look again.
func (l *listener) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (f *feed) newScope(invocation string) *scope {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &scope{feed: f, invocation: invocation}
	f.scopes = append(f.scopes, s)
	return s
}

// beginStep finishes the open step, if any, and starts the next.
func (s *scope) beginStep(name string) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	s.end()
	s.step = name
	s.feed.send(item{event: s.stepEvent(agui.StepStarted)})
}

func (s *scope) stepEvent(kind agui.EventType) *agui.Event {
	return stamped(&agui.Event{Type: kind, StepName: s.step, SubagentRunID: s.invocation})
}

// end closes all that is open in the scope.
func (s *scope) end() {
	if s.draft != nil {
		s.draft.end()
	}
	if s.step != "" {
		s.feed.send(item{event: s.stepEvent(agui.StepFinished)})
	}
	s.step, s.draft = "", nil
}

// open makes d the scope's draft, and returns the function that adds to it.
func (s *scope) open(d *draft) func(llm.Delta) {
	s.update(func() { s.draft, d.emit = d, s.feed.send })
	return func(delta llm.Delta) {
		s.feed.mu.Lock()
		defer s.feed.mu.Unlock()
		d.write(&delta)
	}
}

// update calls change with the feed locked.
func (s *scope) update(change func()) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	change()
}

// stored tells listeners of records that have become durable.
func (f *feed) stored(records []thread.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, record := range records {
		if record.Turn != nil || record.Leave != nil {
			i := slices.IndexFunc(f.scopes, func(s *scope) bool { return s.invocation == record.Invocation })
			if i >= 0 && record.Leave != nil {
				f.scopes[i].end()
				f.scopes = slices.Delete(f.scopes, i, i+1)
			} else if i >= 0 {
				f.scopes[i].draft = nil
			}
		}
		if event := recordEvent(record); event != nil {
			f.send(item{event: event})
		}
	}
}

// close sends the final event, with which err goes. lost, if not nil, is why
// the run's true end is not known.
func (f *feed) close(final *agui.Event, err, lost error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	observer := f.observer
	if lost != nil {
		f.observer = nil // it goes on from the log, with the run's next owner
	}
	for _, s := range slices.Backward(f.scopes) {
		s.end()
	}
	if f.observer != nil {
		f.observer.Event(*final)
	}
	if observer != nil {
		observer.Close(lost)
	}
	for _, l := range f.listeners {
		l.ended, l.err = true, err
		l.push(item{event: final})
	}
	f.listeners, f.scopes, f.observer = nil, nil, nil
}

// draftText returns the answer that is being written, so far.
func (f *feed) draftText() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.scopes {
		if s.invocation == "" && s.draft != nil && s.draft.parse == nil {
			return s.draft.text.String()
		}
	}
	return ""
}

func (f *feed) hasListeners() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.listeners) > 0
}

// take waits for items and returns all that there are. spare, an earlier
// result, becomes the queue. If ended, the last item is the final event.
// The caller sees to a nudge when ctx ends, which spares each token a select.
func (l *listener) take(ctx context.Context, spare []item) (items []item, ended bool, err error) {
	clear(spare)
	l.feed.mu.Lock()
	defer l.feed.mu.Unlock()
	for ctx.Err() == nil {
		if items = l.queue; len(items) > 0 {
			l.queue, l.backlog = spare[:0], 0
			return items, l.ended, l.err
		}
		l.waiting = true
		l.feed.mu.Unlock()
		<-l.wake
		l.feed.mu.Lock()
		l.waiting = false
	}
	return nil, true, ctx.Err()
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
