package follow

import (
	"context"
	"errors"
	"os"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/live"
)

// An Output is the loop body of someone who ranges over a run's events.
type Output struct {
	// Yield gets an event that is valid only during the call. An error comes only with
	// the last event, which is empty if the error is that of a context.
	Yield func(*agui.Event, error) bool
	// Flush, if set, is called whenever no further event is ready.
	Flush func() error

	event   agui.Event
	stopped bool
	stalled bool // it stopped because a write timed out, so its client may not have left
}

func (o *Output) send(it eventqueue.Item, err error) {
	if !o.stopped {
		o.event = *it.Event
		o.event.Delta = it.Delta
		o.stopped = !o.Yield(&o.event, err) || err != nil
	}
}

func (o *Output) emit(it eventqueue.Item) { o.send(it, nil) }

func (o *Output) flush() {
	if o.Flush != nil && !o.stopped {
		err := o.Flush()
		o.stopped, o.stalled = err != nil, errors.Is(err, os.ErrDeadlineExceeded)
	}
}

// fail ends the stream, though not the run.
func (o *Output) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		o.send(eventqueue.Item{Event: &agui.Event{}}, ctx.Err())
	} else {
		o.send(eventqueue.Item{Event: live.BrokenOff(err)}, err)
	}
}

// Drain passes on what a listener hears until the run ends or the output stops. It
// then closes the listener.
func (o *Output) Drain(ctx context.Context, l *live.Listener) {
	defer func() { l.Close(!o.stalled) }()
	for !o.stopped {
		items, ended, err := l.Take(ctx)
		if len(items) == 0 {
			o.flush() // a keep-alive may have stalled, and so have ended ctx
			o.fail(ctx, err)
			return
		}
		for _, it := range items[:len(items)-1] {
			o.emit(it)
		}
		o.send(items[len(items)-1], err)
		if ended {
			return
		}
		o.flush()
	}
}
