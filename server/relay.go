package server

import (
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/provider/relay"
)

// offerRelay lets the run that a request starts ask its caller for model turns.
func (s *server) offerRelay(r *request) {
	if r.wantsStream() {
		ctx, asks := s.relays.Connect(r.Context())
		r.Request, r.asks = r.WithContext(ctx), asks
	}
}

// forward writes asks to the stream until the request ends. They do not go
// through the run's feed, as they are for this caller alone.
func (s *eventStream) forward(r *request) {
	if r.asks == nil || s.flush() != nil { // RUN_STARTED comes first
		return
	}
	go func() {
		for {
			select {
			case ask := <-r.asks:
				s.writeAsk(ask)
			case <-r.Context().Done():
				return
			}
		}
	}()
}

func (s *eventStream) writeAsk(ask relay.Ask) {
	// An ask holds only text, and JSON that has been decoded before.
	value, _ := jsonx.Marshal(ask)
	frame, _ := (&agui.Event{Type: agui.Custom, Name: relay.EventName, Value: value}).AppendJSON([]byte("data: "))
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && s.err == nil {
		s.err, s.quiet = s.write(append(frame, "\n\n"...)), false
	}
}

func (s *server) relayBatch(w http.ResponseWriter, r *request) error {
	var batch relay.Batch
	if err := s.readJSON(w, r, &batch, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	err := s.relays.Deliver(r.Context(), r.PathValue("turn"), &batch)
	if errors.Is(err, relay.ErrNoTurn) {
		return problemf(http.StatusNotFound, "%v: its run has stopped, or is on another replica", err)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
