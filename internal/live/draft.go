package live

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
)

// A draft is a model turn that is not in the log yet. It turns deltas into
// AG-UI events: one assistant message for the turn's text and calls, one for
// its reasoning and, with a signature, one for each string field.
type draft struct {
	id         string
	invocation string
	emit       func(eventqueue.Item)
	callIDs    *callIDs // nil keeps the ids that calls come with
	typed      bool     // its text is kept, and its fields are streamed instead
	time       int64    // for timestamps, if the turn is being replayed

	text, reasoning strings.Builder
	reasoningFirst  bool
	calls           []*draftCall
	fields          []*draftField
	values          []*agui.Event // the fields that are not text

	current *agui.Event // the delta event of the message that is open, if any
	ended   bool
}

type draftCall struct {
	id, name  string
	arguments strings.Builder
	event     *agui.Event
}

type draftField struct {
	name, id string
	text     strings.Builder
}

func (d *draft) isEmpty() bool {
	return d.text.Len() == 0 && d.reasoning.Len() == 0 && len(d.calls) == 0
}

func (d *draft) write(delta *llm.Delta) {
	switch {
	case delta.Type == llm.CallPart:
		d.writeCall(delta)
	case delta.Text == "":
	case delta.Type == llm.ReasoningPart:
		d.reasoningFirst = d.reasoningFirst || d.isEmpty()
		d.reasoning.WriteString(delta.Text)
		if d.current == nil || d.current.Type != agui.ReasoningMessageContent {
			d.open(agui.ReasoningMessageContent, transcript.ReasoningID(d.id), nil)
		}
		d.emit(eventqueue.Item{Event: d.current, Delta: delta.Text})
	case d.typed:
		d.text.WriteString(delta.Text)
	default:
		d.text.WriteString(delta.Text)
		if d.current == nil || d.current.MessageID != d.id {
			d.open(agui.TextMessageContent, d.id, nil)
		}
		d.emit(eventqueue.Item{Event: d.current, Delta: delta.Text})
	}
}

func (d *draft) writeCall(delta *llm.Delta) {
	if delta.Call == len(d.calls) {
		d.closeMessage()
		call := &draftCall{id: delta.ID, name: delta.Name}
		if d.callIDs != nil {
			call.id = d.callIDs.unique(delta.ID)
		}
		call.event = &agui.Event{Type: agui.ToolCallArgs, ToolCallID: call.id, SubagentRunID: d.invocation}
		d.calls = append(d.calls, call)
		d.send(&agui.Event{Type: agui.ToolCallStart, ToolCallID: call.id, ToolCallName: call.name, ParentMessageID: d.id})
	}
	if call := d.calls[delta.Call]; delta.Text != "" {
		call.arguments.WriteString(delta.Text)
		d.emit(eventqueue.Item{Event: call.event, Delta: delta.Text})
	}
}

// writeText adds to a string field.
func (d *draft) writeText(name, text string) {
	i := slices.IndexFunc(d.fields, func(f *draftField) bool { return f.name == name })
	if i < 0 {
		i, d.fields = len(d.fields), append(d.fields, &draftField{name: name, id: transcript.FieldID(d.id, name)})
	}
	field := d.fields[i]
	if d.current == nil || d.current.MessageID != field.id {
		d.open(agui.TextMessageContent, field.id, transcript.FieldMetadata(name))
	}
	field.text.WriteString(text)
	d.emit(eventqueue.Item{Event: d.current, Delta: text})
}

// writeValue sends another kind of field, or with more set, an item of an array.
func (d *draft) writeValue(name string, value jsontext.Value, more bool) {
	d.closeMessage()
	event := CustomEvent(agui.Field, map[string]any{"messageId": d.id, "name": name, "value": value, "append": more})
	d.values = append(d.values, event)
	d.send(event)
}

// open closes the open message and opens the one whose deltas are of that kind.
// One that was closed before goes on where it stopped.
func (d *draft) open(kind agui.EventType, id string, metadata jsontext.Value) {
	d.closeMessage()
	if kind == agui.TextMessageContent {
		d.send(&agui.Event{Type: agui.TextMessageStart, MessageID: id, Role: agui.RoleAssistant, Metadata: metadata})
	} else {
		d.send(&agui.Event{Type: agui.ReasoningStart, MessageID: id})
		d.send(&agui.Event{Type: agui.ReasoningMessageStart, MessageID: id, Role: agui.RoleReasoning})
	}
	d.current = &agui.Event{Type: kind, MessageID: id, SubagentRunID: d.invocation}
}

func (d *draft) closeMessage() {
	switch {
	case d.current == nil:
	case d.current.Type == agui.TextMessageContent:
		d.send(&agui.Event{Type: agui.TextMessageEnd, MessageID: d.current.MessageID})
	default:
		d.send(&agui.Event{Type: agui.ReasoningMessageEnd, MessageID: d.current.MessageID})
		d.send(&agui.Event{Type: agui.ReasoningEnd, MessageID: d.current.MessageID})
	}
	d.current = nil
}

// end closes all that is open. Calls stay open until now because a provider
// may interleave their arguments.
func (d *draft) end() {
	if d.ended {
		return
	}
	d.closeMessage()
	for _, call := range d.calls {
		d.send(&agui.Event{Type: agui.ToolCallEnd, ToolCallID: call.id})
	}
	d.ended = true
}

func (d *draft) send(event *agui.Event) {
	event.Timestamp, event.SubagentRunID = cmp.Or(d.time, time.Now().UnixMilli()), d.invocation
	d.emit(eventqueue.Item{Event: event})
}

// item returns what has been written so far.
func (d *draft) item() journal.Item {
	m := llm.Message{ID: d.id, Role: llm.Assistant}
	reasoning := llm.Part{Type: llm.ReasoningPart, Text: d.reasoning.String()}
	if d.reasoningFirst {
		m.Parts = append(m.Parts, reasoning)
	}
	if d.text.Len() > 0 {
		m.Parts = append(m.Parts, llm.Part{Text: d.text.String()})
	}
	for _, call := range d.calls {
		m.Parts = append(m.Parts, llm.Part{Type: llm.CallPart, Call: &llm.ToolCall{ID: call.id, Name: call.name, Arguments: call.arguments.String()}})
	}
	if reasoning.Text != "" && !d.reasoningFirst {
		m.Parts = append(m.Parts, reasoning)
	}
	turn := &journal.Turn{Message: m, Typed: d.typed}
	if len(d.fields) > 0 {
		texts := map[string]string{}
		for _, field := range d.fields {
			texts[field.name], turn.TextFields = field.text.String(), append(turn.TextFields, field.name)
		}
		turn.Output, _ = jsonx.Marshal(texts) // strings cannot fail
	}
	return journal.Item{Message: m, Invocation: d.invocation, Turn: turn}
}

// Deltas yields finished parts as the deltas that would have made them.
func Deltas(parts []llm.Part) iter.Seq[llm.Delta] {
	return func(yield func(llm.Delta) bool) {
		calls := 0
		for _, part := range parts {
			delta := llm.Delta{Type: part.Type, Text: part.Text}
			if part.Type == llm.CallPart {
				delta.Call, delta.ID, delta.Name, delta.Text = calls, part.Call.ID, part.Call.Name, part.Call.Arguments
				calls++
			}
			if part.Type != llm.MediaPart && !yield(delta) {
				return
			}
		}
	}
}
