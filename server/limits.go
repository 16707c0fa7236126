package server

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"sync"

	"golang.org/x/time/rate"
)

// Defaults for the [Limits] on runs.
const (
	DefaultMaxRuns          = 10_000
	DefaultMaxRunsPerCaller = 5_000
)

// Limits bound what callers can ask of one handler. Zero means the default.
type Limits struct {
	// MaxBodyBytes bounds a request. The default, 64 MiB, leaves room for a
	// long conversation with attachments.
	MaxBodyBytes int64
	// MaxMessages bounds the messages in a request. The default is 50,000.
	MaxMessages int
	// MaxRuns bounds the runs that are going on or waiting for their thread,
	// background runs too. The default is 10,000, and 5,000 for one caller.
	// Open requests may be twice as many, and a hundred more.
	MaxRuns, MaxRunsPerCaller int
	// RequestsPerSecond bounds one caller's requests, a second's worth of which
	// may come at once. The default is 10,000.
	RequestsPerSecond int
}

func (l Limits) withDefaults() Limits {
	return Limits{
		MaxBodyBytes:      cmp.Or(l.MaxBodyBytes, 64<<20),
		MaxMessages:       cmp.Or(l.MaxMessages, 50_000),
		MaxRuns:           cmp.Or(l.MaxRuns, DefaultMaxRuns),
		MaxRunsPerCaller:  cmp.Or(l.MaxRunsPerCaller, DefaultMaxRunsPerCaller),
		RequestsPerSecond: cmp.Or(l.RequestsPerSecond, 10_000),
	}
}

func (l Limits) checkMessages(count int) error {
	if count > l.MaxMessages {
		return problemf(http.StatusRequestEntityTooLarge, "the request has more than %d messages; send only the latest", l.MaxMessages)
	}
	return nil
}

// Limits on the shape of a body. An empty object takes three bytes to send and
// hundreds to hold, so its size alone does not bound what it costs.
const (
	maxDepth      = 128
	maxContainers = 1_000_000
)

// checkShape refuses JSON that is nested too deep or holds too many objects and
// arrays. What is malformed it leaves to the decoder.
func checkShape(body []byte) error {
	for depth, containers, i := 0, 0, 0; i < len(body); i++ {
		switch body[i] {
		case '"':
			i = closingQuote(body, i)
		case '}', ']':
			depth--
		case '{', '[':
			if depth++; depth > maxDepth {
				return problemf(http.StatusRequestEntityTooLarge, "the body is nested more than %d deep", maxDepth)
			}
			if containers++; containers > maxContainers {
				return problemf(http.StatusRequestEntityTooLarge, "the body has more than %d objects and arrays", maxContainers)
			}
		}
	}
	return nil
}

// closingQuote returns where the string that opens at i ends.
func closingQuote(body []byte, i int) int {
	for {
		next := bytes.IndexByte(body[i+1:], '"')
		if next < 0 {
			return len(body)
		}
		i += next + 1
		escaped := false
		for j := i - 1; body[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i
		}
	}
}

// A load is something of which only so many may be open at once.
type load int

const (
	requests load = iota
	runs
)

func (l load) String() string { return [...]string{"requests", "runs"}[l] }

// A gate counts what is open, for each caller and for all.
type gate struct {
	limits Limits

	mu      sync.Mutex
	open    [2]int
	callers map[string]*quota
	sweepAt int // the number of callers at which the idle ones are forgotten
}

type quota struct {
	open [2]int
	rate *rate.Limiter
}

func newGate(limits Limits) *gate { return &gate{limits: limits, callers: map[string]*quota{}} }

// enter admits one more, which must leave, or refuses it at once.
func (g *gate) enter(caller string, l load) error {
	overall, each := g.limits.MaxRuns, g.limits.MaxRunsPerCaller
	if l == requests {
		// Each run may have a second watcher, and there is room to cancel one.
		overall, each = 2*overall+100, 2*each+100
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch q := g.quotaOf(caller); {
	case l == requests && !q.rate.Allow():
		return problemf(http.StatusTooManyRequests, "you may make %d requests a second", g.limits.RequestsPerSecond)
	case q.open[l] >= each:
		return problemf(http.StatusTooManyRequests, "you may have %d %v going on at once", each, l)
	case g.open[l] >= overall:
		return problemf(http.StatusServiceUnavailable, "the server has as many %v going on as it takes", l)
	default:
		q.open[l]++
		g.open[l]++
		return nil
	}
}

func (g *gate) leave(caller string, l load) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.callers[caller].open[l]--
	g.open[l]--
}

func (g *gate) quotaOf(caller string) *quota {
	if q := g.callers[caller]; q != nil {
		return q
	}
	perSecond := g.limits.RequestsPerSecond
	if len(g.callers) >= g.sweepAt {
		maps.DeleteFunc(g.callers, func(_ string, q *quota) bool {
			return q.open == [2]int{} && q.rate.Tokens() >= float64(perSecond)
		})
		g.sweepAt = max(2*len(g.callers), 1024)
	}
	q := &quota{rate: rate.NewLimiter(rate.Limit(perSecond), perSecond)}
	g.callers[caller] = q
	return q
}
