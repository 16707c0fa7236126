package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/demo"
	"github.com/freshet-run/freshet/store"
)

func demoCommand(s *settings) *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See a run and try the server, on a scripted model; needs no key",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			listener, err := listen(addr)
			if err != nil {
				return err
			}
			defer listener.Close()
			folder, err := os.MkdirTemp("", "freshet-demo")
			if err != nil {
				return err
			}
			defer os.RemoveAll(folder)
			threads, err := store.Open(ctx, cmp.Or(s.store, "sqlite:"+filepath.Join(folder, "demo.db")))
			if err != nil {
				return err
			}
			defer threads.Close()

			agent := demo.Agent()
			logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			service := newService(listener, &freshet.Options{Store: threads, Agents: []*freshet.Agent{agent}, Logger: logger}, nil)

			fmt.Fprintf(out, "The model in this demo is scripted. The loop, the tools, the store and the server are real.\n\n> %s\n", demo.Prompt)
			run, err := service.rt.Start(ctx, agent, freshet.Input{Thread: "demo", Prompt: demo.Prompt})
			if err != nil {
				return err
			}
			if err := showText(ctx, run, out, out); err != nil {
				return err
			}
			fmt.Fprintf(out, `
Now serving at %[1]s until Ctrl-C. Try:
  curl -N %[1]s/v1/threads/demo/events
  curl %[1]s/v1/agents/support/runs -d '{"prompt": "Please refund order 7"}'

For a real model, set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, and:
  freshet run "Why is the sky blue?"
`, service.url)
			return service.run(ctx, time.Second)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", defaultAddr, "listen on `HOST:PORT`")
	return cmd
}
