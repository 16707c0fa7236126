package agui

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// AppendJSON appends the event's wire form, on one line.
func (e *Event) AppendJSON(dst []byte) ([]byte, error) {
	if !e.IsDelta() {
		out := bytes.NewBuffer(dst)
		err := json.MarshalWrite(out, &wireEvent{fields: fields(*e), Delta: e.Patch}, jsonx.Lenient)
		return out.Bytes(), err
	}
	// Nearly all events are deltas, so they skip reflection.
	dst = append(append(dst, `{"type":"`...), e.Type...)
	if e.Type == ToolCallArgs {
		dst = jsonx.AppendString(append(dst, `","toolCallId":`...), e.ToolCallID)
	} else {
		dst = jsonx.AppendString(append(dst, `","messageId":`...), e.MessageID)
	}
	if e.SubagentRunID != "" {
		dst = jsonx.AppendString(append(dst, `,"subagentRunId":`...), e.SubagentRunID)
	}
	dst = jsonx.AppendString(append(dst, `,"delta":`...), e.Delta)
	return append(dst, '}'), nil
}

// MarshalJSON returns the event's wire form.
func (e Event) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil) }

// UnmarshalJSON reads the wire form.
func (e *Event) UnmarshalJSON(data []byte) error {
	var wire wireEvent
	if err := jsonx.Unmarshal(data, &wire); err != nil {
		return err
	}
	*e = Event(wire.fields)
	if wire.Delta.Kind() == '"' {
		return jsonx.Unmarshal(wire.Delta, &e.Delta)
	}
	e.Patch = wire.Delta
	return nil
}

// A wireEvent allows for "delta" being text in some events and a patch in another.
type wireEvent struct {
	fields
	Delta jsontext.Value `json:"delta,omitzero"`
}

// fields is an Event without its JSON methods.
type fields Event

// Downgrade changes the event into one that a client from before 1.0 accepts. It
// returns false if there is no such event.
func (e *Event) Downgrade() bool {
	switch {
	case e.Type == SubagentStarted || e.Type == SubagentFinished || e.Type == SubagentError:
		return false
	case e.Type == StepStarted || e.Type == StepFinished:
		return e.SubagentRunID == "" // the client would take a sub-agent's step for its parent's
	case e.Type != RunFinished || e.Outcome == nil:
	case e.Outcome.Type == Cancelled:
		*e = Event{Type: RunError, Timestamp: e.Timestamp, Message: "the run was cancelled", Code: string(Cancelled), Usage: e.Usage}
	case e.Outcome.Type == Success:
		e.Outcome = &Outcome{Type: Success}
	}
	return true
}
