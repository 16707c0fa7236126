// Package storetest checks that a [thread.Store] keeps its contract. Every
// store of Freshet passes it, and so should one of your own:
//
//	func TestContract(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) storetest.Opener {
//			path := filepath.Join(t.TempDir(), "threads.db")
//			return func() (thread.Store, error) { return sqlite.Open(t.Context(), path, nil) }
//		}, nil)
//	}
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/freshet-run/freshet/thread"
)

// An Opener opens one more handle on the same back end each time it is called.
// For a store that lives in the process, it returns the same one.
type Opener func() (thread.Store, error)

// Options states how a store departs from the contract.
type Options struct {
	// ForgetsIdle is for [thread.NewNone], which drops a thread once it is idle.
	ForgetsIdle bool
}

// Run checks the whole contract in concurrent subtests. Each calls newBackEnd
// once, for an empty back end, and closes the stores that it opens.
func Run(t *testing.T, newBackEnd func(t *testing.T) Opener, opts *Options) {
	if opts == nil {
		opts = &Options{}
	}
	var subtests sync.WaitGroup
	for _, test := range []struct {
		name string
		run  func(*suite)
	}{
		{"ReadWindows", readWindows},
		{"TakenPositions", takenPositions},
		{"RacingWriters", racingWriters},
		{"ConflictsSpareNeighbours", conflictsSpareNeighbours},
		{"Delete", deleteThread},
		{"DeleteRacesAppend", deleteRacesAppend},
		{"AnyText", anyText},
		{"BigEntries", bigEntries},
		{"BuffersAreNotKept", buffersAreNotKept},
		{"Heads", headsAreReplaced},
		{"Idle", idle},
		{"Queries", queries},
		{"PagingWhileWriting", pagingWhileWriting},
		{"BadQueries", badQueries},
		{"Notes", notes},
		{"ConcurrentNotes", concurrentNotes},
		{"Cancelled", cancelled},
		{"Closed", closed},
	} {
		// All at once, whatever the number of cores: they mostly wait for a server.
		subtests.Go(func() {
			t.Run(test.name, func(t *testing.T) {
				s := &suite{T: t, Options: *opts, opener: newBackEnd(t)}
				s.store, s.other = s.open(), s.open()
				test.run(s)
			})
		})
	}
	subtests.Wait()
}

// A suite is one subtest. Its helpers write through one handle and read
// through another.
type suite struct {
	*testing.T
	Options
	opener       Opener
	store, other thread.Store
}

func (s *suite) open() thread.Store {
	s.Helper()
	store, err := s.opener()
	s.must(err)
	s.Cleanup(func() { s.must(store.Close()) })
	return store
}

// handle spreads numbered writers over both handles.
func (s *suite) handle(writer int) thread.Store {
	return []thread.Store{s.store, s.other}[writer%2]
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) wantError(what string, got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Errorf("%s: got error %v, want %v", what, got, want)
	}
}

var epoch = time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC)

// head returns a head that was updated some milliseconds after the epoch.
func head(id string, status thread.Status, ms int) *thread.Head {
	h := &thread.Head{ID: id, Title: "A title", Agent: "guide", Status: status, Updated: epoch.Add(time.Duration(ms) * time.Millisecond)}
	if status == thread.Running {
		h.Owner = "process-1"
	}
	return h
}

func entry(seq int64) thread.Entry {
	return thread.Entry{Seq: seq, Data: fmt.Appendf(nil, `{"entry":%d}`, seq)}
}

// entries returns the entries from newest down to oldest.
func entries(newest, oldest int64) (all []thread.Entry) {
	for seq := newest; seq >= oldest; seq-- {
		all = append(all, entry(seq))
	}
	return all
}

// fill starts a running thread with n entries.
func (s *suite) fill(id string, n int64) {
	s.Helper()
	s.must(s.store.Append(s.Context(), id, entry(1), head(id, thread.Running, 0)))
	for seq := int64(2); seq <= n; seq++ {
		s.must(s.store.Append(s.Context(), id, entry(seq), nil))
	}
}

func (s *suite) wantRead(id string, before int64, limit int, want ...thread.Entry) {
	s.Helper()
	got, err := s.other.Read(s.Context(), id, before, limit)
	s.must(err)
	if len(got) != len(want) {
		s.Fatalf("Read(%.40q, %d, %d) gave %d entries, want %d", id, before, limit, len(got), len(want))
	}
	for i, e := range got {
		if e.Seq != want[i].Seq || !bytes.Equal(e.Data, want[i].Data) {
			s.Fatalf("Read(%.40q, %d, %d)[%d] = %d %.40q, want %d %.40q", id, before, limit, i, e.Seq, e.Data, want[i].Seq, want[i].Data)
		}
	}
}

func (s *suite) wantLog(id string, want ...thread.Entry) {
	s.Helper()
	s.wantRead(id, 0, math.MaxInt, want...)
}
