package front

import (
	"errors"
	"maps"
	"net/http"
	"sync"

	"golang.org/x/time/rate"

	"github.com/freshet-run/freshet/internal/admit"
)

// Limits bound what callers can ask. Package server describes the fields.
type Limits struct {
	MaxBodyBytes              int64
	MaxMessages               int
	MaxRuns, MaxRunsPerCaller int
	RequestsPerSecond         int
}

// CheckMessages refuses a request that has too many messages.
func (r *Request) CheckMessages(count int) error {
	if most := r.front.Limits.MaxMessages; count > most {
		return Problemf(http.StatusRequestEntityTooLarge, "the request has more than %d messages; send only the latest", most)
	}
	return nil
}

// A requestLimiter bounds the open requests, and the rate of each caller's.
type requestLimiter struct {
	mu      sync.Mutex
	open    admit.Counts
	rates   map[string]*rate.Limiter
	sweepAt int // the number of rates at which those of idle callers are deleted
}

// acquire counts a request, which must then be released, or refuses it at once.
func (l *requestLimiter) acquire(caller string, limits *Limits) error {
	// Each run may have a second listener, and a request to cancel it must still get in.
	most := admit.Limits{Total: 2*limits.MaxRuns + 100, PerUser: 2*limits.MaxRunsPerCaller + 100}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.rateOf(caller, limits.RequestsPerSecond).Allow() {
		return Problemf(http.StatusTooManyRequests, "you may make %d requests a second", limits.RequestsPerSecond)
	}
	switch err := l.open.Check(caller, most); {
	case errors.Is(err, admit.ErrTooManyRuns):
		return Problemf(http.StatusTooManyRequests, "you may have %d requests going on at once", most.PerUser)
	case err != nil:
		return Problemf(http.StatusServiceUnavailable, "the server has as many requests going on as it takes")
	}
	l.open.Add(caller, 1)
	return nil
}

func (l *requestLimiter) release(caller string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open.Add(caller, -1)
}

func (l *requestLimiter) rateOf(caller string, perSecond int) *rate.Limiter {
	if l.rates[caller] == nil {
		if len(l.rates) >= l.sweepAt {
			maps.DeleteFunc(l.rates, func(_ string, r *rate.Limiter) bool { return r.Tokens() >= float64(perSecond) })
			l.sweepAt = max(2*len(l.rates), 1024)
		}
		l.rates[caller] = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	return l.rates[caller]
}
