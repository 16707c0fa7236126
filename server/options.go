package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/server/internal/front"
	"github.com/freshet-run/freshet/server/internal/rest"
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

	// Logger logs the failures that are the server's own. The default is slog's.
	Logger *slog.Logger
}

// A Caller is who sent a request.
type Caller struct {
	// ID is the user to whom the caller's threads belong. It is required, and no two
	// callers may share one.
	ID string
	// User is what tools learn of the caller, as {user.NAME}. It is stored with
	// each run. The default has only ID, as "id".
	User map[string]string
	// Admin sees everything in every thread, and may use the admin routes.
	Admin bool
}

// ErrCannotAuthenticate is for an [Options.Authenticate] that cannot tell who
// is calling, such as while an identity provider cannot be reached. The caller gets 503.
var ErrCannotAuthenticate = front.ErrCannotAuthenticate

// Defaults for the [Limits] on runs.
const (
	DefaultMaxRuns          = 10_000
	DefaultMaxRunsPerCaller = 5_000
)

// Limits bound what callers can ask of a handler. Zero means the default.
type Limits struct {
	// MaxBodyBytes bounds a request. The default, 64 MiB, leaves room for a
	// long conversation with attachments.
	MaxBodyBytes int64
	// MaxMessages bounds the messages in a request. The default is 50,000.
	MaxMessages int
	// MaxRuns bounds the runs that are going on or waiting for their thread,
	// background runs too. All of the runtime's runs count, whatever started them.
	// The default is 10,000, and 5,000 for one caller. Open requests may be twice as
	// many, and a hundred more.
	MaxRuns, MaxRunsPerCaller int
	// RequestsPerSecond bounds one caller's requests, a second's worth of which
	// may come at once. The default is 10,000.
	RequestsPerSecond int
}

func (l Limits) withDefaults() front.Limits {
	return front.Limits{
		MaxBodyBytes:      cmp.Or(l.MaxBodyBytes, 64<<20),
		MaxMessages:       cmp.Or(l.MaxMessages, 50_000),
		MaxRuns:           cmp.Or(l.MaxRuns, DefaultMaxRuns),
		MaxRunsPerCaller:  cmp.Or(l.MaxRunsPerCaller, DefaultMaxRunsPerCaller),
		RequestsPerSecond: cmp.Or(l.RequestsPerSecond, 10_000),
	}
}

// Inline makes the agents that requests define. Package config provides one.
type Inline interface {
	// Agent builds the named agent of a configuration in JSON, or its only one
	// for "". The error for a mistake in it matches [freshet.ErrInvalidInput].
	// release is called when the agent's run is over, and must not wait.
	Agent(ctx context.Context, config []byte, name string) (agent *freshet.Agent, release func(), err error)

	// Stores returns those that are open for such agents, by the names under
	// which admins can reach them with ?store=.
	Stores() map[string]thread.Store
}

// MediaURL returns a [freshet.Options.MediaURL] for a server with these options
// that callers reach at baseURL.
func (o *Options) MediaURL(baseURL string) func(freshet.Media) (string, error) {
	return func(media freshet.Media) (string, error) {
		return strings.TrimSuffix(baseURL, "/") + rest.ThreadURL(o.stores().Name(media.Store), media.ThreadID, "media", media.ID), nil
	}
}

func (o *Options) stores() front.Stores {
	stores := front.Stores{Named: o.Stores, Inline: func() map[string]thread.Store { return nil }}
	if o.Inline != nil {
		stores.Inline = o.Inline.Stores
	}
	return stores
}
