package webhook

import (
	"sync"
	"time"
)

const (
	// maxRequests is how many requests one webhook has open at once.
	maxRequests = 256
	// failuresInARow, over all runs, show that a receiver is down. One that
	// fails half its requests gets there once in 65,536.
	failuresInARow = 16
)

// A gate keeps many runs from hammering a receiver that is down or has asked
// for a pause: what one run learns holds for all.
type gate struct {
	slots         chan struct{}
	probeInterval time.Duration

	mu          sync.Mutex
	failures    int
	last        answer
	nextProbe   time.Time
	pausedUntil time.Time
}

// pass calls post, or else repeats the last failure in its place. It reports
// whether that was for a Retry-After, which does not count as an attempt.
func (g *gate) pass(post func() (answer, error)) (a answer, paused bool, err error) {
	g.mu.Lock()
	now, down := time.Now(), g.failures >= failuresInARow
	a, paused = g.last, now.Before(g.pausedUntil)
	a.retryAfter = max(g.pausedUntil.Sub(now), 0)
	if paused || down && now.Before(g.nextProbe) {
		g.mu.Unlock()
		return a, paused, nil
	}
	g.nextProbe = now.Add(g.probeInterval)
	g.mu.Unlock()

	if a, err = post(); err != nil {
		return a, false, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if a.ok() || a.lasting && a.status != 0 { // either way the receiver is up
		g.failures = 0
		return a, false, nil
	}
	g.failures, g.last = g.failures+1, a
	a.retryAfter = min(a.retryAfter, maxParkedWait)
	if until := time.Now().Add(a.retryAfter); until.After(g.pausedUntil) {
		g.pausedUntil = until
	}
	return a, false, nil
}

func (g *gate) isShut() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.failures >= failuresInARow || time.Now().Before(g.pausedUntil)
}

func (g *gate) reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failures, g.pausedUntil = 0, time.Time{}
}
