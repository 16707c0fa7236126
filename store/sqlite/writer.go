package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/freshet-run/freshet/store/internal/batch"
	"github.com/freshet-run/freshet/store/internal/sqlstore"
)

// Each checkpoint copies the pages that all commits touch out of the write-ahead
// log, so rare checkpoints save work. 2,000 pages are 32 MB.
const writerSettings = `
	PRAGMA wal_autocheckpoint = 2000;
	PRAGMA journal_size_limit = 67108864;
	PRAGMA cache_size = -16384;
	PRAGMA temp_store = MEMORY`

// The statements say OR IGNORE or OR FAIL because SQLite otherwise copies each
// page that one touches, to be able to undo it alone. Here a failure undoes
// the whole transaction.
const (
	insertThread = `
		INSERT OR IGNORE INTO freshet_threads (key, id, title, agent, user_id, user_key, owner, status, updated)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`
	updateThread = `
		UPDATE OR FAIL freshet_threads
		SET id = ?2, title = ?3, agent = ?4, user_id = ?5, user_key = ?6, owner = ?7, status = ?8, updated = ?9
		WHERE key = ?1`

	// Unless seq follows the log's end, thread is NULL and the row is ignored.
	insertEntry = `
		INSERT OR IGNORE INTO freshet_entries (thread, seq, data)
		VALUES ((
			SELECT num FROM freshet_threads
			WHERE key = ?1 AND ?2 - 1 = coalesce((SELECT max(seq) FROM freshet_entries WHERE thread = num), 0)
		), ?2, ?3)`
	eraseEntries = `
		DELETE FROM freshet_entries
		WHERE thread = (SELECT num FROM freshet_threads WHERE key = ?) AND seq < ?`

	putNote    = `INSERT OR REPLACE INTO freshet_notes (key, value) VALUES (?, ?)`
	deleteNote = `DELETE FROM freshet_notes WHERE key = ?`
)

// A writer holds the one connection that writes.
type writer struct {
	conn        *sql.Conn
	statements  *statements
	busyTimeout time.Duration
	scrubbing   scrubbing
}

func newWriter(ctx context.Context, pool *sql.DB, busyTimeout time.Duration) (*writer, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, writerSettings); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	writes := &statements{prepare: conn.PrepareContext, byText: map[string]*sql.Stmt{}}
	return &writer{conn: conn, statements: writes, busyTimeout: busyTimeout}, nil
}

// exec runs a statement, and reports whether it changed a row.
func (w *writer) exec(query string, args ...any) (changed bool, err error) {
	stmt, err := w.statements.get(query)
	if err != nil {
		return false, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// scan reads the one row of a query.
func (w *writer) scan(query string, args []any, columns ...any) error {
	stmt, err := w.statements.get(query)
	if err != nil {
		return err
	}
	return stmt.QueryRow(args...).Scan(columns...)
}

func (w *writer) transact(work func() error) error {
	if _, err := w.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := work()
	if err == nil {
		_, err = w.exec("COMMIT")
	}
	if err != nil {
		_, _ = w.exec("ROLLBACK") // fails if SQLite has rolled back by itself
	}
	return err
}

func (w *writer) commit(writes []*batch.Write) error {
	var timeout time.Duration
	err := w.transact(func() error {
		for _, write := range writes {
			if err := w.apply(write); err != nil {
				return err
			}
			if write.Note == "" && write.Data == nil && !write.Conflict {
				w.scrubbing.due, w.scrubbing.covered, timeout = true, 0, scrubTimeout
			}
		}
		return nil
	})
	if err == nil && w.scrubbing.due {
		_, _ = w.scrub(timeout) // the writes are durable anyway, and the next commit tries again
	}
	return explain(err)
}

func (w *writer) apply(write *batch.Write) (err error) {
	switch {
	case write.Note == "":
		var appended bool
		appended, err = w.appendEntry(write)
		write.Conflict = !appended
	case write.Data == nil:
		_, err = w.exec(deleteNote, write.Note)
	default:
		_, err = w.exec(putNote, write.Note, write.Data)
	}
	return err
}

// appendEntry changes nothing unless the entry's position is the next.
func (w *writer) appendEntry(write *batch.Write) (appended bool, err error) {
	key, first, tombstone := write.Thread[:], write.Seq == 1, write.Data == nil
	if first {
		if created, err := w.exec(insertThread, threadRow(write)...); !created {
			return false, err
		}
	}
	appended, err = w.exec(insertEntry, key, write.Seq, write.Data)
	if !appended || first {
		return appended, err
	}
	if tombstone {
		_, err = w.exec(eraseEntries, key, write.Seq)
	}
	if err == nil && (tombstone || write.Head != nil) {
		_, err = w.exec(updateThread, threadRow(write)...)
	}
	return true, err
}

func threadRow(write *batch.Write) []any {
	h := write.Head
	if h == nil {
		return []any{write.Thread[:], nil, nil, nil, nil, nil, nil, nil, nil}
	}
	return []any{
		write.Thread[:], []byte(h.ID), []byte(h.Title), []byte(h.Agent), []byte(h.User), sqlstore.UserKey(h.User),
		[]byte(h.Owner), string(h.Status), h.Updated.UnixMilli(),
	}
}

func (w *writer) close() error {
	err := explain(w.finishScrubbing())
	for _, stmt := range w.statements.byText {
		stmt.Close()
	}
	return errors.Join(err, w.conn.Close())
}
