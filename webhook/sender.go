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

// A sender writes and delivers one outbox on a goroutine of its own. Either it observes a live
// run, or a sweep has started it for a run that nobody observes, and then it is adopted.
type sender struct {
	hook      *Webhook
	id        outboxID
	run       *freshet.Run // nil if the store no longer has it
	marker    marker
	adopted   bool
	inherited string // the key of the marker that the sweep found

	queue    queue
	begun    chan struct{}
	closed   chan struct{} // no more events will come
	closeErr error         // is set before closed is closed
	reports  chan chan tally
	tryNow   chan struct{} // asks for an attempt now, whatever the schedule says
	posting  context.Context
	stop     context.CancelFunc
	done     chan struct{}

	stopHeartbeat func()
	delivered     atomic.Int64

	// The rest belongs to the sender's goroutine.
	past     []agui.Event // of a run that was taken over
	previous *sender      // of the same outbox, in this process
	outbox   outbox
	stream   stream
	schedule schedule
	stored   int             // the number of the first event that may not be posted yet
	flushAt  time.Time       // when the open batch leaves; zero if nothing has come since the last did
	saveAt   time.Time       // zero unless the store is behind
	posted   chan postResult // not nil while batches are being posted
}

// Begin implements [freshet.Observation].
func (s *sender) Begin() {
	s.hook.mu.Lock()
	defer s.hook.mu.Unlock()
	previous := s.hook.writers[s.id]
	if previous == nil || !s.adopted { // a sweep never replaces a sender
		s.previous, s.hook.writers[s.id] = previous, s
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
		err = s.open(ctx)
		if err == nil {
			err = s.deliver(ctx)
		}
		if err == nil || errors.Is(err, errPageGone) {
			err = s.finish(ctx, err != nil)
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
		case <-previous.closed: // the next run can start just before the last one's observer is closed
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
		if o.Cursor.Started != s.past[0].Timestamp && o.hasStrayNotes {
			if err := s.catchUpFromLog(ctx, false); err != nil {
				return err
			}
		}
		if o.Cursor.Ended { // the last owner may have reported a failure that it could not store
			o.Cursor = cursor{}
		}
		past := s.past
		s.past = nil
		return s.catchUp(ctx, past)
	case o.hasStrayNotes && !o.Cursor.Ended: // an earlier run with this id
		return s.catchUpFromLog(ctx, false)
	}
	return nil
}

// catchUpFromLog adds what is missing of the runs with this id that have ended.
// Unless all is set, it leaves out the latest, which the sender observes.
func (s *sender) catchUpFromLog(ctx context.Context, all bool) error {
	var replays [][]agui.Event
	var err error
	if s.run != nil {
		replays, err = retryRead(ctx, func(ctx context.Context) ([][]agui.Event, error) {
			return s.run.ReplaySince(ctx, time.UnixMilli(s.outbox.Cursor.Started))
		})
	}
	if err != nil {
		return err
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
	items, overflowed := s.queue.take()
	var event agui.Event // one for all items, so that a token allocates nothing
	for _, item := range items {
		event = item.Whole()
		s.stream.add(&event)
	}
	if len(items) > 0 && s.flushAt.IsZero() || s.stream.sealed() > sealed {
		s.flushAt = time.Now().Add(s.hook.opts.BatchTimeout)
		s.saveSoon()
	}
	s.outbox.Delivered = int(s.delivered.Load())
	return overflowed
}

// saveSoon makes sure that the outbox is stored even if no batch is ready. It waits long
// enough for the next batch, so that the two can share a write.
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
		s.stop()
		if s.posted != nil {
			<-s.posted
		}
		s.outbox.Delivered = int(s.delivered.Load())
	}()
	o, closed, timer := &s.outbox, s.closed, time.NewTimer(time.Hour)
	defer timer.Stop()
	for first := true; ; first = false {
		closing := closed != nil && isDone(closed)
		overflowed := s.take()
		if closing && overflowed && s.closeErr == nil {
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
		mayPost := s.posted == nil && !time.Now().Before(s.schedule.next)
		if s.posting.Err() != nil || closed == nil && s.posted == nil && (o.pending() == 0 || o.Parked && !mayPost) {
			return nil
		}

		// A full batch is stored at once only if it is the next to be posted. Others can
		// share a later write.
		isNext := mayPost && o.Delivered >= s.stored && s.stream.sealed() > s.stored
		if first || flush || isNext || isDue(s.saveAt) || sizeOf(o.Tail) > pageBytes {
			if err := o.commit(ctx, s.stream.open()); err != nil {
				return err
			}
			s.stored, s.saveAt = s.stream.sealed(), time.Time{}
		}
		if mayPost && o.Delivered < s.stored {
			s.startPosting()
		}
		s.planWakeUp(timer)

		select {
		case <-s.queue.wake:
		case <-closed:
		case <-timer.C:
		case <-s.posting.Done():
		case <-s.tryNow:
			s.schedule.next = time.Time{}
		case reply := <-s.reports:
			s.take()
			reply <- o.tally
		case result := <-s.posted:
			s.posted = nil
			if result.err != nil && s.posting.Err() == nil {
				return result.err
			}
			s.recordResult(result)
		}
	}
}

// planWakeUp sets the timer for the next flush, save or attempt, and tells the queue how many
// events the open batch is missing.
func (s *sender) planWakeUp(timer *time.Timer) {
	wait, missing := time.Hour, 0
	if !s.flushAt.IsZero() {
		wait, missing = time.Until(s.flushAt), s.hook.opts.BatchSize-s.stream.count
	}
	if !s.saveAt.IsZero() {
		wait = min(wait, time.Until(s.saveAt))
	}
	if s.posted == nil && s.outbox.Delivered < s.stream.sealed() {
		wait = min(wait, time.Until(s.schedule.next))
	}
	timer.Reset(wait)
	s.queue.wakeAfter(missing)
}
