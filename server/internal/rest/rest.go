// Package rest is the codec of Freshet's own JSON API: plain runs, inline agents, threads
// and webhooks.
package rest

import (
	"context"
	"net/http"
	"strconv"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/provider/relay"
	"github.com/freshet-run/freshet/server/internal/front"
	"github.com/freshet-run/freshet/webhook"
)

// A Codec serves the routes. It must not be copied after its first use.
type Codec struct {
	// BuildAgent makes the agent that a request defines. If it is nil, none may.
	BuildAgent func(ctx context.Context, config []byte, name string) (agent *freshet.Agent, release func(), err error)
	// Redeliver tries every undelivered outbox of the runtime's webhooks.
	Redeliver func(context.Context) ([]*freshet.Streaming, error)

	relays relay.Hub
}

// Routes returns the routes under /v1 that are not AG-UI's.
func (c *Codec) Routes() []front.Route {
	return []front.Route{
		{Pattern: "GET /v1/me", Handle: whoAmI,
			ID: "whoAmI", Summary: "Tell who the caller is", Answer: identity{}},
		{Pattern: "GET /v1/agents", Handle: listAgents,
			ID: "listAgents", Summary: "List the agents", Params: "limit cursor", Answer: agentPage{}},
		{Pattern: "POST /v1/agents/{agent}/runs", Handle: front.WithAgent(runPlain),
			ID: "run", Summary: "Run an agent", Params: "Idempotency-Key", Body: runRequest{}, Answer: freshet.Result{}, Accepted: runName{}, Media: front.EventStreamType},
		{Pattern: "POST /v1/runs", Access: front.Admins, Handle: c.runInline,
			ID: "runInline", Summary: "Run an agent that the request defines", Params: "Idempotency-Key", Body: inlineRequest{}, Answer: freshet.Result{}, Accepted: runName{}, Media: front.EventStreamType},
		{Pattern: "POST /v1/relay/{turn}", Access: front.Admins, Handle: c.relayBatch,
			ID: "relay", Summary: "Send a piece of a relayed model's turn", Body: relay.Batch{}},
		{Pattern: "GET /v1/providers/{provider}/models", Handle: listModels,
			ID: "listModels", Summary: "List the models known of a vendor", Answer: modelList{}},
		{Pattern: "GET /v1/threads", Handle: front.WithThreads(listThreads),
			ID: "listThreads", Summary: "List threads, most recently updated first", Params: "store status limit cursor", Answer: threadPage{}},
		{Pattern: "GET /v1/threads/{id}", Handle: front.WithThreads(getThread),
			ID: "getThread", Summary: "Get a thread with its messages and runs", Params: "store", Answer: freshet.Thread{}},
		{Pattern: "DELETE /v1/threads/{id}", Handle: front.WithThreads(deleteThread),
			ID: "deleteThread", Summary: "Cancel a thread's run and erase the thread", Params: "store"},
		{Pattern: "GET /v1/threads/{id}/runs/{runId}", Handle: withRun(getRun),
			ID: "getRun", Summary: "Get a run's result, or its progress so far", Params: "store", Answer: freshet.Result{}},
		{Pattern: "GET /v1/threads/{id}/runs/{runId}/events", Handle: withRun(replayRun),
			ID: "replayRun", Summary: "Get a run's events as its thread's log tells them", Params: "store", Answer: eventList{}},
		{Pattern: "GET /v1/threads/{id}/timeline", Handle: front.WithThreads(getTimeline),
			ID: "getTimeline", Summary: "Tell when a thread's runs called models, tools and sub-agents", Params: "store run", Answer: timeline{}},
		{Pattern: "GET /v1/threads/{id}/media/{mediaId}", Handle: front.WithThreads(getMedia),
			ID: "getMedia", Summary: "Get a file that a tool generated", Params: "store", Media: "*/*"},
		{Pattern: "POST /v1/threads/{id}/cancel", Handle: withRun(cancel),
			ID: "cancel", Summary: "Cancel a thread's run", Params: "store", Answer: freshet.Result{}},
		{Pattern: "POST /v1/agents/{agent}/webhook/test", Access: front.Admins, Handle: front.WithAgent(testWebhook),
			ID: "testWebhook", Summary: "Post an empty batch to an agent's webhook", Answer: webhook.TestResult{}},
		{Pattern: "POST /v1/webhooks/test", Access: front.Admins, Handle: c.testInlineWebhook,
			ID: "testInlineWebhook", Summary: "Likewise, for an agent that the request defines", Body: inlineAgent{}, Answer: webhook.TestResult{}},
		{Pattern: "POST /v1/webhooks/redeliver", Access: front.Admins, Handle: c.redeliver,
			ID: "redeliver", Summary: "Try every undelivered outbox now", Answer: deliveryList{}},
		{Pattern: "GET /v1/threads/{id}/deliveries", Access: front.Admins, Handle: front.WithThreads(listDeliveries),
			ID: "listDeliveries", Summary: "Tell how far each of a thread's runs has got to its webhook", Params: "store", Answer: deliveryList{}},
	}
}

// An identity is what callers are told about themselves.
type identity struct {
	ID    string            `json:"id,omitzero"`
	User  map[string]string `json:"user"`
	Admin bool              `json:"admin"`
	// Authenticated is false on a server that asks nobody who they are.
	Authenticated bool `json:"authenticated"`
}

func whoAmI(r *front.Request) error {
	caller := r.Caller()
	return r.WriteJSON(http.StatusOK, identity{caller.ID, caller.User, caller.Admin, r.Authenticated()})
}

// pageLimit reads ?limit=.
func pageLimit(r *front.Request) (int, error) {
	const usual, most = 50, 1000
	text := r.URL.Query().Get("limit")
	if text == "" {
		return usual, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > most {
		return 0, front.Problemf(http.StatusBadRequest, "limit must be a number from 1 to %d", most)
	}
	return limit, nil
}
