package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/server/auth"
	"github.com/freshet-run/freshet/telemetry/tracing"
)

const defaultAddr = "127.0.0.1:8787"

func serveCommand(s *settings) *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the agents over HTTP",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Webhooks get their logger while the file is read, so it is replaced in place afterwards.
			s.logger = newLogger(cmd.ErrOrStderr(), config.Log{})
			cfg, err := s.load()
			if err != nil {
				return err
			}
			*s.logger = *newLogger(cmd.ErrOrStderr(), cfg.Server.Log)
			return serve(cmd.Context(), addr, cfg, s.logger)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", defaultAddr, "listen on `HOST:PORT`")
	cmd.Flags().StringVar(&s.model, "model", "", "use this `PROVIDER/MODEL` instead of the configured ones")
	return cmd
}

func serve(ctx context.Context, addr string, cfg *config.Config, logger *slog.Logger) error {
	listener, err := listen(addr, cfg.Server.HasAuth())
	if err != nil {
		return err
	}
	defer listener.Close()
	setup, err := cfg.Open(ctx)
	if err != nil {
		return err
	}
	defer setup.Close()

	more := &serviceOptions{Server: cfg.Server, inline: cfg.Inline(setup, &config.Options{Logger: logger})}
	more.api.Stores = setup.Stores
	more.api.Authenticate, err = authenticator(ctx, cfg.Server, logger)
	if err != nil {
		return err
	}
	tracer, stopTracing, err := startTracing(ctx, logger)
	if err != nil {
		return err
	}
	defer stopTracing()
	opts := runtimeOptions(cfg, setup, logger)
	if tracer != nil {
		opts.Monitors = append(opts.Monitors, tracer)
	}
	chores := joinCluster(ctx, cfg.StoreURL(), opts)
	service := newService(listener, opts, more)
	service.chores = chores
	if tracer != nil {
		service.http.Handler = tracing.Continue(service.http.Handler)
	}
	for _, agent := range setup.Agents {
		logger.Info("serving", "agent", agent.Name, "url", service.url+"/v1/agents/"+url.PathEscape(agent.Name)+"/agui")
	}
	return service.run(ctx, cfg.Server.DrainTimeout)
}

// authenticator returns nil for a server without authentication.
func authenticator(ctx context.Context, settings config.Server, logger *slog.Logger) (func(*http.Request) (server.Caller, error), error) {
	if !settings.HasAuth() {
		return nil, nil
	}
	opts := &auth.Options{JWT: (*auth.JWT)(settings.JWT), Logger: logger}
	for _, key := range settings.APIKeys {
		opts.Keys = append(opts.Keys, auth.Key(key))
	}
	bearer, err := auth.New(ctx, opts)
	if err != nil {
		return nil, usagef("server.%w", err)
	}
	return bearer.Authenticate, nil
}

// listen opens a server's address. Without authentication that must be on this machine.
func listen(addr string, hasAuth bool) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, usagef("--addr must be HOST:PORT, such as %s", defaultAddr)
	}
	if !hasAuth && !server.IsLoopback(addr) {
		return nil, usagef("the server has no authentication, so it listens only on this machine: use --addr %s, "+
			`or add to the configuration: server: {apiKeys: [{name: admin, key: "${FRESHET_API_KEY}", admin: true}]}`, defaultAddr)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --addr", err)
	}
	return listener, nil
}
