package freshet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// Defaults for the settings of an [Agent].
const (
	DefaultMaxSteps         = 10
	DefaultTimeout          = 10 * time.Minute
	DefaultMaxRetries       = 3
	DefaultMaxParallelTools = 16
	DefaultMaxContextTokens = 32000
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

	Tools []tool.Tool
	// ManualTools ends a run with every call that the model made, unchecked,
	// for the caller to answer.
	ManualTools bool
	// MaxParallelTools bounds how many calls of one step run at once.
	MaxParallelTools int

	// MaxSteps bounds the model turns of a run.
	MaxSteps int
	// Timeout bounds a run, from its start and across restarts.
	Timeout time.Duration
	// MaxRetries is how often a failed model call is repeated on each model.
	// Negative means never.
	MaxRetries int

	// Temperature is from 0 to 2. It is sent only when set, and only to
	// models that take it.
	Temperature     *float64
	MaxOutputTokens int
	Reasoning       llm.Effort

	// Store keeps the agent's threads. The default is the runtime's.
	Store        thread.Store
	Memory       Memory
	History      History
	WhenBusy     WhenBusy
	OnDisconnect OnDisconnect
}

// Memory says how much of a thread the model sees. The stored transcript is
// always whole.
type Memory struct {
	Type MemoryType
	// MaxContextTokens is the size at which the context is compacted. The
	// default is [DefaultMaxContextTokens], or what the model's window leaves
	// for input if that is less.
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

// A SettingError reports a setting of an [Agent] that cannot be used.
type SettingError struct {
	Setting string // as freshet.yaml spells it, such as "memory.window"
	Problem string
}

func (e *SettingError) Error() string { return e.Setting + " " + e.Problem }

// Validate reports the first setting that cannot be used, as a
// [*SettingError]. [Runtime.Start] calls it too.
func (a *Agent) Validate() error {
	for _, err := range []error{
		require(a.Name != "", "name", "is required"),
		require(a.Model != nil, "model", "is required"),
		require(!slices.Contains(a.Fallback, nil), "fallback", "holds a nil model"),
		require(a.Temperature == nil || *a.Temperature >= 0 && *a.Temperature <= 2, "temperature", "must be from 0 to 2"),
		notNegative("maxSteps", a.MaxSteps),
		notNegative("timeout", a.Timeout),
		notNegative("maxOutputTokens", a.MaxOutputTokens),
		notNegative("maxParallelTools", a.MaxParallelTools),
		notNegative("memory.maxContextTokens", a.Memory.MaxContextTokens),
		notNegative("memory.window", a.Memory.Window),
		oneOf("reasoning", a.Reasoning, llm.EffortNone, llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh, llm.EffortMax),
		oneOf("memory.type", a.Memory.Type, MemoryBuffer, MemorySummary, MemoryNone),
		oneOf("history", a.History, HistoryServer, HistoryClient),
		oneOf("whenBusy", a.WhenBusy, BusyWait, BusyReject),
		oneOf("onDisconnect", a.OnDisconnect, DisconnectCancel, DisconnectContinue),
	} {
		if err != nil {
			return err
		}
	}
	if err := validateTools(a.Tools); err != nil {
		return &SettingError{"tools", "cannot be used: " + err.Error()}
	}
	return nil
}

func validateTools(tools []tool.Tool) error {
	names := make(map[string]bool, len(tools))
	for _, t := range tools {
		if err := t.Validate(); err != nil {
			return err
		}
		if names[t.Name] {
			return errors.New("two tools are named " + t.Name)
		}
		names[t.Name] = true
	}
	return nil
}

func require(ok bool, setting, problem string) error {
	if ok {
		return nil
	}
	return &SettingError{setting, problem}
}

func notNegative[N int | time.Duration](setting string, n N) error {
	return require(n >= 0, setting, "must not be negative")
}

func oneOf[S ~string](setting string, value S, allowed ...S) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return &SettingError{setting, fmt.Sprintf("is %q, but must be one of %v", value, allowed)}
}
