package thread

import "slices"

// At returns a log of its own that holds this one as it stood at a position.
// The log must be complete, and have got that far.
func (l *Log) At(seq int64) *Log {
	kept := max(len(l.batches)-int(l.seq-seq), 0)
	c := &Log{ID: l.ID, store: l.store, seq: seq, origin: l.origin, batches: slices.Clone(l.batches[:kept])}
	c.fold()
	return c
}
