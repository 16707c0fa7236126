package webhook

import (
	"context"
	"strings"
	"time"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// startGrace is how many heartbeat timeouts a marker waits for its run to be
// stored, in case the process that wrote it is only paused.
const startGrace = 6

// settle leaves the outbox as a final tally, or for a sweep, or not at all.
// broken says that part of it was erased with its thread.
func (s *sender) settle(ctx context.Context, broken bool) error {
	o, held := &s.outbox, s.marker.key
	s.stream.seal()
	giveUpAt := s.marker.Observed.Add(startGrace * s.hook.opts.HeartbeatTimeout)
	neverStarted := s.run == nil && o.Cursor.Started == 0

	if o.Marker = ""; !o.finished() {
		due := s.schedule.next
		if neverStarted {
			due = giveUpAt
		}
		if err := s.park(ctx, due); err != nil {
			return err
		}
		o.Marker, o.obsolete = s.marker.key, append(o.obsolete, held)
	}
	if err := o.commit(ctx, nil); err != nil {
		return err
	}

	// This look follows the last write, so that no deletion can slip between.
	var last []thread.Entry
	err := persist(ctx, func(ctx context.Context) (err error) {
		last, err = o.store.Read(ctx, s.marker.ThreadID, 0, 1)
		return err
	})
	forgotten, deleted := len(last) == 0, len(last) > 0 && len(last[0].Data) == 0
	switch {
	case err != nil:
	case neverStarted && !time.Now().Before(giveUpAt), broken, deleted && !neverStarted, forgotten && s.schedule.expired():
		err = o.erase(ctx, "")
	case forgotten && (o.finished() || s.hook.opts.Transient):
		err = s.forgetTallies(ctx)
	case !o.finished():
		return nil
	case o.untidy:
		err = o.erase(ctx, o.headKey())
	}
	if err != nil {
		return err
	}
	return remove(ctx, o.store, s.marker.key)
}

// park writes a marker that any sweep may take once it is due, and makes it the
// sender's own.
func (s *sender) park(ctx context.Context, due time.Time) error {
	m := marker{origin: s.marker.origin, Observed: s.marker.Observed, Due: due, ParkedSince: s.schedule.parkedSince, Pending: s.outbox.pending()}
	if now := time.Now(); due.Before(now) {
		m.Due = now
	}
	err := persist(ctx, func(ctx context.Context) error { return s.mark(ctx, &m) })
	if err == nil {
		s.marker = m
	}
	return err
}

// release hands the outbox to the sweeps without writing it.
func (s *sender) release(ctx context.Context) error {
	held := s.marker
	if held.Owner == "" {
		return nil
	}
	if err := s.park(ctx, time.Now()); err != nil {
		return err
	}
	// Or each sweep that loses a race would leave one marker more.
	return remove(ctx, s.outbox.store, held.key, s.inherited)
}

// forgetTallies is for a thread that its store has forgotten, as the store
// "none" does after each run. It moves the tallies of the thread's delivered
// runs from the store into the webhook's bounded memory.
func (s *sender) forgetTallies(ctx context.Context) error {
	o := &s.outbox
	s.hook.forgotten.Add(o.prefix, o.tally)
	if err := o.erase(ctx, ""); err != nil {
		return err
	}
	for note, err := range thread.AllNotes(ctx, o.store, outboxesOf(s.marker.ThreadID), 16) {
		if err != nil {
			return err
		}
		var earlier head
		prefix, _, isHead := strings.Cut(note.Key, "/h/")
		if isHead && jsonx.Unmarshal(note.Value, &earlier) == nil && earlier.finished() {
			s.hook.forgotten.Add(prefix+"/", earlier.tally)
			if err := remove(ctx, o.store, note.Key); err != nil {
				return err
			}
		}
	}
	return nil
}
