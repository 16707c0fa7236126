package journal

import (
	"reflect"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// FormatVersion is the version of the entries that this release writes.
const FormatVersion = 2

// A batch is what one [thread.Entry] holds: the records of one append.
type batch struct {
	Version int `json:"v"`
	// ID tells a writer that reads back whether an append was its own.
	ID string `json:"id"`
	// Base is how far back the next run must read.
	Base    int64    `json:"base"`
	Records []Record `json:"records"`

	seq  int64
	size int // of its entry, if it was read
}

// A Record is one fact in a log, and belongs to the run that started last
// before it. Its JSON form is the stored format of a thread.
type Record struct {
	Time int64 `json:"at"` // Unix milliseconds
	// Invocation names the call of a sub-agent that the record is part of.
	Invocation string `json:"in,omitzero"`

	// Exactly one of these is set.
	Start  *Start        `json:"start,omitzero"`
	Rewind *Rewind       `json:"rewind,omitzero"`
	Input  []llm.Message `json:"input,omitzero"` // what the caller brought
	// Deferred messages came with an approval. They follow the open calls' results.
	Deferred   []llm.Message `json:"deferred,omitzero"`
	Turn       *Turn         `json:"turn,omitzero"`
	Spend      *Spend        `json:"spend,omitzero"`
	Call       *Call         `json:"call,omitzero"`
	Decision   *Decision     `json:"decision,omitzero"`
	Result     *Result       `json:"result,omitzero"`
	Enter      *Enter        `json:"enter,omitzero"`
	Leave      *Leave        `json:"leave,omitzero"`
	State      *State        `json:"state,omitzero"`
	Checkpoint *Checkpoint   `json:"checkpoint,omitzero"`
	Omission   *Omission     `json:"omission,omitzero"`
	Lease      *Lease        `json:"lease,omitzero"`
	Detached   *bool         `json:"detached,omitzero"` // the last client left, or one came back
	End        *End          `json:"end,omitzero"`
}

// IsUnknown reports whether r is of no kind that this release knows.
func (r Record) IsUnknown() bool {
	r.Time, r.Invocation = 0, ""
	return reflect.ValueOf(&r).Elem().IsZero()
}

// rootMessages counts those that r adds to the thread's own conversation.
func (r *Record) rootMessages() int {
	switch {
	case r.Invocation != "":
		return 0
	case r.Turn != nil || r.Result != nil:
		return 1
	}
	return len(r.Input) + len(r.Deferred)
}

// A Start opens a run. It is the first record of its entry.
type Start struct {
	RunID    string `json:"run"`
	Agent    string `json:"agent"`
	Deadline int64  `json:"deadline"` // Unix milliseconds
	// SpentSteps and SpentMillis were used by the runs that this one continues.
	SpentSteps  int   `json:"spentSteps,omitzero"`
	SpentMillis int64 `json:"spentMillis,omitzero"`
	// Fingerprint identifies the request of a run with an idempotency key.
	Fingerprint string `json:"fingerprint,omitzero"`
	// Attended says that the run stops when its clients leave.
	Attended bool `json:"attended,omitzero"`
	// Credentials says that the run needs some that were never stored.
	Credentials bool `json:"credentials,omitzero"`
	// Transient says that the agent came with the request, so that no process
	// knows it by its name.
	Transient bool `json:"transient,omitzero"`
	// ThreadUser, if set, is the user of a new thread in place of User's id.
	ThreadUser string `json:"owner,omitzero"`
	// Hidden names the tools that end users do not see, in this run or any before.
	Hidden []string `json:"hidden,omitempty"`
	// Shown, unless nil, names the only tools that end users see.
	Shown []string `json:"shown,omitzero"`
	// HiddenCalls are the calls of such tools that the run before left open.
	HiddenCalls []string `json:"hiddenCalls,omitempty"`

	// Notices name what was left out of the input.
	Notices []string `json:"notices,omitempty"`

	User     map[string]string `json:"user,omitempty"`
	Tools    []agui.Tool       `json:"tools,omitempty"`
	Context  []agui.Context    `json:"context,omitempty"`
	Settings jsontext.Value    `json:"settings,omitzero"` // as the run's result reports them
	Typed    bool              `json:"typed,omitzero"`    // the agent has a signature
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
	Estimate int `json:"estimate,omitzero"`
	// Window is the context window to which the server was seen to cut a request,
	// in this turn or an earlier one.
	Window  int      `json:"window,omitzero"`
	Notices []string `json:"notices,omitempty"`

	// Typed says that the agent has a signature, so that callers see Output
	// rather than the text. TextFields names the fields that streamed as text.
	Typed      bool           `json:"typed,omitzero"`
	Output     jsontext.Value `json:"output,omitzero"`
	TextFields []string       `json:"textFields,omitempty"`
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
	// Note is what the running tool asked to have remembered.
	Note string `json:"note,omitzero"`
}

// A Decision answers the interrupt that asked to approve a call.
type Decision struct {
	CallID      string         `json:"call"`
	InterruptID string         `json:"interrupt"`
	Approved    bool           `json:"approved"`
	Arguments   jsontext.Value `json:"arguments,omitzero"` // if they were edited
	Reason      string         `json:"reason,omitzero"`
	// ResultID is the id under which the client expects the call's result.
	ResultID string `json:"resultId,omitzero"`
}

// An Enter says that a sub-agent begins its invocation, or takes it up again
// in a later run.
type Enter struct {
	Agent       string `json:"agent"`
	Description string `json:"description,omitzero"`
	Parent      string `json:"parent,omitzero"` // the invocation that called it
	CallID      string `json:"call"`
	MessageID   string `json:"message"`
}

// A Leave says that a sub-agent has stopped, for good or until an approval.
type Leave struct {
	End
	Output jsontext.Value `json:"output,omitzero"`
}

// A State changes the thread's shared state, by a JSON Patch or as a whole.
type State struct {
	Patch jsontext.Value `json:"patch,omitzero"`
	Value jsontext.Value `json:"value,omitzero"`
}

// A Result answers a call.
type Result struct {
	Message  llm.Message `json:"message"`
	Ran      bool        `json:"ran,omitzero"` // the tool was started
	Duration int64       `json:"ms,omitzero"`
	// Call is set if an earlier run made the call, as it was approved.
	Call *llm.ToolCall `json:"call,omitzero"`
}

// A Checkpoint replaces the model's context. With the messages that it keeps,
// it carries all that a run needs from before it.
type Checkpoint struct {
	Summary string `json:"summary,omitzero"`
	// Keep lists the messages that stay in the context, and Limits the bytes
	// to which some of them are cut.
	Keep   []string       `json:"keep"`
	Limits map[string]int `json:"limits,omitempty"`
	// Dropped counts the messages that this checkpoint and those before it have
	// left out. It is nil in a thread that format 1 compacted, which kept no count.
	Dropped *int `json:"dropped,omitzero"`

	// The log fills these in, except for a sub-agent.
	State jsontext.Value `json:"state,omitzero"`
	Base  int64          `json:"base,omitzero"` // the entry that starts the run of the oldest kept message
	Title string         `json:"title,omitzero"`
	User  string         `json:"user,omitzero"`
}

// An Omission says that a model refuses one part of a message, which its later
// requests therefore leave out.
type Omission struct {
	Origin    llm.Origin `json:"origin"`
	MessageID string     `json:"message"`
	// Attachment is the place of an attachment among the message's parts, from 1.
	// Zero stands for the message's text.
	Attachment int    `json:"attachment,omitzero"`
	Reason     string `json:"reason"` // the provider's error
}

// An End closes a run.
type End struct {
	Reason string `json:"reason"`
	Error  string `json:"error,omitzero"`

	// What the thread waits for: calls that the caller runs, and approvals.
	Pending    []llm.ToolCall   `json:"pending,omitempty"`
	Interrupts []agui.Interrupt `json:"interrupts,omitempty"`
}

// MediaKey returns the key of the note that holds a file which a tool made in a thread.
// The note's value is the file's MIME type, a newline, and its bytes.
func MediaKey(threadID, id string) string { return thread.NotePrefix(threadID) + "media/" + id }

// IsMediaID reports whether id has the form of a file's id.
var IsMediaID = regexp.MustCompile(`^[A-Z0-9]{1,64}$`).MatchString
