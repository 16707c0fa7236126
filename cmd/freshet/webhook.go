package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/terminal"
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
		Long:  "Send now what was not delivered. For an agent with a store of its own, give that store's name as --store.",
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
// their names and webhooks: these need no model and no key.
func webhookAgents(cfg *config.Config, name string) (agents []*freshet.Agent, err error) {
	names := cfg.AgentNames()
	if name != "" {
		names = []string{name}
	}
	for _, each := range names {
		hook, err := cfg.Webhook(each)
		switch {
		case err == nil:
			agents = append(agents, &freshet.Agent{Name: each, Observer: hook})
		case len(names) == 1 || !strings.HasSuffix(err.Error(), "has no webhook"):
			return nil, err
		}
	}
	if len(agents) == 0 {
		return nil, usagef("no agent has a webhook")
	}
	return agents, nil
}

func redeliverWebhooks(cmd *cobra.Command, s *settings, agent string, asJSON bool) error {
	cfg, err := (&settings{file: s.file}).loadFile()
	if err != nil {
		return err
	}
	agents, err := webhookAgents(cfg, agent)
	if err != nil {
		return err
	}
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	store, err := s.openStore(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	rt := freshet.New(&freshet.Options{Store: store, Agents: agents})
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
		fmt.Fprintln(out, "Nothing is waiting in this store. If an agent has a store of its own, add --store NAME.")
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

// closeWebhooks gives deliveries a moment, and leaves the rest in the store.
func closeWebhooks(ctx context.Context, rt *freshet.Runtime) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deliveryMoment)
	defer cancel()
	_ = webhook.Close(ctx, rt) // its only error is that the moment has passed
}
