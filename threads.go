package freshet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/archive"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/thread"
)

// Threads reads and manages the threads in one store.
type Threads struct {
	rt    *Runtime
	store thread.Store
	user  *string // nil for everyone's
}

// Threads returns the threads in a store. Nil means the runtime's own.
func (rt *Runtime) Threads(store thread.Store) *Threads {
	return &Threads{rt: rt, store: cmp.Or(store, rt.opts.Store)}
}

// OfUser returns the threads of one user. To it, all others do not exist.
func (t *Threads) OfUser(user string) *Threads {
	return &Threads{rt: t.rt, store: t.store, user: &user}
}

// An opener is [journal.OpenRun] or [journal.OpenWhole].
type opener func(ctx context.Context, store thread.Store, id, runID string) (*journal.Log, *journal.Run, error)

// read opens a thread. Nothing tells another user's thread from one that does not exist.
func (t *Threads) read(ctx context.Context, open opener, id, runID string) (*journal.Log, *journal.Run, error) {
	log, run, err := open(ctx, t.store, id, runID)
	if log != nil && !t.includes(log) {
		return nil, nil, journal.NoThread(id)
	}
	return log, run, err
}

func (t *Threads) includes(log *journal.Log) bool { return t.user == nil || log.User == *t.user }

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
	log, _, err := t.read(ctx, journal.OpenWhole, id, "")
	if err != nil {
		return nil, err
	}
	state, err := log.State()
	if err != nil {
		return nil, err
	}
	whole := &Thread{ID: id, Title: log.Title, Status: log.Status(), Messages: transcript.ToAGUI(log.Transcript()), State: state, Runs: []*Result{}}
	whole.Hidden = hiddenIn(log, t.rt.agentOf(log.Run()), nil)
	for _, run := range log.Runs {
		whole.Runs = append(whole.Runs, t.rt.handleOf(log, run).result(ctx, run))
	}
	return whole, nil
}

// List returns a page of threads, most recently updated first, and the cursor
// of the next page, which is empty after the last. The default limit is 50.
func (t *Threads) List(ctx context.Context, query thread.Query) (page []thread.Head, next string, err error) {
	query.Limit = cmp.Or(query.Limit, 50)
	if t.user != nil {
		query.User = *t.user
		if query.User == "" {
			return nil, "", nil // the index cannot select the threads of nobody
		}
	}
	return t.store.List(ctx, query)
}

// Run returns a thread's run with that id, or its latest if runID is empty.
func (t *Threads) Run(ctx context.Context, threadID, runID string) (*Run, error) {
	log, run, err := t.read(ctx, journal.OpenRun, threadID, runID)
	if err != nil {
		return nil, err
	}
	return t.rt.handleOf(log, run), nil
}

// Delete cancels a thread's run, if it has one, and erases the thread. Its id
// can be used again.
func (t *Threads) Delete(ctx context.Context, id string) error {
	for first := true; ; first = false {
		log, run, err := t.read(ctx, journal.OpenRun, id, "")
		switch {
		case errors.Is(err, ErrNotFound) && !first:
			return nil
		case err != nil:
		case run.End == nil:
			err = t.rt.handleOf(log, run).Cancel(ctx)
		default:
			err = t.erase(ctx, log)
			if err == nil {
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
		log, err := journal.Open(ctx, t.store, head.ID)
		if err == nil && log.Exists() && t.includes(log) && log.Run().End != nil && log.Run().Ended.Before(before) {
			err = t.erase(ctx, log)
			if err == nil {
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
func (t *Threads) erase(ctx context.Context, log *journal.Log) error {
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

// Export writes a thread to w as one line of JSON, which [Threads.Import] reads.
func (t *Threads) Export(ctx context.Context, w io.Writer, id string) error {
	log, _, err := t.read(ctx, journal.OpenWhole, id, "")
	if err != nil {
		return err
	}
	return archive.Export(ctx, w, t.store, log)
}

// Import adds the threads in r, and returns their ids. r holds exports or checkpoints of
// the Qiniu AI SDK, one after another or in a JSON array; of several checkpoints of one
// thread the newest counts. id, if not empty, names the one thread in r. No thread is added
// unless all are valid and new. The text is UTF-8, or UTF-16 with a byte order mark.
func (t *Threads) Import(ctx context.Context, r io.Reader, id string) (ids []string, err error) {
	return archive.Import(ctx, r, t.store, id, func(log *journal.Log) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return t.erase(ctx, log)
	})
}

// Media is a file that a tool generated. It is kept beside its thread, not in
// it, so that runs never read it.
type Media struct {
	Store        thread.Store
	ThreadID, ID string
	MIMEType     string
	Data         []byte
}

// Path returns where package server serves the media of the default store.
func (m Media) Path() string { return "/v1/threads/" + url.PathEscape(m.ThreadID) + "/media/" + m.ID }

// Media returns a file that a tool generated in a thread.
func (t *Threads) Media(ctx context.Context, threadID, id string) (*Media, error) {
	if t.user != nil {
		if _, err := t.Run(ctx, threadID, ""); err != nil {
			return nil, err
		}
	}
	if key := journal.MediaKey(threadID, id); journal.IsMediaID(id) {
		notes, err := t.store.Notes(ctx, key, "", 1)
		if err != nil {
			return nil, err
		}
		if len(notes) == 1 && notes[0].Key == key {
			mimeType, data, _ := bytes.Cut(notes[0].Value, []byte("\n"))
			return &Media{Store: t.store, ThreadID: threadID, ID: id, MIMEType: string(mimeType), Data: data}, nil
		}
	}
	return nil, fmt.Errorf("media %q %w", id, ErrNotFound)
}
