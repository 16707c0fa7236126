package httpx

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// maxDials is how many requests may be getting a connection to one host at once.
	maxDials = 4
	// maxDialWait is how long other requests wait for those, so that a host that
	// is slow or unreachable does not build up a queue.
	maxDialWait = 3 * time.Second
)

// A dialLimiter keeps a burst of requests from opening a connection each to an HTTP/2
// server. net/http dials for every request that finds the connections full, and then
// closes all the new connections but one.
type dialLimiter struct {
	next  http.RoundTripper
	hosts *lru.Cache[string, *hostDials]
}

type hostDials struct {
	active  chan struct{} // has an element for each request that is getting a connection
	isHTTP1 chan struct{} // closed once the host is known to need a connection for each request
	once    sync.Once     // closes isHTTP1
}

func limitDials(next http.RoundTripper) *dialLimiter {
	hosts, _ := lru.New[string, *hostDials](1024) // fails only for a size below one
	return &dialLimiter{next, hosts}
}

func (l *dialLimiter) host(name string) *hostDials {
	added := &hostDials{active: make(chan struct{}, maxDials), isHTTP1: make(chan struct{})}
	known, _, _ := l.hosts.PeekOrAdd(name, added)
	return cmp.Or(known, added)
}

func (l *dialLimiter) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		return l.next.RoundTrip(r)
	}
	host := l.host(r.URL.Host)
	select {
	case host.active <- struct{}{}:
		release := sync.OnceFunc(func() { <-host.active })
		defer release()
		trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			release()
			if conn, ok := info.Conn.(*tls.Conn); ok && conn.ConnectionState().NegotiatedProtocol != "h2" {
				host.once.Do(func() { close(host.isHTTP1) })
			}
		}}
		r = r.WithContext(httptrace.WithClientTrace(r.Context(), trace))
	case <-host.isHTTP1:
	case <-time.After(maxDialWait):
	case <-r.Context().Done(): // the next transport returns the error
	}
	return l.next.RoundTrip(r)
}
