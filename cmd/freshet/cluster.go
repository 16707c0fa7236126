package main

import (
	"context"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/cluster"
	"github.com/freshet-run/freshet/store/postgres"
	"github.com/freshet-run/freshet/webhook"
)

// joinCluster puts a queue in opts if the store is PostgreSQL. It returns a function that does
// the periodic work that the runtime's Maintain leaves out.
func joinCluster(ctx context.Context, storeURL string, opts *freshet.Options) (work func(context.Context, *freshet.Runtime)) {
	if postgres.Check(storeURL) != nil {
		return webhook.Maintain
	}
	queue, err := cluster.Open(ctx, storeURL, &cluster.Options{Logger: opts.Logger})
	if err != nil { // most likely the role may create no schema, which is no reason not to serve
		opts.Logger.Warn("there is no queue, so background runs start on the replica that accepts them; the database role needs the CREATE privilege on its database", "error", err)
		return webhook.Maintain
	}
	retention := opts.Retention
	opts.Queue, opts.Retention = queue, 0
	return func(ctx context.Context, rt *freshet.Runtime) {
		defer queue.Close()
		chores := []cluster.Chore{{
			Name: "sweeping webhooks", Every: min(time.Second, opts.HeartbeatTimeout/5),
			Do: func(ctx context.Context) error { return webhook.Sweep(ctx, rt) },
		}}
		if retention > 0 {
			chores = append(chores, cluster.Chore{
				Name: "deleting old threads", Every: min(retention/4, time.Hour),
				Do: func(ctx context.Context) error { return rt.Expire(ctx, retention) },
			})
		}
		queue.Run(ctx, rt, chores...)
	}
}
