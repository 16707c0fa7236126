package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/internal/bulk"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// commitPatience is how long an append keeps trying a store that fails, which
// is enough for a database to restart.
const commitPatience = 10 * time.Second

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

// Commit appends the staged records as one entry, and returns them once they are durable.
// After any error the log is ahead of the store, and must not be committed again.
func (l *Log) Commit(ctx context.Context) ([]Record, error) {
	entry := l.TakeStaged()
	if entry == nil {
		return nil, nil
	}
	if err := entry.Append(ctx); err != nil {
		return nil, err
	}
	return l.Appended(entry), nil
}

// A PendingEntry holds records on their way to the store. With it, [Log.Commit] can be
// done in three steps, of which only the second waits and does not touch the log.
type PendingEntry struct {
	store    thread.Store
	threadID string
	batch    *batch
	head     *thread.Head
}

// TakeStaged returns the staged records as the log's next entry, or nil if there are none.
func (l *Log) TakeStaged() *PendingEntry {
	if len(l.staged) == 0 {
		return nil
	}
	b := &batch{Version: FormatVersion, ID: rand.Text()[:12], Base: l.Runs[0].Seq, Records: l.staged, seq: l.seq + 1}
	if n := len(l.checkpoints); n > 0 {
		b.Base = l.checkpoints[n-1].Base
	}
	entry := &PendingEntry{l.Store, l.ID, b, l.head()}
	// Callers may change what they staged, so the cache is given only what was read.
	l.staged, l.cache, l.known = nil, nil, nil
	return entry
}

// Appended tells the log that its next entry is stored, and returns that entry's records.
func (l *Log) Appended(entry *PendingEntry) []Record {
	l.batches, l.seq = append(l.batches, entry.batch), entry.batch.seq
	return entry.batch.Records
}

// head returns the thread's new row in the index, or nil if it has not changed.
func (l *Log) head() *thread.Head {
	if !slices.ContainsFunc(l.staged, func(r Record) bool { return r.Start != nil || r.Lease != nil || r.End != nil }) {
		return nil
	}
	run := l.Run()
	head := &thread.Head{ID: l.ID, Title: l.Title, Agent: run.Agent, User: l.User, Status: l.Status(), Updated: time.UnixMilli(l.staged[len(l.staged)-1].Time)}
	if run.Transient {
		head.Agent = ""
	}
	if head.Status == thread.Running {
		head.Owner = run.Lease.Owner
	}
	return head
}

// Append stores the entry, and keeps trying a store that fails.
func (p *PendingEntry) Append(ctx context.Context) error {
	buf := jsonx.NewBuffer()
	for i := range p.batch.Records {
		jsonx.Grow(buf, bulk.Room(p.batch.Records[i].Input))
	}
	if err := json.MarshalWrite(buf, p.batch, jsonx.Lenient); err != nil {
		return err
	}
	entry := thread.Entry{Seq: p.batch.seq, Data: buf.Bytes()}
	// A large entry takes a while even on a store that is well.
	ctx, cancel := context.WithTimeout(ctx, 2*commitPatience+time.Duration(len(entry.Data)>>20)*time.Second)
	defer cancel()
	err := p.store.Append(ctx, p.threadID, entry, p.head)
	if err == nil {
		jsonx.Recycle(buf) // after a failure the store may still be using it
		return nil
	}
	// An append that failed may have landed, and then its repeat conflicts
	// with itself. Only reading back tells that from another writer.
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		if !errors.Is(err, thread.ErrConflict) {
			err = p.store.Append(ctx, p.threadID, entry, p.head)
		}
		if !errors.Is(err, thread.ErrConflict) {
			return struct{}{}, err
		}
		stored, readErr := p.store.Read(ctx, p.threadID, entry.Seq+1, 1)
		if readErr != nil || len(stored) == 1 && bytes.Equal(stored[0].Data, entry.Data) {
			return struct{}{}, readErr
		}
		return struct{}{}, backoff.Permanent(thread.ErrConflict)
	}, backoff.WithMaxElapsedTime(commitPatience), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second, RandomizationFactor: 0.5,
	}))
	if err != nil {
		return storeFailure("writing", err)
	}
	return nil
}
