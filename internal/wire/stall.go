package wire

import (
	"io"
	"sync/atomic"
	"time"
)

// A stallTimer reads a response's body, and cancels the request when the provider
// sends nothing for too long. It runs only during reads, so that a slow consumer
// is not mistaken for a silent provider.
type stallTimer struct {
	body        io.Reader
	ended       bool // the body has returned an error or io.EOF
	limit       time.Duration
	timer       *time.Timer
	hasDeadline bool // reads no longer restart the timer
	expired     atomic.Bool
}

// startStallTimer starts the first wait, which is for the response's headers.
func startStallTimer(limit time.Duration, cancel func()) *stallTimer {
	s := &stallTimer{limit: limit}
	s.timer = time.AfterFunc(limit, func() {
		s.expired.Store(true)
		cancel()
	})
	return s
}

func (s *stallTimer) Read(p []byte) (int, error) {
	if !s.hasDeadline {
		s.timer.Reset(s.limit)
		defer s.timer.Stop()
	}
	n, err := s.body.Read(p)
	s.ended = err != nil
	return n, err
}

// endWithin gives the rest of the body a deadline, however much keeps arriving.
// The deadline is never further away than the stall limit.
func (s *stallTimer) endWithin(wait time.Duration) {
	s.hasDeadline = true
	s.timer.Reset(min(wait, s.limit))
}
