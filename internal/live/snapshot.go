package live

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
)

// readTimeout bounds the reading of a whole thread for a snapshot.
const readTimeout = time.Minute

// sendSnapshot publishes the events that build makes of the whole conversation as clients
// should hold it now, with the turns that are being written. A scope that is passed as
// discarding loses its draft at the same moment.
//
// A snapshot deletes whatever it leaves out, so this reads the log back to its beginning.
func (r *Run) sendSnapshot(discarding *Scope, build func([]agui.Message) []*agui.Event) error {
	whole := r.Stored()
	ctx, cancel := context.WithTimeout(r.ctx, readTimeout)
	defer cancel()
	if err := whole.ReadAll(ctx); err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	whole.CatchUp(r.log)
	items := whole.Transcript()
	for _, s := range r.scopes {
		if s == discarding {
			s.draft = nil
		}
		if s.draft != nil {
			items = append(items, s.draft.item())
		}
	}
	for _, event := range build(transcript.ToAGUI(items)) {
		r.send(eventqueue.Item{Event: event})
	}
	return nil
}

// Discard takes back all that the draft has streamed. nextID is the message id of the
// draft that will follow it.
func (d *Draft) Discard(nextID string) error {
	streamed := transcript.ToAGUI([]journal.Item{d.draft.item()})
	ids := messageIDs(streamed)
	if len(d.draft.values) > 0 && !slices.Contains(ids, d.draft.id) {
		ids = append(ids, d.draft.id)
	}
	if len(ids) == 0 {
		return nil
	}
	return d.scope.run.sendSnapshot(d.scope, func(messages []agui.Message) []*agui.Event {
		// A client keeps its reasoning messages unless a snapshot has one of its own.
		// That of the next draft, which is still empty, will do.
		isReasoning := func(m agui.Message) bool { return m.Role == agui.RoleReasoning }
		if slices.ContainsFunc(streamed, isReasoning) && !slices.ContainsFunc(messages, isReasoning) {
			messages = append(messages, agui.Message{ID: transcript.ReasoningID(nextID), Role: agui.RoleReasoning, SubagentRunID: d.scope.invocation, Content: &agui.Content{}})
		}
		return []*agui.Event{d.discardEvent(map[string]any{"messageIds": ids}), SnapshotEvent(messages)}
	})
}

// Correct brings clients from what the draft streamed to the turn that was staged for it.
// The two differ if calls were cut off, if fields came before a call, or if arguments
// have been converted.
func (d *Draft) Correct(turn *journal.Turn) error {
	streamed, calls := d.draft.item(), turn.Message.Calls()
	keepsAll := len(d.draft.calls) == len(calls) && (turn.Output != nil || len(d.draft.fields)+len(d.draft.values) == 0)
	if keepsAll && slices.Equal(streamed.Calls(), calls) {
		return nil
	}
	var events []*agui.Event
	if !keepsAll {
		kept := messageIDs(transcript.ToAGUI([]journal.Item{{Message: turn.Message, Turn: turn}}))
		gone := slices.DeleteFunc(messageIDs(transcript.ToAGUI([]journal.Item{streamed})), func(id string) bool { return slices.Contains(kept, id) })
		value := map[string]any{"messageIds": gone}
		if len(calls) == 0 && len(d.draft.calls) > 0 {
			value["toolCallIds"] = journal.IDsOf(streamed.Calls())
		}
		events = append(events, d.discardEvent(value))
	}
	if err := d.scope.run.Commit(); err != nil {
		return err
	}
	return d.scope.run.sendSnapshot(nil, func(messages []agui.Message) []*agui.Event { return append(events, SnapshotEvent(messages)) })
}

func (d *Draft) discardEvent(value map[string]any) *agui.Event {
	event := CustomEvent(agui.Discard, value)
	event.SubagentRunID = d.scope.invocation
	return event
}

// Resync brings listeners up to date at the start of a run. results are those that the
// caller brought and no listener has seen. state, if set, is the thread's. held, if set,
// is a client's copy of the conversation, which has drifted.
func (r *Run) Resync(results []llm.Message, state jsontext.Value, held []llm.Message) error {
	for _, m := range results {
		r.Publish(Stamped(RecordEvent(journal.Record{Result: &journal.Result{Message: m}})))
	}
	if state != nil {
		r.Publish(StateEvent(state))
	}
	if held == nil {
		return nil
	}
	holds := map[string]bool{}
	for _, m := range held {
		holds[m.ID], holds[transcript.ReasoningID(m.ID)] = true, true
	}
	return r.sendSnapshot(nil, func(messages []agui.Message) []*agui.Event {
		// A snapshot never reorders what a client holds, and appends the rest.
		// So whatever the client holds beyond a gap has to be removed first.
		gap := slices.IndexFunc(messages, func(m agui.Message) bool { return !holds[m.ID] && m.SubagentRunID == "" })
		if gap >= 0 && slices.ContainsFunc(messages[gap:], func(m agui.Message) bool { return holds[m.ID] }) {
			return []*agui.Event{SnapshotEvent(messages[:gap]), SnapshotEvent(messages)}
		}
		return []*agui.Event{SnapshotEvent(messages)}
	})
}

func messageIDs(messages []agui.Message) []string {
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
	}
	return ids
}
