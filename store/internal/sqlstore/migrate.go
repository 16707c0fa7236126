package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"github.com/freshet-run/freshet/store/internal/backend"
)

const versionTable = "freshet_migrations"

// CreateVersionTable creates the table in which [Migrate] records its work.
// Migrate does so itself if there is none.
func CreateVersionTable(ctx context.Context, tx *sql.Tx, dialect goose.Dialect) error {
	versions, err := database.NewStore(dialect, versionTable)
	if err != nil {
		return err
	}
	if err := versions.CreateVersionTable(ctx, tx); err != nil {
		return err
	}
	return versions.Insert(ctx, tx, database.InsertRequest{Version: 0})
}

// Migrate brings a database up to the newest file in the folder "migrations",
// and refuses one that is beyond it.
func Migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, files fs.FS) error {
	migrations, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, migrations,
		goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("read the format version: %w", err)
	case found > known:
		return backend.NewerFormat(found, known)
	case found < known:
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("migrate to format version %d: %w", known, err)
		}
	}
	return nil
}
