package thread

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/internal/bulk"
	"github.com/freshet-run/freshet/internal/jsonx"
)

// commitPatience is how long an append keeps trying a store that fails, which
// is enough for a database to restart.
const commitPatience = 10 * time.Second

// ErrStore is wrapped by the errors of a store that a [Log] could not use.
var ErrStore = errors.New("the store failed")

func storeFailure(doing string, err error) error {
	if errors.Is(err, ErrConflict) {
		return err
	}
	return fmt.Errorf("%w while %s the thread: %w", ErrStore, doing, err)
}

// A Log is one thread, as far as it was read, with the means to append to it.
// It is not safe for concurrent use.
type Log struct {
	View
	ID string

	store   Store
	seq     int64    // of the last entry
	origin  int64    // of the first entry that is not erased, once reading has reached it
	batches []*batch // oldest first
	staged  []Record

	// Until its first commit, a log shares what it reads with a cache, if any.
	cache *Cache
	known []*batch // those just before batches
}

// Open reads as much of a thread as its next run needs. A thread that does
// not exist is an empty log.
func Open(ctx context.Context, store Store, id string) (*Log, error) {
	return open(ctx, &Log{ID: id, store: store}, nil)
}

func open(ctx context.Context, l *Log, known []*batch) (*Log, error) {
	err := l.readOlder(ctx, 1)
	if err == nil {
		err = l.recall(ctx, known)
	}
	if err == nil && !l.Complete() {
		err = l.readOlder(ctx, int(l.batches[0].seq-l.batches[len(l.batches)-1].Base))
	}
	if err != nil {
		return nil, err
	}
	l.fold()
	return l, nil
}

// Exists reports whether the thread has any records.
func (l *Log) Exists() bool { return len(l.batches) > 0 }

// Complete reports whether the log was read back to its beginning.
func (l *Log) Complete() bool { return l.origin > 0 }

// Seq returns the position of the last entry.
func (l *Log) Seq() int64 { return l.seq }

// ReadUntil reads further back until enough returns true or the log is
// complete. It rebuilds the View, so nothing may be staged.
func (l *Log) ReadUntil(ctx context.Context, enough func() bool) error {
	for !l.Complete() && !enough() {
		if err := l.readOlder(ctx, max(len(l.batches), 32)); err != nil {
			return err
		}
		l.fold()
	}
	return nil
}

// ReadAll reads back to the beginning.
func (l *Log) ReadAll(ctx context.Context) error {
	return l.ReadUntil(ctx, func() bool { return false })
}

// readOlder puts up to n entries in front of those that the log has.
func (l *Log) readOlder(ctx context.Context, n int) error {
	if n -= l.takeKnown(max(n, 0)); n <= 0 || l.Complete() {
		return nil
	}
	var before int64
	if l.Exists() {
		before = l.batches[0].seq
	}
	entries, err := l.store.Read(ctx, l.ID, before, n)
	if err != nil {
		return storeFailure("reading", err)
	}
	if before == 0 && len(entries) > 0 {
		l.seq = entries[0].Seq
	}
	older, err := decode(entries)
	if err != nil {
		return err
	}
	l.batches = append(older, l.batches...)
	switch {
	case !l.Exists():
		l.origin = l.seq + 1
	case len(older) < n || l.batches[0].seq == 1:
		l.origin = l.batches[0].seq
	}
	return nil
}

// decode returns the batches in entries, oldest first, back to any tombstone.
func decode(entries []Entry) ([]*batch, error) {
	batches := make([]*batch, 0, len(entries))
	for _, entry := range entries {
		if len(entry.Data) == 0 {
			break
		}
		b := &batch{seq: entry.Seq, size: len(entry.Data)}
		err := jsonx.Unmarshal(entry.Data, b)
		if b.Version > FormatVersion {
			return nil, fmt.Errorf("the thread is in format %d, and this Freshet reads up to %d: upgrade it", b.Version, FormatVersion)
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d of the thread is damaged: %w", entry.Seq, err)
		}
		batches = append(batches, b)
	}
	slices.Reverse(batches)
	return batches, nil
}

func (l *Log) fold() {
	if l.cache != nil {
		l.cache.keep(l.ID, l.batches)
	}
	// Every turn folds a whole context, so room is made once and not by growing.
	var records, messages int
	for _, b := range l.batches {
		for i := range b.Records {
			records, messages = records+1, messages+b.Records[i].rootMessages()
		}
	}
	l.View = View{}
	if messages > 0 {
		l.reserve(messages + 1) // and the next prompt
	}
	spare := make([]Record, records)
	for _, b := range l.batches {
		for _, r := range b.Records {
			if run := l.Run(); r.Start != nil && run != nil {
				spare, run.Records = spare[len(run.Records):], slices.Clip(run.Records)
			} else if r.Start == nil && run == nil {
				continue // reading has stopped inside a run
			}
			if l.apply(b.seq, r); r.Start != nil {
				l.Run().Records = spare[:0]
			}
		}
	}
}

// Refresh takes in what other writers have appended. It fails with
// [ErrConflict] if the thread was deleted.
func (l *Log) Refresh(ctx context.Context) error {
	entries, err := l.store.Read(ctx, l.ID, 0, 1)
	if err == nil && len(entries) > 0 && entries[0].Seq > l.seq+1 {
		entries, err = l.store.Read(ctx, l.ID, entries[0].Seq+1, int(entries[0].Seq-l.seq))
	}
	if err != nil {
		return storeFailure("reading", err)
	}
	if len(entries) > 0 && entries[0].Seq == l.seq {
		return nil
	}
	newer, err := decode(entries)
	if err != nil {
		return err
	}
	if len(newer) == 0 || newer[0].seq != l.seq+1 {
		return ErrConflict
	}
	l.extend(newer)
	return nil
}

// Committed returns a log of its own that holds what this one has stored.
func (l *Log) Committed() *Log {
	c := &Log{ID: l.ID, store: l.store, seq: l.seq, origin: l.origin, batches: slices.Clone(l.batches)}
	c.fold()
	return c
}

// CatchUp takes in what has been committed through from, of which l is a copy.
func (l *Log) CatchUp(from *Log) {
	l.extend(from.batches[len(from.batches)-int(from.seq-l.seq):])
}

func (l *Log) extend(newer []*batch) {
	for _, b := range newer {
		for _, r := range b.Records {
			l.apply(b.seq, r)
		}
		l.batches, l.seq = append(l.batches, b), b.seq
	}
}

// Records returns the stored records that were read, in order.
func (l *Log) Records() []Record {
	var records []Record
	for _, b := range l.batches {
		records = append(records, b.Records...)
	}
	return records
}

// Add stages records for the next [Log.Commit]. The View shows them at once.
func (l *Log) Add(records ...Record) {
	for _, r := range records {
		if r.Time == 0 {
			r.Time = time.Now().UnixMilli()
		}
		if r.Checkpoint != nil && r.Invocation == "" {
			r.Checkpoint = l.completeCheckpoint(*r.Checkpoint)
		}
		l.apply(l.seq+1, r)
		l.staged = append(l.staged, r)
	}
}

func (l *Log) completeCheckpoint(c Checkpoint) *Checkpoint {
	c.Title, c.User, c.Base = l.Title, l.User, l.Run().Seq
	c.State, _ = l.State() // a run whose state is damaged does not start
	for _, id := range c.Keep {
		if i, ok := l.index[id]; ok {
			c.Base = min(c.Base, l.sources[i].run.Seq)
		}
	}
	return &c
}

// Commit appends the staged records as one entry, and returns them once they
// are durable. After an error, [ErrConflict] or another, the log is ahead of
// the store and must not be committed again.
func (l *Log) Commit(ctx context.Context) ([]Record, error) {
	if len(l.staged) == 0 {
		return nil, nil
	}
	l.cache, l.known = nil, nil // callers may change what they staged, so only what was read is shared
	b := &batch{Version: FormatVersion, ID: rand.Text()[:12], Base: l.Runs[0].Seq, Records: l.staged, seq: l.seq + 1}
	if n := len(l.checkpoints); n > 0 {
		b.Base = l.checkpoints[n-1].Base
	}
	buf := jsonx.NewBuffer()
	for i := range l.staged {
		jsonx.Grow(buf, bulk.Room(l.staged[i].Input))
	}
	if err := json.MarshalWrite(buf, b, jsonx.Lenient); err != nil {
		return nil, err
	}
	if err := l.append(ctx, Entry{b.seq, buf.Bytes()}, l.head(), func() { jsonx.Recycle(buf) }); err != nil {
		return nil, err
	}
	l.batches, l.seq, l.staged = append(l.batches, b), b.seq, nil
	return b.Records, nil
}

// head returns the thread's new row in the index, or nil if it has not changed.
func (l *Log) head() *Head {
	if !slices.ContainsFunc(l.staged, func(r Record) bool { return r.Start != nil || r.Lease != nil || r.End != nil }) {
		return nil
	}
	run := l.Run()
	head := &Head{ID: l.ID, Title: l.Title, Agent: run.Agent, User: l.User, Status: l.Status(), Updated: time.UnixMilli(l.staged[len(l.staged)-1].Time)}
	if run.Transient {
		head.Agent = ""
	}
	if head.Status == Running {
		head.Owner = run.Lease.Owner
	}
	return head
}

// append calls recycle if the store is sure to be done with the entry's bytes.
func (l *Log) append(ctx context.Context, entry Entry, head *Head, recycle func()) error {
	// A large entry takes a while even on a store that is well.
	ctx, cancel := context.WithTimeout(ctx, 2*commitPatience+time.Duration(len(entry.Data)>>20)*time.Second)
	defer cancel()
	err := l.store.Append(ctx, l.ID, entry, head)
	if err == nil {
		recycle()
		return nil
	}
	// An append that failed may have landed, and then its repeat conflicts
	// with itself. Only reading back tells that from another writer.
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		if !errors.Is(err, ErrConflict) {
			err = l.store.Append(ctx, l.ID, entry, head)
		}
		if !errors.Is(err, ErrConflict) {
			return struct{}{}, err
		}
		stored, readErr := l.store.Read(ctx, l.ID, entry.Seq+1, 1)
		if readErr != nil || len(stored) == 1 && bytes.Equal(stored[0].Data, entry.Data) {
			return struct{}{}, readErr
		}
		return struct{}{}, backoff.Permanent(ErrConflict)
	}, backoff.WithMaxElapsedTime(commitPatience), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second, RandomizationFactor: 0.5,
	}))
	if err != nil {
		return storeFailure("writing", err)
	}
	return nil
}
