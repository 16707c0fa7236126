package freshet

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

func stamped(event *agui.Event) *agui.Event {
	event.Timestamp = time.Now().UnixMilli()
	return event
}

func startedEvent(threadID string, run *thread.Run) *agui.Event {
	return &agui.Event{Type: agui.RunStarted, Timestamp: run.Started.UnixMilli(), ThreadID: threadID, RunID: run.RunID, ProtocolVersion: agui.Version}
}

func snapshotEvent(messages []agui.Message) *agui.Event {
	return stamped(&agui.Event{Type: agui.MessagesSnapshot, Messages: messages})
}

func stateEvent(state jsontext.Value) *agui.Event {
	return stamped(&agui.Event{Type: agui.StateSnapshot, Snapshot: state})
}

func customEvent(name string, value map[string]any) *agui.Event {
	data, _ := json.Marshal(value, jsonx.Lenient, json.Deterministic(true)) // strings and numbers cannot fail
	return stamped(&agui.Event{Type: agui.Custom, Name: name, Value: data})
}

// recordEvent returns the event that follows from a record's being stored, or
// nil. A turn has none: it was streamed as it was written.
func recordEvent(record thread.Record) *agui.Event {
	var event *agui.Event
	switch enter, leave := record.Enter, record.Leave; {
	case record.Result != nil:
		m := transcript.Result(record.Result.Message)
		event = &agui.Event{Type: agui.ToolCallResult, MessageID: m.ID, ToolCallID: m.ToolCallID, Role: m.Role, Content: m.Content, Metadata: m.Metadata}
	case record.State != nil && record.State.Patch != nil:
		event = &agui.Event{Type: agui.StateDelta, Patch: record.State.Patch}
	case record.State != nil:
		event = &agui.Event{Type: agui.StateSnapshot, Snapshot: record.State.Value}
	case enter != nil:
		event = &agui.Event{
			Type: agui.SubagentStarted, Name: enter.Agent, Description: enter.Description,
			ParentSubagentRunID: enter.Parent, ParentToolCallID: enter.CallID, ParentMessageID: enter.MessageID,
		}
	case leave == nil:
		return nil
	case leave.Error != "":
		event = &agui.Event{Type: agui.SubagentError, Message: leave.Error, Code: leave.Reason}
	case FinishReason(leave.Reason) == FinishInterrupt:
		event = &agui.Event{Type: agui.SubagentFinished, Outcome: &agui.Outcome{Type: agui.Suspended}}
		for _, interrupt := range leave.Interrupts {
			event.Outcome.InterruptIDs = append(event.Outcome.InterruptIDs, interrupt.ID)
		}
	default:
		event = &agui.Event{Type: agui.SubagentFinished, Outcome: &agui.Outcome{Type: agui.Success}, Result: leave.Output}
	}
	event.Timestamp, event.SubagentRunID = record.Time, record.Invocation
	return event
}

// publishResults tells listeners of results that the caller brought.
func (r *runner) publishResults(results []llm.Message) {
	for _, m := range results {
		r.feed.publish(stamped(recordEvent(thread.Record{Result: &thread.Result{Message: m}})))
	}
}

// emitRecord streams a stored record as if it were happening.
func emitRecord(record thread.Record, emit func(item)) {
	turn := record.Turn
	if turn == nil {
		if event := recordEvent(record); event != nil {
			emit(item{event: event})
		}
		return
	}
	d := &draft{id: turn.Message.ID, invocation: record.Invocation, time: record.Time, emit: emit}
	if turn.Typed {
		d.parse = func(string) {}
	}
	d.replay(turn.Message.Parts)

	var output map[string]jsontext.Value
	_ = jsonx.Unmarshal(turn.Output, &output) // most turns have none
	for _, name := range turn.TextFields {
		var text string
		_ = jsonx.Unmarshal(output[name], &text)
		d.writeText(name, text)
		delete(output, name)
	}
	for _, name := range slices.Sorted(maps.Keys(output)) {
		d.writeValue(name, output[name], false)
	}
	d.end()
}

func replayRun(threadID string, run *thread.Run) []agui.Event {
	events := []agui.Event{*startedEvent(threadID, run)}
	for _, record := range run.Records {
		emitRecord(record, func(it item) { events = append(events, it.materialise()) })
	}
	if run.End != nil {
		events = append(events, *finalEvent(threadID, run))
	}
	return events
}

// finalEvent reports how a run ended.
func finalEvent(threadID string, run *thread.Run) *agui.Event {
	event := &agui.Event{Type: agui.RunFinished, Timestamp: run.Ended.UnixMilli(), ThreadID: threadID, RunID: run.RunID, Usage: usageByModel(run)}
	switch last := run.LastTurn(); FinishReason(run.End.Reason) {
	case FinishStop, FinishToolCalls:
		event.Outcome = &agui.Outcome{Type: agui.Success}
		if last != nil { // or else an earlier run made the calls, and only that may list them
			event.Result, event.Outcome.PendingToolCallIDs = last.Output, callIDs(run.End.Pending)
		}
	case FinishInterrupt:
		event.Outcome = &agui.Outcome{Type: agui.Interrupted, Interrupts: run.End.Interrupts}
	case FinishCancelled:
		event.Outcome = &agui.Outcome{Type: agui.Cancelled}
	default:
		*event = agui.Event{Type: agui.RunError, Timestamp: event.Timestamp, Message: run.End.Error, Code: run.End.Reason, Usage: event.Usage}
	}
	return event
}

func callIDs(calls []llm.ToolCall) []string {
	var ids []string
	for _, call := range calls {
		ids = append(ids, call.ID)
	}
	return ids
}

// brokenOff ends a stream, though not its run. Clients take a stream that
// just stops for a success, so this one says that they should rejoin.
func brokenOff(err error) *agui.Event {
	code := "unavailable"
	if errors.Is(err, ErrTooSlow) {
		code = "too_slow"
	}
	return stamped(&agui.Event{Type: agui.RunError, Message: err.Error(), Code: code})
}
