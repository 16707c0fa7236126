package server_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet/server"
)

func TestBodiesPastTheLimits(t *testing.T) {
	s := newSite(t, server.Options{Limits: server.Limits{MaxBodyBytes: 4 << 20, MaxMessages: 2}}, using())
	withState := func(value string) string { return `{"prompt":"Hi","state":{"a":` + value + `}}` }
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }

	s.run("ann", withState(nested(126)))
	s.run("ann", withState(asJSON([]string{`\`, `"` + nested(200), `\"` + nested(200)})))
	holds(t, s.expect(413, "ann", runRoute, withState(`["\\",`+nested(126)+`]`)), "nested more than 128")
	holds(t, s.expect(413, "ann", aguiRoute, `{"messages":[`+strings.Repeat("{},", 1_000_000)+`{}]}`), "objects and arrays")
	holds(t, s.expect(413, "ann", aguiRoute, `{"messages":[{},{},{}]}`), "more than 2 messages")
	holds(t, s.expect(413, "ann", runRoute, `{"history":[{},{},{}]}`), "more than 2 messages")

	large := withState(asJSON(strings.Repeat("x", 4<<20)))
	holds(t, s.expect(413, "ann", runRoute, large), "larger than")
	w, chunked := httptest.NewRecorder(), newRequest(t.Context(), "ann", runRoute, large)
	chunked.ContentLength = -1
	s.handler.ServeHTTP(w, chunked)
	if w.Code != 413 {
		t.Errorf("a body of unknown length got %d", w.Code)
	}
}

func TestRunsCountUntilTheyEnd(t *testing.T) {
	s := newSite(t, server.Options{Limits: server.Limits{MaxRuns: 3, MaxRunsPerCaller: 2}}, using(waitingFor(nil)))
	// Neither what is refused nor a repeat keeps a place.
	for range 3 {
		s.expect(202, "ann", runRoute, inBackground("1"), "Idempotency-Key", "k")
		s.expect(400, "ann", runRoute, `{}`)
		s.expect(404, "bob", runRoute, prompt("1"))
	}
	s.expect(202, "ann", runRoute, inBackground("2"))
	s.expect(429, "ann", aguiRoute, chat("3", "m"))
	s.expect(202, "bob", runRoute, inBackground("3"))
	s.expect(503, "bob", runRoute, inBackground("4"))
	s.expect(200, "ann", "POST /v1/threads/1/cancel", "")
	s.expect(202, "bob", runRoute, inBackground("4"))
}

func TestOpenRequestsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := make(chan struct{})
		s := newSite(t, server.Options{Limits: server.Limits{MaxRunsPerCaller: 1}}, using(waitingFor(open)))
		s.expect(202, "ann", runRoute, inBackground("t"))
		for range 102 {
			go s.get("ann", "/v1/threads/t/events")
		}
		synctest.Wait()
		s.expect(429, "ann", "GET /v1/threads/t/events", "")
		s.get("bob", "/v1/threads")
		close(open)
		synctest.Wait()
		s.get("ann", "/v1/threads/t/events")
	})
}

func TestEachCallerHasARate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, server.Options{Limits: server.Limits{RequestsPerSecond: 5}})
		for range 2 {
			for range 5 {
				s.get("ann", "/v1/me")
			}
			for i := range 3000 { // enough for the idle ones to be forgotten
				s.get(fmt.Sprint(time.Now(), i), "/v1/me")
			}
			s.expect(429, "ann", "GET /v1/me", "")
			s.get("", "/healthz")
			time.Sleep(time.Second)
		}
	})
}
