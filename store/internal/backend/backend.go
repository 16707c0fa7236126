// Package backend holds what the durable stores have in common. Each of them
// implements the narrow [Backend], and [NewStore] makes a [thread.Store] of it.
package backend

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/freshet-run/freshet/internal/index"
	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/thread"
)

// A Backend stores bytes. Its arguments have been checked, and a limit is
// between 1 and [math.MaxInt32].
type Backend interface {
	// Write makes a change durable, or returns [thread.ErrConflict].
	Write(ctx context.Context, change Change) error
	// Entries returns the entries below a position, newest first.
	Entries(ctx context.Context, key index.Key, before int64, limit int) ([]thread.Entry, error)
	// Heads returns the heads of a page, in order.
	Heads(ctx context.Context, page Page) ([]thread.Head, error)
	// Notes is [thread.Store.Notes].
	Notes(ctx context.Context, prefix, after string, limit int) ([]thread.Note, error)
	// Close is called once.
	Close() error
}

// A Change is one write, to a log or to a note.
type Change struct {
	Note   string    // the note's key, or empty for a change to a log
	Thread index.Key // the log's key
	Seq    int64
	Data   []byte       // the entry or the note's value; nil deletes
	Head   *thread.Head // nil, or the thread's new row
}

// A Page selects heads.
type Page struct {
	User    string
	Running bool
	Below   index.Position
	Limit   int
}

// ErrClosed is the error of a call that comes after Close.
var ErrClosed = errors.New("the store is closed")

// AfterNotes sorts after every character of a note's key.
const AfterNotes = "~"

const (
	maxNoteKey   = 200
	noteAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_/"
)

// A Label names a store in its errors, and lists the secrets to redact from them.
type Label struct {
	Name    string
	Secrets []string
}

// Wrap labels an error, unless it is nil or a plain conflict.
func (l Label) Wrap(err error) error {
	if err == nil || errors.Is(err, thread.ErrConflict) {
		return err
	}
	return labelled{l.Name + ": " + redact.Text(err.Error(), l.Secrets...), err}
}

// labelled matches its cause in errors.Is. It has no Unwrap, because a driver's
// error can hold the whole configuration, password included.
type labelled struct {
	text  string
	cause error
}

func (e labelled) Error() string        { return e.text }
func (e labelled) Is(target error) bool { return errors.Is(e.cause, target) }

// NewStore returns the store over a back end.
func NewStore(backend Backend, label Label) thread.Store {
	return &store{backend: backend, label: label, close: sync.OnceValue(backend.Close)}
}

type store struct {
	backend Backend
	label   Label
	closed  atomic.Bool
	close   func() error
}

// call runs f unless the store is closed or ctx has ended, and labels its error.
func (s *store) call(ctx context.Context, f func() error) error {
	if s.closed.Load() {
		return s.label.Wrap(ErrClosed)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.label.Wrap(f())
}

func (s *store) Append(ctx context.Context, id string, entry thread.Entry, head *thread.Head) error {
	if len(entry.Data) == 0 {
		return s.label.Wrap(errors.New("an entry must not be empty"))
	}
	if head != nil {
		row := *head
		row.ID = id
		head = &row
	}
	return s.writeLog(ctx, Change{Thread: index.KeyOf(id), Seq: entry.Seq, Data: entry.Data, Head: head})
}

func (s *store) Delete(ctx context.Context, id string, seq int64) error {
	return s.writeLog(ctx, Change{Thread: index.KeyOf(id), Seq: seq})
}

func (s *store) writeLog(ctx context.Context, change Change) error {
	return s.call(ctx, func() error {
		if change.Seq < 1 {
			return thread.ErrConflict
		}
		return s.backend.Write(ctx, change)
	})
}

func (s *store) Read(ctx context.Context, id string, before int64, limit int) (entries []thread.Entry, err error) {
	if before == 0 {
		before = math.MaxInt64
	}
	err = s.call(ctx, func() (err error) {
		if limit > 0 && before > 1 {
			entries, err = s.backend.Entries(ctx, index.KeyOf(id), before, min(limit, math.MaxInt32))
		}
		return err
	})
	return entries, err
}

func (s *store) List(ctx context.Context, query thread.Query) (heads []thread.Head, next string, err error) {
	start, err := index.Start(query.Cursor, query.UpdatedBefore, query.Limit)
	if err != nil {
		return nil, "", err
	}
	limit := min(query.Limit, math.MaxInt32-1)
	err = s.call(ctx, func() (err error) {
		// One head more than was asked for tells whether another page follows.
		heads, err = s.backend.Heads(ctx, Page{query.User, query.Running, start, limit + 1})
		return err
	})
	if len(heads) > limit {
		last := heads[limit-1]
		heads, next = heads[:limit], index.PositionOf(last.ID, last.Updated).Cursor()
	}
	return heads, next, err
}

func (s *store) PutNote(ctx context.Context, note thread.Note) error {
	if len(note.Value) == 0 {
		return s.label.Wrap(errors.New("a note must not be empty"))
	}
	return s.writeNote(ctx, Change{Note: note.Key, Data: note.Value})
}

func (s *store) DeleteNote(ctx context.Context, key string) error {
	return s.writeNote(ctx, Change{Note: key})
}

func (s *store) writeNote(ctx context.Context, change Change) error {
	return s.call(ctx, func() error {
		if change.Note == "" {
			return errors.New("a note needs a key")
		}
		if err := checkNoteKey(change.Note); err != nil {
			return err
		}
		return s.backend.Write(ctx, change)
	})
}

func (s *store) Notes(ctx context.Context, prefix, after string, limit int) (notes []thread.Note, err error) {
	err = s.call(ctx, func() error {
		err := errors.Join(checkNoteKey(prefix), checkNoteKey(after))
		if err == nil && limit > 0 && after < prefix+AfterNotes {
			notes, err = s.backend.Notes(ctx, prefix, after, min(limit, math.MaxInt32))
		}
		return err
	})
	return notes, err
}

func checkNoteKey(key string) error {
	if len(key) > maxNoteKey || strings.Trim(key, noteAlphabet) != "" {
		return fmt.Errorf(`a note's key is at most %d letters, digits, "-", "_" and "/", not %.50q`, maxNoteKey, key)
	}
	return nil
}

func (s *store) Close() error {
	s.closed.Store(true)
	return s.label.Wrap(s.close())
}
