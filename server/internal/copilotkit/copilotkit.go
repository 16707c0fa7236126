// Package copilotkit is the codec of CopilotKit's runtime, which its React package calls.
// The routes are CopilotKit's own, but the runs on them are AG-UI's.
package copilotkit

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	aguicodec "github.com/freshet-run/freshet/server/internal/agui"
	"github.com/freshet-run/freshet/server/internal/front"
)

const (
	// version is the release of CopilotKit that the routes are tested with.
	version = "1.83.0"
	// defaultAgent is the agent that an app asks for when it names none.
	defaultAgent = "default"
)

// Routes returns the routes of CopilotKit's runtime.
func Routes() []front.Route {
	return []front.Route{
		{Pattern: "GET /copilotkit/info", Handle: info},
		{Pattern: "POST /copilotkit/agent/{agent}/run", Handle: withAgent(aguicodec.Run)},
		{Pattern: "POST /copilotkit/agent/{agent}/connect", Handle: withAgent(connect)},
		{Pattern: "POST /copilotkit/agent/{agent}/stop/{id}", Handle: withAgent(stop)},
		{Pattern: "POST /copilotkit", Handle: unwrap},
	}
}

type agentInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

type runtimeInfo struct {
	Version           string               `json:"version"`
	Mode              string               `json:"mode"`
	Agents            map[string]agentInfo `json:"agents"`
	TelemetryDisabled bool                 `json:"telemetryDisabled"`
}

func info(r *front.Request) error {
	agents := map[string]agentInfo{}
	if lead := leadAgent(r); lead != nil {
		agents[defaultAgent] = agentInfo{lead.Name, lead.Description}
	}
	for _, agent := range r.Agents() {
		agents[agent.Name] = agentInfo{agent.Name, agent.Description}
	}
	return r.WriteJSON(http.StatusOK, runtimeInfo{Version: version, Mode: "sse", Agents: agents, TelemetryDisabled: true})
}

// leadAgent returns the only agent that is nobody's sub-agent, or nil.
func leadAgent(r *front.Request) *freshet.Agent {
	isSubagent := map[string]bool{}
	for _, agent := range r.Agents() {
		for _, sub := range agent.Agents {
			isSubagent[sub.Name] = true
		}
	}
	leads := slices.DeleteFunc(slices.Clone(r.Agents()), func(a *freshet.Agent) bool { return isSubagent[a.Name] })
	if len(leads) != 1 {
		return nil
	}
	return leads[0]
}

// withAgent is [front.WithAgent], where "default" also names the lead agent.
func withAgent(next func(*front.Request, *freshet.Agent) error) front.Handler {
	return func(r *front.Request) error {
		if r.PathValue("agent") == defaultAgent && r.Agent(defaultAgent) == nil {
			if lead := leadAgent(r); lead != nil {
				return next(r, lead)
			}
		}
		return front.WithAgent(next)(r)
	}
}

// connect restores a thread. An app connects before its first message
// too, so a thread that does not exist is an empty stream.
func connect(r *front.Request, agent *freshet.Agent) error {
	var in agui.Input
	if err := r.ReadJSON(&in); err != nil {
		return err
	}
	if in.ThreadID == "" {
		return front.Problemf(http.StatusBadRequest, "threadId is required")
	}
	run, err := r.Threads(agent.Store).Run(in.ThreadID, "")
	if errors.Is(err, freshet.ErrNotFound) {
		r.Writer.Header().Set("Content-Type", front.EventStreamType)
		return nil
	}
	if err != nil {
		return err
	}
	aguicodec.Stream(r, run, &aguicodec.Client{RunID: in.RunID, Legacy: in.ProtocolVersion == ""})
	return nil
}

type stopped struct {
	Stopped bool `json:"stopped"`
}

// stop cancels the run that the body names, or else the thread's latest.
func stop(r *front.Request, agent *freshet.Agent) error {
	var named struct {
		RunID string `json:"runId"`
	}
	if err := r.ReadJSON(&named); err != nil && !errors.Is(err, front.ErrNoBody) {
		return err
	}
	run, err := r.Threads(agent.Store).Run(r.PathValue("id"), named.RunID)
	if errors.Is(err, freshet.ErrNotFound) {
		return r.WriteJSON(http.StatusOK, stopped{false})
	}
	if err != nil {
		return err
	}
	before, err := run.Progress()
	if err != nil {
		return err
	}
	if err := run.Cancel(); err != nil {
		return err
	}
	return r.WriteJSON(http.StatusOK, stopped{before.Status == freshet.StatusRunning})
}

// unwrap takes any of the other requests in an envelope. The client sends envelopes
// under useSingleEndpoint, and whenever asking for info has failed.
func unwrap(r *front.Request) error {
	var envelope struct {
		Method string `json:"method"`
		Params struct {
			AgentID  string `json:"agentId"`
			ThreadID string `json:"threadId"`
		} `json:"params"`
		Body jsontext.Value `json:"body"`
	}
	if err := r.ReadJSON(&envelope); err != nil {
		return err
	}
	r.SetPathValue("agent", envelope.Params.AgentID)
	r.SetPathValue("id", envelope.Params.ThreadID)
	r.Body = io.NopCloser(bytes.NewReader(envelope.Body))
	switch envelope.Method {
	case "info":
		return info(r)
	case "agent/run":
		return withAgent(aguicodec.Run)(r)
	case "agent/connect":
		return withAgent(connect)(r)
	case "agent/stop":
		return withAgent(stop)(r)
	}
	return front.Problemf(http.StatusBadRequest, "method is %q, not info, agent/run, agent/connect or agent/stop", envelope.Method)
}
