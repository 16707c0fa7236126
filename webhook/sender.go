package webhook

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/thread"
)

// A sender writes and delivers one outbox, off the run's path. It either
// observes a live run, or was started by a sweep for one that nobody observes.
type sender struct {
	hook      *Webhook
	presence  *presence
	run       *freshet.Run // nil if the store no longer has it
	marker    marker
	adopted   bool
	inherited string // the key of the marker that a sweep started it for

	queue    queue
	begun    chan struct{}
	closed   chan struct{} // no more events will come
	closeErr error         // set before that
	reports  chan chan tally
	hurry    chan struct{} // try now, whatever the schedule says
	posting  context.Context
	stop     context.CancelFunc
	done     chan struct{}

	delivered atomic.Int64

	// The rest belongs to the sender's goroutine.
	past     []agui.Event // of a run that was taken over
	previous *sender      // of the same outbox, in this process
	outbox   outbox
	stream   stream
	schedule schedule
	stored   int       // the number of the first event that may not be posted yet
	flushAt  time.Time // when the open batch leaves; zero if nothing has come since the last did
	saveAt   time.Time // zero unless the store is behind
	passes   chan pass // not nil while batches are being posted
}

// Begin implements [freshet.Observation].
func (s *sender) Begin() {
	s.hook.mu.Lock()
	defer s.hook.mu.Unlock()
	previous := s.presence.writers[s.outbox.prefix]
	if previous == nil || !s.adopted { // a sweep gives way
		s.previous, s.presence.writers[s.outbox.prefix] = previous, s
		close(s.begun)
	}
}

// Event implements [freshet.Observation].
func (s *sender) Event(e agui.Event) {
	if e.Type != agui.MessagesSnapshot {
		s.queue.push(&e)
	}
}

// Close implements [freshet.Observation].
func (s *sender) Close(err error) {
	s.closeErr = err
	close(s.closed)
}

func isDone(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// work is the sender's goroutine.
func (s *sender) work(ctx context.Context) {
	select {
	case <-s.begun:
	case <-s.closed:
	case <-s.posting.Done():
	}
	var err error
	switch {
	case isDone(s.begun):
		if err = s.open(ctx); err == nil {
			err = s.deliver(ctx)
		}
		if err == nil || errors.Is(err, errPageGone) {
			err = s.settle(ctx, err != nil)
		}
		if err != nil {
			err = errors.Join(err, s.release(ctx))
		}
	case isDone(s.closed) && errors.Is(s.closeErr, thread.ErrConflict):
		err = remove(ctx, s.outbox.store, s.marker.key)
	default: // the run's start may have been stored all the same
		err = s.release(ctx)
	}
	if err != nil && !errors.Is(err, errFenced) {
		s.warn("a webhook's outbox could not be stored, and is left for a sweep", "error", err)
	}
}

func (s *sender) warn(message string, args ...any) {
	s.hook.opts.Logger.Warn(message, append([]any{"agent", s.marker.Agent, "thread", s.marker.ThreadID, "run", s.marker.RunID}, args...)...)
}

// open claims the outbox, and brings it up to where the sender's events begin.
func (s *sender) open(ctx context.Context) error {
	if previous := s.previous; previous != nil {
		select {
		case <-previous.closed: // a thread is free a moment before its observer hears so
		case <-time.After(time.Second):
		}
		previous.stop()
		<-previous.done
		s.previous = nil
	}
	o := &s.outbox
	if err := o.claim(ctx); err != nil {
		return err
	}
	if o.Cursor.Started == 0 {
		o.tally, _ = s.hook.forgotten.Get(o.prefix)
	}
	o.Marker, o.Parked = s.marker.key, s.schedule.expired()
	s.delivered.Store(int64(o.Delivered))

	switch {
	case s.adopted:
		return s.catchUpFromLog(ctx, true)
	case s.past != nil:
		if o.Cursor.Started != s.past[0].Timestamp && o.untidy {
			if err := s.catchUpFromLog(ctx, false); err != nil {
				return err
			}
		}
		if o.Cursor.Ended { // also by an owner that could not store the failure that it reported
			o.Cursor = cursor{}
		}
		past := s.past
		s.past = nil
		return s.catchUp(ctx, past)
	case o.untidy && !o.Cursor.Ended: // an earlier run with this id
		return s.catchUpFromLog(ctx, false)
	}
	return nil
}

// catchUpFromLog adds what is missing of the runs with this id that have ended.
// Unless all is set, it leaves out the latest, which the sender observes.
func (s *sender) catchUpFromLog(ctx context.Context, all bool) error {
	var replays [][]agui.Event
	if s.run != nil {
		if err := persist(ctx, func(ctx context.Context) (err error) {
			replays, err = s.run.ReplaySince(ctx, time.UnixMilli(s.outbox.Cursor.Started))
			return err
		}); err != nil {
			return err
		}
	}
	if !all {
		replays = replays[:max(len(replays)-1, 0)]
	}
	for _, replay := range replays {
		if !hasEnded(replay) {
			return nil
		}
		if err := s.catchUp(ctx, replay); err != nil {
			return err
		}
	}
	s.stream.abandon()
	return nil
}

func hasEnded(replay []agui.Event) bool { return replay[len(replay)-1].IsFinal() }

// take moves the queue's events into the stream.
func (s *sender) take() (overflowed bool) {
	sealed := s.stream.sealed()
	some, overflowed := s.queue.drain(s.stream.add)
	if some && s.flushAt.IsZero() || s.stream.sealed() > sealed {
		s.flushAt = time.Now().Add(s.hook.opts.BatchTimeout)
		s.saveSoon()
	}
	s.outbox.Delivered = int(s.delivered.Load())
	return overflowed
}

// saveSoon has the outbox stored even if no batch needs that. It allows time
// for one that does, to share the write.
func (s *sender) saveSoon() {
	if s.saveAt.IsZero() {
		s.saveAt = time.Now().Add(2 * s.hook.opts.BatchTimeout)
	}
}

func isDue(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }

// deliver stores and posts batches until no more events can come and the outbox
// is empty or parked, or until the sender is stopped.
func (s *sender) deliver(ctx context.Context) error {
	defer func() {
		if s.stop(); s.passes != nil {
			<-s.passes
		}
		s.outbox.Delivered = int(s.delivered.Load())
	}()
	o, closed, alarm := &s.outbox, s.closed, time.NewTimer(time.Hour)
	defer alarm.Stop()
	for first := true; ; first = false {
		closing := closed != nil && isDone(closed)
		if overflowed := s.take(); closing && overflowed && s.closeErr == nil {
			if err := s.catchUpFromLog(ctx, true); err != nil {
				return err
			}
		}
		flush := closing || isDue(s.flushAt)
		if flush {
			s.stream.seal()
			s.flushAt = time.Time{}
		}
		if closing {
			closed = nil
		}
		mayPost := s.passes == nil && !time.Now().Before(s.schedule.next)
		if s.posting.Err() != nil || closed == nil && s.passes == nil && (o.pending() == 0 || o.Parked && !mayPost) {
			return nil
		}

		// Batches that must wait their turn anyway wait to share a write.
		starved := mayPost && o.Delivered >= s.stored && s.stream.sealed() > s.stored
		if first || flush || starved || isDue(s.saveAt) || sizeOf(o.Tail) > pageBytes {
			if err := o.commit(ctx, s.stream.open()); err != nil {
				return err
			}
			s.stored, s.saveAt = s.stream.sealed(), time.Time{}
		}
		if mayPost && o.Delivered < s.stored {
			s.startPass()
		}
		s.setAlarm(alarm)

		select {
		case <-s.queue.wake:
		case <-closed:
		case <-alarm.C:
		case <-s.posting.Done():
		case <-s.hurry:
			s.schedule.next = time.Time{}
		case reply := <-s.reports:
			s.take()
			reply <- o.tally
		case p := <-s.passes:
			if s.passes = nil; p.err != nil && s.posting.Err() == nil {
				return p.err
			}
			s.conclude(p)
		}
	}
}

// setAlarm arranges to be woken for the next flush or attempt.
func (s *sender) setAlarm(alarm *time.Timer) {
	wait, room := time.Hour, 0
	if !s.flushAt.IsZero() {
		wait, room = time.Until(s.flushAt), s.hook.opts.BatchSize-s.stream.count
	}
	if !s.saveAt.IsZero() {
		wait = min(wait, time.Until(s.saveAt))
	}
	if s.passes == nil && s.outbox.Delivered < s.stream.sealed() {
		wait = min(wait, time.Until(s.schedule.next))
	}
	alarm.Reset(wait)
	s.queue.wakeAfter(room)
}
