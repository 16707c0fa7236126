package httpx

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// openStreams opens n streams at once to a TLS server that ends none until all are
// open. beforeDial gets the number of each dial, from 1. It returns how many there were.
func openStreams(t *testing.T, n int, http2 bool, beforeDial func(number int64)) int64 {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	server.EnableHTTP2 = http2
	server.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 100}
	server.StartTLS()
	defer server.Close()

	var dials atomic.Int64
	transport := server.Client().Transport.(*http.Transport)
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		beforeDial(dials.Add(1))
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	client := &http.Client{Transport: limitDials(transport)}
	responses := make([]*http.Response, n)
	var opening sync.WaitGroup
	for i := range responses {
		opening.Go(func() {
			var err error
			responses[i], err = client.Get(server.URL) //nolint:bodyclose // closed below
			if err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	for _, response := range responses {
		if response != nil {
			response.Body.Close()
		}
	}
	return dials.Load()
}

func TestABurstSharesHTTP2Connections(t *testing.T) {
	if dials := openStreams(t, 500, true, func(int64) {}); dials > 150 {
		t.Errorf("500 streams, which fit in 5 connections, dialed %d", dials)
	}
}

func TestDialsToAnHTTP1ServerAreNotLimited(t *testing.T) {
	const streams = 10 * maxDials
	ctx, allDialing := context.WithTimeout(t.Context(), maxDialWait-time.Second/2)
	defer allDialing()
	// The first dial shows the protocol. No other ends before all have begun.
	openStreams(t, streams, false, func(number int64) {
		if number == streams {
			allDialing()
		}
		if number > 1 {
			<-ctx.Done()
		}
	})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Error("some requests waited for the dials of others")
	}
}

func TestAnUnreachableHostBuildsNoQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const dialTimeout = 10 * time.Second
		limiter := limitDials(&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			time.Sleep(dialTimeout)
			return nil, errors.New("no answer")
		}})
		fails := func(ctx context.Context, within time.Duration) {
			start := time.Now()
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://host.invalid", nil)
			_, err := limiter.RoundTrip(request) //nolint:bodyclose // there is no response
			if err == nil || time.Since(start) > within {
				t.Errorf("got %v after %v, want an error within %v", err, time.Since(start), within)
			}
		}
		var requests sync.WaitGroup
		for range 100 {
			requests.Go(func() { fails(t.Context(), maxDialWait+dialTimeout) })
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		fails(ctx, time.Second)
		requests.Wait()
		fails(t.Context(), dialTimeout) // the failed dials no longer count
	})
}
