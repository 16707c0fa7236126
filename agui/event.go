// Package agui holds the types of AG-UI 1.0, the protocol in which Freshet
// reports runs: the events that a run streams, and the input that a client
// sends. See https://docs.ag-ui.com for the protocol itself.
package agui

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// Version is the version of the protocol that Freshet speaks.
const Version = "1.0"

// An EventType says which fields of an [Event] are set.
type EventType string

// The events that Freshet sends, with their fields.
const (
	RunStarted  EventType = "RUN_STARTED"  // ThreadID, RunID, ProtocolVersion
	RunFinished EventType = "RUN_FINISHED" // ThreadID, RunID, Outcome, Usage
	RunError    EventType = "RUN_ERROR"    // Message, Code, Usage

	StepStarted  EventType = "STEP_STARTED"  // StepName
	StepFinished EventType = "STEP_FINISHED" // StepName

	TextMessageStart   EventType = "TEXT_MESSAGE_START"   // MessageID, Role
	TextMessageContent EventType = "TEXT_MESSAGE_CONTENT" // MessageID, Delta
	TextMessageEnd     EventType = "TEXT_MESSAGE_END"     // MessageID

	ReasoningStart          EventType = "REASONING_START"           // MessageID
	ReasoningMessageStart   EventType = "REASONING_MESSAGE_START"   // MessageID, Role
	ReasoningMessageContent EventType = "REASONING_MESSAGE_CONTENT" // MessageID, Delta
	ReasoningMessageEnd     EventType = "REASONING_MESSAGE_END"     // MessageID
	ReasoningEnd            EventType = "REASONING_END"             // MessageID

	ToolCallStart  EventType = "TOOL_CALL_START"  // ToolCallID, ToolCallName, ParentMessageID
	ToolCallArgs   EventType = "TOOL_CALL_ARGS"   // ToolCallID, Delta
	ToolCallEnd    EventType = "TOOL_CALL_END"    // ToolCallID
	ToolCallResult EventType = "TOOL_CALL_RESULT" // MessageID, ToolCallID, Role, Content, Metadata

	MessagesSnapshot EventType = "MESSAGES_SNAPSHOT" // Messages
	Custom           EventType = "CUSTOM"            // Name, Value
)

// The names of Freshet's [Custom] events.
const (
	// Discard withdraws the messages of an abandoned attempt: {"messageIds"}.
	Discard = "freshet.discard"
	// Retry says that a model call failed and what is tried next:
	// {"message", "model", "delayMs"}.
	Retry = "freshet.retry"
	// Compaction says that the model's context was made smaller: {"message",
	// "tokensBefore", "tokensAfter", "dropped", "shortened", "summarised"}.
	Compaction = "freshet.compaction"
	// Notice tells of a setting or an input that was not honoured: {"message"}.
	Notice = "freshet.notice"
)

// An Event is one thing that happened in a run.
type Event struct {
	Type EventType `json:"type"`
	// Timestamp is in Unix milliseconds. Deltas have none.
	Timestamp int64 `json:"timestamp,omitzero"`

	ThreadID        string   `json:"threadId,omitzero"`
	RunID           string   `json:"runId,omitzero"`
	ProtocolVersion string   `json:"protocolVersion,omitzero"`
	Outcome         *Outcome `json:"outcome,omitzero"`
	Message         string   `json:"message,omitzero"`
	Code            string   `json:"code,omitzero"`
	Usage           []Usage  `json:"usage,omitempty"`
	StepName        string   `json:"stepName,omitzero"`

	MessageID       string `json:"messageId,omitzero"`
	ToolCallID      string `json:"toolCallId,omitzero"`
	ToolCallName    string `json:"toolCallName,omitzero"`
	ParentMessageID string `json:"parentMessageId,omitzero"`
	Role            Role   `json:"role,omitzero"`
	Delta           string `json:"delta,omitzero"`

	Content  *Content       `json:"content,omitzero"`
	Messages []Message      `json:"messages,omitzero"`
	Name     string         `json:"name,omitzero"`
	Value    jsontext.Value `json:"value,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
}

// An Outcome says how a run finished.
type Outcome struct {
	Type OutcomeType `json:"type"`
	// PendingToolCallIDs lists the calls that the client is to answer.
	PendingToolCallIDs []string `json:"pendingToolCallIds,omitempty"`
}

// An OutcomeType is a way for a run to finish. A failure is a [RunError] event.
type OutcomeType string

// The outcomes.
const (
	Success   OutcomeType = "success"
	Cancelled OutcomeType = "cancelled"
)

// Usage counts the tokens that a run spent on one model.
type Usage struct {
	Provider              string `json:"provider,omitzero"`
	Model                 string `json:"model,omitzero"`
	InputTokens           int    `json:"inputTokens"`
	OutputTokens          int    `json:"outputTokens"`
	TotalTokens           int    `json:"totalTokens"`
	ReasoningTokens       int    `json:"reasoningTokens,omitzero"`
	CachedInputTokens     int    `json:"cachedInputTokens,omitzero"`
	CacheWriteInputTokens int    `json:"cacheWriteInputTokens,omitzero"`
}

// IsDelta reports whether the event is a piece of text, reasoning or arguments.
func (e *Event) IsDelta() bool {
	return e.Type == TextMessageContent || e.Type == ReasoningMessageContent || e.Type == ToolCallArgs
}

// IsFinal reports whether the event ends its run.
func (e *Event) IsFinal() bool { return e.Type == RunFinished || e.Type == RunError }

// AppendJSON appends the event's wire form, on one line.
func (e *Event) AppendJSON(dst []byte) ([]byte, error) {
	if !e.IsDelta() {
		out := appender(dst)
		err := json.MarshalWrite(&out, new(*e), jsonx.Lenient) // a copy, so that deltas stay off the heap
		return out, err
	}
	// Nearly all events are deltas, so they skip reflection.
	dst = append(append(dst, `{"type":"`...), e.Type...)
	if e.Type == ToolCallArgs {
		dst = jsonx.AppendString(append(dst, `","toolCallId":`...), e.ToolCallID)
	} else {
		dst = jsonx.AppendString(append(dst, `","messageId":`...), e.MessageID)
	}
	dst = jsonx.AppendString(append(dst, `,"delta":`...), e.Delta)
	return append(dst, '}'), nil
}

type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

// Downgrade reshapes the event for a client from before 1.0, which fails on
// what it does not know.
func (e *Event) Downgrade() {
	switch {
	case e.Type != RunFinished || e.Outcome == nil:
	case e.Outcome.Type == Cancelled:
		*e = Event{Type: RunError, Timestamp: e.Timestamp, Message: "the run was cancelled", Code: string(Cancelled), Usage: e.Usage}
	case e.Outcome.Type == Success:
		e.Outcome = &Outcome{Type: Success}
	}
}
