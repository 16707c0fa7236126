package live

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
)

// Stamped gives an event the present time, and returns it.
func Stamped(event *agui.Event) *agui.Event {
	event.Timestamp = time.Now().UnixMilli()
	return event
}

// StartedEvent returns a run's RUN_STARTED.
func StartedEvent(threadID string, run *journal.Run) *agui.Event {
	return &agui.Event{Type: agui.RunStarted, Timestamp: run.Started.UnixMilli(), ThreadID: threadID, RunID: run.RunID, ProtocolVersion: agui.Version}
}

// SnapshotEvent returns a MESSAGES_SNAPSHOT.
func SnapshotEvent(messages []agui.Message) *agui.Event {
	return Stamped(&agui.Event{Type: agui.MessagesSnapshot, Messages: messages})
}

// StateEvent returns a STATE_SNAPSHOT.
func StateEvent(state jsontext.Value) *agui.Event {
	return Stamped(&agui.Event{Type: agui.StateSnapshot, Snapshot: state})
}

// CustomEvent returns one of Freshet's CUSTOM events.
func CustomEvent(name string, value map[string]any) *agui.Event {
	data, _ := json.Marshal(value, jsonx.Lenient, json.Deterministic(true)) // strings and numbers cannot fail
	return Stamped(&agui.Event{Type: agui.Custom, Name: name, Value: data})
}

// RecordEvent returns the event that follows from a record's being stored, or
// nil. A turn has none: it was streamed as it was written.
func RecordEvent(record journal.Record) *agui.Event {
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
	case leave.Reason == journal.EndInterrupt:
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

// EmitRecord streams a stored record as if it were happening.
func EmitRecord(record journal.Record, emit func(eventqueue.Item)) {
	turn := record.Turn
	if turn == nil {
		if event := RecordEvent(record); event != nil {
			emit(eventqueue.Item{Event: event})
		}
		return
	}
	d := &draft{id: turn.Message.ID, invocation: record.Invocation, time: record.Time, emit: emit, typed: turn.Typed}
	for delta := range Deltas(turn.Message.Parts) {
		d.write(&delta)
	}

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

// Replay returns a run's events as its records tell them.
func Replay(threadID string, run *journal.Run) []agui.Event {
	events := []agui.Event{*StartedEvent(threadID, run)}
	for _, record := range run.Records {
		EmitRecord(record, func(it eventqueue.Item) { events = append(events, it.Whole()) })
	}
	if run.End != nil {
		events = append(events, *FinalEvent(threadID, run))
	}
	return events
}

// FinalEvent reports how a run ended.
func FinalEvent(threadID string, run *journal.Run) *agui.Event {
	event := &agui.Event{Type: agui.RunFinished, Timestamp: run.Ended.UnixMilli(), ThreadID: threadID, RunID: run.RunID, Usage: usageByModel(run)}
	switch last := run.LastTurn(); run.End.Reason {
	case journal.EndStop, journal.EndToolCalls:
		event.Outcome = &agui.Outcome{Type: agui.Success}
		if last != nil { // or else an earlier run made the calls, and only that may list them
			event.Result, event.Outcome.PendingToolCallIDs = last.Output, journal.IDsOf(run.End.Pending)
		}
	case journal.EndInterrupt:
		event.Outcome = &agui.Outcome{Type: agui.Interrupted, Interrupts: run.End.Interrupts}
	case journal.EndCancelled:
		event.Outcome = &agui.Outcome{Type: agui.Cancelled}
	default:
		*event = agui.Event{Type: agui.RunError, Timestamp: event.Timestamp, Message: run.End.Error, Code: run.End.Reason, Usage: event.Usage}
	}
	return event
}

// usageByModel adds up the run's model calls that have counts.
func usageByModel(run *journal.Run) (all []agui.Usage) {
	for i := range run.Records {
		origin, usage, _ := run.Records[i].ModelCall()
		if usage == nil {
			continue
		}
		at := slices.IndexFunc(all, func(u agui.Usage) bool { return u.Provider == origin.Provider && u.Model == origin.Model })
		if at < 0 {
			at, all = len(all), append(all, agui.Usage{Provider: origin.Provider, Model: origin.Model})
		}
		sum := &all[at]
		sum.InputTokens += usage.InputTokens
		sum.OutputTokens += usage.OutputTokens
		sum.TotalTokens += usage.InputTokens + usage.OutputTokens
		sum.ReasoningTokens += usage.ReasoningTokens
		sum.CachedInputTokens += usage.CacheReadTokens
		sum.CacheWriteInputTokens += usage.CacheWriteTokens
	}
	return all
}

// BrokenOff ends a stream, though not its run. Clients take a stream that
// just stops for a success, so this one says that they should rejoin.
func BrokenOff(err error) *agui.Event {
	code := "unavailable"
	if errors.Is(err, ErrTooSlow) {
		code = "too_slow"
	}
	return Stamped(&agui.Event{Type: agui.RunError, Message: err.Error(), Code: code})
}
