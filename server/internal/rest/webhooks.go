package rest

import (
	"context"
	"net/http"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/server/internal/front"
	"github.com/freshet-run/freshet/webhook"
)

type deliveryList struct {
	Deliveries []*freshet.Streaming `json:"deliveries"`
}

func testWebhook(r *front.Request, agent *freshet.Agent) error {
	hook := webhook.Of(agent)
	if hook == nil {
		return front.Problemf(http.StatusNotFound, "agent %q has no webhook", agent.Name)
	}
	return r.WriteJSON(http.StatusOK, hook.Test(r.Context()))
}

func (c *Codec) redeliver(r *front.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), front.WebhookTimeout)
	defer cancel()
	deliveries, err := c.Redeliver(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	return r.WriteJSON(http.StatusOK, deliveryList{deliveries})
}

func listDeliveries(r *front.Request, threads *front.Threads) error {
	whole, err := threads.Get(r.PathValue("id"))
	if err != nil {
		return err
	}
	var list deliveryList
	for _, result := range whole.Runs {
		if result.Streaming != nil {
			list.Deliveries = append(list.Deliveries, result.Streaming)
		}
	}
	return r.WriteJSON(http.StatusOK, list)
}
