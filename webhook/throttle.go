package webhook

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxRequests is how many requests one webhook has open at once.
	maxRequests = 256
	// After failuresInARow, counted over all runs, a receiver is taken to be down. One that
	// fails half of its requests at random gets there once in 65,536.
	failuresInARow = 16
)

// A throttle limits the requests of all runs to a receiver that is down, or that has asked
// for a pause with Retry-After.
type throttle struct {
	requests      *semaphore.Weighted
	probeInterval time.Duration // between requests to a receiver that is down

	mu          sync.Mutex
	failures    int
	lastFailure answer
	nextProbe   time.Time
	pausedUntil time.Time
}

// do calls post, unless the receiver should get no request now. In that case it repeats the
// last failure. Its error is that of ctx.
func (t *throttle) do(ctx context.Context, post func() answer) (answer, error) {
	t.mu.Lock()
	now, a := time.Now(), t.lastFailure
	a.retryAfter = max(t.pausedUntil.Sub(now), 0)
	a.paused = a.retryAfter > 0
	if a.paused || t.failures >= failuresInARow && now.Before(t.nextProbe) {
		t.mu.Unlock()
		return a, nil
	}
	t.nextProbe = now.Add(t.probeInterval)
	t.mu.Unlock()

	a = post()
	if err := ctx.Err(); err != nil {
		return a, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if a.ok() || a.permanent && a.status != 0 { // either way the receiver is up
		t.failures = 0
		return a, nil
	}
	t.failures, t.lastFailure = t.failures+1, a
	if until := time.Now().Add(a.retryAfter); until.After(t.pausedUntil) {
		t.pausedUntil = until
	}
	return a, nil
}

func (t *throttle) isLimiting() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failures >= failuresInARow || time.Now().Before(t.pausedUntil)
}

func (t *throttle) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures, t.pausedUntil = 0, time.Time{}
}
