package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/server/internal/front"
)

type status struct {
	Status string `json:"status"`
}

func health(r *front.Request) error {
	return r.WriteJSON(http.StatusOK, status{"ok"})
}

// A readiness answers /readyz. It reuses each check for a moment, because anyone may
// ask, and that must not become load on the store.
type readiness struct {
	rt *freshet.Runtime

	mu    sync.Mutex // held during a check, so that those who ask meanwhile share it
	until time.Time
	err   error
}

func (p *readiness) serve(r *front.Request) error {
	const timeout, validFor = 2 * time.Second, 250 * time.Millisecond
	p.mu.Lock()
	if time.Now().After(p.until) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), timeout)
		err := p.rt.Ready(ctx)
		cancel()
		if err != nil && p.err == nil {
			r.Logger().Warn("not ready", "error", err)
		}
		p.err, p.until = err, time.Now().Add(validFor)
	}
	err := p.err
	p.mu.Unlock()
	if err != nil {
		return front.Problemf(http.StatusServiceUnavailable, "the server is shutting down, or its store does not answer")
	}
	return health(r)
}

func (o *Options) metrics(r *front.Request) error {
	if o.Metrics == nil {
		return front.Problemf(http.StatusNotFound, "this server keeps no metrics")
	}
	o.Metrics.ServeHTTP(r.Writer, r.Request)
	return nil
}
