package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
)

const (
	choreQueue = "chores"
	// overdueIntervals is how many of a chore's intervals a replica waits for a job.
	overdueIntervals = 10
)

// A Chore is periodic work that one replica does on behalf of all.
//
// River schedules nothing while it has no leader, and a replica may have a store that no
// other replica sees. So a replica that has had no job for ten intervals does the chore itself.
type Chore struct {
	Name  string // the same on every replica
	Every time.Duration
	// Do may be called on several replicas at once. If its context runs out, it
	// is called again straight away, to go on with what is left.
	Do func(context.Context) error
}

// A choreJob does a chore once. It is not one of River's unique jobs, because a unique job
// whose worker has died blocks the next until River rescues it.
type choreJob struct {
	Chore string `json:"chore"`
}

func (choreJob) Kind() string                 { return "chore" }
func (choreJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: choreQueue} }

// A timedChore is a chore with the ticker that fires when it is overdue on this replica.
type timedChore struct {
	Chore
	overdue *time.Ticker
}

// A choreWorker works the jobs of all chores.
type choreWorker struct {
	river.WorkerDefaults[choreJob]
	cluster *Cluster
	chores  map[string]timedChore
	jobs    []*river.PeriodicJob
}

func newChoreWorker(c *Cluster, chores []Chore) *choreWorker {
	w := &choreWorker{cluster: c, chores: map[string]timedChore{}}
	for _, chore := range chores {
		w.chores[chore.Name] = timedChore{chore, time.NewTicker(overdueIntervals * chore.Every)}
		newJob := func() (river.JobArgs, *river.InsertOpts) { return choreJob{chore.Name}, nil }
		w.jobs = append(w.jobs, river.NewPeriodicJob(river.PeriodicInterval(chore.Every), newJob, &river.PeriodicJobOpts{RunOnStart: true}))
	}
	return w
}

func (w *choreWorker) Work(ctx context.Context, job *river.Job[choreJob]) error {
	chore, known := w.chores[job.Args.Chore]
	if !known { // the leader has another configuration
		return nil
	}
	chore.overdue.Reset(overdueIntervals * chore.Every)
	err := chore.Do(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && job.AttemptedAt.Sub(job.CreatedAt) < chore.Every {
		return river.JobSnooze(0)
	}
	w.cluster.warn(ctx, chore.Name+" failed", err)
	return nil
}

// doWhenOverdue does a chore each time that it is overdue on this replica, until ctx ends.
func (c *Cluster) doWhenOverdue(ctx context.Context, chore timedChore) {
	for {
		select {
		case <-chore.overdue.C:
			c.warn(ctx, chore.Name+" failed", chore.Do(ctx))
		case <-ctx.Done():
			return
		}
	}
}
