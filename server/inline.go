package server

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/thread"
)

// Inline makes the agents that requests define. Package config provides one.
type Inline interface {
	// Agent builds the named agent of a configuration in JSON, or its only one
	// for "". The error for a mistake in it matches [freshet.ErrInvalidInput].
	// release is called when the agent's run is over, and must not wait.
	Agent(ctx context.Context, config []byte, name string) (agent *freshet.Agent, release func(), err error)

	// Stores returns those that are open for such agents, by the names under
	// which admins can reach them with ?store=.
	Stores() map[string]thread.Store
}

type inlineRequest struct {
	runRequest
	inlineAgent
}

type inlineAgent struct {
	Config jsontext.Value `json:"config"`
	Agent  string         `json:"agent,omitzero"`
}

func (s *server) build(r *request, body inlineAgent) (agent *freshet.Agent, release func(), err error) {
	if s.opts.Inline == nil {
		return nil, nil, problemf(http.StatusNotFound, "this server runs only its own agents")
	}
	if body.Config.Kind() != '{' {
		return nil, nil, problemf(http.StatusBadRequest, `config is required: an object like freshet.yaml, such as {"agents": {"helper": {"model": "…"}}}`)
	}
	return s.opts.Inline.Agent(r.Context(), body.Config, body.Agent)
}

func (s *server) runInline(w http.ResponseWriter, r *request) error {
	var body inlineRequest
	if err := s.readJSON(w, r, &body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	in, err := body.input(r, s.opts.Limits)
	if err != nil {
		return err
	}
	agent, release, err := s.build(r, body.inlineAgent)
	if err != nil {
		return err
	}
	in.Terms.Transient, in.Terms.Release = true, release
	s.offerRelay(r)
	return s.answer(w, r, agent, in, &body.runRequest)
}

func (s *server) testInlineWebhook(w http.ResponseWriter, r *request) error {
	var body inlineAgent
	if err := s.readJSON(w, r, &body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	agent, release, err := s.build(r, body)
	if err != nil {
		return err
	}
	defer release()
	return testWebhook(w, r, agent)
}
