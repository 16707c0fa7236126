package lease

import (
	"context"
	"strconv"
	"time"

	"github.com/freshet-run/freshet/thread"
)

// The notes of this package hold the time at which they expire, so nothing depends
// on the process that wrote one living to remove it.
const (
	heartbeatPrefix = "owner/"  // then the id of a process
	signalPrefix    = "signal/" // then the name of a run, and one of the endings below

	cancelSignal = "/cancel"
	clientSignal = "/watch-" // then an id: the run has a client in another process
	leftSignal   = "/left"   // such a client has closed its stream
)

func putNote(ctx context.Context, store thread.Store, key string, lifetime time.Duration) error {
	return store.PutNote(ctx, thread.Note{Key: key, Value: strconv.AppendInt(nil, time.Now().Add(lifetime).UnixMilli(), 10)})
}

// readNotes returns the keys under prefix, without it, sorted by whether they have expired.
func readNotes(ctx context.Context, store thread.Store, prefix string) (current map[string]bool, expired []string, err error) {
	current, now := map[string]bool{}, time.Now().UnixMilli()
	for note, err := range thread.AllNotes(ctx, store, prefix, 1000) {
		if err != nil {
			return nil, nil, err
		}
		if until, _ := strconv.ParseInt(string(note.Value), 10, 64); until > now {
			current[note.Key[len(prefix):]] = true
		} else {
			expired = append(expired, note.Key[len(prefix):])
		}
	}
	return current, expired, nil
}

// sweepNotes returns the current keys under prefix, and deletes the expired notes.
func sweepNotes(ctx context.Context, store thread.Store, prefix string) (map[string]bool, error) {
	current, expired, err := readNotes(ctx, store, prefix)
	for _, key := range expired {
		if err := store.DeleteNote(ctx, prefix+key); err != nil {
			return nil, err
		}
	}
	return current, err
}
