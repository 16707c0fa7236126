package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
)

// These are the routes of CopilotKit's runtime, which its React package calls.
// They are that package's protocol and no part of AG-UI, but a run is AG-UI's.

const (
	// copilotVersion is the release of CopilotKit that the routes are tested with.
	copilotVersion = "1.83.0"
	// copilotDefault is the agent that an app asks for when it names none.
	copilotDefault = "default"
)

type copilotAgent struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

type copilotInfo struct {
	Version           string                  `json:"version"`
	Mode              string                  `json:"mode"`
	Agents            map[string]copilotAgent `json:"agents"`
	TelemetryDisabled bool                    `json:"telemetryDisabled"`
}

func (s *server) copilotInfo(w http.ResponseWriter, _ *request) error {
	agents := map[string]copilotAgent{}
	if lead := s.leadAgent(); lead != nil {
		agents[copilotDefault] = copilotAgent{lead.Name, lead.Description}
	}
	for _, agent := range s.rt.Agents() {
		agents[agent.Name] = copilotAgent{agent.Name, agent.Description}
	}
	return writeJSON(w, http.StatusOK, copilotInfo{Version: copilotVersion, Mode: "sse", Agents: agents, TelemetryDisabled: true})
}

// leadAgent returns the only agent that is nobody's sub-agent, or nil.
func (s *server) leadAgent() *freshet.Agent {
	led := map[string]bool{}
	for _, agent := range s.rt.Agents() {
		for _, sub := range agent.Agents {
			led[sub.Name] = true
		}
	}
	leads := slices.DeleteFunc(slices.Clone(s.rt.Agents()), func(a *freshet.Agent) bool { return led[a.Name] })
	if len(leads) != 1 {
		return nil
	}
	return leads[0]
}

// withCopilotAgent is withAgent, where "default" also names the lead agent.
func (s *server) withCopilotAgent(next func(http.ResponseWriter, *request, *freshet.Agent) error) handler {
	return func(w http.ResponseWriter, r *request) error {
		if r.PathValue("agent") == copilotDefault && s.rt.Agent(copilotDefault) == nil {
			if lead := s.leadAgent(); lead != nil {
				return next(w, r, lead)
			}
		}
		return s.withAgent(next)(w, r)
	}
}

// copilotConnect restores a thread. An app connects before its first message
// too, so a thread that does not exist is an empty stream.
func (s *server) copilotConnect(w http.ResponseWriter, r *request, agent *freshet.Agent) error {
	var in agui.Input
	if err := s.readJSON(w, r, &in); err != nil {
		return err
	}
	if in.ThreadID == "" {
		return problemf(http.StatusBadRequest, "threadId is required")
	}
	run, err := r.visible(s.rt.Threads(agent.Store)).Run(r.Context(), in.ThreadID, "")
	if errors.Is(err, freshet.ErrNotFound) {
		w.Header().Set("Content-Type", eventStreamType)
		return nil
	}
	if err != nil {
		return err
	}
	s.stream(w, r, run, client{runID: in.RunID, legacy: in.ProtocolVersion == ""})
	return nil
}

type copilotStopped struct {
	Stopped bool `json:"stopped"`
}

// copilotStop cancels the run that the body names, or else the thread's latest.
func (s *server) copilotStop(w http.ResponseWriter, r *request, agent *freshet.Agent) error {
	var named runName
	if err := s.readJSON(w, r, &named); err != nil && !errors.Is(err, errNoBody) {
		return err
	}
	run, err := r.visible(s.rt.Threads(agent.Store)).Run(r.Context(), r.PathValue("id"), named.RunID)
	if errors.Is(err, freshet.ErrNotFound) {
		return writeJSON(w, http.StatusOK, copilotStopped{false})
	}
	if err != nil {
		return err
	}
	before, err := run.Progress(r.Context())
	if err != nil {
		return err
	}
	if err := run.Cancel(r.Context()); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, copilotStopped{before.Status == freshet.StatusRunning})
}

// copilotSingle takes any of the other requests in an envelope. The client
// sends those under useSingleEndpoint, and whenever asking for info has failed.
func (s *server) copilotSingle(w http.ResponseWriter, r *request) error {
	var envelope struct {
		Method string `json:"method"`
		Params struct {
			AgentID  string `json:"agentId"`
			ThreadID string `json:"threadId"`
		} `json:"params"`
		Body jsontext.Value `json:"body"`
	}
	if err := s.readJSON(w, r, &envelope); err != nil {
		return err
	}
	r.SetPathValue("agent", envelope.Params.AgentID)
	r.SetPathValue("id", envelope.Params.ThreadID)
	r.Body = io.NopCloser(bytes.NewReader(envelope.Body))
	switch envelope.Method {
	case "info":
		return s.copilotInfo(w, r)
	case "agent/run":
		return s.withCopilotAgent(s.runAGUI)(w, r)
	case "agent/connect":
		return s.withCopilotAgent(s.copilotConnect)(w, r)
	case "agent/stop":
		return s.withCopilotAgent(s.copilotStop)(w, r)
	}
	return problemf(http.StatusBadRequest, "method is %q, not info, agent/run, agent/connect or agent/stop", envelope.Method)
}
