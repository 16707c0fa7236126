package freshet

import (
	"strings"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
)

// A draft is a model turn that is not in the log yet. It turns deltas into
// AG-UI events: one assistant message for the turn's text and calls, and one
// for its reasoning.
type draft struct {
	id     string
	callID func(proposed string) string // nil keeps the proposed id
	emit   func(item)

	text, reasoning strings.Builder
	reasoningFirst  bool
	calls           []*draftCall

	current *agui.Event // the delta event of the message that is open, if any
	ended   bool
}

type draftCall struct {
	id, name  string
	arguments strings.Builder
	event     *agui.Event
}

func (d *draft) isEmpty() bool {
	return d.text.Len() == 0 && d.reasoning.Len() == 0 && len(d.calls) == 0
}

func (d *draft) write(delta llm.Delta) {
	switch {
	case delta.Type == llm.CallPart:
		d.writeCall(delta)
	case delta.Text == "":
	case delta.Type == llm.ReasoningPart:
		d.reasoningFirst = d.reasoningFirst || d.isEmpty()
		d.reasoning.WriteString(delta.Text)
		d.emit(item{d.open(agui.ReasoningMessageContent), delta.Text})
	default:
		d.text.WriteString(delta.Text)
		d.emit(item{d.open(agui.TextMessageContent), delta.Text})
	}
}

func (d *draft) writeCall(delta llm.Delta) {
	if delta.Call == len(d.calls) {
		d.closeMessage()
		call := &draftCall{id: delta.ID, name: delta.Name}
		if d.callID != nil {
			call.id = d.callID(delta.ID)
		}
		call.event = &agui.Event{Type: agui.ToolCallArgs, ToolCallID: call.id}
		d.calls = append(d.calls, call)
		d.send(agui.Event{Type: agui.ToolCallStart, ToolCallID: call.id, ToolCallName: call.name, ParentMessageID: d.id})
	}
	if call := d.calls[delta.Call]; delta.Text != "" {
		call.arguments.WriteString(delta.Text)
		d.emit(item{call.event, delta.Text})
	}
}

// open makes the message with that kind of delta the open one. A message that
// was closed is opened again, and then goes on where it stopped.
func (d *draft) open(kind agui.EventType) *agui.Event {
	if d.current != nil && d.current.Type == kind {
		return d.current
	}
	d.closeMessage()
	id := d.id
	if kind == agui.TextMessageContent {
		d.send(agui.Event{Type: agui.TextMessageStart, MessageID: id, Role: agui.RoleAssistant})
	} else {
		id = transcript.ReasoningID(id)
		d.send(agui.Event{Type: agui.ReasoningStart, MessageID: id})
		d.send(agui.Event{Type: agui.ReasoningMessageStart, MessageID: id, Role: agui.RoleReasoning})
	}
	d.current = &agui.Event{Type: kind, MessageID: id}
	return d.current
}

func (d *draft) closeMessage() {
	switch {
	case d.current == nil:
	case d.current.Type == agui.TextMessageContent:
		d.send(agui.Event{Type: agui.TextMessageEnd, MessageID: d.id})
	default:
		d.send(agui.Event{Type: agui.ReasoningMessageEnd, MessageID: d.current.MessageID})
		d.send(agui.Event{Type: agui.ReasoningEnd, MessageID: d.current.MessageID})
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
		d.send(agui.Event{Type: agui.ToolCallEnd, ToolCallID: call.id})
	}
	d.ended = true
}

func (d *draft) send(event agui.Event) { d.emit(item{event: stamped(event)}) }

// message returns what has been written so far.
func (d *draft) message() llm.Message {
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
	return m
}

// replay writes finished parts as the deltas that would have made them.
func replay(parts []llm.Part, write func(llm.Delta)) {
	calls := 0
	for _, part := range parts {
		switch part.Type {
		case llm.CallPart:
			write(llm.Delta{Type: llm.CallPart, Call: calls, ID: part.Call.ID, Name: part.Call.Name, Text: part.Call.Arguments})
			calls++
		case llm.TextPart, llm.ReasoningPart:
			write(llm.Delta{Type: part.Type, Text: part.Text})
		}
	}
}
