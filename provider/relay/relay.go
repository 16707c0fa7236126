// Package relay is a model that the caller of a run serves. The run asks for
// each turn over a connection that the caller already holds, and the caller
// sends the reply back in batches. So the model's key stays with the caller,
// who needs no inbound route.
//
//	ctx, asks := hub.Connect(ctx) // runs started with ctx ask on asks
//	agent := &freshet.Agent{Name: "guide", Model: relay.New("gpt-4o")}
//	err := hub.Deliver(ctx, ask.ID, &relay.Batch{…})
//
// Package server puts this on HTTP.
package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
)

// Provider is the provider's name in a relayed model's origin.
const Provider = "relay"

// ErrNoTurn says that no model is waiting for a batch. Its run has stopped, so
// the caller should stop too.
var ErrNoTurn = errors.New("no model turn with that id is waiting")

// A Hub takes callers' replies to the models that wait for them. The zero
// value is ready for use, by any number of goroutines.
type Hub struct {
	turns sync.Map // of *turn, by id
}

// A turn is a model call that waits for its batches. over is closed when it returns.
type turn struct {
	batches chan *Batch
	over    chan struct{}
}

// A connection carries a run's asks to its caller.
type connection struct {
	hub  *Hub
	asks chan Ask
	gone <-chan struct{}
}

type connectionKey struct{}

// Connect returns a context and a channel. Runs that are started with the context
// send an [Ask] on the channel for each relayed turn. Once ctx has ended, those turns fail.
func (h *Hub) Connect(ctx context.Context) (context.Context, <-chan Ask) {
	conn := &connection{hub: h, asks: make(chan Ask), gone: ctx.Done()}
	return context.WithValue(ctx, connectionKey{}, conn), conn.asks
}

// Deliver returns once the turn that an [Ask] named has taken the batch. Send a
// turn's batches one at a time.
func (h *Hub) Deliver(ctx context.Context, id string, batch *Batch) error {
	found, _ := h.turns.Load(id)
	t, ok := found.(*turn)
	if !ok {
		return ErrNoTurn
	}
	select {
	case t.batches <- batch:
		return nil
	case <-t.over:
		return ErrNoTurn
	case <-ctx.Done():
		return ctx.Err()
	}
}

type model struct{ origin llm.Origin }

// New returns a relayed model. The name is passed to the caller in each [Ask].
func New(name string) provider.Model { return model{llm.Origin{Provider: Provider, Model: name}} }

func (m model) Info() llm.Info { return llm.Info{Origin: m.origin} }

func (model) Check() error { return nil }

func (m model) Stream(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (llm.Response, error) {
	conn, ok := ctx.Value(connectionKey{}).(*connection)
	if !ok {
		return llm.Response{}, errors.New(m.origin.String() + ": nobody relays this model; its caller must take the run's event stream")
	}
	if err := wire.CheckChoice(req); err != nil {
		return llm.Response{}, fmt.Errorf("%v: %w", m.origin, err)
	}
	fitted, renamings, notices := fit(*req)
	ask, mediaNotices := newAsk(rand.Text(), m.origin, fitted)
	t := &turn{batches: make(chan *Batch), over: make(chan struct{})}
	conn.hub.turns.Store(ask.ID, t)
	defer conn.hub.turns.Delete(ask.ID)
	defer close(t.over)

	r := reply{origin: m.origin, onDelta: onDelta, notices: append(notices, mediaNotices...), choice: req.ToolChoice, renamings: renamings}
	for asks := conn.asks; ; {
		select {
		case asks <- ask:
			asks = nil
		case batch := <-t.batches:
			if err := r.add(batch.Deltas); err != nil {
				return r.response(), err
			}
			if batch.End != nil {
				return r.end(batch.End)
			}
		case <-conn.gone:
			return r.response(), errors.New(m.origin.String() + ": the caller that relays this model has gone")
		case <-ctx.Done():
			return r.response(), context.Cause(ctx)
		}
	}
}
