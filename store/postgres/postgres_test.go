package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/store/postgres"
	"github.com/freshet-run/freshet/store/storetest"
	"github.com/freshet-run/freshet/thread"
)

func TestPostgres(t *testing.T) {
	server := testservice.Postgres(t)

	t.Run("Contract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) storetest.Opener {
			url := server.NewStore(t)
			return func() (thread.Store, error) { return postgres.Open(t.Context(), url, nil) }
		}, nil)
	})

	// Each replica's batches touch the same rows as the others', which is how
	// a deadlock would come about.
	t.Run("ReplicasStartAndWriteTogether", func(t *testing.T) {
		url := server.NewStore(t)
		var replicas errgroup.Group
		for range 6 {
			replicas.Go(func() error {
				store, err := postgres.Open(t.Context(), url, &postgres.Options{MaxReaders: 1})
				if err != nil {
					return err
				}
				defer store.Close()
				var writers errgroup.Group
				for i := range 400 {
					writers.Go(func() error {
						err := store.Append(t.Context(), fmt.Sprint(i%50), thread.Entry{Seq: int64(1 + i/50), Data: []byte("x")}, nil)
						if err != nil && !errors.Is(err, thread.ErrConflict) {
							return err
						}
						return store.PutNote(t.Context(), thread.Note{Key: fmt.Sprint(i % 7), Value: []byte("x")})
					})
				}
				return writers.Wait()
			})
		}
		if err := replicas.Wait(); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("NewerFormat", func(t *testing.T) {
		store, err := postgres.Open(t.Context(), server.URL, nil)
		if err != nil {
			t.Fatal(err)
		}
		store.Close()
		conn, err := pgx.Connect(t.Context(), server.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(t.Context())
		if _, err := conn.Exec(t.Context(), "INSERT INTO freshet_migrations (version_id, is_applied) VALUES (99, true)"); err != nil {
			t.Fatal(err)
		}
		if _, err := postgres.Open(t.Context(), server.URL, nil); err == nil || !strings.Contains(err.Error(), "upgrade Freshet") {
			t.Errorf("got %v, want advice to upgrade", err)
		}
	})
}
