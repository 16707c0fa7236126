package follow

import (
	"context"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/lease"
	"github.com/freshet-run/freshet/internal/live"
)

const (
	// framePace lets the tokens of a busy run share a frame.
	framePace = 25 * time.Millisecond
	// maxFrameBytes is the most that is sent as events. Anything more is in the log, or
	// is text that a position holds in less room.
	maxFrameBytes = 256 << 10
)

// A frame is one message from a run's owner to a follower in another process. Snapshots
// and the final event are never sent: the follower makes them from the log, given a
// position. The first frame has one.
type frame struct {
	Number int            // from 0, so that a missing frame shows
	Events []agui.Event   `json:",omitempty"`
	At     *live.Position `json:",omitzero"` // after Events
	Last   bool           `json:",omitzero"`
	Whole  bool           `json:",omitzero"` // the run's end is stored, and only its final event is left to tell
}

// Forward sends a run to a follower in another process, until ctx or the run ends. It
// listens like any client, so a run that nobody follows does no work for this. It sends
// a frame at least once in each interval, to show that the owner is still there.
func Forward(ctx context.Context, run *live.Run, interval time.Duration, send func(message []byte)) {
	var l *live.Listener
	defer func() {
		if l != nil {
			l.Close(true)
		}
	}()
	for next, complete := (frame{}), false; ctx.Err() == nil; {
		if !complete && !next.Last {
			stale := l
			_, next.At, l = run.Join()
			next.Last = l == nil
			if stale != nil {
				stale.Close(false)
			}
		}
		next.Whole = next.Last && complete && run.Stored().Run().End != nil
		if message, err := jsonx.Marshal(&next); err == nil { // or else it is lost, as any message may be
			send(message)
		}
		if next.Last {
			return
		}
		select {
		case <-time.After(framePace):
		case <-run.Done():
		}

		quiet, cancel := context.WithTimeout(ctx, interval)
		items, ended, _ := l.Take(quiet)
		cancel()
		next = frame{Number: next.Number + 1, Last: ended && len(items) > 0}
		if next.Last {
			items = items[:len(items)-1]
		}
		next.Events, complete = frameEvents(items)
		complete = complete && !l.WasDropped()
	}
}

// frameEvents returns those of the items that fit in a frame, and whether that is all of them.
func frameEvents(items []eventqueue.Item) (events []agui.Event, all bool) {
	size := 0
	for _, it := range items {
		size += it.Size()
		if size > maxFrameBytes {
			break
		}
		if it.Event.Type != agui.MessagesSnapshot {
			events = append(events, it.Whole())
		}
	}
	return events, len(events) == len(items)
}

// frames is the follower's end of [Forward].
type frames struct {
	*lease.Subscription
	received int
}

// nextFrame returns the next frame, or nil when it is time to look at the log. If a
// frame is missing or late, it also ends the subscription.
func (f *follower) nextFrame(ctx context.Context) (*frame, error) {
	if f.Closing() {
		return nil, admit.ErrShutdown
	}
	patience := f.Process.PollInterval()
	if f.frames.received > 0 {
		patience = 2*f.Process.SweepInterval() + framePace
	}
	select {
	case message := <-f.frames.Messages:
		var next frame
		if jsonx.Unmarshal(message, &next) == nil && next.Number == f.frames.received {
			f.frames.received++
			return &next, nil
		}
		f.unsubscribe()
	case <-time.After(patience):
		if f.frames.received > 0 {
			f.unsubscribe()
		}
	case <-ctx.Done():
	}
	return nil, ctx.Err()
}

// followFrames passes on frames until one is missing, late or the last.
func (f *follower) followFrames(ctx context.Context) error {
	for !f.out.stopped {
		next, err := f.nextFrame(ctx)
		if next == nil {
			return err
		}
		if err := f.sendFrame(ctx, next); err != nil || next.Last {
			f.unsubscribe()
			return err
		}
		f.out.flush()
		if f.askOwner(ctx) || f.frames == nil {
			return nil // the log has told of another owner
		}
	}
	return nil
}

func (f *follower) sendFrame(ctx context.Context, next *frame) error {
	for i := range next.Events {
		f.stream.send(eventqueue.Item{Event: &next.Events[i], Delta: next.Events[i].Delta})
	}
	if next.Whole || next.At != nil && f.log.Seq() < next.At.Seq {
		if err := f.read(ctx); err != nil {
			return err
		}
	}
	if next.Whole {
		f.sent = len(f.run.Records)
	}
	if next.At == nil {
		return nil
	}
	// The log may have passed the position by now.
	then := f.log.At(next.At.Seq)
	f.sent = needsRestore
	return f.stream.restore(then, then.Run(), next.At)
}
