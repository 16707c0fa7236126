// Package sqlstore holds what SQLite and PostgreSQL do alike: their tables
// have one shape, so they are read and migrated by the same code. Each writes
// in its own way.
package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/freshet-run/freshet/internal/index"
	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

// A Reader runs a query. Its methods are the reads of a [backend.Backend].
type Reader func(ctx context.Context, query string, args ...any) (*sql.Rows, error)

// Limits are cast because SQLite plans a statement anew whenever a bare
// parameter of LIMIT is bound.
const (
	selectEntries = `
		SELECT seq, data FROM freshet_entries
		WHERE thread = (SELECT num FROM freshet_threads WHERE key = $1) AND seq < $2
		ORDER BY seq DESC LIMIT CAST($3 AS bigint)`
	selectNotes = `
		SELECT key, value FROM freshet_notes
		WHERE key >= $1 AND key < $2
		ORDER BY key LIMIT CAST($3 AS bigint)`
	selectHeads = `
		SELECT id, title, agent, user_id, owner, status, updated FROM freshet_threads
		WHERE updated IS NOT NULL AND (updated, key) < ($1, $2)`
	headsOrder = ` ORDER BY updated DESC, key DESC LIMIT CAST($3 AS bigint)`
)

// Entries implements [backend.Backend].
func (r Reader) Entries(ctx context.Context, key index.Key, before int64, limit int) ([]thread.Entry, error) {
	return collect(ctx, r, selectEntries, []any{key[:], before, limit}, func(rows *sql.Rows, e *thread.Entry) error {
		return rows.Scan(&e.Seq, &e.Data)
	})
}

// Heads implements [backend.Backend].
func (r Reader) Heads(ctx context.Context, page backend.Page) ([]thread.Head, error) {
	query, args := selectHeads, []any{page.Below.Updated, page.Below.Key[:], page.Limit}
	if page.Running {
		query += ` AND status = 'running'`
	}
	switch {
	case page.User != "" && page.Running:
		// With user_key, the database would use that index and scan the user's idle threads.
		query, args = query+` AND user_id = $4`, append(args, []byte(page.User))
	case page.User != "":
		query, args = query+` AND user_key = $4`, append(args, UserKey(page.User))
	}
	return collect(ctx, r, query+headsOrder, args, func(rows *sql.Rows, h *thread.Head) error {
		var updated int64
		err := rows.Scan(&h.ID, &h.Title, &h.Agent, &h.User, &h.Owner, &h.Status, &updated)
		h.Updated = time.UnixMilli(updated).UTC()
		return err
	})
}

// Notes implements [backend.Backend].
func (r Reader) Notes(ctx context.Context, prefix, after string, limit int) ([]thread.Note, error) {
	from := max(prefix, after+" ") // a space sorts before every character of a key
	return collect(ctx, r, selectNotes, []any{from, prefix + backend.AfterNotes, limit}, func(rows *sql.Rows, n *thread.Note) error {
		return rows.Scan(&n.Key, &n.Value)
	})
}

// UserKey returns the column user_key, which is NULL for a thread of no user.
func UserKey(user string) []byte {
	if user == "" {
		return nil
	}
	key := index.KeyOf(user)
	return key[:]
}

func collect[T any](ctx context.Context, r Reader, query string, args []any, scan func(*sql.Rows, *T) error) ([]T, error) {
	rows, err := r(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var item T
		if err := scan(rows, &item); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return all, nil
}
