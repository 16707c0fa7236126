package freshet

import (
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

func stamped(event agui.Event) *agui.Event {
	event.Timestamp = time.Now().UnixMilli()
	return &event
}

func startedEvent(threadID string, run *thread.Run) *agui.Event {
	return &agui.Event{Type: agui.RunStarted, Timestamp: run.Started.UnixMilli(), ThreadID: threadID, RunID: run.RunID, ProtocolVersion: agui.Version}
}

func resultEvent(m llm.Message) *agui.Event {
	result := transcript.Result(m)
	return stamped(agui.Event{Type: agui.ToolCallResult, MessageID: m.ID, ToolCallID: m.CallID, Role: agui.RoleTool, Content: result.Content, Metadata: result.Metadata})
}

func snapshotEvent(messages []agui.Message) *agui.Event {
	return stamped(agui.Event{Type: agui.MessagesSnapshot, Messages: messages})
}

func customEvent(name string, value map[string]any) *agui.Event {
	data, _ := json.Marshal(value, jsonx.Lenient, json.Deterministic(true)) // strings and numbers cannot fail
	return stamped(agui.Event{Type: agui.Custom, Name: name, Value: data})
}

// finalEvent reports how a run ended.
func finalEvent(threadID string, run *thread.Run) *agui.Event {
	event := &agui.Event{Type: agui.RunFinished, Timestamp: run.Ended.UnixMilli(), ThreadID: threadID, RunID: run.RunID, Usage: usageByModel(run)}
	switch FinishReason(run.End.Reason) {
	case FinishStop, FinishToolCalls:
		event.Outcome = &agui.Outcome{Type: agui.Success}
		for _, call := range pendingCalls(run) {
			event.Outcome.PendingToolCallIDs = append(event.Outcome.PendingToolCallIDs, call.ID)
		}
	case FinishCancelled:
		event.Outcome = &agui.Outcome{Type: agui.Cancelled}
	default:
		*event = agui.Event{Type: agui.RunError, Timestamp: event.Timestamp, Message: run.End.Error, Code: run.End.Reason, Usage: event.Usage}
	}
	return event
}

// brokenOff ends a stream, though not its run. Clients take a stream that
// just stops for a success, so this one says that they should rejoin.
func brokenOff(err error) *agui.Event {
	code := "unavailable"
	if errors.Is(err, ErrTooSlow) {
		code = "too_slow"
	}
	return stamped(agui.Event{Type: agui.RunError, Message: err.Error(), Code: code})
}

// discard takes back what a failed attempt streamed. nextID names the attempt
// that follows.
func (r *runner) discard(d *draft, nextID string) error {
	streamed := transcript.ToAGUI([]llm.Message{d.message()})
	if len(streamed) == 0 {
		return nil
	}
	messages, err := r.transcript()
	if err != nil {
		return err
	}
	// A client keeps its reasoning messages unless a snapshot has one of its
	// own. The next attempt's, still empty, serves.
	isReasoning := func(m agui.Message) bool { return m.Role == agui.RoleReasoning }
	if slices.ContainsFunc(streamed, isReasoning) && !slices.ContainsFunc(messages, isReasoning) {
		messages = append(messages, agui.Message{ID: transcript.ReasoningID(nextID), Role: agui.RoleReasoning, Content: &agui.Content{}})
	}
	r.feed.settle(customEvent(agui.Discard, map[string]any{"messageIds": messageIDs(streamed)}), snapshotEvent(messages))
	return nil
}

// withdrawCalls takes back the calls of a turn that was cut off in them.
func (r *runner) withdrawCalls(d *draft, kept llm.Message) error {
	if err := r.commit(); err != nil {
		return err
	}
	messages, err := r.transcript()
	if err != nil {
		return err
	}
	value := map[string]any{"messageIds": []string{}}
	if kept.Text() == "" {
		value["messageIds"] = []string{d.id}
	}
	var callIDs []string
	for _, call := range d.calls {
		callIDs = append(callIDs, call.id)
	}
	value["toolCallIds"] = callIDs
	r.feed.settle(customEvent(agui.Discard, value), snapshotEvent(messages))
	return nil
}

// resync corrects a client whose copy of the conversation has drifted.
func (r *runner) resync(held []llm.Message) error {
	messages, err := r.transcript()
	if err != nil {
		return err
	}
	// A snapshot never reorders what a client holds, and appends the rest. So
	// whatever the client holds beyond a gap has to be removed first.
	holds := map[string]bool{}
	for _, m := range held {
		holds[m.ID], holds[transcript.ReasoningID(m.ID)] = true, true
	}
	gap := slices.IndexFunc(messages, func(m agui.Message) bool { return !holds[m.ID] })
	if gap >= 0 && slices.ContainsFunc(messages[gap:], func(m agui.Message) bool { return holds[m.ID] }) {
		r.feed.publish(snapshotEvent(messages[:gap]))
	}
	r.feed.publish(snapshotEvent(messages))
	return nil
}

// transcript returns the whole stored conversation, since a snapshot deletes
// whatever it leaves out.
func (r *runner) transcript() ([]agui.Message, error) {
	log := r.stored()
	ctx, cancel := storeContext(r.ctx)
	defer cancel()
	err := log.ReadAll(ctx)
	return transcript.ToAGUI(log.Messages), err
}

func messageIDs(messages []agui.Message) []string {
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
	}
	return ids
}
