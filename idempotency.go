package freshet

import (
	"context"

	"github.com/freshet-run/freshet/thread"
)

// An idempotency key determines its run's id, so the log alone tells whether a
// key was used. A note for each key spares a new one the search through all of
// a long thread. A thread that was named after the key starts with its run, and
// needs none.

func keyNote(in *Input) string { return thread.NotePrefix(in.Thread) + "key/" + in.RunID }

func (in *Input) needsKeyNote() bool {
	return in.IdempotencyKey != "" && in.Thread != threadOfKey(in.RunID)
}

func threadOfKey(runID string) string { return digest("thread", runID) }

// noteKey comes before the run is stored, so that no run lacks its note.
func noteKey(ctx context.Context, store thread.Store, in *Input) error {
	if !in.needsKeyNote() {
		return nil
	}
	return store.PutNote(ctx, thread.Note{Key: keyNote(in), Value: []byte{1}, Expendable: true})
}

// findByKey returns the run that an earlier request with the input's
// idempotency key started, or nil.
func findByKey(ctx context.Context, store thread.Store, log *thread.Log, in *Input) (*thread.Run, error) {
	if in.IdempotencyKey == "" {
		return nil, nil
	}
	found := func() bool { return log.FindRun(in.RunID) != nil }
	if in.needsKeyNote() && log.HasCheckpoint() && !found() {
		if notes, err := store.Notes(ctx, keyNote(in), "", 1); len(notes) == 0 {
			return nil, err
		}
	}
	err := log.ReadUntil(ctx, found)
	run := log.FindRun(in.RunID)
	if run != nil && run.Fingerprint != in.fingerprint() {
		return nil, ErrKeyReused
	}
	return run, err
}
