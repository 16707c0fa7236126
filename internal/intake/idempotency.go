package intake

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// A Key is an idempotency key as one request used it.
//
// A key determines its run's id, so the log alone tells whether it was used. A note for
// each key spares a new one the search through all of a long thread. A thread that is
// named after the key starts with its run, and needs no note.
type Key struct {
	ThreadID, RunID string
	// Fingerprint tells apart two requests with the same key.
	Fingerprint string
}

// NewKey returns the key of a user's request to an agent. threadID may be empty, and
// content is all that the request holds.
func NewKey(agent, user, key, threadID string, content ...any) *Key {
	data, _ := json.Marshal(content, jsonx.Lenient, json.Deterministic(true)) // what cannot be encoded fails when it is stored
	k := &Key{RunID: journal.Digest("run", agent, user, key), Fingerprint: journal.Digest(string(data))}
	k.ThreadID = cmp.Or(threadID, k.ownThread())
	return k
}

func (k *Key) ownThread() string { return journal.Digest("thread", k.RunID) }
func (k *Key) note() string      { return thread.NotePrefix(k.ThreadID) + "key/" + k.RunID }

// Note records that the key is in use. It comes before the run is stored, so that no
// run lacks its note. A nil key needs none.
func (k *Key) Note(ctx context.Context, store thread.Store) error {
	if k == nil || k.ThreadID == k.ownThread() {
		return nil
	}
	return store.PutNote(ctx, thread.Note{Key: k.note(), Value: []byte{1}, Expendable: true})
}

// Find returns the run that an earlier request with the key started. It returns nil if
// there is none, or the key is nil.
func (k *Key) Find(ctx context.Context, store thread.Store, log *journal.Log) (*journal.Run, error) {
	if k == nil {
		return nil, nil
	}
	found := func() bool { return log.FindRun(k.RunID) != nil }
	if k.ThreadID != k.ownThread() && log.HasCheckpoint() && !found() {
		if notes, err := store.Notes(ctx, k.note(), "", 1); len(notes) == 0 {
			return nil, err
		}
	}
	err := log.ReadUntil(ctx, found)
	run := log.FindRun(k.RunID)
	if run != nil && run.Fingerprint != k.Fingerprint {
		return nil, ErrKeyReused
	}
	return run, err
}
