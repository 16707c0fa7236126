package webhook

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/thread"
)

// catchUp adds to the stream what it lacks of a replay. A replay has the run's changes to the
// state but not the state that they apply to, so that is read from the log if it was not sent.
func (s *sender) catchUp(ctx context.Context, replay []agui.Event) (err error) {
	var baseline jsontext.Value
	started := &replay[0]
	if c := &s.outbox.Cursor; slices.Contains(s.hook.opts.Events, State) && (!c.HasState || c.Started != started.Timestamp) {
		baseline, err = retryRead(ctx, func(ctx context.Context) (jsontext.Value, error) { return stateBefore(ctx, s.outbox.store, started) })
	}
	if err == nil {
		s.stream.catchUp(replay, baseline)
	}
	return err
}

// stateBefore returns the state that a run began with, or nil if that was empty.
// It reads back no further than the last record that holds a whole state.
func stateBefore(ctx context.Context, store thread.Store, started *agui.Event) (jsontext.Value, error) {
	log, err := journal.Open(ctx, store, started.ThreadID)
	if err != nil {
		return nil, err
	}
	var state jsontext.Value
	var patches []jsontext.Value
	fold := func() (whole bool) {
		state, patches = jsontext.Value("{}"), nil
		for _, run := range log.Runs {
			if run.RunID == started.RunID && run.Started.UnixMilli() == started.Timestamp {
				return whole
			}
			for _, r := range run.Records {
				switch {
				case r.Checkpoint != nil && r.Invocation == "":
					state, patches, whole = r.Checkpoint.State, nil, true
				case r.State != nil && r.State.Patch == nil:
					state, patches, whole = r.State.Value, nil, true
				case r.State != nil:
					patches = append(patches, r.State.Patch)
				}
			}
		}
		state, patches = nil, nil // the run is further back, or gone
		return false
	}
	if err := log.ReadUntil(ctx, fold); err != nil {
		return nil, err
	}
	fold()
	if len(patches) > 0 {
		state, err = journal.Patch(state, patches...)
	}
	if string(state) == "{}" {
		return nil, err
	}
	return state, err
}
