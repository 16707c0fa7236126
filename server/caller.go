package server

import (
	"errors"
	"net/http"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/provider/relay"
)

// A Caller is who sent a request.
type Caller struct {
	// ID owns the threads that the caller makes. It is required, and no two
	// callers may share one.
	ID string
	// User is what tools learn of the caller, as {user.NAME}. It is stored with
	// each run. The default has only ID, as "id".
	User map[string]string
	// Admin sees everything in every thread, and may use the admin routes.
	Admin bool
}

// ErrCannotAuthenticate is for an [Options.Authenticate] that cannot tell who
// is calling, such as while an identity provider is away. The caller gets 503.
var ErrCannotAuthenticate = errors.New("callers cannot be authenticated")

// An access says who may call a route.
type access int

const (
	anyone access = iota // nobody is asked who they are
	users                // any caller, for their own threads
	admins
)

// A request knows its caller. On a route for anyone, that is the zero Caller.
type request struct {
	*http.Request
	caller Caller
	asks   <-chan relay.Ask // for its stream, if the caller can serve a model
}

// isOpen reports whether the server takes every caller for an admin.
func (s *server) isOpen() bool { return s.opts.Authenticate == nil && !s.mounted }

// admit finds out who is calling, and whether they may.
func (s *server) admit(r *request, access access) error {
	if s.isOpen() {
		err := s.checkLocal(r.Request)
		r.caller.Admin = err == nil
		return err
	}
	if access == anyone || s.opts.Authenticate == nil {
		return nil
	}
	caller, err := s.opts.Authenticate(r.Request)
	switch {
	case errors.Is(err, ErrCannotAuthenticate):
		return err
	case err != nil:
		return problemf(http.StatusUnauthorized, "%v", err)
	case caller.ID == "":
		return problemf(http.StatusUnauthorized, "the request does not say who is calling")
	case access == admins && !caller.Admin:
		return problemf(http.StatusForbidden, "this route is for admins")
	case caller.User == nil:
		caller.User = map[string]string{"id": caller.ID}
	}
	r.caller = caller
	return nil
}

// start begins a run for the caller, within the limits and only on a thread
// that is theirs. Every run starts here.
func (s *server) start(r *request, agent *freshet.Agent, in freshet.Input) (*freshet.Run, error) {
	in.User, in.Header = r.caller.User, r.Header
	in.Terms.User, in.Terms.Restricted = r.caller.ID, !r.caller.Admin
	in.Terms.Limits = admit.Limits{Total: s.opts.Limits.MaxRuns, PerUser: s.opts.Limits.MaxRunsPerCaller}
	return s.rt.Start(r.Context(), agent, in)
}

// visible returns those of the threads that exist for the caller.
func (r *request) visible(threads *freshet.Threads) *freshet.Threads {
	if r.caller.Admin {
		return threads
	}
	return threads.OfUser(r.caller.ID)
}

// An identity is what callers are told of themselves.
type identity struct {
	ID    string            `json:"id,omitzero"`
	User  map[string]string `json:"user"`
	Admin bool              `json:"admin"`
	// Authenticated is false on a server that asks nobody who they are.
	Authenticated bool `json:"authenticated"`
}

func (s *server) whoAmI(w http.ResponseWriter, r *request) error {
	return writeJSON(w, http.StatusOK, identity{r.caller.ID, r.caller.User, r.caller.Admin, !s.isOpen()})
}
