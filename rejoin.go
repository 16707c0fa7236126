package freshet

import (
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// A position is where a live run stands at one moment: how far its log is
// stored, and what is open beyond that.
type position struct {
	Seq    int64
	Scopes []openScope
}

// join returns the log as it is stored, the run's position, and a listener for
// all that follows. The listener is nil if the run is no longer written here.
func (r *runner) join() (*thread.Log, *position, *listener) {
	// Under both locks the log, the drafts and the next event are in step.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clientCame()
	log, at := r.log.Committed(), &position{Seq: r.log.Seq()}
	if r.unwritable == errOver { //nolint:errorlint // finish set this very value
		return log, at, nil
	}
	r.feed.mu.Lock()
	defer r.feed.mu.Unlock()
	for _, s := range r.feed.scopes {
		at.Scopes = append(at.Scopes, s.freeze())
	}
	return log, at, r.feed.listenLocked()
}

// An openScope is a scope at one moment.
type openScope struct {
	Step *agui.Event // nil between steps
	Turn *openTurn
}

// An openTurn is a turn whose calls a rejoining client gets as a stream.
type openTurn struct {
	thread.Item `json:"Item"`
	Values      []*agui.Event
	Current     *agui.Event
	Ended       bool
}

func (s *scope) freeze() (open openScope) {
	if s.step != "" {
		open.Step = s.stepEvent(agui.StepStarted)
	}
	if d := s.draft; d != nil {
		open.Turn = &openTurn{d.item(), slices.Clip(d.values), d.current, d.ended}
	}
	return open
}

// rejoined is what a rejoining stream has said so far.
type rejoined struct {
	emit      func(item)
	started   bool
	reasoning bool            // a snapshot has held some
	thought   *agui.Message   // the last reasoning that the client was given, without its text
	announced map[string]bool // the sub-agents that it has left open
	owed      []agui.Event    // the end of everything else that it has left open
}

func (s *rejoined) send(it item) {
	if s.note(it.event) {
		s.emit(it)
	}
}

// note keeps track of an event, and reports whether it is news.
func (s *rejoined) note(e *agui.Event) bool {
	switch id := e.SubagentRunID; {
	case e.IsDelta():
	case e.Type == agui.SubagentStarted:
		was := s.announced[id]
		s.announced[id] = true
		return !was
	case e.Type == agui.SubagentFinished || e.Type == agui.SubagentError:
		was := s.announced[id]
		delete(s.announced, id)
		return was
	case e.Type == agui.ReasoningMessageStart:
		s.noteReasoning(e.MessageID, id)
		fallthrough
	default:
		s.owed = transcript.Owed(s.owed, e)
	}
	return true
}

func (s *rejoined) noteReasoning(id, invocation string) {
	s.thought = &agui.Message{ID: id, Role: agui.RoleReasoning, SubagentRunID: invocation, Content: &agui.Content{}}
}

// restore emits the events that bring any client to where the thread stands,
// whatever this stream has said before.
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
		turns = append(turns, &openTurn{Item: items[at], Ended: true})
		items = append(items[:at+1], slices.DeleteFunc(items[at+1:], func(it thread.Item) bool {
			isResult := it.Invocation == "" && it.Role == llm.Tool
			if isResult {
				results = append(results, thread.Record{Result: &thread.Result{Message: it.Message}})
			}
			return isResult
		})...)
	}
	for _, scope := range scopes {
		if scope.Turn != nil {
			turns, items = append(turns, scope.Turn), append(items, scope.Turn.Item)
		}
	}
	messages := transcript.ToAGUI(items)
	s.reasoning = false
	for i, m := range messages {
		if m.Role == agui.RoleReasoning {
			s.reasoning = true
			s.noteReasoning(m.ID, m.SubagentRunID)
		}
		if m.ToolCalls != nil && slices.ContainsFunc(turns, func(t *openTurn) bool { return t.ID == m.ID }) {
			messages[i].ToolCalls = nil
		}
	}
	// A client keeps its reasoning messages unless a snapshot has one of its own.
	if !s.reasoning && s.thought != nil {
		s.reasoning, messages = true, append(messages, *s.thought)
	}

	for _, end := range slices.Backward(slices.Clone(s.owed)) {
		s.send(item{event: stamped(&end)})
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
		if scope.Step != nil {
			s.send(item{event: scope.Step})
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
	for _, value := range t.Values {
		emit(item{event: value})
	}
	d := &draft{id: t.ID, invocation: t.Invocation, emit: emit}
	d.replay(slices.DeleteFunc(slices.Clone(t.Parts), func(p llm.Part) bool { return p.Type != llm.CallPart }))
	if t.Ended {
		d.end()
	} else if t.Current != nil {
		d.open(t.Current.Type, t.Current.MessageID, nil)
	}
}
