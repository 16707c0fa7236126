package freshet

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// sendSnapshot publishes the events that build makes of the whole conversation
// as clients should hold it now, with the drafts that are being written. first
// runs before that, in the same instant.
//
// A snapshot deletes whatever it leaves out, so this reads the log back to its
// beginning. It does so before taking the locks.
func (r *runner) sendSnapshot(first func(), build func([]agui.Message) []*agui.Event) error {
	whole := r.stored()
	ctx, cancel := storeContext(r.ctx)
	defer cancel()
	if err := whole.ReadAll(ctx); err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	whole.CatchUp(r.log)
	items := whole.Transcript()
	r.feed.mu.Lock()
	defer r.feed.mu.Unlock()
	first()
	for _, s := range r.feed.scopes {
		if s.draft != nil {
			items = append(items, s.draft.item())
		}
	}
	for _, event := range build(transcript.ToAGUI(items)) {
		r.feed.send(item{event: event})
	}
	return nil
}

// discard takes back what a failed attempt streamed. nextID names the attempt
// that follows.
func (inv *invocation) discard(d *draft, nextID string) error {
	streamed := transcript.ToAGUI([]thread.Item{d.item()})
	ids := messageIDs(streamed)
	if len(d.values) > 0 && !slices.Contains(ids, d.id) {
		ids = append(ids, d.id)
	}
	if len(ids) == 0 {
		return nil
	}
	return inv.run.sendSnapshot(func() { inv.scope.draft = nil }, func(messages []agui.Message) []*agui.Event {
		// A client keeps its reasoning messages unless a snapshot has one of its
		// own. The next attempt's, still empty, serves.
		isReasoning := func(m agui.Message) bool { return m.Role == agui.RoleReasoning }
		if slices.ContainsFunc(streamed, isReasoning) && !slices.ContainsFunc(messages, isReasoning) {
			messages = append(messages, agui.Message{ID: transcript.ReasoningID(nextID), Role: agui.RoleReasoning, SubagentRunID: inv.id, Content: &agui.Content{}})
		}
		return []*agui.Event{inv.discardEvent(map[string]any{"messageIds": ids}), snapshotEvent(messages)}
	})
}

// withdraw takes back what was streamed of a turn but is not part of it as
// stored: calls that were cut off, fields that came before a call, and arguments
// that have since been converted.
func (inv *invocation) withdraw(d *draft, turn *thread.Turn, converted bool) error {
	whole := len(d.calls) == len(turn.Message.Calls()) && (turn.Output != nil || len(d.fields)+len(d.values) == 0)
	if whole && !converted {
		return nil
	}
	streamed := d.item()
	kept := messageIDs(transcript.ToAGUI([]thread.Item{{Message: turn.Message, Turn: turn}}))
	gone := slices.DeleteFunc(messageIDs(transcript.ToAGUI([]thread.Item{streamed})), func(id string) bool { return slices.Contains(kept, id) })
	value := map[string]any{"messageIds": gone}
	if len(turn.Message.Calls()) == 0 && len(d.calls) > 0 {
		value["toolCallIds"] = callIDs(streamed.Calls())
	}
	if err := inv.commit(); err != nil {
		return err
	}
	return inv.run.sendSnapshot(func() {}, func(messages []agui.Message) []*agui.Event {
		if whole {
			return []*agui.Event{snapshotEvent(messages)}
		}
		return []*agui.Event{inv.discardEvent(value), snapshotEvent(messages)}
	})
}

func (inv *invocation) discardEvent(value map[string]any) *agui.Event {
	event := customEvent(agui.Discard, value)
	event.SubagentRunID = inv.id
	return event
}

// resync corrects a client at the start of a run. held is its copy of the
// conversation if that has drifted, and state the thread's if it needs that.
func (r *runner) resync(held []llm.Message, state jsontext.Value) error {
	if state != nil {
		r.feed.publish(stateEvent(state))
	}
	if held == nil {
		return nil
	}
	holds := map[string]bool{}
	for _, m := range held {
		holds[m.ID], holds[transcript.ReasoningID(m.ID)] = true, true
	}
	return r.sendSnapshot(func() {}, func(messages []agui.Message) []*agui.Event {
		// A snapshot never reorders what a client holds, and appends the rest.
		// So whatever the client holds beyond a gap has to be removed first.
		gap := slices.IndexFunc(messages, func(m agui.Message) bool { return !holds[m.ID] && m.SubagentRunID == "" })
		if gap >= 0 && slices.ContainsFunc(messages[gap:], func(m agui.Message) bool { return holds[m.ID] }) {
			return []*agui.Event{snapshotEvent(messages[:gap]), snapshotEvent(messages)}
		}
		return []*agui.Event{snapshotEvent(messages)}
	})
}

func messageIDs(messages []agui.Message) []string {
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
	}
	return ids
}
