package freshet

import (
	"context"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

const (
	// framePace lets the tokens of a busy run share a frame.
	framePace = 25 * time.Millisecond
	// maxFrameBytes is the most that is sent as events. More is in the log, or
	// is text that a position holds in less room.
	maxFrameBytes = 256 << 10
	// maxUnreadFrames bounds what waits for a slow client. It misses the next
	// frame, and so starts afresh.
	maxUnreadFrames = 64
)

// A frame is one message of a mirror: a run's feed, as its owner sends it to
// one follower in another process. The owner listens to the feed like any
// client, so a run that nobody taps does no work for this.
//
// Snapshots and the final event are never sent. The follower makes them from
// the log, given a position. The first frame has one.
type frame struct {
	Number int          // from 0, so that a missing frame shows
	Events []agui.Event `json:",omitempty"`
	At     *position    `json:",omitzero"` // after Events
	Last   bool         `json:",omitzero"`
	Whole  bool         `json:",omitzero"` // the run's end is stored, and only its final event is left to tell
}

// answerTap starts, prolongs or ends a mirror. Its timer ends it.
func (r *radio) answerTap(runner *runner, c call) {
	lifetime := r.rt.opts.HeartbeatTimeout
	if c.Close {
		lifetime = 0
	}
	if timer, ok := r.mirrors.Load(c.Tap); ok {
		timer.(*time.Timer).Reset(lifetime)
	} else if !c.Close {
		ctx, cancel := context.WithCancel(context.Background())
		timer := time.AfterFunc(lifetime, cancel)
		r.mirrors.Store(c.Tap, timer)
		go func() {
			defer timer.Stop()
			defer r.mirrors.Delete(c.Tap)
			r.mirror(ctx, runner, c.Tap)
		}()
	}
}

func (r *radio) mirror(ctx context.Context, runner *runner, topic string) {
	var l *listener
	defer func() {
		if l != nil {
			runner.leave(l)
		}
	}()
	for next, complete := (frame{}), false; ctx.Err() == nil; {
		if !complete && !next.Last {
			stale := l
			if _, next.At, l = runner.join(); l == nil {
				next.At, next.Last = nil, true
			}
			if stale != nil {
				stale.leave()
			}
		}
		next.Whole = next.Last && complete && runner.stored().Run().End != nil
		if r.publish(topic, &next); next.Last {
			return
		}
		select {
		case <-time.After(framePace):
		case <-runner.done:
		}

		// An empty frame says that the owner is still there.
		quiet, cancel := context.WithTimeout(ctx, r.rt.sweepInterval())
		context.AfterFunc(quiet, l.nudge)
		items, ended, _ := l.take(quiet, nil)
		cancel()
		next = frame{Number: next.Number + 1, Last: ended && len(items) > 0}
		if next.Last {
			items = items[:len(items)-1]
		}
		next.Events, complete = frameEvents(items)
		complete = complete && !l.wasDropped()
	}
}

// frameEvents returns those of the items that fit in a frame, and whether that
// is all of them.
func frameEvents(items []item) (events []agui.Event, all bool) {
	size := 0
	for _, it := range items {
		if size += it.size() + len(it.event.Snapshot) + len(it.event.Patch); size > maxFrameBytes {
			break
		}
		if it.event.Type != agui.MessagesSnapshot {
			events = append(events, it.materialise())
		}
	}
	return events, len(events) == len(items)
}

// leave ends a listener whose client has gone.
func (r *runner) leave(l *listener) {
	if l.leave() {
		r.clientLeft()
	}
}

// A tap is a follower's end of a mirror.
type tap struct {
	radio     *radio
	id, owner string
	call      func(call)
	frames    chan []byte
	tuneOut   func()

	renewed time.Time
	heard   int  // how many frames
	broken  bool // no more will follow
}

// newTap returns nil if there is no other process to ask, or no way to.
func (r *radio) newTap(threadID string, run *thread.Run) *tap {
	if r == nil || run.Lease.Owner == "" || run.Lease.Owner == r.rt.id {
		return nil
	}
	asked := *run // as the run may get another owner
	t := &tap{radio: r, id: newID(), owner: run.Lease.Owner, frames: make(chan []byte, maxUnreadFrames)}
	t.call = func(c call) { r.call(threadID, &asked, c) }
	t.tuneOut = r.Subscribe(t.id, func(message []byte) {
		select {
		case t.frames <- message:
		default:
		}
	})
	return t
}

// renew asks for the mirror, which ends unless it is asked for now and then.
func (t *tap) renew() {
	if time.Since(t.renewed) >= t.radio.rt.sweepInterval() {
		t.renewed = time.Now()
		t.call(call{Tap: t.id})
	}
}

func (t *tap) close() {
	t.tuneOut()
	t.call(call{Tap: t.id, Close: true})
}

// next returns the next frame, or nil when it is time to look at the log.
func (t *tap) next(ctx context.Context) (*frame, error) {
	rt := t.radio.rt
	if rt.isClosing() {
		return nil, ErrShutdown
	}
	patience := rt.pollInterval()
	if t.heard > 0 {
		patience = 2*rt.sweepInterval() + framePace
	}
	select {
	case message := <-t.frames:
		var next frame
		if t.broken = jsonx.Unmarshal(message, &next) != nil || next.Number != t.heard; t.broken {
			return nil, nil
		}
		t.heard++
		return &next, nil
	case <-time.After(patience):
		t.broken = t.heard > 0
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
