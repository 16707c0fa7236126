package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/demo"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/store"
	"github.com/freshet-run/freshet/webhook"
)

const demoNextSteps = `
Open the console at %s (Ctrl-C stops it).

For a real model, set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, and:
  freshet run "Why is the sky blue?"
  freshet serve
`

func demoCommand(s *settings) *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See a run and try the console, on a scripted model; needs no key",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := listen(cmp.Or(addr, defaultAddr), false)
			if err != nil && addr == "" {
				listener, err = listen("127.0.0.1:0", false)
			}
			if err != nil {
				return err
			}
			defer listener.Close()
			folder, err := os.MkdirTemp("", "freshet-demo")
			if err != nil {
				return err
			}
			defer os.RemoveAll(folder)
			threads, err := store.Open(cmd.Context(), cmp.Or(s.store, "sqlite:"+filepath.Join(folder, "demo.db")))
			if err != nil {
				return err
			}
			defer threads.Close()

			logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			return serveDemo(cmd.Context(), listener, &freshet.Options{Store: threads, Logger: logger}, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "", "listen on `HOST:PORT` (default "+defaultAddr+", or a free port)")
	return cmd
}

// serveDemo shows one run in the terminal, and then serves until ctx ends.
func serveDemo(ctx context.Context, listener net.Listener, opts *freshet.Options, out io.Writer) error {
	// The receiver outlives ctx, because deliveries go on while the service shuts down.
	receiving, stopReceiver := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReceiver()
	hook, err := startDemoWebhook(receiving, opts.Logger)
	if err != nil {
		return err
	}
	opts.Agents, err = demo.Agents(hook)
	if err != nil {
		return err
	}
	service := newService(listener, opts, &serviceOptions{api: server.Options{Welcome: demo.Welcome()}})

	fmt.Fprintf(out, "The model in this demo is scripted. The loop, the tools, the store, the webhook and the server are real.\n\n> %s\n", demo.Prompt)
	run, err := service.rt.Start(ctx, opts.Agents[0], freshet.Input{Thread: "demo", Prompt: demo.Prompt})
	if err != nil {
		return err
	}
	if err := showText(ctx, run, out, out); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nA webhook delivered %d signed events of that run to a receiver in this process.\n", hook.Wait(ctx, run).EventsDelivered)
	fmt.Fprintf(out, demoNextSteps, service.url)
	return service.run(ctx, time.Second)
}

// startDemoWebhook returns a webhook to a receiver on this machine, which checks signatures
// and runs until ctx ends.
func startDemoWebhook(ctx context.Context, logger *slog.Logger) (*webhook.Webhook, error) {
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	r, err := newReceiver(io.Discard, secret)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() { _ = r.serve(ctx, listener) }() // a failure shows as undelivered events
	return webhook.New("http://"+listener.Addr().String()+"/events", &webhook.Options{Secret: secret, Logger: logger})
}
