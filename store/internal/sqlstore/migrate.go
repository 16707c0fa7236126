package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/freshet-run/freshet/store/internal/backend"
)

// Migrate applies the files in the folder "migrations" that a database lacks. It
// refuses a database whose version is newer than the last file's.
func Migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, files fs.FS) error {
	migrations, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, migrations,
		goose.WithTableName("freshet_migrations"), goose.WithDisableGlobalRegistry(true))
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
