package freshet

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/prompt"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// Defaults for the settings of an [Agent].
const (
	DefaultMaxSteps         = 10
	DefaultTimeout          = 10 * time.Minute
	DefaultMaxRetries       = 3
	DefaultMaxParallelTools = 16
	// DefaultMaxContextTokens is the most context that is sent by default, and
	// UnknownContextTokens the same for a model whose window is not known.
	DefaultMaxContextTokens = prompt.DefaultLimit
	UnknownContextTokens    = prompt.UnknownLimit
)

// An Agent is a model with instructions and tools. It holds no conversation,
// so one Agent serves any number of runs at once. Only Name and Model are
// required. Do not change an Agent while it has runs.
type Agent struct {
	// Name is how routes and stored runs refer to the agent.
	Name        string
	Description string

	Model llm.Model
	// Fallback models are tried in order once Model has failed for good.
	Fallback []llm.Model
	System   string

	// Signature gives the agent typed inputs and outputs. An answer that does
	// not fit is asked for again, up to MaxRetries times.
	Signature *signature.Signature
	// Examples are JSON objects, each with inputs and outputs of Signature.
	Examples []jsontext.Value
	// OutputSchema is the JSON Schema of the answer, an object. It takes the
	// place of a signature's outputs.
	OutputSchema jsontext.Value

	Tools []tool.Tool
	// Agents are sub-agents. The model calls each like a tool named after it.
	// They see nothing of this agent's conversation but share the thread's
	// state, and have no use for the settings from Store on.
	Agents []*Agent
	// ToolChoice applies to the first step that answers a user's message. In
	// later steps the model decides.
	ToolChoice llm.ToolChoice
	// ManualTools ends a run with every call that the model made, unchecked,
	// for the caller to answer.
	ManualTools bool
	// MaxParallelTools bounds how many calls of one step run at once.
	MaxParallelTools int

	// MaxSteps bounds the model turns of a run.
	MaxSteps int
	// Timeout bounds a run, from its start and across restarts.
	Timeout time.Duration
	// Budget stops a run before the first model call that finds it spent.
	Budget Budget
	// MaxRetries is how often a failed model call is repeated on each model.
	// Negative means never.
	MaxRetries int

	// Temperature is from 0 to 2. It is sent only when set, and only to
	// models that take it.
	Temperature     *float64
	MaxOutputTokens int
	Reasoning       llm.Effort
	// ExtraBody is a JSON object that is merged into each request to the model.
	ExtraBody jsontext.Value

	Memory Memory
	// Middleware wraps this agent's work, inside that of the runtime's [Options].
	Middleware []Middleware

	// Store keeps the agent's threads. The default is the runtime's.
	Store        thread.Store
	History      History
	WhenBusy     WhenBusy
	OnDisconnect OnDisconnect
	// Observer hears of every run, also after a crash. A webhook is one.
	Observer Observer
}

// A Budget bounds what an agent and its sub-agents spend in a run. Zero sets no
// bound. USD needs a known price for each of their models.
type Budget struct {
	USD    float64
	Tokens int
}

// Memory says how much of a thread the model sees. The stored transcript is
// always whole.
type Memory struct {
	Type MemoryType
	// MaxContextTokens is the size at which the context is compacted. The
	// default is [DefaultMaxContextTokens], or [UnknownContextTokens] if the
	// model's window is not known. It is never more than that window leaves
	// for input.
	MaxContextTokens int
	// Window keeps at most that many past turns. Zero sets no limit.
	Window int
}

// A MemoryType says what becomes of turns that no longer fit.
type MemoryType string

// The memory types.
const (
	MemoryBuffer  MemoryType = "buffer"  // they are left out; the default
	MemorySummary MemoryType = "summary" // the model summarises them, once
	MemoryNone    MemoryType = "none"    // the model sees no past turn at all
)

// History says whose copy of a conversation counts when an [Input] brings
// messages to a thread that exists.
type History string

// The history rules.
const (
	// HistoryServer, the default, takes only new user messages and answers
	// to pending calls.
	HistoryServer History = "server"
	// HistoryClient makes the thread match the input, so that a client can
	// edit and regenerate.
	HistoryClient History = "client"
)

// WhenBusy says what a run does when another is writing its thread.
type WhenBusy string

// The rules for a busy thread.
const (
	BusyWait   WhenBusy = "wait" // the default
	BusyReject WhenBusy = "reject"
)

// OnDisconnect says what becomes of a run when its last AG-UI client leaves.
type OnDisconnect string

// The rules for a run without clients.
const (
	// DisconnectCancel, the default, starts no more tools and cancels the
	// run unless a client rejoins in time.
	DisconnectCancel   OnDisconnect = "cancel"
	DisconnectContinue OnDisconnect = "continue"
)
