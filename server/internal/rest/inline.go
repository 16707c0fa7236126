package rest

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/provider/relay"
	"github.com/freshet-run/freshet/server/internal/front"
)

type inlineRequest struct {
	runRequest
	inlineAgent
}

type inlineAgent struct {
	Config jsontext.Value `json:"config"`
	Agent  string         `json:"agent,omitzero"`
}

func (c *Codec) build(r *front.Request, body inlineAgent) (agent *freshet.Agent, release func(), err error) {
	if c.BuildAgent == nil {
		return nil, nil, front.Problemf(http.StatusNotFound, "this server runs only its own agents")
	}
	if body.Config.Kind() != '{' {
		return nil, nil, front.Problemf(http.StatusBadRequest, `config is required: an object like freshet.yaml, such as {"agents": {"helper": {"model": "…"}}}`)
	}
	return c.BuildAgent(r.Context(), body.Config, body.Agent)
}

func (c *Codec) runInline(r *front.Request) error {
	var body inlineRequest
	if err := r.ReadJSON(&body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	in, err := body.input(r)
	if err != nil {
		return err
	}
	agent, release, err := c.build(r, body.inlineAgent)
	if err != nil {
		return err
	}
	in.Terms.Transient, in.Terms.Release = true, release
	return body.answer(r, agent, in, c.connectRelay(r))
}

func (c *Codec) testInlineWebhook(r *front.Request) error {
	var body inlineAgent
	if err := r.ReadJSON(&body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	agent, release, err := c.build(r, body)
	if err != nil {
		return err
	}
	defer release()
	return testWebhook(r, agent)
}

// connectRelay lets the run that a streaming request starts ask its caller for model
// turns. It returns the function that begins to write those asks to the stream. They are
// not among the run's events, because they are for this caller alone.
func (c *Codec) connectRelay(r *front.Request) func(*front.EventStream) {
	if !wantsStream(r) {
		return nil
	}
	ctx, asks := c.relays.Connect(r.Context())
	r.Request = r.WithContext(ctx)
	return func(out *front.EventStream) {
		if out.Flush() == nil { // RUN_STARTED must come first
			go forwardAsks(ctx, asks, out)
		}
	}
}

func forwardAsks(ctx context.Context, asks <-chan relay.Ask, out *front.EventStream) {
	for {
		select {
		case ask := <-asks:
			// An ask always encodes: it holds only text, and JSON that has been decoded before.
			value, _ := jsonx.Marshal(ask)
			_ = out.Send(&agui.Event{Type: agui.Custom, Name: relay.EventName, Value: value})
		case <-ctx.Done():
			return
		}
	}
}

func (c *Codec) relayBatch(r *front.Request) error {
	var batch relay.Batch
	if err := r.ReadJSON(&batch, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	err := c.relays.Deliver(r.Context(), r.PathValue("turn"), &batch)
	if errors.Is(err, relay.ErrNoTurn) {
		return front.Problemf(http.StatusNotFound, "%v: its run has stopped, or is on another replica", err)
	}
	if err == nil {
		r.Writer.WriteHeader(http.StatusNoContent)
	}
	return err
}
