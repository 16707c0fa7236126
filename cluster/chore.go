package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
)

const (
	choreQueue = "chores"
	// patience is how many of a chore's intervals a replica waits for its turn.
	patience = 10
)

// A Chore is work that one replica does now and then for all of them.
//
// River schedules nothing while it has no leader, and a replica may have a store
// that no other sees. So one that has had no turn for ten intervals takes one.
type Chore struct {
	Name  string // the same on every replica
	Every time.Duration
	// Do may be called on several replicas at once. If its context runs out, it
	// is called again straight away, to go on with what is left.
	Do func(context.Context) error
}

// A turn is the job of doing a chore once. It is not unique, as a unique job
// whose worker has died holds up the next until River rescues it.
type turn struct {
	Chore string `json:"chore"`
}

func (turn) Kind() string                 { return "chore" }
func (turn) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: choreQueue} }

// A duty is a chore as one replica sees it.
type duty struct {
	Chore
	overdue *time.Ticker
}

// A rota works the turns of all chores.
type rota struct {
	river.WorkerDefaults[turn]
	cluster *Cluster
	duties  map[string]duty
}

func newRota(c *Cluster, chores []Chore) *rota {
	r := &rota{cluster: c, duties: map[string]duty{}}
	for _, chore := range chores {
		r.duties[chore.Name] = duty{chore, time.NewTicker(patience * chore.Every)}
	}
	return r
}

func (r *rota) jobs() (jobs []*river.PeriodicJob) {
	for name, d := range r.duties {
		next := func() (river.JobArgs, *river.InsertOpts) { return turn{name}, nil }
		jobs = append(jobs, river.NewPeriodicJob(river.PeriodicInterval(d.Every), next, &river.PeriodicJobOpts{RunOnStart: true}))
	}
	return jobs
}

func (r *rota) Work(ctx context.Context, job *river.Job[turn]) error {
	d, known := r.duties[job.Args.Chore]
	if !known { // the leader has another configuration
		return nil
	}
	d.overdue.Reset(patience * d.Every)
	err := d.Do(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && job.AttemptedAt.Sub(job.CreatedAt) < d.Every {
		return river.JobSnooze(0)
	}
	r.cluster.warn(ctx, d.Name+" failed", err)
	return nil
}

// standIn does a chore whenever it is overdue here, until ctx ends.
func (r *rota) standIn(ctx context.Context, d duty) {
	for {
		select {
		case <-d.overdue.C:
			r.cluster.warn(ctx, d.Name+" failed", d.Do(ctx))
		case <-ctx.Done():
			return
		}
	}
}
