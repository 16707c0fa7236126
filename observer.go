package freshet

import (
	"context"
	"fmt"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/live"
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

	// Report says how far delivery has got, for the run's result. An observer that wraps
	// another passes the call on with ctx. Package webhook finds a wrapped webhook that
	// way, with a run that has only its Agent.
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
	_, run, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	return live.Replay(r.ThreadID, run), nil
}

// Store returns the store itself, where an observer finds the notes that it
// left through [Run.Store].
func (t *Threads) Store() thread.Store { return t.store }

// ReplaySince returns the [Run.Replay] of each run in the thread that has this
// run's id and started at or after since, oldest first. There may be several,
// as clients may repeat an id.
func (r *Run) ReplaySince(ctx context.Context, since time.Time) (replays [][]agui.Event, err error) {
	log, err := journal.Open(ctx, r.store, r.ThreadID)
	if err != nil || !log.Exists() {
		return nil, err
	}
	if err := log.ReadUntil(ctx, func() bool { return log.Runs[0].Started.Before(since) }); err != nil {
		return nil, err
	}
	for _, run := range log.Runs {
		if run.RunID == r.ID && !run.Started.Before(since) {
			replays = append(replays, live.Replay(r.ThreadID, run))
		}
	}
	return replays, nil
}

// observe begins the observation of a run, if its agent has an observer. past is the run
// so far if it is being taken over, and otherwise nil.
func observe(ctx context.Context, agent *Agent, run *Run, past *journal.Run) (Observation, error) {
	if agent == nil || agent.Observer == nil {
		return nil, nil
	}
	var events []agui.Event
	if past != nil {
		events = live.Replay(run.ThreadID, past)
	}
	observation, err := agent.Observer.Observe(ctx, run, events)
	if err != nil {
		return nil, fmt.Errorf("observing the run: %w", err)
	}
	return observation, nil
}
