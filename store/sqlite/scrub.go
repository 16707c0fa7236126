package sqlite

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// SQLite's secure_delete zeroes a deleted row, but two kinds of copy escape it:
//
//   - Old versions of the row's page stay in the write-ahead log.
//   - When SQLite moved the row to balance a b-tree, it may have left the bytes
//     behind in the unallocated middle of the page that the row came from.
//
// VACUUM would remove both, but locks the file while it rewrites all of it.
// So after a delete the writer makes one lap of the file, a stretch after each
// commit, zeroing what it finds in those gaps, and empties the log.

const (
	scrubStretch = 1024 // pages: 16 MB, a few milliseconds

	// scrubPatience is how long a delete holds up other writes for readers to
	// leave the write-ahead log.
	scrubPatience = time.Second

	// With more pages than this (512 GB), an overflow page could start with
	// the byte that marks a b-tree page.
	maxScrubbedPages = 1 << 25
)

// scrubbing is the work that deletes have left.
type scrubbing struct {
	due     bool
	page    int64 // the last page that was looked at
	covered int64 // how many pages have been since the latest delete
}

// scrub does a stretch of what is due. If it fails, the work stays due.
func (w *writer) scrub(patience time.Duration) (lapDone bool, err error) {
	if err := w.transact(func() (err error) { lapDone, err = w.zeroGaps(); return err }); err != nil {
		w.scrubbing.covered = 0
		return false, err
	}
	if lapDone || patience > 0 {
		emptied, err := w.emptyLog(patience)
		w.scrubbing.due = !lapDone || !emptied
		return lapDone, err
	}
	return false, nil
}

// finishScrubbing does all that is due.
func (w *writer) finishScrubbing() (err error) {
	for lapDone := false; w.scrubbing.due && !lapDone && err == nil; {
		lapDone, err = w.scrub(0)
	}
	if w.scrubbing.due && err == nil {
		_, err = w.emptyLog(scrubPatience)
	}
	return err
}

func (w *writer) zeroGaps() (lapDone bool, err error) {
	var pages int64
	if err := w.scan("PRAGMA page_count", nil, &pages); err != nil || pages >= maxScrubbedPages {
		return true, err
	}
	s := &w.scrubbing
	for range min(scrubStretch, pages-s.covered) {
		s.page, s.covered = s.page%pages+1, s.covered+1
		var page []byte
		if err := w.scan("SELECT data FROM sqlite_dbpage WHERE pgno = ?", []any{s.page}, &page); err != nil {
			return false, err
		}
		if gap := gapOf(page); bytes.Count(gap, []byte{0}) < len(gap) {
			clear(gap)
			if _, err := w.exec("UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", page, s.page); err != nil {
				return false, err
			}
		}
	}
	return s.covered >= pages, nil
}

// gapOf returns the unallocated middle of a page that holds a table's rows,
// and nothing for other pages. See https://sqlite.org/fileformat2.html#b_tree_pages.
func gapOf(page []byte) []byte {
	const tableLeaf, headerSize, pointerSize = 0x0d, 8, 2
	if len(page) < headerSize || page[0] != tableLeaf {
		return nil
	}
	cells, content := int(binary.BigEndian.Uint16(page[3:])), int(binary.BigEndian.Uint16(page[5:]))
	if start := headerSize + cells*pointerSize; start < content && content <= len(page) {
		return page[start:content]
	}
	return nil
}

// emptyLog checkpoints and truncates the write-ahead log. A long reader, such
// as a backup, can prevent that.
func (w *writer) emptyLog(patience time.Duration) (emptied bool, err error) {
	var busy, frames, copied int
	err = errors.Join(
		w.waitForLocks(patience),
		w.scan("PRAGMA wal_checkpoint(TRUNCATE)", nil, &busy, &frames, &copied),
		w.waitForLocks(w.busyTimeout))
	return err == nil && busy == 0, err
}

func (w *writer) waitForLocks(patience time.Duration) error {
	_, err := w.conn.ExecContext(context.Background(), fmt.Sprint("PRAGMA busy_timeout = ", patience.Milliseconds()))
	return err
}
