package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	maxConns       = 4
	connectTimeout = 10 * time.Second
	migrationLock  = 0x46727351 // spells "FrsQ"
)

func connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the queue needs a valid PostgreSQL URL") // the error itself quotes it
	}
	config.MaxConns = maxConns
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	return pgxpool.NewWithConfig(ctx, config)
}

// River's tables cannot be renamed, so a schema keeps them apart from those of
// an application's own River, and from those of a store in another schema. It
// is looked for first because creating one takes a privilege even if it exists.
const findSchema = `
	SELECT name, EXISTS (SELECT FROM pg_namespace WHERE nspname = name)
	FROM concat('freshet_river', '_' || left(md5(nullif(current_schema(), 'public')), 8)) AS name`

// migrate lets one replica at a time look at the tables.
func (c *Cluster) migrate(ctx context.Context) error {
	return pgx.BeginFunc(ctx, c.pool, func(lock pgx.Tx) error {
		if _, err := lock.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", migrationLock); err != nil {
			return err
		}
		var exists bool
		err := c.pool.QueryRow(ctx, findSchema).Scan(&c.schema, &exists)
		if err == nil && !exists {
			_, err = c.pool.Exec(ctx, "CREATE SCHEMA "+pgx.Identifier{c.schema}.Sanitize())
		}
		if err != nil {
			return err
		}
		migrator, err := rivermigrate.New(riverpgxv5.New(c.pool), &rivermigrate.Config{Schema: c.schema, Logger: riverLogger(c.logger)})
		if err == nil {
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		}
		return err
	})
}
