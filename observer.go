package freshet

import (
	"context"
	"fmt"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/thread"
)

// An Observer follows every run of an agent, across restarts. Package webhook
// provides one. It is safe for concurrent use.
type Observer interface {
	// Observe is called just before this process stores the start of a run or
	// takes one over. An error keeps it from doing so.
	//
	// For a run that is taken over, past is its [Run.Replay] so far, and the
	// observation goes on from there. Otherwise past is nil, and the
	// observation begins with RUN_STARTED.
	Observe(ctx context.Context, run *Run, past []agui.Event) (Observation, error)

	// Report says how far delivery has got, for the run's result.
	Report(ctx context.Context, run *Run) *Streaming
}

// An Observation hears one run for as long as one process writes it. Its
// methods are called one at a time on the run's own path, and must not wait.
type Observation interface {
	// Begin comes before any event, once the start or takeover is stored.
	Begin()
	Event(agui.Event)
	// Close is the last call. Its error is nil after a final event. Otherwise
	// the run was never stored, or goes on elsewhere.
	Close(error)
}

// Streaming tells how a run's events are getting to its webhook.
type Streaming struct {
	Enabled             bool     `json:"enabled"`
	StreamingConfigured bool     `json:"streamingConfigured"`
	WebhookURL          string   `json:"webhookUrl,omitzero"`
	EventsToStream      []string `json:"eventsToStream"`
	// EventsGenerated counts the run's events, and AGUIEventsGenerated those
	// that were made of them for the webhook, each delivered or pending.
	EventsGenerated     int    `json:"eventsGenerated"`
	AGUIEventsGenerated int    `json:"aguiEventsGenerated"`
	EventsDelivered     int    `json:"eventsDelivered"`
	EventsPending       int    `json:"eventsPending"`
	Status              string `json:"status"`
	ThreadID            string `json:"threadId"`
	RunID               string `json:"runId"`
}

// Replay returns the run's events as its log tells them, as far as it has got:
// each message whole, and no steps, notices, progress or abandoned attempts.
// The same records always give the same events.
func (r *Run) Replay(ctx context.Context) ([]agui.Event, error) {
	_, run, err := r.rt.findRun(ctx, r.key, r.ID)
	if err != nil {
		return nil, err
	}
	return replayRun(r.ThreadID, run), nil
}

// Store returns the store itself, where an observer finds the notes that it
// left through [Run.Store].
func (t *Threads) Store() thread.Store { return t.store }

// ReplaySince returns the [Run.Replay] of each run in the thread that has this
// run's id and started at or after since, oldest first. There may be several,
// as clients may repeat an id.
func (r *Run) ReplaySince(ctx context.Context, since time.Time) (replays [][]agui.Event, err error) {
	log, err := thread.Open(ctx, r.key.store, r.key.id)
	if err != nil || !log.Exists() {
		return nil, err
	}
	if err := log.ReadUntil(ctx, func() bool { return log.Runs[0].Started.Before(since) }); err != nil {
		return nil, err
	}
	for _, run := range log.Runs {
		if run.RunID == r.ID && !run.Started.Before(since) {
			replays = append(replays, replayRun(r.ThreadID, run))
		}
	}
	return replays, nil
}

func (r *runner) observe(resumed bool) error {
	if r.agent.Observer == nil {
		return nil
	}
	var past []agui.Event
	if resumed {
		past = replayRun(r.key.id, r.state)
	}
	var err error
	if r.feed.observer, err = r.agent.Observer.Observe(r.ctx, r.handle(), past); err != nil {
		return fmt.Errorf("observing the run: %w", err)
	}
	return nil
}
