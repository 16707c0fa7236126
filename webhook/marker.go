package webhook

import (
	"context"
	"fmt"
	"time"
)

const (
	markerPrefix    = "webhook/run/"    // then the agent's digest, the time that it is due, and an epoch
	heartbeatPrefix = "webhook/sender/" // then the id of a webhook's lease.Process
)

// A marker is a note that tells sweeps that an outbox may have work left. A sender writes its
// marker before anything else, and removes it last. Keys sort markers by when they are due,
// and those with an owner come first, so a sweep can stop at the first that is not due.
type marker struct {
	origin
	Observed time.Time `json:"observed"`

	// The marker belongs to its sender until Until, and after that while Owner has a
	// heartbeat.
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

// mark stores m and sets its key. A transient webhook stores no marker, because a sweep would
// post its events to the receiver of another agent with the same name.
func (s *sender) mark(ctx context.Context, m *marker) error {
	if s.hook.opts.Transient {
		return nil
	}
	m.key = fmt.Sprintf("%s%015d-%s", markersOf(m.Agent), max(m.Due.UnixMilli(), 0), s.outbox.epoch)
	return putJSON(ctx, s.outbox.store, m.key, m)
}
