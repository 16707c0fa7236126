// Package journal owns the stored format of a thread, and gives it meaning. A thread is
// one append-only log of records, and everything else is computed from it: what the model
// sees, what a client sees, the result of each run.
//
// A [Log] reads as many entries as a run needs, folds their records into a [View], and
// appends new ones.
package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

func storeFailure(doing string, err error) error {
	if errors.Is(err, thread.ErrConflict) {
		return err
	}
	return fmt.Errorf("%w while %s the thread: %w", thread.ErrStore, doing, err)
}

// A Log is one thread, as far as it was read, with the means to append to it.
// It is not safe for concurrent use.
type Log struct {
	View
	ID    string
	Store thread.Store

	seq     int64    // of the last entry
	origin  int64    // of the first entry that is not erased, once reading has reached it
	batches []*batch // oldest first
	staged  []Record

	// Until its first commit, a log shares what it reads with a cache, if it has one.
	cache *Cache
	known []*batch // the cache's entries from just before batches
}

// Open reads as much of a thread as its next run needs. A thread that does
// not exist is an empty log.
func Open(ctx context.Context, store thread.Store, id string) (*Log, error) {
	return open(ctx, &Log{ID: id, Store: store}, nil)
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
	n -= l.takeKnown(max(n, 0))
	if n <= 0 || l.Complete() {
		return nil
	}
	var before int64
	if l.Exists() {
		before = l.batches[0].seq
	}
	entries, err := l.Store.Read(ctx, l.ID, before, n)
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
func decode(entries []thread.Entry) ([]*batch, error) {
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
		if err == nil && slices.ContainsFunc(b.Records, Record.IsUnknown) {
			err = errors.New("it holds a record of an unknown kind")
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
	// Every run folds a whole context, so the slices are allocated once, at their full size.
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
			l.apply(b.seq, r)
			if r.Start != nil {
				l.Run().Records = spare[:0]
			}
		}
	}
}

// Refresh takes in what other writers have appended. It fails with
// [thread.ErrConflict] if the thread was deleted.
func (l *Log) Refresh(ctx context.Context) error {
	entries, err := l.Store.Read(ctx, l.ID, 0, 1)
	if err == nil && len(entries) > 0 && entries[0].Seq > l.seq+1 {
		entries, err = l.Store.Read(ctx, l.ID, entries[0].Seq+1, int(entries[0].Seq-l.seq))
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
		return thread.ErrConflict
	}
	l.extend(newer)
	return nil
}

// Committed notes what the log has stored. The function that it returns makes a log of
// its own from that, and may be called while this one changes.
func (l *Log) Committed() func() *Log { return l.upTo(l.seq) }

// At returns a log of its own that holds this one as it stood at a position. The log
// must be complete, and have got that far.
func (l *Log) At(seq int64) *Log { return l.upTo(seq)() }

func (l *Log) upTo(seq int64) func() *Log {
	kept := max(len(l.batches)-int(l.seq-seq), 0)
	c := &Log{ID: l.ID, Store: l.Store, seq: seq, origin: l.origin, batches: slices.Clone(l.batches[:kept])}
	return func() *Log {
		c.fold()
		return c
	}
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

// ErrNotFound reports a thread or a run that does not exist.
var ErrNotFound = errors.New("not found")

// NoThread returns the error for a thread that does not exist.
func NoThread(id string) error { return fmt.Errorf("thread %q %w", id, ErrNotFound) }

// OpenRun reads a thread back to the run with that id, or to its latest run if runID is
// empty. If the thread exists and the run does not, the log comes with the error.
func OpenRun(ctx context.Context, store thread.Store, id, runID string) (*Log, *Run, error) {
	if len(id) > thread.MaxIDBytes {
		return nil, nil, fmt.Errorf("thread %w: its id is too long", ErrNotFound)
	}
	log, err := Open(ctx, store, id)
	if err != nil {
		return nil, nil, err
	}
	if !log.Exists() {
		return nil, nil, NoThread(id)
	}
	runID = cmp.Or(runID, log.Run().RunID)
	if err := log.ReadUntil(ctx, func() bool { return log.FindRun(runID) != nil }); err != nil {
		return nil, nil, err
	}
	run := log.FindRun(runID)
	if run == nil {
		return log, nil, fmt.Errorf("run %q %w in thread %q", runID, ErrNotFound, id)
	}
	return log, run, nil
}

// OpenWhole is [OpenRun] with the log read to its beginning.
func OpenWhole(ctx context.Context, store thread.Store, id, runID string) (*Log, *Run, error) {
	log, run, err := OpenRun(ctx, store, id, runID)
	if err == nil {
		err = log.ReadAll(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	return log, log.FindRun(run.RunID), nil
}
