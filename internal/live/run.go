// Package live writes an open run and tells its listeners. It owns the run's log while
// the run goes on, the model turns that are still being written, and the events that
// come of both. Listeners get tokens from memory, and hear of a record once it is stored.
//
// A run has two locks, which are private to this package and are taken in this order:
//
//  1. committing is held for an append to the store. Only a caller that has something
//     to store waits for it.
//  2. mu guards the log in memory, the drafts and the listeners. It is never held
//     across a call to the store, so no token and no reader waits for one.
package live

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
)

// Errors that end a stream but not its run.
var (
	ErrMoved   = errors.New("another process took over the run or deleted its thread")
	ErrTooSlow = errors.New("the listener fell too far behind; rejoin the run")
)

var errOver = errors.New("the run is over")

// An Observer hears a run's events. Its methods are called with the run locked.
type Observer interface {
	Begin()
	Event(agui.Event)
	Close(error)
}

// Options say how a run reaches whoever drives it. The functions must not wait.
type Options struct {
	// Fail is called when the log can no longer be written.
	Fail func(error)
	// Detach is called when an attended run has lost its last client, and Abandon when
	// none has come back within Grace.
	Detach, Abandon func()
	Grace           time.Duration
	// Resumed says that another process has written the run before.
	Resumed bool
}

// A Run is an open run that this process writes. It is safe for concurrent use.
type Run struct {
	ctx         context.Context
	opts        Options
	begun, done chan struct{}
	lost        error // set before done is closed

	committing sync.Mutex
	failed     error // why nothing more can be stored; committing guards it

	mu        sync.Mutex
	log       *journal.Log
	ending    bool // the last record is staged
	closed    bool
	observer  Observer
	listeners []*Listener
	scopes    []*Scope
	clients   clients
	callIDs   callIDs
	noticed   map[string]bool
}

// New takes charge of a log whose last run is open. The caller then calls [Run.Begin]
// and, whatever comes of that, [Run.Close].
func New(ctx context.Context, log *journal.Log, opts Options) *Run {
	return &Run{
		// What has happened is stored even if the run is cancelled.
		ctx: context.WithoutCancel(ctx), opts: opts, log: log, begun: make(chan struct{}), done: make(chan struct{}),
		// After a takeover, clients may have seen calls that were never stored.
		callIDs: callIDs{used: log.CallIDs(), incomplete: opts.Resumed || log.HasCheckpoint()},
	}
}

// Begin stores what is staged, which makes the run this process's own. announce is for
// a run that starts now, whose listeners and observer hear of it from RUN_STARTED on.
func (r *Run) Begin(observer Observer, announce bool) error {
	r.mu.Lock()
	r.observer = observer
	entry := r.log.TakeStaged()
	r.mu.Unlock()
	if err := entry.Append(r.ctx); err != nil { // nobody else commits before begun is closed
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer close(r.begun)
	records := r.log.Appended(entry)
	if observer != nil {
		observer.Begin()
	}
	if announce {
		r.send(eventqueue.Item{Event: StartedEvent(r.log.ID, r.log.Run())})
		r.tellStored(records)
	}
	if r.log.Run().Detached {
		r.awaitClient()
	}
	return nil
}

// awaitBegin returns once the run is stored, or has failed to be.
func (r *Run) awaitBegin() {
	select {
	case <-r.begun:
	case <-r.done:
	}
}

// Update calls do with the log locked, to read it or to stage records. The next commit
// stores those, so a step that is followed at once by another costs no write of its own.
// do must not wait.
func (r *Run) Update(do func(*journal.Log)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do(r.log)
}

// Commit returns once all that was staged is stored, and listeners have been told of it.
func (r *Run) Commit() error {
	r.committing.Lock()
	defer r.committing.Unlock()
	if r.failed != nil {
		return r.failed
	}
	r.mu.Lock()
	entry := r.log.TakeStaged()
	r.mu.Unlock()
	if entry == nil {
		return nil
	}
	r.failed = entry.Append(r.ctx)
	if r.failed != nil {
		r.opts.Fail(r.failed)
		return r.failed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tellStored(r.log.Appended(entry))
	return nil
}

// Finish stores the run's last records, which stage adds. Nothing is stored after them.
func (r *Run) Finish(stage func(*journal.Log)) error {
	r.Update(func(log *journal.Log) {
		stage(log)
		r.ending = true
	})
	err := r.Commit()
	r.committing.Lock()
	defer r.committing.Unlock()
	r.failed = errOver
	return err
}

// Close sends the final event, with which listeners get failure. lost, if not nil, is
// why the run's true end is not known here, and takes the place of both.
func (r *Run) Close(failure, lost error) {
	defer close(r.done)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ending, r.closed, r.lost = true, true, lost
	r.clients.stopWaiting()

	observer, final := r.observer, (*agui.Event)(nil)
	if lost == nil {
		final = FinalEvent(r.log.ID, r.log.Run())
	} else {
		final, failure, r.observer = BrokenOff(lost), lost, nil // the observer goes on from the log, with the next owner
	}
	for _, s := range slices.Backward(r.scopes) {
		s.end()
	}
	for _, l := range r.listeners {
		l.ended, l.err = true, failure
		l.push(eventqueue.Item{Event: final})
	}
	if r.observer != nil {
		r.observer.Event(*final)
	}
	if observer != nil {
		observer.Close(lost)
	}
	r.listeners, r.scopes, r.observer = nil, nil, nil
}

// Done is closed once the run is no longer written here.
func (r *Run) Done() <-chan struct{} { return r.done }

// Lost returns, once the run is done, why its true end is not known here, or nil.
func (r *Run) Lost() error { return r.lost }

// Stored returns a copy of the log as far as it is stored.
func (r *Run) Stored() *journal.Log {
	r.awaitBegin()
	r.mu.Lock()
	stored := r.log.Committed()
	r.mu.Unlock()
	return stored()
}

// tellStored tells listeners of records that have become durable.
func (r *Run) tellStored(records []journal.Record) {
	for _, record := range records {
		if record.Turn != nil || record.Leave != nil {
			i := slices.IndexFunc(r.scopes, func(s *Scope) bool { return s.invocation == record.Invocation })
			if i >= 0 && record.Leave != nil {
				r.scopes[i].end()
				r.scopes = slices.Delete(r.scopes, i, i+1)
			} else if i >= 0 {
				r.scopes[i].draft = nil
			}
		}
		if event := RecordEvent(record); event != nil {
			r.send(eventqueue.Item{Event: event})
		}
	}
}
