package webhook

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// An outbox is a run's notes under its thread's prefix:
//
//	h/EPOCH-REVISION  a head: the tally, the cursor and the newest batches
//	p/EPOCH-SEQ       a page of older batches, which never changes
//
// While the receiver keeps up there are no pages, and one write of the head
// both stores new batches and removes delivered ones.
//
// Notes have no compare-and-swap, so writers are fenced as in Disk Paxos. Each
// has its own epoch and writes only under it. It first writes an empty claim,
// then reads all heads and adopts the latest that is not a claim. It posts
// nothing until it has written that into its own head, and has afterwards seen
// no later epoch. So whatever was posted is in the head that any successor
// adopts, and a writer that was paused learns of its successor before it posts.
type outbox struct {
	store  thread.Store
	prefix string
	epoch  string
	head

	revision      int
	obsolete      []string // notes to delete after the next commit
	hasStrayNotes bool     // there may be notes that no head names
}

const (
	claim = "claim"
	// tailBytes is how many bytes of batches a head may hold. More are moved into pages.
	tailBytes = 8 << 10
	pageBytes = 64 << 10
)

// A head holds everything that the outbox's next writer needs.
type head struct {
	tally
	Pages []page  `json:"pages,omitempty"`
	Tail  []batch `json:"tail,omitempty"`
	// Marker is the key of the writer's marker, which its successor removes.
	Marker string `json:"marker,omitzero"`
}

// A tally counts an outbox's events. It is the only part that is kept after delivery.
type tally struct {
	Generated int    `json:"generated"`
	Numbered  int    `json:"numbered"`
	Delivered int    `json:"delivered"`
	Failure   string `json:"failure,omitzero"` // of the last attempt
	Parked    bool   `json:"parked,omitzero"`
	Cursor    cursor `json:"cursor"`
}

func (t *tally) pending() int   { return t.Numbered - t.Delivered }
func (t *tally) finished() bool { return t.Cursor.Ended && t.pending() == 0 }

type page struct {
	Name string `json:"name"`
	End  int    `json:"end"` // the number after its last event
}

var (
	errFenced   = errors.New("another process has taken over the outbox")
	errPageGone = errors.New("a page of the outbox is gone")
)

func outboxesOf(threadID string) string { return thread.NotePrefix(threadID) + "webhook/" }

func (of origin) outbox() string { return outboxesOf(of.ThreadID) + digest(of.RunID) + "/" }

// An epoch is a time in nanoseconds, and then random letters.
const epochDigits, epochLength = 19, 27

var lastEpoch atomic.Int64

// newEpoch returns an epoch that is later than after and than all earlier ones
// of this process. Clocks only decide who wins; safety does not rest on them.
func newEpoch(after string) string {
	floor, _ := strconv.ParseInt(after[:min(len(after), epochDigits)], 10, 64)
	for {
		last := lastEpoch.Load()
		next := max(time.Now().UnixNano(), last+1, floor+1)
		if lastEpoch.CompareAndSwap(last, next) {
			return fmt.Sprintf("%0*d%s", epochDigits, next, rand.Text()[:epochLength-epochDigits])
		}
	}
}

// epochOf returns the epoch in the key of a head or page.
func epochOf(key string) string {
	epoch, _, _ := strings.Cut(key[strings.LastIndexByte(key, '/')+1:], "-")
	return epoch
}

func (o *outbox) headKey() string { return fmt.Sprintf("%sh/%s-%06d", o.prefix, o.epoch, o.revision) }

// retryRead calls read until it succeeds, for up to a minute.
func retryRead[T any](ctx context.Context, read func(context.Context) (T, error)) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	policy := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, MaxInterval: 5 * time.Second, RandomizationFactor: 0.25}
	_, _ = backoff.Retry(ctx, func() (T, error) { // the store's own error says more than Retry's
		value, err = read(ctx)
		return value, err
	}, backoff.WithBackOff(policy))
	return value, err
}

// retry is [retryRead] for an operation without a result.
func retry(ctx context.Context, operation func(context.Context) error) error {
	_, err := retryRead(ctx, func(ctx context.Context) (any, error) { return nil, operation(ctx) })
	return err
}

func putJSON(ctx context.Context, store thread.Store, key string, value any) error {
	data, err := jsonx.Marshal(value)
	if err != nil {
		return err
	}
	return store.PutNote(ctx, thread.Note{Key: key, Value: data})
}

func remove(ctx context.Context, store thread.Store, keys ...string) error {
	for _, key := range keys {
		if key == "" { // a marker that was never stored
			continue
		}
		if err := retry(ctx, func(ctx context.Context) error { return store.DeleteNote(ctx, key) }); err != nil {
			return err
		}
	}
	return nil
}

// readHeads returns the keys of an outbox's heads and claims, and the latest
// head, if there is one.
func readHeads(ctx context.Context, store thread.Store, prefix string) (keys []string, latest *head, err error) {
	var data []byte
	for note, err := range thread.AllNotes(ctx, store, prefix+"h/", 16) {
		if err != nil {
			return nil, nil, err
		}
		keys = append(keys, note.Key)
		if string(note.Value) != claim {
			data = note.Value
		}
	}
	if data != nil {
		err = jsonx.Unmarshal(data, &latest)
	}
	return keys, latest, err
}

// putHead writes the head. A write that failed may yet land, so the next goes
// under a later key.
func (o *outbox) putHead(ctx context.Context, value []byte) error {
	return retry(ctx, func(ctx context.Context) error {
		err := o.store.PutNote(ctx, thread.Note{Key: o.headKey(), Value: value})
		if err != nil {
			o.obsolete, o.hasStrayNotes = append(o.obsolete, o.headKey()), true
			o.revision++
		}
		return err
	})
}

// claim fences all earlier writers, and adopts what they left.
func (o *outbox) claim(ctx context.Context) error {
	if err := o.putHead(ctx, []byte(claim)); err != nil {
		return err
	}
	var keys []string
	var latest *head
	err := retry(ctx, func(ctx context.Context) (err error) {
		keys, latest, err = readHeads(ctx, o.store, o.prefix)
		return err
	})
	for _, key := range keys {
		if key > o.headKey() {
			return errFenced
		}
		if key < o.headKey() {
			o.obsolete, o.hasStrayNotes = append(o.obsolete, key), true
		}
	}
	if latest != nil {
		o.head = *latest
		if o.Marker != "" {
			o.obsolete = append(o.obsolete, o.Marker)
		}
	}
	return err
}

// prune forgets the batches that were delivered.
func (o *outbox) prune() {
	for len(o.Pages) > 0 && o.Pages[0].End <= o.Delivered {
		o.obsolete, o.Pages = append(o.obsolete, o.prefix+o.Pages[0].Name), o.Pages[1:]
	}
	o.Tail = slices.DeleteFunc(o.Tail, func(b batch) bool { return b.end() <= o.Delivered })
}

func sizeOf(batches []batch) (size int) {
	for _, b := range batches {
		size += len(b.Events)
	}
	return size
}

// writePages moves a long tail into pages.
func (o *outbox) writePages(ctx context.Context) error {
	for left := sizeOf(o.Tail); left > tailBytes; {
		n, size := 0, 0
		for ; n < len(o.Tail) && size < pageBytes; n++ {
			size += len(o.Tail[n].Events)
		}
		p := page{Name: fmt.Sprintf("p/%s-%d", o.epoch, o.Tail[n-1].end()), End: o.Tail[n-1].end()}
		if err := retry(ctx, func(ctx context.Context) error { return putJSON(ctx, o.store, o.prefix+p.Name, o.Tail[:n]) }); err != nil {
			o.hasStrayNotes = true
			return err
		}
		o.Pages, o.Tail, left = append(o.Pages, p), slices.Delete(o.Tail, 0, n), left-size
	}
	return nil
}

// commit stores the outbox, after which its batches may be posted. It also stores the open
// batch, because the cursor already counts its events. A successor treats that batch as
// closed.
func (o *outbox) commit(ctx context.Context, open []batch) error {
	o.prune()
	if err := o.writePages(ctx); err != nil {
		return err
	}
	stored := o.head
	stored.Tail = slices.Concat(o.Tail, open)
	data, err := jsonx.Marshal(&stored)
	if err != nil {
		return err
	}
	if err := o.putHead(ctx, data); err != nil {
		return err
	}
	later, err := o.firstNote(ctx, "h/", o.headKey())
	if err != nil {
		return err
	}
	if len(later) > 0 {
		return errFenced
	}
	obsolete := slices.Compact(slices.Sorted(slices.Values(o.obsolete)))
	o.obsolete = nil
	return remove(ctx, o.store, obsolete...)
}

// firstNote returns the first note of the outbox, if any, that has a prefix and follows a key.
func (o *outbox) firstNote(ctx context.Context, prefix, after string) ([]thread.Note, error) {
	return retryRead(ctx, func(ctx context.Context) ([]thread.Note, error) { return o.store.Notes(ctx, o.prefix+prefix, after, 1) })
}

// readPage may be called while another goroutine writes the outbox.
func (o *outbox) readPage(ctx context.Context, p page) (batches []batch, err error) {
	notes, err := o.firstNote(ctx, p.Name, "")
	if err != nil {
		return nil, err
	}
	if len(notes) == 0 || notes[0].Key != o.prefix+p.Name {
		return nil, errPageGone
	}
	return batches, jsonx.Unmarshal(notes[0].Value, &batches)
}

// erase removes the notes of this epoch and earlier ones, except one.
func (o *outbox) erase(ctx context.Context, except string) error {
	return retry(ctx, func(ctx context.Context) error {
		for note, err := range thread.AllNotes(ctx, o.store, o.prefix, 16) {
			if err == nil && note.Key != except && epochOf(note.Key) <= o.epoch {
				err = o.store.DeleteNote(ctx, note.Key)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
