package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/freshet-run/freshet/thread"
)

func readWindows(s *suite) {
	s.wantLog("t")
	s.wantRead("t", 5, 3)
	s.fill("t", 12)
	s.wantLog("t", entries(12, 1)...)
	s.wantRead("t", 0, 1, entry(12))
	s.wantRead("t", 0, 5, entries(12, 8)...)
	s.wantRead("t", 11, 3, entries(10, 8)...)
	s.wantRead("t", 3, 10, entries(2, 1)...)
	s.wantRead("t", 13, 2, entries(12, 11)...)
	s.wantRead("t", 1<<40, 2, entries(12, 11)...)
	s.wantRead("t", 1, 10)
	s.wantRead("t", 0, 0)
}

func takenPositions(s *suite) {
	s.fill("t", 3)
	for seq := int64(1); seq <= 3; seq++ {
		s.wantStale("t", seq)
	}
	s.wantLog("t", entries(3, 1)...)
	s.wantHeads(thread.Query{}, head("t", thread.Running, 0))
	s.wantHeads(thread.Query{Running: true}, head("t", thread.Running, 0))
}

// wantStale checks that every kind of write at a position conflicts, even of
// the very bytes that were written there.
func (s *suite) wantStale(id string, seq int64) {
	s.Helper()
	at := fmt.Sprintf(" at %d", seq)
	for _, h := range []*thread.Head{nil, head(id, thread.Running, 99), head(id, thread.Idle, 99)} {
		s.wantError("Append"+at, s.other.Append(s.Context(), id, entry(seq), h), thread.ErrConflict)
	}
	s.wantError("Delete"+at, s.other.Delete(s.Context(), id, seq), thread.ErrConflict)
}

// together runs n functions at once and returns their errors.
func together(n int, f func(i int) error) []error {
	errs := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { errs[i] = f(i) })
	}
	group.Wait()
	return errs
}

// race runs n writes at once, checks that exactly one succeeds, and returns its number.
func (s *suite) race(n int, write func(writer int) error) (winner int) {
	s.Helper()
	var winners []int
	for writer, err := range together(n, write) {
		if err == nil {
			winners = append(winners, writer)
		} else {
			s.wantError("a loser", err, thread.ErrConflict)
		}
	}
	if len(winners) != 1 {
		s.Fatalf("writers %v won, want exactly one", winners)
	}
	return winners[0]
}

func racingWriters(s *suite) {
	for seq := int64(1); seq <= 3; seq++ {
		writeOf := func(writer int) (thread.Entry, *thread.Head) {
			h := head("t", thread.Running, int(seq))
			h.Owner = fmt.Sprint("process-", writer)
			return thread.Entry{Seq: seq, Data: []byte(h.Owner)}, h
		}
		e, h := writeOf(s.race(4, func(writer int) error {
			e, h := writeOf(writer)
			return s.handle(writer).Append(s.Context(), "t", e, h)
		}))
		s.wantRead("t", 0, 1, e)
		s.wantHeads(thread.Query{}, h)
		s.wantHeads(thread.Query{Running: true}, h)
	}
}

// Writes that arrive together may share a commit, in any order.
func conflictsSpareNeighbours(s *suite) {
	const threads, length = 16, 3
	errs := together(3*threads, func(writer int) error {
		id := fmt.Sprint(writer / 3)
		for seq := int64(1); seq <= length; seq++ {
			err := s.handle(writer).Append(s.Context(), id, entry(seq), head(id, thread.Running, 0))
			if err != nil && !errors.Is(err, thread.ErrConflict) {
				return err
			}
		}
		return nil
	})
	s.must(errors.Join(errs...))
	for i := range threads {
		s.wantLog(fmt.Sprint(i), entries(length, 1)...)
	}
}

func deleteThread(s *suite) {
	ctx := s.Context()
	s.fill("kept", 2)
	first := head("t", thread.Running, 1)
	first.User = "first"
	s.must(s.store.Append(ctx, "t", entry(1), first))
	s.must(s.store.Append(ctx, "t", entry(2), nil))
	s.must(s.store.Append(ctx, "t", entry(3), nil))
	s.must(s.store.Delete(ctx, "t", 4))
	for seq := int64(1); seq <= 4; seq++ {
		s.wantStale("t", seq)
		s.wantRead("t", seq, 10)
	}
	s.wantLog("t", thread.Entry{Seq: 4})
	s.wantHeads(thread.Query{}, head("kept", thread.Running, 0))
	s.wantHeads(thread.Query{Running: true}, head("kept", thread.Running, 0))

	// The id is free for someone else, and old positions stay taken.
	second := head("t", thread.Waiting, 2)
	second.User = "second"
	s.must(s.store.Append(ctx, "t", entry(5), second))
	s.wantStale("t", 1)
	s.wantStale("t", 4)
	s.wantLog("t", entry(5), thread.Entry{Seq: 4})
	s.wantRead("t", 5, 10, thread.Entry{Seq: 4})
	s.wantHeads(thread.Query{User: "first"})
	s.wantHeads(thread.Query{User: "second"}, second)

	s.must(s.store.Delete(ctx, "t", 6))
	s.must(s.store.Delete(ctx, "t", 7))
	s.wantLog("t", thread.Entry{Seq: 7})
	s.wantRead("t", 7, 10)
	s.wantHeads(thread.Query{User: "second"})
	s.wantLog("kept", entries(2, 1)...)

	s.must(s.store.Delete(ctx, "unknown", 1))
	s.wantStale("unknown", 1)
	s.wantLog("unknown", thread.Entry{Seq: 1})
}

func deleteRacesAppend(s *suite) {
	for round := range 4 {
		id := fmt.Sprint(round)
		h := head(id, thread.Running, 1)
		h.User = id
		s.must(s.store.Append(s.Context(), id, entry(1), h))
		deleter := round % 2
		winner := s.race(2, func(writer int) error {
			if writer == deleter {
				return s.handle(writer).Delete(s.Context(), id, 2)
			}
			return s.handle(writer).Append(s.Context(), id, entry(2), h)
		})
		if winner == deleter {
			s.wantLog(id, thread.Entry{Seq: 2})
			s.wantHeads(thread.Query{User: id})
		} else {
			s.wantLog(id, entries(2, 1)...)
			s.wantHeads(thread.Query{User: id}, h)
		}
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

func anyText(s *suite) {
	long := string(noise(thread.MaxIDBytes - 1)) // too random to compress into an index
	texts := []string{
		"a", "A", "a ", "a/", "a/b", "a%2Fb", "a\x00", "a\x00b", "\x00", "\xff", "\xfe", "\uFFFD", "\u00e9", "e\u0301", "线程🧵",
		".", "../..", "*", "%", "{a}", "a\r\nb", `'"; --\`, "1", "1.0", long + "a", long + "b",
	}
	heads := make([]*thread.Head, len(texts))
	for i, text := range texts {
		heads[i] = head(text, thread.Running, -i)
		heads[i].Title, heads[i].Agent, heads[i].User, heads[i].Owner = text, text, text, text
		s.must(s.store.Append(s.Context(), text, thread.Entry{Seq: 1, Data: []byte(text)}, heads[i]))
	}
	s.wantHeads(thread.Query{}, heads...)
	for i, text := range texts {
		s.wantLog(text, thread.Entry{Seq: 1, Data: []byte(text)})
		s.wantHeads(thread.Query{User: text}, heads[i])
	}
}

func bigEntries(s *suite) {
	big := thread.Entry{Seq: 2, Data: noise(20 << 20)}
	s.fill("t", 1)
	s.must(s.store.Append(s.Context(), "t", big, head("t", thread.Waiting, 1)))
	s.must(s.store.Append(s.Context(), "t", entry(3), nil))
	s.wantLog("t", entry(3), big, entry(1))
	s.wantHeads(thread.Query{}, head("t", thread.Waiting, 1))
}

func buffersAreNotKept(s *suite) {
	buffer, h := []byte("first"), head("t", thread.Running, 0)
	s.must(s.store.Append(s.Context(), "t", thread.Entry{Seq: 1, Data: buffer}, h))
	s.must(s.store.PutNote(s.Context(), thread.Note{Key: "k", Value: buffer}))
	if !bytes.Equal(buffer, []byte("first")) {
		s.Errorf("the store changed a buffer to %q", buffer)
	}
	clear(buffer)
	*h = thread.Head{}
	s.wantLog("t", thread.Entry{Seq: 1, Data: []byte("first")})
	s.wantHeads(thread.Query{}, head("t", thread.Running, 0))
	s.wantNotes("", "", 10, thread.Note{Key: "k", Value: []byte("first")})
}

// everyCall calls each method of a store, and returns the errors by name.
func everyCall(ctx context.Context, store thread.Store) map[string]error {
	errs := map[string]error{
		"Append":     store.Append(ctx, "t", entry(2), nil),
		"Delete":     store.Delete(ctx, "t", 2),
		"PutNote":    store.PutNote(ctx, note("k")),
		"DeleteNote": store.DeleteNote(ctx, "k"),
	}
	_, errs["Read"] = store.Read(ctx, "t", 0, 1)
	_, _, errs["List"] = store.List(ctx, thread.Query{Limit: 1})
	_, errs["Notes"] = store.Notes(ctx, "", "", 1)
	return errs
}

func cancelled(s *suite) {
	s.fill("t", 1)
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	for name, err := range everyCall(ctx, s.store) {
		s.wantError(name, err, context.Canceled)
	}
	s.wantLog("t", entry(1))

	// A write that is cancelled midway must not fail the others.
	errs := together(16, func(writer int) error {
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		if writer%2 == 1 {
			go cancel()
		}
		id := strings.Repeat("w", writer+1)
		return s.store.Append(ctx, id, entry(1), head(id, thread.Running, 0))
	})
	for writer, err := range errs {
		if err == nil {
			s.wantLog(strings.Repeat("w", writer+1), entry(1))
		} else if writer%2 == 0 || !errors.Is(err, context.Canceled) {
			s.Errorf("writer %d: %v", writer, err)
		}
	}
}

func closed(s *suite) {
	s.fill("t", 1)
	s.must(s.store.Close())
	for name, err := range everyCall(s.Context(), s.store) {
		if err == nil || errors.Is(err, thread.ErrConflict) {
			s.Errorf("%s on a closed store: got %v, want a failure", name, err)
		}
	}
	if s.other != s.store {
		s.other = s.open()
		s.wantLog("t", entry(1))
	}
}
