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
// are missing, for their owner alone to read.
//
// Where the system has it, Open makes SQLite sync with fdatasync, throughout
// the process. That is as durable as fsync, and spares a write of the file's
// timestamps.
func Open(ctx context.Context, path string, opts *Options) (thread.Store, error) {
	if opts == nil {
		opts = &Options{}
	}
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
	pool    *sql.DB
	writer  *writer
	queries sync.Map // of SQL text to *sql.Stmt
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
	db := &database{pool: pool, writer: w, Committer: batch.Start(w.commit)}
	db.Reader = db.query
	return db, nil
}

// query runs a statement that it prepares on first use.
func (db *database) query(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	stmt, ok := db.queries.Load(query)
	if !ok {
		prepared, err := db.pool.Prepare(query)
		if err != nil {
			return nil, err
		}
		if stmt, ok = db.queries.LoadOrStore(query, prepared); ok {
			prepared.Close()
		}
	}
	// Reads never wait for a writer, and watching a context would cost two
	// goroutines, which is more than most reads do.
	return stmt.(*sql.Stmt).Query(args...)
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
