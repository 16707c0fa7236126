// Package postgres keeps threads in PostgreSQL, for any number of processes on
// any number of machines.
//
// Its tables are named freshet_*, and live in the first schema of the
// connection's search_path. Writes that arrive together share one commit. The
// store is a [thread.Broadcaster], by LISTEN and NOTIFY.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/store/internal/batch"
	"github.com/freshet-run/freshet/store/internal/sqlstore"
	"github.com/freshet-run/freshet/thread"
)

//go:embed migrations
var migrations embed.FS

const (
	defaultMaxReaders = 8
	connectTimeout    = 10 * time.Second

	// A connection that has been idle for longer than this is pinged before it is
	// used. A server takes longer to restart, and a busy connection is never pinged.
	pingAfterIdle = 50 * time.Millisecond

	migrationLock = 0x46727368 // spells "Frsh"
)

// Options configures [Open].
type Options struct {
	// MaxReaders bounds the connections that read. One more writes, and one
	// listens once something subscribes. The default is 8.
	MaxReaders int
}

// Check reports what is wrong with a URL, without using it.
func Check(url string) error {
	_, err := parse(url)
	return err
}

func parse(raw string) (*url.URL, error) {
	u, err := backend.ParseURL(raw, "postgres", "postgresql")
	if err == nil && !slices.Contains([]string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}, u.Query().Get("sslmode")) {
		err = errors.New("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")
	}
	return u, backend.Label{Name: "PostgreSQL store"}.Wrap(err)
}

// Open connects to a database, such as postgres://user:password@host/name, and
// creates or migrates its tables. What the URL leaves out comes from the PG*
// environment variables, as for psql.
func Open(ctx context.Context, url string, opts *Options) (thread.Store, error) {
	opts = cmp.Or(opts, &Options{})
	u, err := parse(url)
	if err != nil {
		return nil, err
	}
	label := backend.LabelOf("PostgreSQL", u)
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// Only the cause is returned, because the error itself quotes the URL.
		return nil, label.Wrap(cmp.Or(errors.Unwrap(err), errors.New("a parameter of the URL is invalid")))
	}
	label.Secrets = append(label.Secrets, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)

	db := &database{config: config, readers: newPool(config, cmp.Or(opts.MaxReaders, defaultMaxReaders)), writer: newPool(config, 1)}
	db.Reader, db.Committer = db.readers.QueryContext, batch.Start(db.commit)
	if err := db.migrate(ctx); err != nil {
		return nil, label.Wrap(errors.Join(err, db.Close()))
	}
	return backend.NewBroadcaster(db, label), nil
}

type database struct {
	sqlstore.Reader
	*batch.Committer
	config          *pgx.ConnConfig
	readers, writer *sql.DB
}

func newPool(config *pgx.ConnConfig, size int) *sql.DB {
	pool := stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(_ context.Context, conn stdlib.ShouldPingParams) bool {
		return conn.IdleDuration > pingAfterIdle
	}))
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return pool
}

// migrate lets one replica at a time look at the tables. Goose's own lock would
// not cover its version table, and is polled only once a second.
func (db *database) migrate(ctx context.Context) error {
	lock, err := db.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer lock.Rollback() //nolint:errcheck // the lock also ends with a broken connection
	if _, err := lock.ExecContext(ctx, "SELECT pg_advisory_xact_lock($1)", migrationLock); err != nil {
		return fmt.Errorf("wait for other replicas to migrate: %w", err)
	}
	return sqlstore.Migrate(ctx, db.readers, goose.DialectPostgres, migrations)
}

func (db *database) Close() error {
	db.Stop()
	return errors.Join(db.writer.Close(), db.readers.Close())
}
