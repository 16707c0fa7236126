package freshet

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Maintain recovers runs as their owners lapse or release them, and deletes
// threads that are older than the retention, until ctx ends. It logs what goes
// wrong.
func (rt *Runtime) Maintain(ctx context.Context) {
	for _, store := range rt.stores() {
		defer rt.presenceOn(store).radio.onRelease(rt.room.wantSweep)()
	}
	var group sync.WaitGroup
	every := func(interval time.Duration, sooner <-chan struct{}, what string, task func() error) {
		group.Go(func() {
			for ctx.Err() == nil {
				began := time.Now()
				if err := task(); err != nil && ctx.Err() == nil {
					rt.opts.Logger.Warn(what+" failed", "error", err)
				}
				took := time.Since(began)
				select {
				case <-time.After(interval):
				case <-sooner:
					_ = sleep(ctx, min(took, interval/4)) // so that it is not at work all the time
				case <-ctx.Done():
				}
			}
		})
	}
	every(rt.sweepInterval(), rt.room.wanted, "recovering runs", func() error {
		_, err := rt.Recover(ctx)
		return err
	})
	if retention := rt.opts.Retention; retention > 0 {
		every(min(retention/4, time.Hour), nil, "deleting old threads", func() error { return rt.Expire(ctx, retention) })
	}
	group.Wait()
}

// Expire deletes, in all the stores that the runtime knows of, the threads whose
// last run ended more than retention ago.
func (rt *Runtime) Expire(ctx context.Context, retention time.Duration) error {
	var errs []error
	for _, store := range rt.stores() {
		_, err := rt.Threads(store).Expire(ctx, time.Now().Add(-retention))
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
