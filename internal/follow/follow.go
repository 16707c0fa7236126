// Package follow streams a run to someone who may have missed any part of it, whether
// the run goes on here, goes on in another process, or is over.
//
// It reads from the best source that there is at each moment: the run itself if it is
// written here, or the events that its owner forwards, or else the log, a turn at a time.
// Each change of source restores the thread, so none depends on what another has said.
package follow

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/lease"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/thread"
)

// A Source says where a run is to be found.
type Source struct {
	Process         *lease.Process
	Store           thread.Store
	ThreadID, RunID string

	// Here returns the run if this process is writing it, or else nil.
	Here func() *live.Run
	// Pause waits between two looks at the log.
	Pause func(context.Context) error
	// Closing reports whether this process is shutting down.
	Closing func() bool
	// Failure returns the error that goes with the final event of a run.
	Failure func(*journal.End) error
}

type follower struct {
	Source
	out    *Output
	stream stream
	client lease.RemoteClient
	frames *frames // nil unless the owner has been asked to forward the run

	log   *journal.Log
	run   *journal.Run
	ended bool
	sent  int // how many of the run's records the stream has told, or needsRestore
}

// needsRestore is for a stream that has to be restored before the log can add to it.
const needsRestore = -1

// Rejoin restores the thread and follows the run until it ends or the output stops.
// first, if not nil, is the run as it was written here, though it may be over by now.
func Rejoin(ctx context.Context, source Source, first *live.Run, out *Output) {
	f := &follower{
		Source: source, out: out, sent: needsRestore,
		stream: stream{emit: out.emit, announced: map[string]bool{}},
		client: lease.RemoteClient{Process: source.Process, Store: source.Store, ThreadID: source.ThreadID},
	}
	defer func() { f.client.Leave(!f.ended && !out.stalled && !f.Closing()) }()
	defer f.unsubscribe()
	var failingSince time.Time
	for here := first; !out.stopped; here = f.Here() {
		var err error
		if here != nil {
			err = f.followHere(ctx, here)
		} else {
			err = f.followElsewhere(ctx)
		}
		// A store that is away gets as long to come back as an owner does.
		if !errors.Is(err, thread.ErrStore) {
			failingSince = time.Time{}
		} else if failingSince.IsZero() {
			failingSince = time.Now()
		}
		if time.Since(failingSince) < f.Process.Timeout {
			err = f.Pause(ctx)
		}
		if err != nil {
			out.fail(ctx, err)
		}
	}
}

// followHere follows a run that this process writes, until it ends or moves on.
func (f *follower) followHere(ctx context.Context, here *live.Run) error {
	f.unsubscribe()
	f.sent = needsRestore
	log, at, l := here.Join()
	if l == nil {
		<-here.Done()
		if here.Lost() != nil {
			return nil //nolint:nilerr // the log tells what has become of the run
		}
		log, at = here.Stored(), &live.Position{}
	}
	err := log.ReadAll(ctx)
	if err == nil {
		f.log, f.run = log, log.Run()
		err = f.stream.restore(log, f.run, at)
	}
	switch {
	case err != nil && l != nil:
		l.Close(true)
	case err != nil:
	case l == nil:
		// The run's own end counts, since storing it may have failed.
		here.Update(func(log *journal.Log) { f.run = log.Run() })
		f.end(live.FinalEvent(f.ThreadID, f.run))
	default:
		f.drain(ctx, l)
	}
	return err
}

// drain passes on all that a listener hears, except that the run has moved.
func (f *follower) drain(ctx context.Context, l *live.Listener) {
	var moved bool
	out := &Output{Flush: f.out.Flush, Yield: func(event *agui.Event, err error) bool {
		moved = errors.Is(err, live.ErrMoved)
		return !moved && (!f.stream.note(event) || f.out.Yield(event, err))
	}}
	f.out.flush()
	out.stopped, out.stalled = f.out.stopped, f.out.stalled
	out.Drain(ctx, l)
	f.out.stopped = !moved
}

// followElsewhere looks at the log once, and then follows what the owner forwards for
// as long as that lasts.
func (f *follower) followElsewhere(ctx context.Context) error {
	if err := f.read(ctx); err != nil {
		return err
	}
	// An owner that was only just asked gets a moment to answer, so that the client's
	// half of a message does not vanish and come back.
	asked := f.askOwner(ctx)
	if !asked || f.sent != needsRestore {
		if err := f.catchUp(); err != nil {
			return err
		}
	}
	if f.run.End != nil {
		final := live.FinalEvent(f.ThreadID, f.run)
		if f.run != f.log.Run() && final.Outcome != nil {
			final.Outcome.PendingToolCallIDs = nil // a later run has closed them
		}
		f.end(final)
		return nil
	}
	f.out.flush()
	if f.frames == nil {
		return f.Pause(ctx)
	}
	return f.followFrames(ctx)
}

func (f *follower) end(final *agui.Event) {
	f.out.send(eventqueue.Item{Event: final}, f.Failure(f.run.End))
	f.out.stopped, f.ended = true, true
}

// read brings the log up to date.
func (f *follower) read(ctx context.Context) (err error) {
	if f.log == nil {
		f.log, f.run, err = journal.OpenWhole(ctx, f.Store, f.ThreadID, f.RunID)
		return err
	}
	err = f.log.Refresh(ctx)
	if errors.Is(err, thread.ErrConflict) {
		return live.ErrMoved
	}
	return err
}

// catchUp streams what the log has and the stream has not.
func (f *follower) catchUp() error {
	records := f.run.Records
	for ; f.sent != needsRestore && f.sent < len(records); f.sent++ {
		// A client may hold a part of this reasoning, which only a snapshot with
		// reasoning would remove. Deltas would add to it.
		if turn := records[f.sent].Turn; turn != nil && !f.stream.reasoning && turn.Message.Reasoning() != "" {
			break
		}
		live.EmitRecord(records[f.sent], f.stream.send)
	}
	if f.sent == len(records) {
		return nil
	}
	f.sent = len(records)
	return f.stream.restore(f.log, f.run, &live.Position{})
}

// askOwner tells the run's owner that the run has a client here, and asks it to forward
// the run. It reports whether that was a new request.
func (f *follower) askOwner(ctx context.Context) (isNew bool) {
	if f.run.End != nil {
		return false
	}
	f.client.Renew(ctx, f.run)
	if f.frames != nil && f.frames.Owner != f.run.Lease.Owner {
		f.unsubscribe()
	}
	if f.frames == nil {
		subscription := f.Process.Subscribe(f.Store, f.ThreadID, f.run)
		if subscription == nil {
			return false
		}
		f.frames, isNew = &frames{Subscription: subscription}, true
	}
	f.frames.Renew()
	return isNew
}

func (f *follower) unsubscribe() {
	if f.frames != nil {
		f.frames.Close()
		f.frames = nil
	}
}
