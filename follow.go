package freshet

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/thread"
)

// A follower streams a run to someone who may have missed any part of it, from
// the best source that there is at each moment: the run's feed if it is written
// here, or its owner's mirror of that, or else the log, a turn at a time. Each
// change of source restores the thread, so none depends on what another said.
type follower struct {
	handle  *Run
	out     *output
	stream  rejoined
	watcher watcher
	tap     *tap // nil unless an owner was asked for a mirror

	log   *thread.Log
	run   *thread.Run
	ended bool
	sent  int // how many of the run's records the stream has told, or adrift
}

// adrift is for a stream that has to be restored before the log can add to it.
const adrift = -1

func (r *Run) rejoin(ctx context.Context, out *output) {
	f := &follower{
		handle: r, out: out, sent: adrift,
		stream: rejoined{emit: out.emit, announced: map[string]bool{}}, watcher: watcher{rt: r.rt, key: r.key},
	}
	defer func() { f.watcher.leave(ctx, !f.ended && !out.stalled && !r.rt.isClosing()) }()
	defer f.untap()
	var failing time.Time // since when
	for live := r.runner; !out.stopped; live = r.live() {
		var err error
		if live != nil {
			err = f.followHere(ctx, live)
		} else {
			err = f.followElsewhere(ctx)
		}
		// A store that is away gets as long to come back as an owner does.
		if !errors.Is(err, thread.ErrStore) {
			failing = time.Time{}
		} else if failing.IsZero() {
			failing = time.Now()
		}
		if time.Since(failing) < r.rt.opts.HeartbeatTimeout {
			err = r.pause(ctx)
		}
		if err != nil {
			out.fail(ctx, err)
		}
	}
}

// followHere follows a runner until the run ends or moves on.
func (f *follower) followHere(ctx context.Context, r *runner) error {
	log, at, l := r.join()
	f.untap()
	f.sent = adrift
	if l == nil {
		if <-r.done; r.lost != nil {
			return nil //nolint:nilerr // the log tells what became of the run
		}
	}
	err := log.ReadAll(ctx)
	if err == nil {
		f.log, f.run = log, log.Run()
		err = f.stream.restore(log, f.run, at.Scopes)
	}
	switch {
	case err != nil && l != nil:
		r.leave(l)
	case err != nil:
	case l == nil:
		f.end(finalEvent(r.key.id, r.state), r.state.End)
	default:
		f.drain(ctx, r, l)
	}
	return err
}

// drain passes on all that l hears, except that the run has moved.
func (f *follower) drain(ctx context.Context, r *runner, l *listener) {
	var moved bool
	out := &output{flush: f.out.flush, yield: func(event *agui.Event, err error) bool {
		if moved = errors.Is(err, ErrMoved); moved {
			return false
		}
		return !f.stream.note(event) || f.out.yield(event, err)
	}}
	f.out.idle()
	out.stopped, out.stalled = f.out.stopped, f.out.stalled
	out.drain(ctx, r, l)
	f.out.stopped = !moved
}

// followElsewhere looks at the log once, and then follows the owner's mirror
// for as long as there is one.
func (f *follower) followElsewhere(ctx context.Context) error {
	if err := f.read(ctx); err != nil {
		return err
	}
	// An owner that was only just asked gets a moment to answer, so that the
	// client's half of a message does not vanish and come back.
	if asked := f.ask(ctx); !asked || f.sent != adrift {
		if err := f.catchUp(); err != nil {
			return err
		}
	}
	if f.run.End != nil {
		final := finalEvent(f.log.ID, f.run)
		if f.run != f.log.Run() && final.Outcome != nil {
			final.Outcome.PendingToolCallIDs = nil // a later run has closed them
		}
		f.end(final, f.run.End)
		return nil
	}
	if f.out.idle(); f.tap == nil {
		return f.handle.pause(ctx)
	}
	return f.followMirror(ctx)
}

func (f *follower) end(final *agui.Event, end *thread.End) {
	f.out.send(item{event: final}, errorOf(end))
	f.out.stopped, f.ended = true, true
}

// read brings the log up to date.
func (f *follower) read(ctx context.Context) (err error) {
	if f.log == nil {
		f.log, f.run, err = f.handle.rt.readWhole(ctx, f.handle.key, f.handle.ID)
	} else if err = f.log.Refresh(ctx); errors.Is(err, thread.ErrConflict) {
		err = ErrMoved
	}
	return err
}

// catchUp streams what the log has and the stream has not.
func (f *follower) catchUp() error {
	records := f.run.Records
	for ; f.sent != adrift && f.sent < len(records); f.sent++ {
		// A client may hold a part of this reasoning, which no snapshot without
		// reasoning removes. Deltas would add to it.
		if turn := records[f.sent].Turn; turn != nil && !f.stream.reasoning && turn.Message.Reasoning() != "" {
			break
		}
		emitRecord(records[f.sent], f.stream.send)
	}
	if f.sent == len(records) {
		return nil
	}
	f.sent = len(records)
	return f.stream.restore(f.log, f.run, nil)
}

// ask tells the run's owner that it is being watched. It reports whether it has
// asked for a new mirror.
func (f *follower) ask(ctx context.Context) (asked bool) {
	if f.run.End != nil {
		return false
	}
	_ = f.watcher.stay(ctx, f.run) // reading reports a store that is away
	if f.tap != nil && f.tap.owner != f.run.Lease.Owner {
		f.untap()
	}
	if f.tap == nil {
		f.tap = f.handle.rt.presenceOn(f.handle.key.store).radio.newTap(f.log.ID, f.run)
		asked = f.tap != nil
	}
	if f.tap != nil {
		f.tap.renew()
	}
	return asked
}

func (f *follower) untap() {
	if f.tap != nil {
		f.tap.close()
		f.tap = nil
	}
}

// followMirror passes on frames until one is missing, late or the last.
func (f *follower) followMirror(ctx context.Context) error {
	for !f.out.stopped {
		next, err := f.tap.next(ctx)
		if next == nil {
			if f.tap.broken {
				f.untap()
			}
			return err
		}
		for i := range next.Events {
			f.stream.send(item{&next.Events[i], next.Events[i].Delta})
		}
		if next.At != nil {
			f.sent = adrift
			err = f.restoreAt(ctx, next.At)
		}
		if err == nil && next.Whole {
			if err = f.read(ctx); err == nil {
				f.sent = len(f.run.Records)
			}
		}
		if err != nil || next.Last {
			f.untap()
			return err
		}
		f.out.idle()
		if f.ask(ctx) || f.tap == nil {
			return nil // the log has told of another owner
		}
	}
	return nil
}

// restoreAt restores the thread as it stood at a position, which the log may
// have passed by now.
func (f *follower) restoreAt(ctx context.Context, at *position) error {
	if f.log.Seq() < at.Seq {
		if err := f.read(ctx); err != nil {
			return err
		}
	}
	then := f.log.At(at.Seq)
	return f.stream.restore(then, then.Run(), at.Scopes)
}
