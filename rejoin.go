package freshet

import (
	"context"
	"errors"
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// rejoin streams a run to someone who may have missed any part of it. While
// the run is another process's, it follows the log, a turn at a time.
func (r *Run) rejoin(ctx context.Context, out *output) {
	var (
		log     *thread.Log
		run     *thread.Run
		sent    int // how many of the run's records
		watcher = watcher{rt: r.rt, key: r.key}
		err     error
	)
	defer watcher.leave(ctx)
	for live := r.runner; err == nil && !out.stopped; live = r.live() {
		if live != nil {
			live.rejoin(ctx, out, log == nil)
			return
		}
		if log != nil {
			if err = log.Refresh(ctx); errors.Is(err, thread.ErrConflict) {
				err = ErrMoved
			}
			for ; sent < len(run.Records); sent++ {
				emitRecord(run.Records[sent], out.emit)
			}
		} else if log, run, err = r.rt.readWhole(ctx, r.key, r.ID); err == nil {
			out.emit(item{event: startedEvent(r.ThreadID, run)})
			restore(log, nil, out.emit)
			sent = len(run.Records)
		}
		switch {
		case err != nil:
		case run.End != nil:
			final := finalEvent(r.ThreadID, run)
			if run != log.Run() && final.Outcome != nil {
				final.Outcome.PendingToolCallIDs = nil // a later run has closed them
			}
			out.send(item{event: final}, errorOf(run.End))
			return
		default:
			out.idle()
			if err = watcher.stay(ctx, run); err == nil {
				err = r.rt.pause(ctx)
			}
		}
	}
	if err != nil {
		out.fail(ctx, err)
	}
}

func (o *output) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		o.send(item{}, ctx.Err())
	} else {
		o.send(item{event: brokenOff(err)}, err)
	}
}

// rejoin restores the thread as of this moment, and follows from there.
func (r *runner) rejoin(ctx context.Context, out *output, opening bool) {
	// Under both locks the log, the draft and the next event are in step.
	r.mu.Lock()
	r.clientCame()
	log := r.log.Committed()
	r.feed.mu.Lock()
	var l *listener
	var open *openTurn
	step, over := r.feed.step, r.unwritable == errOver //nolint:errorlint // finish set this very value
	if !over {
		l = r.feed.listenLocked()
		if d := r.feed.draft; d != nil {
			open = &openTurn{d.message(), d.current, d.ended}
		}
	}
	r.feed.mu.Unlock()
	r.mu.Unlock()

	if opening {
		out.emit(item{event: startedEvent(r.key.id, r.state)})
	}
	if err := log.ReadAll(ctx); err != nil {
		out.fail(ctx, err)
	}
	restore(log, open, out.emit)
	switch {
	case !over:
		if step != "" {
			out.emit(item{event: stamped(agui.Event{Type: agui.StepStarted, StepName: step})})
		}
		out.idle()
		out.drain(ctx, r, l)
	case r.lost != nil:
		out.fail(ctx, r.lost)
	default:
		out.send(item{event: finalEvent(r.key.id, r.state)}, errorOf(r.state.End))
	}
}

// An openTurn is a draft at one moment.
type openTurn struct {
	message llm.Message
	current *agui.Event
	ended   bool
}

// restore emits the events that bring any client to where the thread stands.
//
// Text goes in a snapshot, which is right whatever the client already holds.
// The calls of a step that is not over are streamed instead: that is how
// clients learn of calls to run, and the only way to go on with half of one.
func restore(log *thread.Log, open *openTurn, emit func(item)) {
	messages := slices.Clone(log.Messages)
	var results []llm.Message
	if calls := log.OpenCalls(); len(calls) > 0 {
		i, _ := log.Index(calls[0].MessageID)
		messages, results, open = messages[:i], log.Messages[i+1:], &openTurn{message: log.Messages[i], ended: true}
	}
	if open == nil {
		emit(item{event: snapshotEvent(transcript.ToAGUI(messages))})
		return
	}

	said, calls := open.message, open.message
	isCall := func(p llm.Part) bool { return p.Type == llm.CallPart }
	said.Parts = slices.DeleteFunc(slices.Clone(said.Parts), isCall)
	calls.Parts = slices.DeleteFunc(slices.Clone(calls.Parts), func(p llm.Part) bool { return !isCall(p) })
	emit(item{event: snapshotEvent(transcript.ToAGUI(append(messages, said)))})

	d := &draft{id: open.message.ID, emit: emit}
	replay(calls.Parts, d.write)
	if open.ended {
		d.end()
	} else if open.current != nil {
		d.open(open.current.Type)
	}
	for _, result := range results {
		emit(item{event: resultEvent(result)})
	}
}

// emitRecord streams a stored turn or result as if it were happening.
func emitRecord(record thread.Record, emit func(item)) {
	switch {
	case record.Turn != nil:
		d := &draft{id: record.Turn.Message.ID, emit: emit}
		replay(record.Turn.Message.Parts, d.write)
		d.end()
	case record.Result != nil:
		emit(item{event: resultEvent(record.Result.Message)})
	}
}
