package transcript

import (
	"slices"

	"github.com/freshet-run/freshet/agui"
)

// EndOf returns the type of the event that closes what start opens, or "".
func EndOf(start agui.EventType) agui.EventType {
	switch start {
	case agui.StepStarted:
		return agui.StepFinished
	case agui.TextMessageStart:
		return agui.TextMessageEnd
	case agui.ReasoningStart:
		return agui.ReasoningEnd
	case agui.ReasoningMessageStart:
		return agui.ReasoningMessageEnd
	case agui.ToolCallStart:
		return agui.ToolCallEnd
	}
	return ""
}

// Unclosed takes the end events of everything that a stream has opened and not
// closed, and returns that list updated for the stream's next event.
func Unclosed(ends []agui.Event, e *agui.Event) []agui.Event {
	if end := EndOf(e.Type); end != "" {
		return append(ends, agui.Event{Type: end, SubagentRunID: e.SubagentRunID, StepName: e.StepName, MessageID: e.MessageID, ToolCallID: e.ToolCallID})
	}
	return slices.DeleteFunc(ends, func(o agui.Event) bool {
		return o.Type == e.Type && o.SubagentRunID == e.SubagentRunID && o.StepName == e.StepName && o.MessageID == e.MessageID && o.ToolCallID == e.ToolCallID
	})
}
