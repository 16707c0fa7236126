package server

import (
	"context"
	"net/http"
	"sync"
	"time"
)

type status struct {
	Status string `json:"status"`
}

func health(w http.ResponseWriter, _ *request) error {
	return writeJSON(w, http.StatusOK, status{"ok"})
}

// A probe remembers its answer for a moment: anyone may ask, and that must not
// become load on the store.
type probe struct {
	mu    sync.Mutex
	until time.Time
	err   error
}

func (s *server) ready(w http.ResponseWriter, r *request) error {
	const patience, memory = 2 * time.Second, 250 * time.Millisecond
	p := &s.probe
	p.mu.Lock()
	if time.Now().After(p.until) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), patience)
		err := s.rt.Ready(ctx)
		cancel()
		if err != nil && p.err == nil {
			s.opts.Logger.Warn("not ready", "error", err)
		}
		p.err, p.until = err, time.Now().Add(memory)
	}
	err := p.err
	p.mu.Unlock()
	if err != nil {
		return problemf(http.StatusServiceUnavailable, "the server is shutting down, or its store does not answer")
	}
	return health(w, r)
}

func (s *server) metrics(w http.ResponseWriter, r *request) error {
	if s.opts.Metrics == nil {
		return problemf(http.StatusNotFound, "this server keeps no metrics")
	}
	s.opts.Metrics.ServeHTTP(w, r.Request)
	return nil
}
