// Package sqlite keeps threads in one SQLite file, with no cgo and no server.
//
// Every write is synced to disk before it returns, and writes that arrive
// together share one sync. Several processes on one machine may use the same
// file. It must be on a local disk: SQLite's write-ahead log does not work
// over a network file system.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/store/internal/batch"
	"github.com/freshet-run/freshet/store/internal/sqlstore"
	"github.com/freshet-run/freshet/thread"
)

const (
	defaultBusyTimeout = 30 * time.Second
	readers            = 4
)

// Options configures [Open].
type Options struct {
	// BusyTimeout is how long to wait for another process that has locked the
	// file. The default is 30 seconds.
	BusyTimeout time.Duration
}

// Open opens the store in a file. It creates the file and its folder if they
// are missing, with no access for other accounts.
//
// Where the system has it, Open makes SQLite sync with fdatasync, throughout
// the process. That is as durable as fsync, and spares a write of the file's
// timestamps.
func Open(ctx context.Context, path string, opts *Options) (thread.Store, error) {
	opts = cmp.Or(opts, &Options{})
	_, _ = sqlite.Fdatasync(true) // where there is none, fsync stays
	label := backend.Label{Name: "SQLite file " + path}
	db, err := open(ctx, path, cmp.Or(opts.BusyTimeout, defaultBusyTimeout))
	if err != nil {
		return nil, label.Wrap(explain(err))
	}
	return backend.NewStore(db, label), nil
}

type database struct {
	sqlstore.Reader
	*batch.Committer
	pool   *sql.DB
	writer *writer
}

func open(ctx context.Context, path string, busyTimeout time.Duration) (*database, error) {
	pool, err := openFile(ctx, path, busyTimeout)
	if err != nil {
		return nil, err
	}
	w, err := newWriter(ctx, pool, busyTimeout)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	reads := &statements{prepare: pool.PrepareContext, byText: map[string]*sql.Stmt{}}
	return &database{Reader: reads.query, Committer: batch.Start(w.commit), pool: pool, writer: w}, nil
}

// statements prepares each statement once, when it is first used.
type statements struct {
	prepare func(context.Context, string) (*sql.Stmt, error)

	mu     sync.Mutex
	byText map[string]*sql.Stmt
}

func (s *statements) get(text string) (*sql.Stmt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stmt := s.byText[text]; stmt != nil {
		return stmt, nil
	}
	stmt, err := s.prepare(context.Background(), text)
	if err == nil {
		s.byText[text] = stmt
	}
	return stmt, err
}

// query ignores its context. A read never waits for a writer, and to honour a
// context takes two goroutines, which cost more than most reads.
func (s *statements) query(_ context.Context, text string, args ...any) (*sql.Rows, error) {
	stmt, err := s.get(text)
	if err != nil {
		return nil, err
	}
	return stmt.Query(args...)
}

func (db *database) Close() error {
	db.Stop()
	return errors.Join(db.writer.close(), db.pool.Close())
}

// code returns SQLite's primary result code for an error, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// explain adds the remedy to the errors that have one.
func explain(err error) error {
	switch code(err) {
	case sqlite3.SQLITE_FULL:
		return fmt.Errorf("the disk is full; free some space: %w", err)
	case sqlite3.SQLITE_IOERR:
		return fmt.Errorf("the disk refused a read or write; check its free space and quota: %w", err)
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("another program keeps it locked: %w", err)
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return fmt.Errorf("it must be a file that can be written, in a folder that can be written: %w", err)
	case sqlite3.SQLITE_NOTADB:
		return errForeign
	}
	return err
}
