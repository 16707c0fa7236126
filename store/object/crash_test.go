package object_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-run/freshet/thread"
)

func headAt(seq int64, status thread.Status) *thread.Head {
	return &thread.Head{ID: "t", Title: fmt.Sprint(seq), User: "u", Status: status, Updated: time.UnixMilli(seq).UTC()}
}

func secret(seq int64) thread.Entry { return thread.Entry{Seq: seq, Data: []byte("<secret>")} }

// A writer dies at each of its requests in turn. Whenever that is, the index
// must agree with the log, and a delete that has landed must get finished.
func TestTheIndexSurvivesACrashAtAnyRequest(t *testing.T) {
	heads := []*thread.Head{1: headAt(1, thread.Running), headAt(2, thread.Idle), headAt(3, thread.Running), nil, headAt(5, thread.Running)}
	const tombstone = 4
	queries := []thread.Query{{Limit: 9}, {Limit: 9, User: "u"}, {Limit: 9, Running: true}, {Limit: 9, User: "u", Running: true}}
	for survive, finished := int64(0), false; !finished; survive++ {
		k := newStandIn(t)
		ctx, die := context.WithCancel(t.Context())
		var armed atomic.Bool
		var requests atomic.Int64
		doomed := open(t, k.url(), transport(func(r *http.Request) (*http.Response, error) {
			if armed.Load() && requests.Add(1) > survive {
				die()
				return nil, io.EOF
			}
			return http.DefaultTransport.RoundTrip(r.WithContext(t.Context()))
		}))
		armed.Store(true)
		var err error
		for seq := int64(1); int(seq) < len(heads) && err == nil; seq++ {
			if seq == tombstone {
				err = doomed.Delete(ctx, "t", seq)
			} else {
				err = doomed.Append(ctx, "t", secret(seq), heads[seq])
			}
		}
		finished = ctx.Err() == nil
		die()

		store := open(t, k.url(), nil)
		log, err := store.Read(t.Context(), "t", 0, 1)
		must(t, err)
		var end int64
		if len(log) > 0 {
			end = log[0].Seq
		}
		for _, query := range queries {
			var want []thread.Head
			if h := heads[end]; h != nil && (!query.Running || h.Status == thread.Running) {
				want = append(want, *h)
			}
			got, _, err := store.List(t.Context(), query)
			must(t, err)
			if !slices.Equal(got, want) {
				t.Fatalf("after %d requests the log ends at %d, but List(%+v) = %v", survive, end, query, got)
			}
		}
		for key, o := range k.objects {
			if end == tombstone && bytes.Contains(o.data, []byte("<secret>")) {
				t.Fatalf("after %d requests, %s outlived the delete", survive, key)
			}
		}
		must(t, store.Append(t.Context(), "t", secret(end+1), headAt(9, thread.Idle)))
		for _, query := range queries {
			_, _, err := store.List(t.Context(), query)
			must(t, err)
		}
		if claims, rows := k.keys("n8n-threads/claims/"), k.keys("n8n-threads/index/"); len(claims) != 1 || len(rows) != 2 {
			t.Fatalf("after %d requests and another append and list, these are left: %q %q", survive, claims, rows)
		}
	}
}

func TestAnAppendNeedsNoList(t *testing.T) {
	var refused atomic.Bool
	store := open(t, newStandIn(t).url(), transport(func(r *http.Request) (*http.Response, error) {
		if strings.Contains(r.URL.Path, "list") {
			refused.Store(true)
			return nil, io.EOF
		}
		return http.DefaultTransport.RoundTrip(r)
	}))
	if err := store.Append(t.Context(), "t", secret(1), headAt(1, thread.Idle)); err != nil || !refused.Load() {
		t.Errorf("a list was refused: %v; the append gave %v", refused.Load(), err)
	}
}

func TestALostAnswerIsNoConflict(t *testing.T) { loseAnswers(t, newStandIn(t).url()) }

func loseAnswers(t *testing.T, url string) {
	var lose atomic.Bool
	store := open(t, url, transport(func(r *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(r)
		if err == nil && lose.Swap(false) {
			return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		}
		return response, err
	}))
	lose.Store(true)
	must(t, store.Append(t.Context(), "t", secret(1), nil))
	lose.Store(true)
	if err := store.Append(t.Context(), "t", secret(1), nil); !errors.Is(err, thread.ErrConflict) {
		t.Errorf("a second writer got %v, want a conflict", err)
	}
}

func TestRequestsDoNotGrowWithTheStore(t *testing.T) {
	var requests atomic.Int64
	store := open(t, newStandIn(t).url(), transport(func(r *http.Request) (*http.Response, error) {
		requests.Add(1)
		return http.DefaultTransport.RoundTrip(r)
	}))
	for seq := int64(1); seq <= 150; seq++ {
		must(t, store.Append(t.Context(), "long", secret(seq), nil))
	}
	for i := range int64(40) {
		must(t, store.Append(t.Context(), fmt.Sprint(i), secret(1), headAt(i, []thread.Status{thread.Running, thread.Idle}[i%2])))
	}
	want := func(what string, n int64, call func() error) {
		t.Helper()
		requests.Store(0)
		must(t, call())
		if requests.Load() != n {
			t.Errorf("%s took %d requests, want %d", what, requests.Load(), n)
		}
	}
	list := func(query thread.Query) func() error {
		return func() error { _, _, err := store.List(t.Context(), query); return err }
	}
	want("an append", 1, func() error { return store.Append(t.Context(), "long", secret(151), nil) })
	want("a log's end", 2, func() error { _, err := store.Read(t.Context(), "long", 0, 1); return err })
	want("a page of 3", 1+2*4, list(thread.Query{Limit: 3}))
	want("the 20 that run", 1+2*20, list(thread.Query{Running: true, Limit: 100}))
	want("the next poll", 1, list(thread.Query{Running: true, Limit: 100}))
	if log, err := store.Read(t.Context(), "long", 0, 1000); err != nil || len(log) != 151 || log[150].Seq != 1 {
		t.Errorf("read %d of 151 entries: %v", len(log), err)
	}
}
