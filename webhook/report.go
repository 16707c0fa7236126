package webhook

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/thread"
)

// reportTimeout is how long a run's result waits for a store that does not answer.
const reportTimeout = 2 * time.Second

// searchKey marks the context of a call to Report that comes from [Of]. Its
// value is where the webhook records itself.
type searchKey struct{}

// Of returns an agent's webhook, or nil if it has none. It also finds a webhook
// inside other observers, provided that each passes Report on with its context.
func Of(agent *freshet.Agent) *Webhook {
	if agent.Observer == nil {
		return nil
	}
	var found atomic.Pointer[Webhook]
	ctx := context.WithValue(context.Background(), searchKey{}, &found)
	agent.Observer.Report(ctx, &freshet.Run{Agent: agent.Name})
	return found.Load()
}

// Report implements [freshet.Observer]. The status is "delivered",
// "delivering", "retrying: REASON" or "parked: REASON". It is "unknown" if
// nothing is on record, as for a run from before the agent had a webhook.
func (w *Webhook) Report(ctx context.Context, run *freshet.Run) *freshet.Streaming {
	if found, ok := ctx.Value(searchKey{}).(*atomic.Pointer[Webhook]); ok {
		found.CompareAndSwap(nil, w)
		return &freshet.Streaming{} // not nil, because a wrapper may read it
	}
	return w.report(ctx, run.Store(), originOf(run))
}

func (w *Webhook) report(ctx context.Context, store thread.Store, of origin) *freshet.Streaming {
	t := w.tallyOf(ctx, store, of)
	report := &freshet.Streaming{
		Enabled: true, StreamingConfigured: true, WebhookURL: httpx.Display(w.receiver.url), ThreadID: of.ThreadID, RunID: of.RunID,
		EventsGenerated: t.Generated, AGUIEventsGenerated: t.Numbered, EventsDelivered: t.Delivered, EventsPending: t.pending(), Status: t.status(),
	}
	for _, group := range w.opts.Events {
		report.EventsToStream = append(report.EventsToStream, string(group))
	}
	return report
}

// tallyOf returns an outbox's tally, or the zero tally if it is unknown.
func (w *Webhook) tallyOf(ctx context.Context, store thread.Store, of origin) tally {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if s := w.writerOf(store, of); s != nil {
		reply := make(chan tally, 1)
		select {
		case s.reports <- reply:
			return <-reply
		case <-s.done:
		case <-ctx.Done():
			return tally{}
		}
	}
	if _, latest, err := readHeads(ctx, store, of.outbox()); err != nil {
		return tally{}
	} else if latest != nil {
		return latest.tally
	}
	t, _ := w.forgotten.Peek(of.outbox())
	return t
}

func (t *tally) status() string {
	switch {
	case t.Cursor.Started == 0:
		return "unknown"
	case t.finished():
		return "delivered"
	case t.Failure == "":
		return "delivering"
	case t.Parked:
		return "parked: " + t.Failure
	}
	return "retrying: " + t.Failure
}
