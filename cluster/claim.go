package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/freshet-run/freshet"
)

const (
	runQueue = "runs"
	// passOnFor is how long a job is passed between replicas that are full. By then each has
	// swept the store, and each sweeps again as soon as one of its runs ends.
	passOnFor = time.Second
)

// A claim is the job of taking one queued run.
type claim struct {
	Thread []byte `json:"thread"` // as bytes, since jsonb cannot hold every text
}

func (claim) Kind() string                 { return "claim" }
func (claim) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: runQueue} }

type claimer struct {
	river.WorkerDefaults[claim]
	rt      *freshet.Runtime
	cluster *Cluster
}

func (w *claimer) Work(ctx context.Context, job *river.Job[claim]) error {
	_, err := w.rt.Claim(ctx, string(job.Args.Thread))
	switch {
	case !errors.Is(err, freshet.ErrFull):
		w.cluster.warn(ctx, "a run could not be claimed, and is left to the sweep", err)
	case job.AttemptedAt.Sub(job.CreatedAt) < passOnFor:
		return river.JobSnooze(0)
	}
	return nil
}
