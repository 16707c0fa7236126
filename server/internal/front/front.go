// Package front owns what every protocol shares: who is calling, the limits, starting
// and finding runs, and what the caller may see of them. It also frames JSON bodies,
// problem documents and Server-Sent Events.
//
// A protocol's codec is a list of [Route] values. Its handlers never get the runtime.
// They reach runs and threads only through a [Request], whose [Run] and [Threads] return
// everything already screened for the caller.
package front

import (
	"log/slog"
	"net/http"

	"golang.org/x/time/rate"

	"github.com/freshet-run/freshet"
)

// Config is a server's options, with their defaults filled in.
type Config struct {
	Authenticate func(*http.Request) (Caller, error)
	Origins      []string // whose pages may call
	Limits       Limits
	Stores       Stores
	Logger       *slog.Logger
	// Mounted says that this is one endpoint in another program's server. Without
	// Authenticate, its callers are one anonymous end user instead of admins.
	Mounted bool
}

// A Front serves one runtime. It is safe for concurrent use.
type Front struct {
	Config
	rt       *freshet.Runtime
	requests requestLimiter
}

// New returns a front for the runtime.
func New(rt *freshet.Runtime, config Config) *Front {
	return &Front{Config: config, rt: rt, requests: requestLimiter{rates: map[string]*rate.Limiter{}}}
}

// A Request is one that has passed the checks, with the means to answer it.
type Request struct {
	*http.Request
	Writer http.ResponseWriter

	front  *Front
	caller Caller
}

// A Handler answers a request, or returns an error to be sent as a problem document.
type Handler func(*Request) error

// serve puts a handler behind the checks that all requests pass.
func (f *Front) serve(access Access, handle Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, sent *http.Request) {
		restoreSlashes(sent)
		r := &Request{Request: sent, Writer: w, front: f}
		if err := r.checkAndHandle(access, handle); err != nil {
			r.writeProblem(err)
		}
	}
}

func (r *Request) checkAndHandle(access Access, handle Handler) error {
	if err := r.authenticate(access); err != nil {
		return err
	}
	if access != Anyone {
		if err := r.front.requests.acquire(r.caller.ID, &r.front.Limits); err != nil {
			return err
		}
		defer r.front.requests.release(r.caller.ID)
	}
	return handle(r)
}

// Logger returns the server's logger.
func (r *Request) Logger() *slog.Logger { return r.front.Logger }

// Agents returns the runtime's agents. The slice must not be changed.
func (r *Request) Agents() []*freshet.Agent { return r.front.rt.Agents() }

// Agent returns the runtime's agent with that name, or nil.
func (r *Request) Agent(name string) *freshet.Agent { return r.front.rt.Agent(name) }

// WithAgent gives next the agent that the path names as {agent}.
func WithAgent(next func(*Request, *freshet.Agent) error) Handler {
	return func(r *Request) error {
		agent := r.Agent(r.PathValue("agent"))
		if agent == nil {
			return Problemf(http.StatusNotFound, "there is no agent named %q; GET /v1/agents lists them", r.PathValue("agent"))
		}
		return next(r, agent)
	}
}
