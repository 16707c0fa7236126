package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/webhook"
)

const (
	// deliveryTimeout is how long a command waits for its webhook. It is enough for the
	// default retries.
	deliveryTimeout = 10 * time.Second
	// closeTimeout is how long deliveries go on once the process is about to exit.
	closeTimeout = time.Second
)

// deliveries are the runs of a session that are on their way to a webhook.
type deliveries struct {
	hook   *webhook.Webhook // nil if the agent has none
	runs   []*freshet.Run
	waited int // how many of the runs have been waited for
}

func (d *deliveries) add(run *freshet.Run) {
	if d.hook != nil {
		d.runs = append(d.runs, run)
	}
}

// wait waits a bounded time for the runs that it has not waited for yet.
func (d *deliveries) wait(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	for ; d.waited < len(d.runs); d.waited++ {
		d.hook.Wait(ctx, d.runs[d.waited])
	}
}

// before returns a format that waits for delivery before it shows a run, so that the result
// includes the delivery's status. Ending interrupt cuts that wait short.
func (d *deliveries) before(interrupt context.Context, show format) format {
	return func(ctx context.Context, run *freshet.Run, out, activity io.Writer) error {
		_, _ = run.Wait(ctx) // show asks again
		d.wait(interrupt)
		return show(ctx, run, out, activity)
	}
}

// finish waits, closes the webhook, and says what is left.
func (d *deliveries) finish(ctx context.Context, rt *freshet.Runtime, w io.Writer) {
	d.wait(ctx)
	closeWebhooks(ctx, rt)
	left := false
	for _, run := range d.runs {
		if report := d.hook.Report(context.WithoutCancel(ctx), run); report.EventsPending > 0 {
			describeDelivery(w, "freshet: webhook for ", report)
			left = true
		}
	}
	if left {
		fmt.Fprintln(w, `freshet: "freshet webhook redeliver" or "freshet serve" sends the rest, unless the store is none or memory`)
	}
}
