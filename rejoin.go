package freshet

import (
	"cmp"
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
		stream  = &rejoined{emit: out.emit, announced: map[string]bool{}}
		err     error
	)
	defer watcher.leave(ctx)
	for live := r.runner; err == nil && !out.stopped; live = r.live() {
		if live != nil {
			live.rejoin(ctx, out, stream)
			return
		}
		if log != nil {
			if err = log.Refresh(ctx); errors.Is(err, thread.ErrConflict) {
				err = ErrMoved
			}
			for ; err == nil && sent < len(run.Records); sent++ {
				// A client may hold a part of this reasoning, which no snapshot
				// without reasoning removes. Deltas would add to it.
				if turn := run.Records[sent].Turn; turn != nil && !stream.reasoning && turn.Message.Reasoning() != "" {
					sent, err = len(run.Records)-1, stream.restore(log, run, nil)
				} else {
					emitRecord(run.Records[sent], stream.send)
				}
			}
		} else if log, run, err = r.rt.readWhole(ctx, r.key, r.ID); err == nil {
			sent, err = len(run.Records), stream.restore(log, run, nil)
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

// rejoin restores the thread as of this moment, and follows from there.
func (r *runner) rejoin(ctx context.Context, out *output, rejoined *rejoined) {
	// Under both locks the log, the drafts and the next event are in step.
	r.mu.Lock()
	r.clientCame()
	log, over := r.log.Committed(), r.unwritable == errOver //nolint:errorlint // finish set this very value
	r.feed.mu.Lock()
	var l *listener
	var scopes []openScope
	if !over {
		l = r.feed.listenLocked()
		for _, s := range r.feed.scopes {
			scopes = append(scopes, s.freeze())
		}
	}
	r.feed.mu.Unlock()
	r.mu.Unlock()

	err := log.ReadAll(ctx)
	if err == nil && log.Exists() {
		err = rejoined.restore(log, log.Run(), scopes)
	}
	switch {
	case !over:
		if err != nil {
			out.fail(ctx, err)
		}
		out.idle()
		out.drain(ctx, r, l)
	case err != nil || r.lost != nil:
		out.fail(ctx, cmp.Or(err, r.lost))
	default:
		out.send(item{event: finalEvent(r.key.id, r.state)}, errorOf(r.state.End))
	}
}

// An openScope is a scope at one moment.
type openScope struct {
	step *agui.Event // nil between steps
	turn *openTurn
}

// An openTurn is a turn whose calls a rejoining client gets as a stream.
type openTurn struct {
	thread.Item
	values  []*agui.Event
	current *agui.Event
	ended   bool
}

func (s *scope) freeze() (open openScope) {
	if s.step != "" {
		open.step = s.stepEvent(agui.StepStarted)
	}
	if d := s.draft; d != nil {
		open.turn = &openTurn{d.item(), slices.Clip(d.values), d.current, d.ended}
	}
	return open
}

// rejoined is what a rejoining stream has said so far.
type rejoined struct {
	emit      func(item)
	started   bool
	reasoning bool            // a snapshot has held some
	announced map[string]bool // the sub-agents that it has left open
}

func (s *rejoined) send(it item) {
	switch id := it.event.SubagentRunID; it.event.Type {
	case agui.SubagentStarted:
		if s.announced[id] {
			return
		}
		s.announced[id] = true
	case agui.SubagentFinished, agui.SubagentError:
		if !s.announced[id] {
			return
		}
		delete(s.announced, id)
	}
	s.emit(it)
}

// restore emits the events that bring any client to where the thread stands.
//
// Text goes in a snapshot, which is right whatever the client already holds.
// The calls of a step that is not over are streamed instead: that is how
// clients learn of calls to run, and the only way to go on with half of one.
func (s *rejoined) restore(log *thread.Log, run *thread.Run, scopes []openScope) error {
	state, err := log.State()
	if err != nil {
		return err
	}
	items := log.Transcript()
	var turns []*openTurn
	var results []thread.Record
	if calls := log.OpenCalls(); len(calls) > 0 {
		at := slices.IndexFunc(items, func(it thread.Item) bool { return it.ID == calls[0].MessageID })
		turns = append(turns, &openTurn{Item: items[at], ended: true})
		items = append(items[:at+1], slices.DeleteFunc(items[at+1:], func(it thread.Item) bool {
			if it.Invocation == "" {
				results = append(results, thread.Record{Result: &thread.Result{Message: it.Message}})
			}
			return it.Invocation == ""
		})...)
	}
	for _, scope := range scopes {
		if scope.turn != nil {
			turns, items = append(turns, scope.turn), append(items, scope.turn.Item)
		}
	}
	messages := transcript.ToAGUI(items)
	for i, m := range messages {
		s.reasoning = s.reasoning || m.Role == agui.RoleReasoning
		if m.ToolCalls != nil && slices.ContainsFunc(turns, func(t *openTurn) bool { return t.ID == m.ID }) {
			messages[i].ToolCalls = nil
		}
	}

	if !s.started {
		s.started = true
		s.send(item{event: startedEvent(log.ID, run)})
	}
	for _, record := range run.Records {
		if record.Enter != nil && slices.ContainsFunc(run.Entered, func(r thread.Record) bool { return r.Invocation == record.Invocation }) || record.Leave != nil {
			s.send(item{event: recordEvent(record)})
		}
	}
	s.send(item{event: snapshotEvent(messages)})
	s.send(item{event: stateEvent(state)})
	for _, scope := range scopes {
		if scope.step != nil {
			s.send(item{event: scope.step})
		}
	}
	for _, turn := range turns {
		turn.reopen(s.send)
	}
	for _, result := range results {
		s.send(item{event: recordEvent(result)})
	}
	return nil
}

func (t *openTurn) reopen(emit func(item)) {
	for _, value := range t.values {
		emit(item{event: value})
	}
	d := &draft{id: t.ID, invocation: t.Invocation, emit: emit}
	replay(slices.DeleteFunc(slices.Clone(t.Parts), func(p llm.Part) bool { return p.Type != llm.CallPart }), d.write)
	if t.ended {
		d.end()
	} else if t.current != nil {
		d.open(t.current.Type, t.current.MessageID, nil)
	}
}
