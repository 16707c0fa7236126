package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/thread"
)

func note(key string) thread.Note {
	return thread.Note{Key: key, Value: []byte("\x00\xff" + key)}
}

func (s *suite) wantNotes(prefix, after string, limit int, want ...thread.Note) {
	s.Helper()
	got, err := s.other.Notes(s.Context(), prefix, after, limit)
	s.must(err)
	if !slices.EqualFunc(got, want, func(a, b thread.Note) bool { return a.Key == b.Key && bytes.Equal(a.Value, b.Value) }) {
		s.Fatalf("Notes(%q, %q, %d) = %.20v, want %.20v", prefix, after, limit, got, want)
	}
}

func notes(s *suite) {
	ctx := s.Context()
	s.wantNotes("", "", 10)
	// In byte order, which is neither a dictionary's nor a file tree's.
	keys := []string{"/", "//", "A", "Z", "_", "a", "a-b", "a/", "a//b", "a/1", "a/10", "a/2", "a/2/x", "a0", "a_b", "axb", strings.Repeat("z", 200)}
	for _, key := range slices.Backward(keys) {
		s.must(s.store.PutNote(ctx, note(key)))
	}
	for _, prefix := range []string{"", "a", "a/", "a/2", "a_", "b", "z"} {
		for _, after := range []string{"", "Z", "a", "a/1", "a/11", "b"} {
			var want []thread.Note
			for _, key := range keys {
				if strings.HasPrefix(key, prefix) && key > after {
					want = append(want, note(key))
				}
			}
			s.wantNotes(prefix, after, math.MaxInt, want...)
			s.wantNotes(prefix, after, 2, want[:min(2, len(want))]...)
		}
	}
	s.wantNotes("", "", 0)

	big := thread.Note{Key: "a/2", Value: noise(4 << 20)}
	s.must(s.store.PutNote(ctx, big))
	s.wantNotes("a/2", "", 10, big, note("a/2/x"))
	s.must(s.store.DeleteNote(ctx, "a/2"))
	s.must(s.store.DeleteNote(ctx, "a/2"))
	s.wantNotes("a/2", "", 10, note("a/2/x"))
	s.wantHeads(thread.Query{})
}

func concurrentNotes(s *suite) {
	const writers = 16
	key := func(writer int) string { return fmt.Sprintf("kept/%02d", writer) }
	s.must(errors.Join(together(writers, func(writer int) error {
		ctx, store, scratch := s.Context(), s.handle(writer), fmt.Sprint("scratch/", writer)
		_, err := store.Notes(ctx, "scratch/", "", writers)
		return errors.Join(err,
			store.PutNote(ctx, note(scratch)),
			store.PutNote(ctx, note(key(writer/2))), // which others replace too
			store.Append(ctx, scratch, entry(1), head(scratch, thread.Running, 0)),
			store.PutNote(ctx, note(key(writer))),
			store.DeleteNote(ctx, scratch))
	})...))
	var want []thread.Note
	for writer := range writers {
		want = append(want, note(key(writer)))
	}
	s.wantNotes("", "", 100, want...)
}
