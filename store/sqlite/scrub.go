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
// So after a delete the writer makes one pass over the file, some pages after each
// commit. It zeroes what it finds in those gaps, and then empties the log.

const (
	pagesPerScrub = 1024 // pages: 16 MB, a few milliseconds

	// scrubTimeout is how long a delete holds up other writes for readers to
	// leave the write-ahead log.
	scrubTimeout = time.Second

	// With more pages than this (512 GB), an overflow page could start with
	// the byte that marks a b-tree page.
	maxScrubbedPages = 1 << 25
)

// scrubbing is the progress of the pass that follows a delete.
type scrubbing struct {
	due     bool
	page    int64 // the last page that was checked
	covered int64 // how many pages have been checked since the latest delete
}

// scrub checks the next pages. It empties the write-ahead log at the end of the
// pass, or if it may wait for readers. After a failure the pass starts again.
func (w *writer) scrub(timeout time.Duration) (passDone bool, err error) {
	err = w.transact(func() (err error) {
		passDone, err = w.zeroGaps()
		return err
	})
	if err != nil {
		w.scrubbing.covered = 0
		return false, err
	}
	if passDone || timeout > 0 {
		emptied, err := w.emptyLog(timeout)
		w.scrubbing.due = !passDone || !emptied
		return passDone, err
	}
	return false, nil
}

// finishScrubbing completes the pass, if one is due.
func (w *writer) finishScrubbing() (err error) {
	for passDone := false; w.scrubbing.due && !passDone && err == nil; {
		passDone, err = w.scrub(0)
	}
	if w.scrubbing.due && err == nil {
		_, err = w.emptyLog(scrubTimeout)
	}
	return err
}

func (w *writer) zeroGaps() (passDone bool, err error) {
	var pages int64
	if err := w.scan("PRAGMA page_count", nil, &pages); err != nil || pages >= maxScrubbedPages {
		return true, err
	}
	s := &w.scrubbing
	for range min(pagesPerScrub, pages-s.covered) {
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
func (w *writer) emptyLog(timeout time.Duration) (emptied bool, err error) {
	var busy, frames, copied int
	err = errors.Join(
		w.setBusyTimeout(timeout),
		w.scan("PRAGMA wal_checkpoint(TRUNCATE)", nil, &busy, &frames, &copied),
		w.setBusyTimeout(w.busyTimeout))
	return err == nil && busy == 0, err
}

func (w *writer) setBusyTimeout(timeout time.Duration) error {
	_, err := w.conn.ExecContext(context.Background(), fmt.Sprint("PRAGMA busy_timeout = ", timeout.Milliseconds()))
	return err
}
