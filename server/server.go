// Package server serves a runtime's agents over HTTP: AG-UI streams, plain
// runs, and threads. [New] is the whole API, and [AGUI] is one agent's AG-UI
// endpoint for a mux of your own.
package server

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/thread"
)

// DefaultMaxBodyBytes leaves room for a long conversation with attachments.
const DefaultMaxBodyBytes = 64 << 20

// Options configure a handler.
type Options struct {
	// Stores are those that thread routes can name with ?store=.
	Stores map[string]thread.Store
	// MaxBodyBytes bounds a request. The default is [DefaultMaxBodyBytes].
	MaxBodyBytes int64
	// Logger hears of failures that are the server's own. The default is slog's.
	Logger *slog.Logger
}

type server struct {
	rt   *freshet.Runtime
	opts Options
}

func newServer(rt *freshet.Runtime, opts *Options) *server {
	s := &server{rt: rt}
	if opts != nil {
		s.opts = *opts
	}
	s.opts.MaxBodyBytes = cmp.Or(s.opts.MaxBodyBytes, DefaultMaxBodyBytes)
	s.opts.Logger = cmp.Or(s.opts.Logger, slog.Default())
	return s
}

// New returns the HTTP API for the agents of rt. It has no authentication, so
// it answers only requests that are addressed to the loopback interface and do
// not come from another site's page. opts may be nil.
func New(rt *freshet.Runtime, opts *Options) http.Handler {
	s := newServer(rt, opts)
	mux := http.NewServeMux()
	for pattern, route := range map[string]route{
		"GET /healthz":                         s.health,
		"GET /v1/agents":                       s.listAgents,
		"POST /v1/agents/{agent}/agui":         s.withAgent(s.runAGUI),
		"POST /v1/agents/{agent}/runs":         s.withAgent(s.runPlain),
		"GET /v1/threads":                      s.withThreads(s.listThreads),
		"GET /v1/threads/{id}":                 s.withThreads(s.getThread),
		"DELETE /v1/threads/{id}":              s.withThreads(s.deleteThread),
		"GET /v1/threads/{id}/runs/{runId}":    s.withThreads(s.getRun),
		"GET /v1/threads/{id}/media/{mediaId}": s.withThreads(s.getMedia),
		"GET /v1/threads/{id}/events":          s.withThreads(s.rejoin),
		"POST /v1/threads/{id}/events":         s.withThreads(s.rejoin),
		"POST /v1/threads/{id}/cancel":         s.withThreads(s.cancel),
		"/":                                    unknownRoute(mux),
	} {
		mux.Handle(pattern, s.handler(loopbackOnly(route)))
	}
	return mux
}

// AGUI returns one agent's AG-UI endpoint. It does not ask who is calling:
// mount it behind your own authentication. opts may be nil.
func AGUI(rt *freshet.Runtime, agent *freshet.Agent, opts *Options) http.Handler {
	s := newServer(rt, opts)
	return s.handler(func(w http.ResponseWriter, r *http.Request) error {
		if r.Method != http.MethodPost {
			return wrongMethod(w, http.MethodPost)
		}
		return s.runAGUI(w, r, agent)
	})
}

// A route is a handler that may leave its failure to the server to report.
type route func(http.ResponseWriter, *http.Request) error

func (s *server) handler(route route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := route(w, r); err != nil {
			s.writeProblem(w, r, err)
		}
	})
}

func (s *server) withAgent(next func(http.ResponseWriter, *http.Request, *freshet.Agent) error) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		agent := s.rt.Agent(r.PathValue("agent"))
		if agent == nil {
			return problemf(http.StatusNotFound, "there is no agent named %q; GET /v1/agents lists them", r.PathValue("agent"))
		}
		return next(w, r, agent)
	}
}

func unknownRoute(mux *http.ServeMux) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			probe := *r
			probe.Method = method
			if _, pattern := mux.Handler(&probe); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allowed != nil {
			return wrongMethod(w, allowed...)
		}
		return problemf(http.StatusNotFound, "there is no route %s", r.URL.Path)
	}
}

func wrongMethod(w http.ResponseWriter, allowed ...string) error {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return problemf(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (s *server) listAgents(w http.ResponseWriter, r *http.Request) error {
	type summary struct {
		Name        string             `json:"name"`
		Description string             `json:"description"`
		Model       string             `json:"model"`
		Tools       []freshet.ToolInfo `json:"tools"`
	}
	var page struct {
		Agents     []summary `json:"agents"`
		NextCursor string    `json:"nextCursor,omitzero"`
	}
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	cursor := r.URL.Query().Get("cursor")
	if cursor != "" && s.rt.Agent(cursor) == nil {
		return thread.ErrBadCursor
	}
	for _, agent := range s.rt.Agents() {
		if cursor != "" && agent.Name != cursor {
			continue
		}
		if cursor = ""; len(page.Agents) == limit {
			page.NextCursor = agent.Name
			break
		}
		item := summary{Name: agent.Name, Description: agent.Description, Model: agent.Model.Info().String()}
		for _, t := range agent.Tools {
			item.Tools = append(item.Tools, freshet.ToolInfo{Name: t.Name, Description: t.Description})
		}
		page.Agents = append(page.Agents, item)
	}
	return writeJSON(w, http.StatusOK, page)
}
