package follow

import (
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
)

// A stream keeps track of what a rejoining client has been sent.
type stream struct {
	emit      func(eventqueue.Item)
	started   bool
	reasoning bool            // a snapshot has held some
	thought   *agui.Message   // the last reasoning that the client was given, without its text
	announced map[string]bool // the sub-agents that it has left open
	unclosed  []agui.Event    // the events that would close everything else that it has left open
}

func (s *stream) send(it eventqueue.Item) {
	if s.note(it.Event) {
		s.emit(it)
	}
}

// note keeps track of an event, and reports whether it is news.
func (s *stream) note(e *agui.Event) bool {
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
		s.unclosed = transcript.Unclosed(s.unclosed, e)
	}
	return true
}

func (s *stream) noteReasoning(id, invocation string) {
	s.thought = &agui.Message{ID: id, Role: agui.RoleReasoning, SubagentRunID: invocation, Content: &agui.Content{}}
}

// restore emits the events that bring any client to where the thread stands,
// whatever this stream has said before.
//
// Text goes in a snapshot, which is right whatever the client already holds.
// The calls of a step that is not over are streamed instead: that is how
// clients learn of calls to run, and the only way to go on with half of one.
func (s *stream) restore(log *journal.Log, run *journal.Run, at *live.Position) error {
	state, err := log.State()
	if err != nil {
		return err
	}
	items := log.Transcript()
	var turns []*live.OpenTurn
	var results []journal.Record
	if calls := log.OpenCalls(); len(calls) > 0 {
		last := slices.IndexFunc(items, func(it journal.Item) bool { return it.ID == calls[0].MessageID })
		turns = append(turns, &live.OpenTurn{Item: items[last], Ended: true})
		items = append(items[:last+1], slices.DeleteFunc(items[last+1:], func(it journal.Item) bool {
			isResult := it.Invocation == "" && it.Role == llm.Tool
			if isResult {
				results = append(results, journal.Record{Result: &journal.Result{Message: it.Message}})
			}
			return isResult
		})...)
	}
	for _, turn := range at.Turns {
		turns, items = append(turns, turn), append(items, turn.Item)
	}
	messages := transcript.ToAGUI(items)
	s.reasoning = false
	for i, m := range messages {
		if m.Role == agui.RoleReasoning {
			s.reasoning = true
			s.noteReasoning(m.ID, m.SubagentRunID)
		}
		if m.ToolCalls != nil && slices.ContainsFunc(turns, func(t *live.OpenTurn) bool { return t.ID == m.ID }) {
			messages[i].ToolCalls = nil
		}
	}
	// A client keeps its reasoning messages unless a snapshot has one of its own.
	if !s.reasoning && s.thought != nil {
		s.reasoning, messages = true, append(messages, *s.thought)
	}

	for _, end := range slices.Backward(slices.Clone(s.unclosed)) {
		s.send(eventqueue.Item{Event: live.Stamped(&end)})
	}
	if !s.started {
		s.started = true
		s.send(eventqueue.Item{Event: live.StartedEvent(log.ID, run)})
	}
	for _, record := range run.Records {
		if record.Enter != nil && run.IsEntered(record.Invocation) || record.Leave != nil {
			s.send(eventqueue.Item{Event: live.RecordEvent(record)})
		}
	}
	s.send(eventqueue.Item{Event: live.SnapshotEvent(messages)})
	s.send(eventqueue.Item{Event: live.StateEvent(state)})
	for _, step := range at.Steps {
		s.send(eventqueue.Item{Event: step})
	}
	for _, turn := range turns {
		turn.Reopen(s.send)
	}
	for _, result := range results {
		s.send(eventqueue.Item{Event: live.RecordEvent(result)})
	}
	return nil
}
