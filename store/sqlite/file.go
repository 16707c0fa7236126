package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-run/freshet/store/internal/sqlstore"
)

//go:embed migrations
var migrations embed.FS

// applicationID marks a file as Freshet's. It spells "Frsh".
const applicationID = 0x46727368

var errForeign = errors.New("it is not a Freshet store; give the store a file of its own")

// openFile returns connections to a file that has the current format.
func openFile(ctx context.Context, path string, busyTimeout time.Duration) (*sql.DB, error) {
	if path == "" {
		return nil, errors.New("the path is empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(path); err != nil {
		return nil, err
	}
	settings := url.Values{
		"mode":    {"rw"},
		"_txlock": {"immediate"},
		"_pragma": {
			fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
			"page_size(16384)",
			"synchronous(FULL)",
			"fullfsync(ON)", // on macOS, a plain fsync stops at the drive's cache
			"secure_delete(ON)",
		},
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings.Encode()}
	connector, err := sqlite.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(1 + readers)
	pool.SetMaxIdleConns(1 + readers)
	if err := setUp(ctx, pool, busyTimeout); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return pool, nil
}

// creating keeps other goroutines from using a new file until create has closed
// it. Closing any descriptor of a file drops all of the process's locks on it.
var creating sync.Mutex

// create makes an empty, private file unless there is one. SQLite gives its
// side files the same mode.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// setUp marks and migrates a file. It can fail when another process does the same,
// because SQLite does not wait for the lock that a change of journal mode needs,
// and goose has no lock for SQLite. Each step is a transaction, so the process
// that failed retries and finds the step done.
func setUp(ctx context.Context, pool *sql.DB, timeout time.Duration) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 2 * time.Millisecond
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		before := schemaVersion(ctx, pool)
		err := markFile(ctx, pool)
		if err == nil {
			err = sqlstore.Migrate(ctx, pool, goose.DialectSQLite3, migrations)
		}
		if err != nil && code(err) != sqlite3.SQLITE_BUSY && schemaVersion(ctx, pool) == before {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(timeout))
	return err
}

// schemaVersion returns a number that every change of the tables raises.
func schemaVersion(ctx context.Context, pool *sql.DB) (version int64) {
	_ = pool.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&version) // the next query reports the same error
	return version
}

// markFile marks an empty file as Freshet's. It refuses another program's file.
func markFile(ctx context.Context, pool *sql.DB) error {
	var id, tables int
	err := pool.QueryRowContext(ctx, "SELECT application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id").Scan(&id, &tables)
	switch {
	case err != nil:
		return err
	case id != applicationID && (id != 0 || tables > 0):
		return errForeign
	}
	// The mode is set at every opening, because a restored backup has lost it.
	if _, err := pool.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil || id == applicationID {
		return err
	}
	_, err = pool.ExecContext(ctx, fmt.Sprint("PRAGMA application_id = ", applicationID))
	return err
}
