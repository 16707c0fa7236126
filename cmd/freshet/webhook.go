package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/terminal"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

func webhookCommand(s *settings) *cobra.Command {
	var agent string
	var asJSON bool
	test := &cobra.Command{
		Use:   "test",
		Short: "Post an empty batch to an agent's webhook, and say what came of it",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return testWebhook(cmd, s, agent, asJSON) },
	}
	test.Flags().StringVar(&agent, "agent", "", "the `NAME` of the agent, if there are several")
	redeliver := &cobra.Command{
		Use:   "redeliver",
		Short: "Send now what was not delivered",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return redeliverWebhooks(cmd, s, agent, asJSON) },
	}
	redeliver.Flags().StringVar(&agent, "agent", "", "only for the agent of this `NAME`")
	for _, cmd := range []*cobra.Command{test, redeliver} {
		cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	}
	return groupCommand("webhook", "Test, receive and resend webhooks", test, listenCommand(s), redeliver)
}

func testWebhook(cmd *cobra.Command, s *settings, agent string, asJSON bool) error {
	cfg, err := s.loadFile()
	if err == nil && agent == "" {
		agent, err = cfg.DefaultAgent()
	}
	if err != nil {
		return err
	}
	hook, err := cfg.Webhook(agent)
	if err != nil {
		return err
	}
	result := hook.Test(cmd.Context())
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), result)
	} else if result.OK {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The webhook works: %s in %d ms.\n", result.Message, result.DurationMs)
	}
	if !result.OK {
		return fmt.Errorf("the webhook failed (%s): %s", result.Outcome, result.Message)
	}
	return err
}

// webhookAgents returns the named agent, or all that have a webhook, with only
// their names, webhooks and stores: these need no model and no key. It adds the
// stores that it opens to stores.
func webhookAgents(ctx context.Context, cfg *config.Config, only string, stores map[string]thread.Store) (agents []*freshet.Agent, err error) {
	names := []string{only}
	if only == "" {
		names = slices.DeleteFunc(cfg.AgentNames(), func(name string) bool { return !cfg.HasWebhook(name) })
	}
	if len(names) == 0 {
		return nil, usagef("no agent has a webhook")
	}
	for _, name := range names {
		hook, err := cfg.Webhook(name)
		if err != nil {
			return nil, err
		}
		place := cfg.StoreName(name)
		if stores[place] == nil {
			store, err := cfg.OpenStore(ctx, place)
			if err != nil {
				return nil, err
			}
			stores[place] = store
		}
		agents = append(agents, &freshet.Agent{Name: name, Observer: hook, Store: stores[place]})
	}
	return agents, nil
}

func redeliverWebhooks(cmd *cobra.Command, s *settings, agent string, asJSON bool) error {
	cfg, err := s.loadFile()
	if err != nil {
		return err
	}
	ctx, out, stores := cmd.Context(), cmd.OutOrStdout(), map[string]thread.Store{}
	defer func() {
		for _, store := range stores {
			store.Close()
		}
	}()
	agents, err := webhookAgents(ctx, cfg, agent, stores)
	if err != nil {
		return err
	}
	rt := freshet.New(&freshet.Options{Agents: agents})
	defer closeWebhooks(ctx, rt)
	reports, err := webhook.Redeliver(ctx, rt)

	left := 0
	for _, report := range reports {
		if report.Status != "delivered" {
			left++
		}
		if !asJSON {
			describeDelivery(out, "", report)
		}
	}
	if asJSON {
		err = errors.Join(err, printJSON(out, map[string]any{"runs": reports}))
	} else if len(reports) == 0 && err == nil {
		fmt.Fprintln(out, "Nothing is waiting.")
	}
	if left > 0 && err == nil {
		return fmt.Errorf("%d of %d runs are not delivered yet", left, len(reports))
	}
	return err
}

func describeDelivery(w io.Writer, prefix string, r *freshet.Streaming) {
	fmt.Fprintf(w, "%sthread %s, run %s: %d events delivered, %d pending (%s)\n",
		prefix, terminal.Line(r.ThreadID, 80), terminal.Line(r.RunID, 80), r.EventsDelivered, r.EventsPending, r.Status)
}

// closeWebhooks waits briefly for deliveries, and leaves the rest in the store.
func closeWebhooks(ctx context.Context, rt *freshet.Runtime) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = webhook.Close(ctx, rt) // its only error is the timeout
}
