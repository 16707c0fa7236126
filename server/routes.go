package server

import (
	"net/http"
	"strings"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/provider/relay"
	"github.com/freshet-run/freshet/webhook"
)

// A handler may leave its failure to the server to report.
type handler func(http.ResponseWriter, *request) error

// A route is one row of the API. The mux, the checks on callers and the OpenAPI
// document are all made from these.
type route struct {
	method, path string
	access       access
	handle       handler
	doc          doc // routes without one are not part of the API
}

const get, post, del = http.MethodGet, http.MethodPost, http.MethodDelete

var methods = []string{get, post, del}

func (s *server) routes() []route {
	return []route{
		{get, "/healthz", anyone, health, doc{id: "health", summary: "Tell that the process is up", answer: status{}}},
		{get, "/readyz", anyone, s.ready, doc{id: "ready", summary: "Tell whether the server can take runs", answer: status{}}},
		{get, "/openapi.json", anyone, s.openAPI(), doc{id: "describe", summary: "Get this document", media: "application/json"}},
		{get, "/metrics", admins, s.metrics, doc{id: "metrics", summary: "Get Prometheus metrics", media: "text/plain"}},
		{get, "/v1/me", users, s.whoAmI, doc{id: "whoAmI", summary: "Tell who the caller is", answer: identity{}}},

		{get, "/v1/agents", users, s.listAgents,
			doc{id: "listAgents", summary: "List the agents", params: "limit cursor", answer: agentPage{}}},
		{post, "/v1/agents/{agent}/agui", users, s.withAgent(s.runAGUI),
			doc{id: "runAGUI", summary: "Run an agent for an AG-UI client", body: agui.Input{}, media: eventStreamType}},
		{post, "/v1/agents/{agent}/runs", users, s.withAgent(s.runPlain),
			doc{id: "run", summary: "Run an agent", params: "Idempotency-Key", body: runRequest{}, answer: freshet.Result{}, accepted: runName{}, media: eventStreamType}},
		{post, "/v1/runs", admins, s.runInline,
			doc{id: "runInline", summary: "Run an agent that the request defines", params: "Idempotency-Key", body: inlineRequest{}, answer: freshet.Result{}, accepted: runName{}, media: eventStreamType}},
		{post, "/v1/relay/{turn}", admins, s.relayBatch,
			doc{id: "relay", summary: "Send a piece of a relayed model's turn", body: relay.Batch{}}},
		{get, "/v1/providers/{provider}/models", users, listModels,
			doc{id: "listModels", summary: "List the models known of a vendor", answer: modelList{}}},

		{get, "/v1/threads", users, s.withThreads(s.listThreads),
			doc{id: "listThreads", summary: "List threads, most recently updated first", params: "store status limit cursor", answer: threadPage{}}},
		{get, "/v1/threads/{id}", users, s.withThreads(s.getThread),
			doc{id: "getThread", summary: "Get a thread with its messages and runs", params: "store", answer: freshet.Thread{}}},
		{del, "/v1/threads/{id}", users, s.withThreads(s.deleteThread),
			doc{id: "deleteThread", summary: "Cancel a thread's run and erase the thread", params: "store"}},
		{get, "/v1/threads/{id}/runs/{runId}", users, s.withThreads(s.getRun),
			doc{id: "getRun", summary: "Get a run's result, or its progress so far", params: "store", answer: freshet.Result{}}},
		{get, "/v1/threads/{id}/runs/{runId}/events", users, s.withThreads(replayRun),
			doc{id: "replayRun", summary: "Get a run's events as its thread's log tells them", params: "store", answer: eventList{}}},
		{get, "/v1/threads/{id}/timeline", users, s.withThreads(getTimeline),
			doc{id: "getTimeline", summary: "Tell when a thread's runs called models, tools and sub-agents", params: "store run", answer: timeline{}}},
		{get, "/v1/threads/{id}/media/{mediaId}", users, s.withThreads(s.getMedia),
			doc{id: "getMedia", summary: "Get a file that a tool generated", params: "store", media: "*/*"}},
		{get, "/v1/threads/{id}/events", users, s.withThreads(s.rejoin),
			doc{id: "rejoin", summary: "Restore a thread and follow its latest run", params: "store", media: eventStreamType}},
		{post, "/v1/threads/{id}/events", users, s.withThreads(s.rejoin),
			doc{id: "rejoinAGUI", summary: "Restore a thread and follow its latest run, for an AG-UI client", params: "store", body: agui.Input{}, media: eventStreamType}},
		{post, "/v1/threads/{id}/cancel", users, s.withThreads(s.cancel),
			doc{id: "cancel", summary: "Cancel a thread's run", params: "store", answer: freshet.Result{}}},

		{post, "/v1/agents/{agent}/webhook/test", admins, s.withAgent(testWebhook),
			doc{id: "testWebhook", summary: "Post an empty batch to an agent's webhook", answer: webhook.TestResult{}}},
		{post, "/v1/webhooks/test", admins, s.testInlineWebhook,
			doc{id: "testInlineWebhook", summary: "Likewise, for an agent that the request defines", body: inlineAgent{}, answer: webhook.TestResult{}}},
		{post, "/v1/webhooks/redeliver", admins, s.redeliver,
			doc{id: "redeliver", summary: "Try every undelivered outbox now", answer: deliveryList{}}},
		{get, "/v1/threads/{id}/deliveries", admins, s.withThreads(listDeliveries),
			doc{id: "listDeliveries", summary: "Tell how far each of a thread's runs has got to its webhook", params: "store", answer: deliveryList{}}},

		{get, "/{$}", anyone, consoleFile, doc{}},
		{get, "/console/{file}", anyone, consoleFile, doc{}},
		{get, "/console/welcome", users, s.welcome, doc{}},

		{get, "/copilotkit/info", users, s.copilotInfo, doc{}},
		{post, "/copilotkit/agent/{agent}/run", users, s.withCopilotAgent(s.runAGUI), doc{}},
		{post, "/copilotkit/agent/{agent}/connect", users, s.withCopilotAgent(s.copilotConnect), doc{}},
		{post, "/copilotkit/agent/{agent}/stop/{id}", users, s.withCopilotAgent(s.copilotStop), doc{}},
		{post, "/copilotkit", users, s.copilotSingle, doc{}},
	}
}

func unknownRoute(mux *http.ServeMux) handler {
	return func(w http.ResponseWriter, r *request) error {
		var allowed []string
		for _, method := range methods {
			probe := *r.Request
			probe.Method = method
			if _, pattern := mux.Handler(&probe); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allowed != nil {
			return wrongMethod(w, allowed...)
		}
		return problemf(http.StatusNotFound, "there is no route %s", r.URL.Path)
	}
}

func wrongMethod(w http.ResponseWriter, allowed ...string) error {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return problemf(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
}
