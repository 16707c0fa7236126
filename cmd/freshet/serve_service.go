package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/telemetry/metrics"
	"github.com/freshet-run/freshet/webhook"
)

// A service is a runtime behind an HTTP server.
type service struct {
	rt       *freshet.Runtime
	url      string
	listener net.Listener
	http     *http.Server
	logger   *slog.Logger
	inline   *config.Inline // nil if requests cannot define agents
	chores   func(context.Context, *freshet.Runtime)
}

// serviceOptions are what a configuration adds to a service.
type serviceOptions struct {
	config.Server
	api    server.Options
	inline *config.Inline
}

// newService returns a service that is not running yet. It changes opts and more.
func newService(listener net.Listener, opts *freshet.Options, more *serviceOptions) *service {
	s := &service{listener: listener, url: "http://" + listener.Addr().String(), logger: opts.Logger, inline: more.inline, chores: webhook.Maintain}
	api, limits, counts := &more.api, more.Limits, metrics.New()
	api.Logger, api.CORS = opts.Logger, more.CORS
	api.Limits = server.Limits{
		MaxBodyBytes: limits.MaxBodyBytes, MaxMessages: limits.MaxMessages,
		MaxRuns: limits.MaxRuns, MaxRunsPerCaller: limits.MaxRunsPerCaller, RequestsPerSecond: limits.RequestsPerSecond,
	}
	if s.inline != nil {
		api.Inline = s.inline
	}
	// A caller cannot use an address such as 0.0.0.0, so with one of those, links are only paths.
	if more.PublicURL == "" && server.IsLoopback(listener.Addr().String()) {
		more.PublicURL = s.url
	}
	opts.MediaURL, opts.Stores = api.MediaURL(more.PublicURL), slices.Collect(maps.Values(api.Stores))
	opts.Monitors = append(opts.Monitors, counts, runLog{opts.Logger})
	opts.MaxRuns, opts.MaxRunsPerUser = cmp.Or(limits.MaxRuns, server.DefaultMaxRuns), cmp.Or(limits.MaxRunsPerCaller, server.DefaultMaxRunsPerCaller)
	s.rt = freshet.New(opts)
	api.Metrics = counts.Handler(s.rt)
	s.http = &http.Server{
		Handler:           server.New(s.rt, api),
		ReadHeaderTimeout: cmp.Or(limits.HeaderTimeout, 10*time.Second),
		ReadTimeout:       cmp.Or(limits.BodyTimeout, 5*time.Minute),
		IdleTimeout:       cmp.Or(limits.IdleTimeout, 2*time.Minute),
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(opts.Logger.Handler(), slog.LevelWarn),
	}
	return s
}

// run serves until ctx ends, and then releases its runs to other processes.
func (s *service) run(ctx context.Context, drainTimeout time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group sync.WaitGroup
	var failure error
	group.Go(func() { s.rt.Maintain(ctx) })
	group.Go(func() { s.chores(ctx, s.rt) })
	if s.inline != nil {
		group.Go(func() { s.recoverInline(ctx) })
	}
	group.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			failure = err
		}
		stop()
	})
	<-ctx.Done()

	s.logger.Info("shutting down")
	after := context.WithoutCancel(ctx)
	drain, cancel := context.WithTimeout(after, drainTimeout)
	defer cancel()
	if s.rt.Shutdown(drain) != nil {
		s.logger.Warn("tools were still running after drainTimeout, and were cut off")
	}
	group.Go(func() { closeWebhooks(ctx, s.rt) })
	// Every stream has had its last event, so only slow readers are left.
	closing, cancel := context.WithTimeout(after, time.Second)
	defer cancel()
	if s.http.Shutdown(closing) != nil {
		_ = s.http.Close() // its only error is the listener's, which is closed
	}
	if s.inline != nil {
		s.inline.Close(drain) // no other process can deliver to their webhooks
	}
	group.Wait()
	return failure
}

// recoverInline ends the runs that a crash left open in the stores of requests,
// which can be reached only once a request has brought their URL again.
func (s *service) recoverInline(ctx context.Context) {
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		stores := slices.Collect(maps.Values(s.inline.Stores()))
		if len(stores) == 0 {
			continue
		}
		if _, err := s.rt.Recover(ctx, stores...); err != nil && ctx.Err() == nil {
			s.logger.Debug("recovering runs in a request's store failed", "error", err) // the store belongs to the caller
		}
	}
}
