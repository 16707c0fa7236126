// Package httpx owns what every outbound HTTP call shares: the pool of
// connections, the reading of Retry-After, and plain words for a failure.
package httpx

import (
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Transport carries the requests to models, tools and webhooks. It sets no limit on
// the wait for an answer: that is for the caller's context.
var Transport http.RoundTripper = limitDials(&http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
	TLSHandshakeTimeout: 10 * time.Second,
	ForceAttemptHTTP2:   true,
	// Without pings, the streams of a dead connection would wait in silence.
	HTTP2:                  &http.HTTP2Config{SendPingTimeout: time.Minute},
	MaxIdleConns:           8192,
	MaxIdleConnsPerHost:    4096,
	IdleConnTimeout:        90 * time.Second,
	MaxResponseHeaderBytes: 1 << 20,
})

// maxWait keeps an absurd wait from overflowing a Duration.
const maxWait = 365 * 24 * time.Hour

// RetryAfter returns how long a response asks its client to wait: by
// Retry-After-Ms, or by Retry-After in seconds or as a date.
func RetryAfter(h http.Header) (time.Duration, bool) {
	if wait, ok := parseWait(h.Get("Retry-After-Ms"), time.Millisecond); ok {
		return wait, true
	}
	value := h.Get("Retry-After")
	if wait, ok := parseWait(value, time.Second); ok {
		return wait, true
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	// The server's own clock is the one that the date refers to.
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxWait), true
}

func parseWait(text string, unit time.Duration) (time.Duration, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err == nil && n >= 0 {
		return time.Duration(min(n*float64(unit), float64(maxWait))), true
	}
	return 0, false
}
