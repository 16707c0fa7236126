// Package llm is the vocabulary that Freshet shares with language models:
// messages, and the [Model] contract that each provider implements.
//
// Most programs only pass a Model from a provider package to an agent. Use
// this package directly to send images, or to add a provider of your own.
package llm

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// A Model streams replies. It is safe for concurrent use.
type Model interface {
	// Info describes the model without touching the network.
	Info() Info

	// Stream makes one attempt at a reply; retrying is the caller's job. It
	// calls onDelta for each piece as it arrives, from one goroutine at a
	// time and never after it has returned. It must not change req, and it
	// returns soon after ctx ends.
	//
	// On failure the Response still holds the text, reasoning and usage
	// received so far. An [*Error] says whether another attempt may help;
	// any other error is final. A stream that stops without its wire's
	// ending is a failure.
	Stream(ctx context.Context, req *Request, onDelta func(Delta)) (Response, error)
}

// Info describes a model. Zero values mean unknown.
type Info struct {
	Origin
	ContextWindow int // in tokens
	Price         *Price
	// Local says that the server is the user's own. Such a server may cut a long
	// request to its window without saying so.
	Local bool
	// Schemas says when the model can be made to follow [Request.OutputSchema].
	Schemas SchemaSupport
}

// A WindowReporter is a [Model] whose context window depends on how its server
// was started.
type WindowReporter interface {
	// Window asks the server for the window, in tokens. Zero means unknown.
	Window(ctx context.Context) int
}

// SchemaSupport says when a provider enforces a schema on its model's answer.
type SchemaSupport int

// The levels of support for output schemas.
const (
	SchemasNever        SchemaSupport = iota
	SchemasWithoutTools               // only in a request that offers no tools
	SchemasAlways
)

// Enforces reports whether a request with that many tools may have an output schema.
func (s SchemaSupport) Enforces(tools int) bool {
	return s == SchemasAlways || s == SchemasWithoutTools && tools == 0
}

// A Request asks for one model turn.
type Request struct {
	System string
	// Messages starts with a user message and ends with a user or tool
	// message. Each assistant message has text or calls, and is followed by
	// one result for each of its calls, in call order. The assistant messages
	// may come from any provider.
	Messages []Message
	Tools    []ToolSpec
	// ToolChoice says whether the reply must call a tool.
	ToolChoice ToolChoice
	// OutputSchema, if set, is the JSON Schema of the object that a reply without
	// calls must be. The system prompt asks for the same, because a provider may
	// turn out not to enforce it. Optional members may come back as null.
	OutputSchema jsontext.Value

	Temperature     *float64 // nil leaves it to the provider
	MaxOutputTokens int      // zero leaves it to the provider
	Reasoning       Effort
	// ExtraBody is a JSON object to merge into the body of the provider's request.
	ExtraBody jsontext.Value
}

// A ToolChoice is one of the constants below, or the name of the one tool that
// the model must call. The zero value is the same as [ToolChoiceAuto].
type ToolChoice string

// The choices that name no tool.
const (
	ToolChoiceAuto     ToolChoice = "auto"     // the model decides
	ToolChoiceNone     ToolChoice = "none"     // it must not call a tool
	ToolChoiceRequired ToolChoice = "required" // it must call some tool
)

// A ToolSpec is what a model is told about a tool.
type ToolSpec struct {
	Name        string
	Description string
	Parameters  jsontext.Value // a JSON Schema of an object; nil for no parameters
}

// An Effort says how hard a model should think. The zero value leaves it to
// the provider.
type Effort string

// The efforts. A model that lacks one uses its nearest.
const (
	EffortNone    Effort = "none"
	EffortMinimal Effort = "minimal"
	EffortLow     Effort = "low"
	EffortMedium  Effort = "medium"
	EffortHigh    Effort = "high"
	EffortMax     Effort = "max"
)

// A Delta is a piece of a reply that is still being written. The deltas of
// each kind add up to what the [Response] holds.
type Delta struct {
	Type PartType // TextPart, ReasoningPart or CallPart
	// Text is more text, reasoning or arguments. It is empty only in the
	// first delta of a call.
	Text string

	// Call numbers the reply's calls from 0, in order of their first deltas.
	// A call's first delta has its Name, and its ID if the provider gave one.
	Call     int
	ID, Name string
}

// A Response is a model's whole turn.
type Response struct {
	// Parts holds calls only when Finish is [FinishToolCalls], and then all
	// that were streamed, in that order. A call's ID may be empty.
	Parts  []Part
	Finish Finish
	Usage  *Usage // nil when the provider reported none
	// Notices tell what the model could not honour, such as a temperature
	// that was left out of the request.
	Notices []string
}

// A Finish says why a turn ended.
type Finish string

// The ways in which a turn ends.
const (
	FinishStop          Finish = "stop"
	FinishToolCalls     Finish = "tool_calls"
	FinishLength        Finish = "length"
	FinishContentFilter Finish = "content_filter" // refusals too
)
