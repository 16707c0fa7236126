package webhook

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// maxRetryWait is the longest wait between retries. For a longer one the outbox is parked.
	maxRetryWait = time.Minute

	// A parked outbox waits half as long as it has been parked, within these bounds. After
	// parkedFor only Redeliver tries it again.
	minParkedWait    = 5 * time.Second
	minPermanentWait = time.Minute // after a failure that needs someone to act
	maxParkedWait    = time.Hour
	parkedFor        = 24 * time.Hour
)

// A schedule says when an outbox's first batch is next tried.
type schedule struct {
	next        time.Time
	parkedSince time.Time // zero unless retries have run out since the last success
	retries     int
	backoff     *backoff.ExponentialBackOff
}

func (s *schedule) expired() bool {
	return !s.parkedSince.IsZero() && time.Since(s.parkedSince) >= parkedFor
}

// failed plans the next attempt, and reports whether the outbox is parked until then. Waiting
// for a Retry-After uses up no retry.
func (s *schedule) failed(a answer, opts *Options) (parked bool) {
	now := time.Now()
	if !a.permanent && a.retryAfter <= maxRetryWait {
		if a.paused {
			s.next = now.Add(a.retryAfter)
			return false
		}
		if s.retries < opts.RetryAttempts {
			s.retries++
			if s.retries == 1 {
				s.backoff = &backoff.ExponentialBackOff{InitialInterval: opts.RetryDelay, Multiplier: 2, MaxInterval: max(maxRetryWait, opts.RetryDelay), RandomizationFactor: 0.25}
				s.backoff.Reset()
			}
			s.next = now.Add(max(s.backoff.NextBackOff(), a.retryAfter))
			return false
		}
	}

	if s.parkedSince.IsZero() {
		s.parkedSince = now
	}
	wait := max(now.Sub(s.parkedSince)/2, minParkedWait, a.retryAfter)
	if a.permanent {
		wait = max(wait, minPermanentWait)
	}
	s.next, s.retries = now.Add(min(wait, maxParkedWait)), 0
	return true
}
