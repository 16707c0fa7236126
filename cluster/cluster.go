// Package cluster spreads queued work over the replicas that share a PostgreSQL
// store, by means of River (https://riverqueue.com).
//
//	queue, err := cluster.Open(ctx, url, nil)
//	defer queue.Close()
//	rt := freshet.New(&freshet.Options{Store: store, Agents: agents, Queue: queue, MaxRuns: 1000})
//	go rt.Maintain(ctx)
//	queue.Run(ctx, rt)
//
// River only decides which replica tries first. A run waits in its thread's log and is
// claimed by an append, so losing a job loses no work: a sweep or a timer does it instead.
// Each job is short and is tried once.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/freshet-run/freshet"
)

const (
	jobTimeout = 20 * time.Second
	// jobLifetime is how long a job's row is kept after the job has ended or its worker has
	// died.
	jobLifetime = time.Minute
	stopTimeout = 2 * time.Second

	// maxOffers is how many offered runs may wait to become jobs.
	maxOffers = 4096
	// maxClaims is how many runs are claimed at once, so that their appends share commits.
	maxClaims     = 64
	fetchCooldown = 10 * time.Millisecond
)

// Options configure a [Cluster].
type Options struct {
	// Logger logs what goes wrong. The default is slog's.
	Logger *slog.Logger
}

// A Cluster is one replica's connection to the queue. It is a [freshet.Queue].
type Cluster struct {
	pool   *pgxpool.Pool
	schema string
	logger *slog.Logger
	offers chan string
}

// Open connects to the store's database, and creates or migrates River's tables
// in a schema of their own. Replicas may do so together. opts may be nil.
func Open(ctx context.Context, url string, opts *Options) (*Cluster, error) {
	pool, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	c := &Cluster{pool: pool, logger: cmp.Or(cmp.Or(opts, &Options{}).Logger, slog.Default()), offers: make(chan string, maxOffers)}
	if err := c.migrate(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("preparing the queue's tables: %w", err)
	}
	return c, nil
}

// Close releases the connections. Call it once [Cluster.Run] has returned.
func (c *Cluster) Close() { c.pool.Close() }

// Offer implements [freshet.Queue].
func (c *Cluster) Offer(threadID string) {
	select {
	case c.offers <- threadID:
	default: // a sweep finds the run
	}
}

// Run claims queued runs for rt, and takes its share of the chores, until ctx
// ends. Run [freshet.Runtime.Maintain] beside it.
func (c *Cluster) Run(ctx context.Context, rt *freshet.Runtime, chores ...Chore) {
	var group sync.WaitGroup
	defer group.Wait()
	worker := newChoreWorker(c, chores)
	for _, chore := range worker.chores {
		group.Go(func() { c.doWhenOverdue(ctx, chore) })
	}
	client, err := c.newClient(rt, worker)
	if err == nil {
		_, err = backoff.Retry(ctx, func() (any, error) { return nil, client.Start(ctx) }, backoff.WithMaxElapsedTime(0))
	}
	if err != nil {
		c.warn(ctx, "the queue could not start", err)
		return
	}
	c.insertOffers(ctx, client)
	select {
	case <-client.Stopped():
	case <-time.After(stopTimeout):
	}
}

func (c *Cluster) newClient(rt *freshet.Runtime, worker *choreWorker) (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, &claimer{rt: rt, cluster: c})
	river.AddWorker(workers, worker)
	host, _ := os.Hostname() // it is only for people to read
	return river.NewClient(riverpgxv5.New(c.pool), &river.Config{
		ID:           fmt.Sprintf("%.60s/%d/%.8s", host, os.Getpid(), rand.Text()),
		Schema:       c.schema,
		Logger:       riverLogger(c.logger),
		Workers:      workers,
		PeriodicJobs: worker.jobs,
		Queues: map[string]river.QueueConfig{
			runQueue:   {MaxWorkers: maxClaims},
			choreQueue: {MaxWorkers: max(len(worker.chores), 1)},
		},
		FetchCooldown:               fetchCooldown,
		MaxAttempts:                 1,
		JobTimeout:                  jobTimeout,
		RescueStuckJobsAfter:        jobLifetime,
		CompletedJobRetentionPeriod: jobLifetime,
		CancelledJobRetentionPeriod: jobLifetime,
		DiscardedJobRetentionPeriod: jobLifetime,
	})
}

// insertOffers inserts a job for each offered run, until ctx ends. All that are waiting go in
// one statement.
func (c *Cluster) insertOffers(ctx context.Context, client *river.Client[pgx.Tx]) {
	for {
		var jobs []river.InsertManyParams
		for len(jobs) == 0 || len(jobs) < maxOffers && len(c.offers) > 0 {
			select {
			case id := <-c.offers:
				jobs = append(jobs, river.InsertManyParams{Args: claim{Thread: []byte(id)}})
			case <-ctx.Done():
				return
			}
		}
		insert, cancel := context.WithTimeout(ctx, jobTimeout)
		_, err := client.InsertMany(insert, jobs)
		cancel()
		c.warn(ctx, "runs could not be offered, and are left to the sweep", err)
		// River tells replicas of new jobs at most once in this time.
		select {
		case <-time.After(fetchCooldown):
		case <-ctx.Done():
		}
	}
}

func (c *Cluster) warn(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil {
		c.logger.Warn(message, "error", err)
	}
}

// riverLogger keeps River's routine reports out of the log.
func riverLogger(logger *slog.Logger) *slog.Logger { return slog.New(warnings{logger.Handler()}) }

type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
