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

// finish stores the outbox for the last time. A delivered one becomes a tally, an undelivered
// one is left for a sweep, and one whose thread is gone is erased. broken says that a part of
// it has been erased with its thread.
func (s *sender) finish(ctx context.Context, broken bool) error {
	o, held := &s.outbox, s.marker.key
	s.stream.seal()
	giveUpAt := s.marker.Observed.Add(startGrace * s.hook.opts.HeartbeatTimeout)
	neverStarted := s.run == nil && o.Cursor.Started == 0

	o.Marker = ""
	if !o.finished() {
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

	// The thread is read after the last write, so a deletion cannot miss that write unnoticed.
	last, err := retryRead(ctx, func(ctx context.Context) ([]thread.Entry, error) { return o.store.Read(ctx, s.marker.ThreadID, 0, 1) })
	forgotten, deleted := len(last) == 0, len(last) > 0 && len(last[0].Data) == 0
	switch {
	case err != nil:
	case neverStarted && !time.Now().Before(giveUpAt), broken, deleted && !neverStarted, forgotten && s.schedule.expired():
		err = o.erase(ctx, "")
	case forgotten && (o.finished() || s.hook.opts.Transient):
		err = s.forgetTallies(ctx)
	case !o.finished():
		return nil
	case o.hasStrayNotes:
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
	err := retry(ctx, func(ctx context.Context) error { return s.mark(ctx, &m) })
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
	// The inherited marker goes too, or each sweep that loses a race would add a marker.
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
