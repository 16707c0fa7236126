package thread

import (
	"context"
	"iter"

	"github.com/freshet-run/freshet/internal/index"
)

// AllHeads yields every row of the index that a query selects.
func AllHeads(ctx context.Context, store Store, query Query) iter.Seq2[Head, error] {
	return func(yield func(Head, error) bool) {
		query.Limit = 500
		for {
			page, next, err := store.List(ctx, query)
			if !yieldPage(yield, page, err) || next == "" {
				return
			}
			query.Cursor = next
		}
	}
}

// AllNotes yields every note under a prefix, reading pageSize at a time.
func AllNotes(ctx context.Context, store Store, prefix string, pageSize int) iter.Seq2[Note, error] {
	return func(yield func(Note, error) bool) {
		for after := ""; ; {
			page, err := store.Notes(ctx, prefix, after, pageSize)
			if !yieldPage(yield, page, err) || len(page) < pageSize {
				return
			}
			after = page[len(page)-1].Key
		}
	}
}

func yieldPage[T any](yield func(T, error) bool, page []T, err error) bool {
	if err != nil {
		var zero T
		yield(zero, err)
		return false
	}
	for _, item := range page {
		if !yield(item, nil) {
			return false
		}
	}
	return true
}

// NotePrefix returns the prefix for the keys of notes that belong to a thread.
// The runtime deletes those notes when it deletes the thread.
func NotePrefix(threadID string) string {
	return "thread/" + index.KeyOf(threadID).String() + "/"
}
