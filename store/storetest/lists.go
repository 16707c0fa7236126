package storetest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/freshet-run/freshet/thread"
)

// list follows a query to its last page.
func (s *suite) list(query thread.Query) (all []thread.Head) {
	s.Helper()
	for {
		page, next, err := s.other.List(s.Context(), query)
		s.must(err)
		all = append(all, page...)
		if len(page) > query.Limit || next != "" && len(page) < query.Limit || query.Cursor != "" && len(page) == 0 {
			s.Fatalf("List(%+v) gave %d heads and the cursor %q", query, len(page), next)
		}
		query.Cursor = next
		if next == "" {
			return all
		}
	}
}

// wantHeads checks what a query selects, and that the newest come first.
func (s *suite) wantHeads(query thread.Query, want ...*thread.Head) {
	s.Helper()
	if query.Limit == 0 {
		query.Limit = math.MaxInt
	}
	got := s.list(query)
	if len(got) != len(want) {
		s.Fatalf("List(%.40v) gave %d heads, want %d: %.40v", query, len(got), len(want), got)
	}
	if !slices.IsSortedFunc(got, func(a, b thread.Head) int { return b.Updated.Compare(a.Updated) }) {
		s.Errorf("List(%.40v) is out of order: %.40v", query, got)
	}
	for i := range got {
		got[i].Updated = got[i].Updated.UTC()
	}
	for _, h := range want {
		if !slices.Contains(got, *h) {
			s.Fatalf("List(%.40v) lacks %.40v: %.40v", query, *h, got)
		}
	}
}

func headsAreReplaced(s *suite) {
	s.wantHeads(thread.Query{})
	s.fill("t", 2)
	s.wantHeads(thread.Query{}, head("t", thread.Running, 0))

	// The later append counts, even if its writer's clock is behind.
	waiting := head("t", thread.Waiting, -5)
	waiting.Title, waiting.Agent = "", "another"
	precise := *waiting
	precise.Updated = precise.Updated.Add(700 * time.Microsecond).In(time.FixedZone("", 3600))
	s.must(s.store.Append(s.Context(), "t", entry(3), &precise))
	s.wantHeads(thread.Query{}, waiting)
	s.wantHeads(thread.Query{Running: true})

	s.must(s.store.Append(s.Context(), "t", entry(4), head("t", thread.Running, -5)))
	s.wantHeads(thread.Query{Running: true}, head("t", thread.Running, -5))
}

func idle(s *suite) {
	s.fill("t", 1)
	s.must(s.store.Append(s.Context(), "t", entry(2), head("t", thread.Idle, 1)))
	s.wantHeads(thread.Query{Running: true})
	if !s.ForgetsIdle {
		s.wantLog("t", entries(2, 1)...)
		s.wantHeads(thread.Query{}, head("t", thread.Idle, 1))
		return
	}
	s.wantLog("t")
	s.wantHeads(thread.Query{})
	s.wantStale("t", 2)
	s.wantStale("t", 3)
	s.fill("t", 1)
}

func queries(s *suite) {
	var heads []*thread.Head
	for i := range 18 {
		// Six threads share each millisecond, so pages end inside ties.
		h := head(fmt.Sprint("t", i), []thread.Status{thread.Running, thread.Waiting}[i%2], i/6)
		h.User = []string{"", "u", "u2"}[i%3]
		s.must(s.store.Append(s.Context(), h.ID, entry(1), h))
		heads = append(heads, h)
	}
	for _, user := range []string{"", "u", "nobody"} {
		for _, running := range []bool{false, true} {
			for _, before := range []time.Time{{}, epoch, epoch.Add(2 * time.Millisecond)} {
				want := slices.DeleteFunc(slices.Clone(heads), func(h *thread.Head) bool {
					return user != "" && h.User != user || running && h.Status != thread.Running ||
						!before.IsZero() && !h.Updated.Before(before)
				})
				for _, limit := range []int{1, 4, 6} {
					s.wantHeads(thread.Query{User: user, Running: running, UpdatedBefore: before, Limit: limit}, want...)
				}
			}
		}
	}
}

// A sweep deletes what it lists, while new threads keep coming.
func pagingWhileWriting(s *suite) {
	const threads = 7
	for i := range threads {
		s.fill(fmt.Sprint("old", i), 1)
	}
	query := thread.Query{Limit: 2}
	for seen := 0; seen < threads; {
		page, next, err := s.other.List(s.Context(), query)
		s.must(err)
		for _, h := range page {
			seen++
			if !strings.HasPrefix(h.ID, "old") {
				s.Fatalf("a later page holds the new thread %q", h.ID)
			}
			s.must(s.store.Delete(s.Context(), h.ID, 2))
			s.must(s.store.Append(s.Context(), "new"+h.ID, entry(1), head("new"+h.ID, thread.Running, 1)))
		}
		query.Cursor = next
		if (next == "") != (seen == threads) {
			s.Fatalf("the cursor is %q after %d of %d threads", next, seen, threads)
		}
	}
}

func badQueries(s *suite) {
	s.fill("a", 1)
	s.fill("b", 1)
	_, good, err := s.store.List(s.Context(), thread.Query{Limit: 1})
	s.must(err)
	for _, cursor := range []string{"x", "12", "\x00\xff", "../..", strings.Repeat("A", len(good)), good[:len(good)/2], good + "AAAA"} {
		_, _, err := s.store.List(s.Context(), thread.Query{Limit: 1, Cursor: cursor})
		s.wantError(fmt.Sprintf("cursor %q", cursor), err, thread.ErrBadCursor)
	}
	if _, _, err := s.store.List(s.Context(), thread.Query{}); err == nil {
		s.Error("a query without a limit was accepted")
	}
}
