package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/thread"
)

// Threads reads and manages the threads in one store.
type Threads struct {
	rt    *Runtime
	store thread.Store
	owner *string // nil for everyone's
}

// Threads returns the threads in a store. Nil means the runtime's own.
func (rt *Runtime) Threads(store thread.Store) *Threads {
	return &Threads{rt: rt, store: cmp.Or(store, rt.opts.Store)}
}

// A Thread is a whole conversation.
type Thread struct {
	ID       string         `json:"id"`
	Title    string         `json:"title"`
	Status   thread.Status  `json:"status"`
	Messages []agui.Message `json:"messages"`
	State    jsontext.Value `json:"state"`
	Runs     []*Result      `json:"runs"`
	Hidden   Hidden         `json:"-"`
}

// Get returns a thread, or an error that matches [ErrNotFound].
func (t *Threads) Get(ctx context.Context, id string) (*Thread, error) {
	log, _, err := t.rt.readWhole(ctx, threadKey{t.store, id}, "")
	if err = t.screen(log, err); err != nil {
		return nil, err
	}
	state, err := log.State()
	if err != nil {
		return nil, err
	}
	whole := &Thread{ID: id, Title: log.Title, Status: log.Status(), Messages: transcript.ToAGUI(log.Transcript()), State: state, Runs: []*Result{}}
	whole.Hidden = hiddenIn(log, t.rt.agentOf(log.Run()), nil)
	for _, run := range log.Runs {
		whole.Runs = append(whole.Runs, t.rt.existing(threadKey{t.store, id}, log, run).result(ctx, run))
	}
	return whole, nil
}

// List returns a page of threads, most recently updated first, and the cursor
// of the next page, which is empty after the last. The default limit is 50.
func (t *Threads) List(ctx context.Context, query thread.Query) (page []thread.Head, next string, err error) {
	query.Limit = cmp.Or(query.Limit, 50)
	if t.owner != nil {
		if query.User = *t.owner; query.User == "" {
			return nil, "", nil // the index cannot select the threads of nobody
		}
	}
	return t.store.List(ctx, query)
}

// Run returns a thread's run with that id, or its latest if runID is empty.
func (t *Threads) Run(ctx context.Context, threadID, runID string) (*Run, error) {
	key := threadKey{t.store, threadID}
	log, run, err := t.rt.findRun(ctx, key, runID)
	if err := t.screen(log, err); err != nil {
		return nil, err
	}
	return t.rt.existing(key, log, run), nil
}

// Delete cancels a thread's run, if it has one, and erases the thread. Its id
// can be used again.
func (t *Threads) Delete(ctx context.Context, id string) error {
	key := threadKey{t.store, id}
	for first := true; ; first = false {
		log, run, err := t.rt.findRun(ctx, key, "")
		switch err = t.screen(log, err); {
		case errors.Is(err, ErrNotFound) && !first:
			return nil
		case err != nil:
		case run.End == nil:
			err = t.rt.existing(key, log, run).Cancel(ctx)
		default:
			if err = t.erase(ctx, log); err == nil {
				return nil
			}
		}
		if err != nil && !errors.Is(err, thread.ErrConflict) {
			return err
		}
	}
}

// Expire deletes the threads whose last run ended before a time, and returns
// how many there were.
func (t *Threads) Expire(ctx context.Context, before time.Time) (deleted int, err error) {
	var errs []error
	for head, err := range thread.AllHeads(ctx, t.store, thread.Query{UpdatedBefore: before}) {
		if err != nil {
			return deleted, err
		}
		log, err := thread.Open(ctx, t.store, head.ID)
		if err == nil && log.Exists() && t.screen(log, nil) == nil && log.Run().End != nil && log.Run().Ended.Before(before) {
			if err = t.erase(ctx, log); err == nil {
				deleted++
			}
		}
		if !errors.Is(err, thread.ErrConflict) { // a conflict is a thread that is in use again
			errs = append(errs, err)
		}
	}
	return deleted, errors.Join(errs...)
}

// erase deletes a thread as far as log has seen it, and what is kept beside it.
func (t *Threads) erase(ctx context.Context, log *thread.Log) error {
	if err := t.store.Delete(ctx, log.ID, log.Seq()+1); err != nil {
		return err
	}
	t.rt.recent.Forget(log.ID)
	for note, err := range thread.AllNotes(ctx, t.store, thread.NotePrefix(log.ID), 16) {
		if err == nil {
			err = t.store.DeleteNote(ctx, note.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findRun reads a thread back to the run with that id, or to its latest run if
// runID is empty.
func (rt *Runtime) findRun(ctx context.Context, key threadKey, runID string) (*thread.Log, *thread.Run, error) {
	if len(key.id) > thread.MaxIDBytes {
		return nil, nil, fmt.Errorf("thread %w: its id is too long", ErrNotFound)
	}
	log, err := thread.Open(ctx, key.store, key.id)
	if err != nil {
		return nil, nil, err
	}
	if !log.Exists() {
		return nil, nil, noThread(key.id)
	}
	runID = cmp.Or(runID, log.Run().RunID)
	if err := log.ReadUntil(ctx, func() bool { return log.FindRun(runID) != nil }); err != nil {
		return nil, nil, err
	}
	run := log.FindRun(runID)
	if run == nil {
		return log, nil, fmt.Errorf("run %q %w in thread %q", runID, ErrNotFound, key.id)
	}
	return log, run, nil
}

// readWhole is findRun with the log read to its beginning.
func (rt *Runtime) readWhole(ctx context.Context, key threadKey, runID string) (*thread.Log, *thread.Run, error) {
	log, run, err := rt.findRun(ctx, key, runID)
	if err == nil {
		err = log.ReadAll(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	return log, log.FindRun(run.RunID), nil
}
