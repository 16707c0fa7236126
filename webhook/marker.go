package webhook

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"time"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/lapse"
	"github.com/freshet-run/freshet/thread"
)

const (
	markerPrefix    = "webhook/run/"    // then the agent's digest, the time that it is due, and an epoch
	heartbeatPrefix = "webhook/sender/" // then a presence's id
)

// A marker tells sweeps that an outbox may have work left. Each sender writes
// its own before anything else, and removes it last. Markers sort by when they
// are due, so a sweep reads no further than the present.
type marker struct {
	origin
	Observed time.Time `json:"observed"`

	// A sender holds the marker until then, and after that while Owner beats.
	Owner string    `json:"owner,omitzero"`
	Until time.Time `json:"until,omitzero"`

	// A marker without an owner waits for a sweep.
	Due         time.Time `json:"due,omitzero"`
	ParkedSince time.Time `json:"parkedSince,omitzero"`
	Pending     int       `json:"pending,omitzero"`

	key string
}

func (m marker) isParked() bool { return !m.ParkedSince.IsZero() }

func markersOf(agent string) string { return markerPrefix + digest(agent) + "/" }

// mark stores m and sets its key. A transient webhook leaves that empty: sweeps
// go by the agent's name, and would post its events to a namesake's receiver.
func (s *sender) mark(ctx context.Context, m *marker) error {
	if s.hook.opts.Transient {
		return nil
	}
	m.key = fmt.Sprintf("%s%015d-%s", markersOf(m.Agent), max(m.Due.UnixMilli(), 0), s.outbox.epoch)
	return putJSON(ctx, s.outbox.store, m.key, m)
}

// readMarkers yields an agent's markers: those with an owner, then the others
// as they fall due.
func readMarkers(ctx context.Context, store thread.Store, agent string) iter.Seq2[marker, error] {
	return func(yield func(marker, error) bool) {
		for note, err := range thread.AllNotes(ctx, store, markersOf(agent), 100) {
			m := marker{key: note.Key}
			if err == nil {
				err = jsonx.Unmarshal(note.Value, &m)
			}
			if !yield(m, err) {
				return
			}
		}
	}
}

// A presence is a webhook's part in one store: its senders there, and one
// heartbeat for all of them. It lasts as long as it has any. The webhook's
// mutex guards the maps.
type presence struct {
	id      string
	senders map[string]*sender // by epoch
	writers map[string]*sender // by outbox: the latest that has begun
	gone    chan struct{}
}

func (w *Webhook) presenceOnLocked(store thread.Store) *presence {
	p := w.presences[store]
	if p == nil {
		p = &presence{id: rand.Text(), senders: map[string]*sender{}, writers: map[string]*sender{}, gone: make(chan struct{})}
		w.presences[store] = p
		w.work.Go(func() { w.beat(store, p) })
	}
	return p
}

// beat writes nothing for senders that are soon done, as their markers vouch
// for them.
func (w *Webhook) beat(store thread.Store, p *presence) {
	key, timeout := heartbeatPrefix+p.id, w.opts.HeartbeatTimeout
	for written := false; ; written = true {
		select {
		case <-time.After(timeout / 5):
			ctx, cancel := context.WithTimeout(w.storing, timeout)
			_ = lapse.Put(ctx, store, key, timeout) // the senders report a store that is away
			cancel()
		case <-p.gone:
			if written {
				ctx, cancel := context.WithTimeout(w.storing, timeout)
				_ = store.DeleteNote(ctx, key) // or else it lapses
				cancel()
			}
			return
		}
	}
}
