package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

const defaultAddr = "127.0.0.1:8787"

func serveCommand(s *settings) *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the agents over HTTP",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			listener, err := listen(addr)
			if err != nil {
				return err
			}
			defer listener.Close()
			setup, err := cfg.Open(cmd.Context())
			if err != nil {
				return err
			}
			defer setup.Close()

			logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			service := newService(listener, runtimeOptions(cfg, setup, logger), setup.Stores)
			for _, agent := range setup.Agents {
				logger.Info("serving", "agent", agent.Name, "url", service.url+"/v1/agents/"+url.PathEscape(agent.Name)+"/agui")
			}
			return service.run(cmd.Context(), cfg.Server.DrainTimeout)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", defaultAddr, "listen on `HOST:PORT`")
	cmd.Flags().StringVar(&s.model, "model", "", "use this `PROVIDER/MODEL` instead of the configured ones")
	return cmd
}

func listen(addr string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, usagef("--addr must be HOST:PORT, such as %s", defaultAddr)
	}
	if !server.IsLoopback(addr) {
		return nil, usagef("the server has no authentication, so it listens only on this machine: use --addr %s", defaultAddr)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --addr", err)
	}
	return listener, nil
}

// A service is a runtime behind an HTTP server.
type service struct {
	rt       *freshet.Runtime
	url      string
	listener net.Listener
	http     *http.Server
	logger   *slog.Logger
}

func newService(listener net.Listener, opts *freshet.Options, stores map[string]thread.Store) *service {
	s := &service{listener: listener, url: "http://" + listener.Addr().String(), logger: opts.Logger}
	api := &server.Options{Stores: stores, Logger: opts.Logger}
	opts.MediaURL = api.MediaURL(s.url)
	s.rt = freshet.New(opts)
	s.http = &http.Server{
		Handler:           server.New(s.rt, api),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(opts.Logger.Handler(), slog.LevelWarn),
	}
	return s
}

// run serves until ctx ends, and then hands its runs over.
func (s *service) run(ctx context.Context, drainTimeout time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group sync.WaitGroup
	var failure error
	group.Go(func() { s.rt.Maintain(ctx) })
	group.Go(func() { webhook.Maintain(ctx, s.rt) })
	group.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			failure = err
		}
		stop()
	})
	<-ctx.Done()

	s.logger.Info("shutting down")
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if s.rt.Shutdown(drain) != nil {
		s.logger.Warn("tools were still running after drainTimeout, and were cut off")
	}
	group.Go(func() { closeWebhooks(ctx, s.rt) })
	// Every stream has had its last event, so only slow readers are left.
	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if s.http.Shutdown(farewell) != nil {
		_ = s.http.Close() // its only error is the listener's, which is closed
	}
	group.Wait()
	return failure
}
