// Package agui holds the types of AG-UI 1.0, the protocol in which Freshet
// reports runs: the events that a run streams, and the input that a client
// sends. See https://docs.ag-ui.com for the protocol itself.
package agui

import "github.com/go-json-experiment/json/jsontext"

// Version is the version of the protocol that Freshet speaks.
const Version = "1.0"

// An EventType says which fields of an [Event] are set.
type EventType string

// The events that Freshet sends, with their fields.
const (
	RunStarted  EventType = "RUN_STARTED"  // ThreadID, RunID, ProtocolVersion
	RunFinished EventType = "RUN_FINISHED" // ThreadID, RunID, Outcome, Result, Usage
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

	SubagentStarted  EventType = "SUBAGENT_STARTED"  // Name, Description, ParentSubagentRunID, ParentToolCallID, ParentMessageID
	SubagentFinished EventType = "SUBAGENT_FINISHED" // Outcome, Result
	SubagentError    EventType = "SUBAGENT_ERROR"    // Message, Code

	StateSnapshot    EventType = "STATE_SNAPSHOT"    // Snapshot
	StateDelta       EventType = "STATE_DELTA"       // Patch
	ActivitySnapshot EventType = "ACTIVITY_SNAPSHOT" // MessageID, ActivityType, Content
	MessagesSnapshot EventType = "MESSAGES_SNAPSHOT" // Messages
	Custom           EventType = "CUSTOM"            // Name, Value
)

// The names of Freshet's [Custom] events.
const (
	// Discard withdraws what an abandoned attempt streamed: {"messageIds"}, and
	// "toolCallIds" for calls that were cut off in a message that stays.
	Discard = "freshet.discard"
	// Retry says that a model call failed and what is tried next:
	// {"message", "model", "delayMs"}.
	Retry = "freshet.retry"
	// Compaction says that the model's context was made smaller: {"message",
	// "tokensBefore", "tokensAfter", "dropped", "shortened", "summarised"}.
	Compaction = "freshet.compaction"
	// Notice tells of a setting or an input that was not honoured: {"message"}.
	Notice = "freshet.notice"
	// Field carries a typed output field that is not a string, or one item of
	// an array: {"name", "value", "append"}. A string field is a text message
	// whose metadata has the field's name under this key.
	Field = "freshet.field"
	// Result carries the run's result, just before its final event. Only the
	// server's plain routes for runs send it.
	Result = "freshet.result"
)

// ProgressActivity is the ActivityType of a tool call's progress, whose content
// is {"toolCallId", "toolName", "message", "done", "total"}.
const ProgressActivity = "freshet.progress"

// An Event is one thing that happened in a run.
type Event struct {
	Type EventType `json:"type"`
	// Timestamp is in Unix milliseconds. Deltas have none.
	Timestamp int64 `json:"timestamp,omitzero"`
	// SubagentRunID names the sub-agent invocation that the event belongs to.
	SubagentRunID string `json:"subagentRunId,omitzero"`

	ThreadID        string         `json:"threadId,omitzero"`
	RunID           string         `json:"runId,omitzero"`
	ProtocolVersion string         `json:"protocolVersion,omitzero"`
	Outcome         *Outcome       `json:"outcome,omitzero"`
	Result          jsontext.Value `json:"result,omitzero"` // the output of an agent with a signature
	Message         string         `json:"message,omitzero"`
	Code            string         `json:"code,omitzero"`
	Usage           []Usage        `json:"usage,omitempty"`
	StepName        string         `json:"stepName,omitzero"`

	MessageID       string `json:"messageId,omitzero"`
	ToolCallID      string `json:"toolCallId,omitzero"`
	ToolCallName    string `json:"toolCallName,omitzero"`
	ParentMessageID string `json:"parentMessageId,omitzero"`
	Role            Role   `json:"role,omitzero"`
	Delta           string `json:"delta,omitzero"`

	Description         string `json:"description,omitzero"`
	ParentSubagentRunID string `json:"parentSubagentRunId,omitzero"`
	ParentToolCallID    string `json:"parentToolCallId,omitzero"`

	Snapshot     jsontext.Value `json:"snapshot,omitzero"`
	Patch        jsontext.Value `json:"-"` // RFC 6902; "delta" on the wire
	ActivityType string         `json:"activityType,omitzero"`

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
	// Interrupts are what an interrupted run waits for, and InterruptIDs those
	// of them that a suspended sub-agent raised itself.
	Interrupts   []Interrupt `json:"interrupts,omitempty"`
	InterruptIDs []string    `json:"interruptIds,omitempty"`
}

// An Interrupt asks the client for a decision. A [Resume] answers it.
type Interrupt struct {
	ID             string         `json:"id"`
	Reason         string         `json:"reason"`
	Message        string         `json:"message,omitzero"`
	ToolCallID     string         `json:"toolCallId,omitzero"`
	SubagentRunID  string         `json:"subagentRunId,omitzero"`
	ResponseSchema jsontext.Value `json:"responseSchema,omitzero"`
	Metadata       CallMetadata   `json:"metadata,omitzero"`
}

// CallMetadata shows the call that an [Interrupt] is about.
type CallMetadata struct {
	ToolName  string         `json:"freshet.toolName"`
	Arguments jsontext.Value `json:"freshet.arguments,omitzero"`
}

// An OutcomeType is a way for a run to finish. A failure is a [RunError] event.
type OutcomeType string

// The outcomes.
const (
	Success     OutcomeType = "success"
	Interrupted OutcomeType = "interrupt"
	Suspended   OutcomeType = "suspended" // of a sub-agent in an interrupted run
	Cancelled   OutcomeType = "cancelled"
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
