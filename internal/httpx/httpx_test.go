package httpx_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/freshet-run/freshet/internal/httpx"
)

func TestRetryAfter(t *testing.T) {
	const noon, later = "Sat, 02 Jan 2027 12:00:00 GMT", "Sat, 02 Jan 2027 12:00:30 GMT"
	for _, tc := range []struct {
		header http.Header
		want   time.Duration
		ok     bool
	}{
		{nil, 0, false},
		{http.Header{"Retry-After": {"0"}}, 0, true},
		{http.Header{"Retry-After": {"1.5"}}, 1500 * time.Millisecond, true},
		{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}, 250 * time.Millisecond, true},
		{http.Header{"Retry-After": {later}, "Date": {noon}}, 30 * time.Second, true},
		{http.Header{"Retry-After": {noon}, "Date": {later}}, 0, true},
		{http.Header{"Retry-After": {"1e30"}}, 365 * 24 * time.Hour, true},
		{http.Header{"Retry-After": {"-1"}}, 0, false},
		{http.Header{"Retry-After": {"NaN"}}, 0, false},
	} {
		if got, ok := httpx.RetryAfter(tc.header); got != tc.want || ok != tc.ok {
			t.Errorf("%v: got %v, %v", tc.header, got, ok)
		}
	}
}

func TestExplain(t *testing.T) {
	get := func(address string) error {
		response, err := (&http.Client{Transport: httpx.Transport}).Get(address + "/?key=secret")
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer plain.Close()
	closed := httptest.NewServer(nil)
	closed.Close()

	for _, tc := range []struct {
		err     error
		want    string
		lasting bool
	}{
		{get(untrusted.URL), "certificate was not accepted", true},
		{get(strings.Replace(plain.URL, "http", "https", 1)), "does not speak TLS", true},
		{get(plain.URL), "closed early", false},
		{get(closed.URL), "refused", false},
		{&url.Error{URL: "secret", Err: &net.DNSError{Name: "a.invalid", IsNotFound: true}}, "DNS knows no host a.invalid", true},
		{&url.Error{URL: "secret", Err: context.DeadlineExceeded}, "timed out", false},
		{&url.Error{URL: "secret", Err: io.ErrNoProgress}, io.ErrNoProgress.Error(), false},
	} {
		got := httpx.Explain(tc.err)
		if !strings.Contains(got, tc.want) || strings.Contains(got, "secret") || httpx.Lasting(tc.err) != tc.lasting {
			t.Errorf("%v: got %q, lasting %v", tc.err, got, httpx.Lasting(tc.err))
		}
	}
}

func TestAnAnswerMayEndInLongTrailers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Server-Timing")
		_, _ = io.WriteString(w, "shipped")
		w.Header().Set("Server-Timing", strings.Repeat("db;dur=1, ", 300))
	}))
	defer server.Close()
	response, err := (&http.Client{Transport: httpx.Transport}).Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "shipped" || err != nil {
		t.Errorf("got %q and %v", body, err)
	}
}
