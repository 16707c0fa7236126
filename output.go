package freshet

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"

	"github.com/freshet-run/freshet/agui"
)

// An output is the loop body of someone who ranges over a run's events.
type output struct {
	yield   func(*agui.Event, error) bool // is only lent the event
	flush   func() error
	stopped bool
	stalled bool // it stopped because writing timed out, which is not leaving
}

// loans are the copies that listeners get of events. All streams share a few,
// which so stay in the processor's cache.
var loans = sync.Pool{New: func() any { return new(agui.Event) }}

// noEvent goes with the error of a context.
var noEvent = &agui.Event{}

func (o *output) send(it item, err error) {
	if o.stopped {
		return
	}
	event := loans.Get().(*agui.Event)
	*event = *cmp.Or(it.event, noEvent)
	event.Delta = it.delta
	o.stopped = !o.yield(event, err) || err != nil
	loans.Put(event)
}

func (o *output) emit(it item) { o.send(it, nil) }

func (o *output) idle() {
	if o.flush != nil && !o.stopped {
		err := o.flush()
		o.stopped, o.stalled = err != nil, errors.Is(err, os.ErrDeadlineExceeded)
	}
}

// drain passes on what l hears until the run ends or the output stops.
func (o *output) drain(ctx context.Context, r *runner, l *listener) {
	defer func() {
		if l.leave() && !o.stalled {
			r.clientLeft()
		}
	}()
	defer context.AfterFunc(ctx, l.nudge)()
	var items []item
	for !o.stopped {
		var ended bool
		var err error
		if items, ended, err = l.take(ctx, items); len(items) == 0 {
			o.idle() // a write from elsewhere may have stalled, and so have ended ctx
			o.send(item{}, err)
			return
		}
		for _, it := range items[:len(items)-1] {
			o.emit(it)
		}
		if o.send(items[len(items)-1], err); ended {
			return
		}
		o.idle()
	}
}

// fail ends the stream, though not the run.
func (o *output) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		o.send(item{}, ctx.Err())
	} else {
		o.send(item{event: brokenOff(err)}, err)
	}
}
