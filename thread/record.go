package thread

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
)

// FormatVersion is the version of the entries that this release writes.
const FormatVersion = 1

// A batch is what one [Entry] holds: the records of one append.
type batch struct {
	Version int `json:"v"`
	// ID tells a writer that reads back whether an append was its own.
	ID string `json:"id"`
	// Base is how far back the next run must read.
	Base    int64    `json:"base"`
	Records []Record `json:"records"`

	seq int64
}

// A Record is one fact in a log. It has a time and exactly one other field,
// and belongs to the run that started last before it. Its JSON form is the
// stored format of a thread.
type Record struct {
	Time int64 `json:"at"` // Unix milliseconds

	Start      *Start        `json:"start,omitzero"`
	Rewind     *Rewind       `json:"rewind,omitzero"`
	Input      []llm.Message `json:"input,omitzero"` // what the caller brought
	Turn       *Turn         `json:"turn,omitzero"`
	Spend      *Spend        `json:"spend,omitzero"`
	Call       *Call         `json:"call,omitzero"`
	Result     *Result       `json:"result,omitzero"`
	Checkpoint *Checkpoint   `json:"checkpoint,omitzero"`
	Lease      *Lease        `json:"lease,omitzero"`
	Detached   *bool         `json:"detached,omitzero"` // the last client left, or one came back
	End        *End          `json:"end,omitzero"`
}

// A Start opens a run. It is the first record of its entry.
type Start struct {
	RunID    string `json:"run"`
	Agent    string `json:"agent"`
	Deadline int64  `json:"deadline"` // Unix milliseconds
	// Fingerprint identifies the request of a run with an idempotency key.
	Fingerprint string `json:"fingerprint,omitzero"`
	// Attended says that the run stops when its clients leave.
	Attended bool `json:"attended,omitzero"`
	// Credentials says that the run needs some that were never stored.
	Credentials bool `json:"credentials,omitzero"`

	User     map[string]string `json:"user,omitempty"`
	Tools    []agui.Tool       `json:"tools,omitempty"`
	Context  []agui.Context    `json:"context,omitempty"`
	Settings jsontext.Value    `json:"settings,omitzero"` // as the run's result reports them
}

// A Lease gives the open run to a process, or with no owner to whoever wants it.
type Lease struct {
	Owner string `json:"owner,omitzero"`
	// Until is how long the owner counts as alive without a heartbeat, in
	// Unix milliseconds.
	Until int64 `json:"until,omitzero"`
}

// A Rewind takes back every message after the one named, or all of them.
type Rewind struct {
	After string `json:"after,omitzero"`
}

// A Turn is a model's reply.
type Turn struct {
	Message llm.Message `json:"message"`
	Finish  llm.Finish  `json:"finish,omitzero"` // empty for what a failed run had so far
	Usage   *llm.Usage  `json:"usage,omitzero"`
	// Estimate is Freshet's count of the request's tokens, to compare with Usage.
	Estimate int      `json:"estimate,omitzero"`
	Notices  []string `json:"notices,omitempty"`
}

// A Spend is a model call that left no turn: a summary, or a failed attempt.
type Spend struct {
	Origin  llm.Origin `json:"origin"`
	Usage   *llm.Usage `json:"usage,omitzero"`
	Free    bool       `json:"free,omitzero"` // it failed before producing anything
	Retried bool       `json:"retried,omitzero"`
}

// A Call says that a tool is about to run.
type Call struct {
	ID string `json:"id"`
	// Definition is a hash of the tool as it was defined at the time.
	Definition string `json:"definition"`
}

// A Result answers a call.
type Result struct {
	Message  llm.Message `json:"message"`
	Ran      bool        `json:"ran,omitzero"` // the tool was started
	Duration int64       `json:"ms,omitzero"`
}

// A Checkpoint replaces the model's context. With the messages that it keeps,
// it carries all that a run needs from before it.
type Checkpoint struct {
	Summary string `json:"summary,omitzero"`
	// Keep lists the messages that stay in the context, and Limits the bytes
	// to which some of them are cut.
	Keep   []string       `json:"keep"`
	Limits map[string]int `json:"limits,omitempty"`

	// The log fills these in.
	Base  int64  `json:"base"` // the entry that starts the run of the oldest kept message
	Title string `json:"title,omitzero"`
	User  string `json:"user,omitzero"`
}

// An End closes a run.
type End struct {
	Reason string `json:"reason"`
	Error  string `json:"error,omitzero"`
	// Refused says that the provider would not take the conversation, so
	// later requests leave out what may have caused that.
	Refused bool `json:"refused,omitzero"`
}

// A Run is the part of a log from one [Start] to its [End].
type Run struct {
	Start
	Started time.Time
	// Records holds the run's input, turns, spends and results, in order.
	Records []Record
	Turns   int

	Lease    Lease
	Resumes  int // how often it was taken from an owner that had lapsed
	Detached bool

	End   *End // nil while the run is open
	Ended time.Time

	seq int64 // of its first entry
}

// LastTurn returns the run's latest turn, or nil.
func (r *Run) LastTurn() *Turn {
	for i := len(r.Records) - 1; i >= 0; i-- {
		if turn := r.Records[i].Turn; turn != nil {
			return turn
		}
	}
	return nil
}
