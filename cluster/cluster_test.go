package cluster_test

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"golang.org/x/sync/errgroup"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/cluster"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/store/postgres"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// replica starts one whose agent answers with its name. It does not sweep, so
// only a job can bring it a run.
func replica(t *testing.T, url, name string, maxRuns int, chores ...cluster.Chore) *freshet.Runtime {
	store, err := postgres.Open(t.Context(), url, nil)
	if err != nil {
		t.Fatal(err)
	}
	queue := must[*cluster.Cluster](t)(cluster.Open(t.Context(), url, &cluster.Options{Logger: quiet}))
	agent := &freshet.Agent{Name: "guide", Model: freshettest.NewModelFunc(func(r *llm.Request) freshettest.Reply {
		if r.Messages[0].Text() == "Linger" {
			return freshettest.Reply{Text: name, Delay: time.Hour}
		}
		return freshettest.Reply{Text: name}
	})}
	rt := freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{agent}, Logger: quiet, Queue: queue, MaxRuns: maxRuns})
	var group sync.WaitGroup
	group.Go(func() { queue.Run(t.Context(), rt, chores...) })
	t.Cleanup(func() {
		group.Wait()
		queue.Close()
		if err := cmp.Or(rt.Shutdown(context.Background()), store.Close()); err != nil {
			t.Error(err)
		}
	})
	return rt
}

func TestCluster(t *testing.T) {
	server := testservice.Postgres(t)
	run := must[*freshet.Run]

	t.Run("JobsBringRuns", func(t *testing.T) {
		rt := replica(t, server.NewStore(t), "only", 0)
		for _, id := range []string{"t", "\x00\xff"} {
			queued := run(t)(rt.Start(t.Context(), rt.Agent("guide"), freshet.Input{Thread: id, Prompt: "Who?", Background: true, Queued: true}))
			must[*freshet.Result](t)(queued.Wait(t.Context()))
		}
	})

	t.Run("AFullReplicaPassesRunsOn", func(t *testing.T) {
		url := server.NewStore(t)
		full := replica(t, url, "full", 1)
		run(t)(full.Start(t.Context(), full.Agent("guide"), freshet.Input{Prompt: "Linger", Background: true}))
		queued := run(t)(full.Start(t.Context(), full.Agent("guide"), freshet.Input{Prompt: "Who?", Background: true, Queued: true}))
		await(t, url, "SELECT count(*) > 0 FROM freshet_river.river_job WHERE kind = 'claim' AND state = 'completed'")
		must[[]*freshet.Run](t)(replica(t, url, "roomy", 0).Recover(t.Context()))
		if result := must[*freshet.Result](t)(queued.Wait(t.Context())); result.Output != "roomy" {
			t.Errorf("the run was answered by %q", result.Output)
		}
	})

	t.Run("ChoresAreJobsAndGoOnWithoutALeader", func(t *testing.T) {
		url, done := server.NewStore(t), make(chan struct{})
		replica(t, url, "", 0, cluster.Chore{Name: "hourly", Every: time.Hour, Do: func(context.Context) error {
			done <- struct{}{}
			return nil
		}})
		<-done

		// Only a leader schedules, and the first replica has no such chore.
		replica(t, url, "", 0, cluster.Chore{Name: "often", Every: 10 * time.Millisecond, Do: func(ctx context.Context) error {
			select {
			case done <- struct{}{}:
			case <-ctx.Done():
			}
			return nil
		}})
		<-done
	})

	t.Run("ReplicasMigrateTogetherBesideAnotherRiver", func(t *testing.T) {
		url := server.NewStore(t)
		pool := connect(t, url)
		theirs, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: quiet})
		if err == nil {
			_, err = theirs.Migrate(t.Context(), rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{TargetVersion: 3})
		}
		if _, other := pool.Exec(t.Context(), "CREATE SCHEMA staging"); cmp.Or(err, other) != nil {
			t.Fatal(err, other)
		}
		var replicas errgroup.Group
		for i := range 6 {
			replicas.Go(func() error {
				queue, err := cluster.Open(t.Context(), url+strings.Repeat("&search_path=staging", i%2), nil)
				if err == nil {
					queue.Close()
				}
				return err
			})
		}
		var rivers, version int
		err = cmp.Or(replicas.Wait(), pool.QueryRow(t.Context(),
			"SELECT count(*), (SELECT max(version) FROM public.river_migration) FROM pg_tables WHERE tablename = 'river_job'").Scan(&rivers, &version))
		if err != nil || rivers != 3 || version != 3 {
			t.Errorf("%d sets of tables, and the application's are at version %d (%v)", rivers, version, err)
		}
	})

	t.Run("ErrorsHoldNoPassword", func(t *testing.T) {
		for _, url := range []string{server.URL + "&connect_timeout=soon", strings.Replace(server.URL, "/store", "/missing", 1)} {
			if _, err := cluster.Open(t.Context(), url, nil); err == nil || strings.Contains(err.Error(), testservice.Password) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func connect(t *testing.T, url string) *pgxpool.Pool {
	pool := must[*pgxpool.Pool](t)(pgxpool.New(t.Context(), url))
	t.Cleanup(pool.Close)
	return pool
}

// await returns once a query gives true.
func await(t *testing.T, url, query string) {
	pool := connect(t, url)
	for done, tick := false, time.Tick(20*time.Millisecond); !done; <-tick {
		if err := pool.QueryRow(t.Context(), query).Scan(&done); err != nil {
			t.Fatal(err)
		}
	}
}
