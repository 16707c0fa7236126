package transcript

import (
	"slices"

	"github.com/freshet-run/freshet/agui"
)

// EndOf gives the type of event that closes what each type opens, or "".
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

// Owed takes the end events of all that a stream has left open, and returns
// them as they stand after e.
func Owed(owed []agui.Event, e *agui.Event) []agui.Event {
	if end := EndOf(e.Type); end != "" {
		return append(owed, agui.Event{Type: end, SubagentRunID: e.SubagentRunID, StepName: e.StepName, MessageID: e.MessageID, ToolCallID: e.ToolCallID})
	}
	return slices.DeleteFunc(owed, func(o agui.Event) bool {
		return o.Type == e.Type && o.SubagentRunID == e.SubagentRunID && o.StepName == e.StepName && o.MessageID == e.MessageID && o.ToolCallID == e.ToolCallID
	})
}
