package server

import (
	"context"
	"net/http"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/webhook"
)

// redeliveryPatience is how long a request waits for deliveries, which go on
// after it. It is below the timeout of common proxies.
const redeliveryPatience = 30 * time.Second

type deliveryList struct {
	Deliveries []*freshet.Streaming `json:"deliveries"`
}

func testWebhook(w http.ResponseWriter, r *request, agent *freshet.Agent) error {
	hook, ok := agent.Observer.(*webhook.Webhook)
	if !ok {
		return problemf(http.StatusNotFound, "agent %q has no webhook", agent.Name)
	}
	return writeJSON(w, http.StatusOK, hook.Test(r.Context()))
}

// awaitDelivery waits for a run's end, and then up to patience for its webhook.
func awaitDelivery(r *request, agent *freshet.Agent, run *freshet.Run, patience time.Duration) {
	if hook, ok := agent.Observer.(*webhook.Webhook); ok && patience > 0 {
		_, _ = run.Wait(r.Context()) // the caller reads the result afterwards
		ctx, cancel := context.WithTimeout(r.Context(), min(patience, redeliveryPatience))
		defer cancel()
		hook.Wait(ctx, run)
	}
}

func (s *server) redeliver(w http.ResponseWriter, r *request) error {
	ctx, cancel := context.WithTimeout(r.Context(), redeliveryPatience)
	defer cancel()
	deliveries, err := webhook.Redeliver(ctx, s.rt)
	if err != nil && ctx.Err() == nil {
		return err
	}
	return writeJSON(w, http.StatusOK, deliveryList{deliveries})
}

func listDeliveries(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	whole, err := threads.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	var list deliveryList
	for _, result := range whole.Runs {
		if result.Streaming != nil {
			list.Deliveries = append(list.Deliveries, result.Streaming)
		}
	}
	return writeJSON(w, http.StatusOK, list)
}
