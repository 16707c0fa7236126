// Package server serves a runtime's agents over HTTP: AG-UI streams, plain
// runs, and threads. [New] is the whole API, and [AGUI] is one agent's AG-UI
// endpoint for a mux of your own.
//
// A thread belongs to the [Caller] who made it. Callers who are not admins see
// only their own threads, and in them no hidden tool's arguments or results,
// no system prompt, no webhook URL, no cause of a failure and none of a
// provider's own words in a notice.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"

	"github.com/freshet-run/freshet"
	aguicodec "github.com/freshet-run/freshet/server/internal/agui"
	"github.com/freshet-run/freshet/server/internal/copilotkit"
	"github.com/freshet-run/freshet/server/internal/front"
	"github.com/freshet-run/freshet/server/internal/rest"
	"github.com/freshet-run/freshet/webhook"
)

// New returns the HTTP API for the agents of rt. opts may be nil.
//
// Without [Options.Authenticate] every caller is an admin, so it answers only
// requests that are made on this machine and not by another site's page.
func New(rt *freshet.Runtime, opts *Options) http.Handler {
	o := *cmp.Or(opts, &Options{})
	return o.newFront(rt, false).Mux(o.routes(rt))
}

// AGUI returns one agent's AG-UI endpoint. opts may be nil.
//
// [Options.Authenticate] is where your program says who is calling. Without it
// all callers are one anonymous end user, and whoever knows a thread's id can
// continue it.
func AGUI(rt *freshet.Runtime, agent *freshet.Agent, opts *Options) http.Handler {
	return cmp.Or(opts, &Options{}).newFront(rt, true).Endpoint(func(r *front.Request) error { return aguicodec.Run(r, agent) })
}

// IsLoopback reports whether a host, with or without a port, can only mean this machine.
func IsLoopback(host string) bool { return front.IsLoopback(host) }

func (o *Options) newFront(rt *freshet.Runtime, mounted bool) *front.Front {
	config := front.Config{
		Origins: o.CORS, Limits: o.Limits.withDefaults(), Stores: o.stores(), Logger: cmp.Or(o.Logger, slog.Default()), Mounted: mounted,
	}
	if authenticate := o.Authenticate; authenticate != nil {
		config.Authenticate = func(r *http.Request) (front.Caller, error) {
			caller, err := authenticate(r)
			return front.Caller(caller), err
		}
	}
	return front.New(rt, config)
}

// routes returns the server's own routes, and those of every codec.
func (o *Options) routes(rt *freshet.Runtime) []front.Route {
	api := &rest.Codec{Redeliver: func(ctx context.Context) ([]*freshet.Streaming, error) { return webhook.Redeliver(ctx, rt) }}
	if o.Inline != nil {
		api.BuildAgent = o.Inline.Agent
	}
	return slices.Concat(api.Routes(), aguicodec.Routes(), copilotkit.Routes(), []front.Route{
		{Pattern: "GET /healthz", Access: front.Anyone, Handle: health,
			ID: "health", Summary: "Tell that the process is up", Answer: status{}},
		{Pattern: "GET /readyz", Access: front.Anyone, Handle: (&readiness{rt: rt}).serve,
			ID: "ready", Summary: "Tell whether the server can take runs", Answer: status{}},
		{Pattern: "GET /openapi.json", Access: front.Anyone, Handle: openAPI(func() []front.Route { return o.routes(rt) }),
			ID: "describe", Summary: "Get this document", Media: "application/json"},
		{Pattern: "GET /metrics", Access: front.Admins, Handle: o.metrics,
			ID: "metrics", Summary: "Get Prometheus metrics", Media: "text/plain"},
		{Pattern: "GET /{$}", Access: front.Anyone, Handle: consoleFile},
		{Pattern: "GET /console/{file}", Access: front.Anyone, Handle: consoleFile},
		{Pattern: "GET /console/welcome", Handle: o.welcome},
	})
}
