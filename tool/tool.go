// Package tool defines what an agent can call, and turns typed Go functions
// into tools.
package tool

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Defaults for the settings of a [Tool].
const (
	DefaultTimeout        = 2 * time.Minute
	DefaultMaxResultBytes = 64 << 10
)

// A Tool is something that a model can call. [Func] makes one from a Go
// function; set further fields on what it returns.
type Tool struct {
	// Name is at most 64 letters, digits, "_" and "-", and starts with a
	// letter or "_": the names that every provider accepts.
	Name        string
	Description string
	// Parameters is the JSON Schema of the arguments, which are an object.
	// Nil accepts any object.
	Parameters jsontext.Value
	// Instructions are added to the system prompt of an agent that has the tool.
	// Tools that belong together may share a text, which is then added once.
	Instructions string

	// Run does the work and returns the text that the model reads. Its error
	// or panic goes to the model too, and the run carries on. It may be
	// called concurrently.
	//
	// A tool without Run is the caller's to run: calling it ends the run
	// with the call pending.
	Run func(ctx context.Context, call Call) (string, error)

	// Approval makes each call wait, with its run ended, until the caller has
	// approved, edited or refused it.
	Approval bool
	// Hidden keeps the arguments and results from callers who are not admins.
	Hidden bool

	// Idempotent says that running a call twice does no harm. Only then is a
	// call that a crash cut off run again.
	Idempotent bool
	// Timeout bounds one call. The default is [DefaultTimeout].
	Timeout time.Duration
	// MaxResultBytes bounds a result; the model is told when one was cut.
	// The default is [DefaultMaxResultBytes].
	MaxResultBytes int

	// ForwardHeaders names the caller's HTTP headers that Run needs.
	ForwardHeaders []string
	// Revision is any text that changes when what Run does changes. A call
	// that began under another definition of the tool is not run again.
	Revision string

	// Source, if set, may change or remove the tool between model steps, and
	// add others.
	Source Source
}

// A Call is one use of a tool.
type Call struct {
	ID string
	// Arguments is a JSON object that matches the tool's Parameters.
	Arguments jsontext.Value
	// IdempotencyKey is unique to the call, and the same when the call is
	// run again after a crash.
	IdempotencyKey string

	ThreadID, RunID string
	// User is the identity of whoever started the run, such as {"id": "u7"}.
	// The model cannot set it.
	User map[string]string
	// Header holds the ForwardHeaders of the request that started the run.
	// They are never stored.
	Header http.Header

	// Remembered is what this call last gave to [Host.Remember], before a crash.
	Remembered string
	// Host may be nil outside a run; the Call's own methods allow for that.
	Host
}
