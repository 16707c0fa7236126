// Package server serves a runtime's agents over HTTP: AG-UI streams, plain
// runs, and threads. [New] is the whole API, and [AGUI] is one agent's AG-UI
// endpoint for a mux of your own.
//
// A thread belongs to the [Caller] who made it. Callers who are not admins see
// only their own threads, and in them no hidden tool's arguments or results,
// no system prompt, no webhook URL and no cause of a failure.
package server

import (
	"cmp"
	"log/slog"
	"net/http"

	"github.com/rs/cors"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/provider/relay"
	"github.com/freshet-run/freshet/thread"
)

// Options configure a handler.
type Options struct {
	// Authenticate says who sent a request. Package auth has one for API keys
	// and JWTs. Its error is shown to the sender, with status 401, unless it
	// matches [ErrCannotAuthenticate].
	Authenticate func(*http.Request) (Caller, error)
	// CORS lists the origins whose pages may call, such as
	// "http://localhost:3000". With Authenticate, one may hold a "*".
	CORS   []string
	Limits Limits

	// Stores are those that thread routes can name with ?store=.
	Stores map[string]thread.Store
	// Inline serves POST /v1/runs, and Metrics GET /metrics. Without them those
	// routes answer 404.
	Inline  Inline
	Metrics http.Handler

	// Welcome is what the console shows before the first message.
	Welcome Welcome

	// Logger hears of failures that are the server's own. The default is slog's.
	Logger *slog.Logger
}

type server struct {
	rt      *freshet.Runtime
	opts    Options
	mounted bool // it is only an AG-UI endpoint, in someone else's server
	gate    *gate
	probe   probe
	relays  relay.Hub
}

func newServer(rt *freshet.Runtime, opts *Options) *server {
	s := &server{rt: rt, opts: *cmp.Or(opts, &Options{})}
	s.opts.Limits = s.opts.Limits.withDefaults()
	s.opts.Logger = cmp.Or(s.opts.Logger, slog.Default())
	s.gate = newGate(s.opts.Limits)
	return s
}

// New returns the HTTP API for the agents of rt. opts may be nil.
//
// Without [Options.Authenticate] every caller is an admin, so it answers only
// requests that are made on this machine and not by another site's page.
func New(rt *freshet.Runtime, opts *Options) http.Handler {
	s := newServer(rt, opts)
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.Handle(route.method+" "+route.path, s.serve(route.access, route.handle))
	}
	mux.Handle("/", s.serve(anyone, unknownRoute(mux)))
	return s.withCORS(hideSlashes(mux))
}

// AGUI returns one agent's AG-UI endpoint. opts may be nil.
//
// [Options.Authenticate] is where your program says who is calling. Without it
// all callers are one anonymous end user, and whoever knows a thread's id can
// continue it.
func AGUI(rt *freshet.Runtime, agent *freshet.Agent, opts *Options) http.Handler {
	s := newServer(rt, opts)
	s.mounted = true
	return s.withCORS(s.serve(users, func(w http.ResponseWriter, r *request) error {
		if r.Method != http.MethodPost {
			return wrongMethod(w, http.MethodPost)
		}
		return s.runAGUI(w, r, agent)
	}))
}

// serve puts a handler behind the checks that all requests pass.
func (s *server) serve(access access, handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, sent *http.Request) {
		r := &request{Request: sent}
		restoreSlashes(sent)
		err := s.admit(r, access)
		if err == nil && access != anyone {
			if err = s.gate.enter(r.caller.ID, requests); err == nil {
				defer s.gate.leave(r.caller.ID, requests)
			}
		}
		if err == nil {
			err = handle(w, r)
		}
		if err != nil {
			s.writeProblem(w, r, err)
		}
	})
}

func (s *server) withCORS(next http.Handler) http.Handler {
	if len(s.opts.CORS) == 0 {
		return next
	}
	opts := cors.Options{
		AllowedOrigins: s.opts.CORS,
		AllowedMethods: methods,
		AllowedHeaders: []string{"*"}, // tools may forward any
		ExposedHeaders: []string{"Location", "Retry-After"},
		MaxAge:         600,
	}
	if s.isOpen() {
		opts.AllowOriginFunc = s.listsOrigin
	}
	return cors.New(opts).Handler(next)
}
