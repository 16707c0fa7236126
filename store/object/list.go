package object

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-run/freshet/internal/index"
	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

const (
	// The list of running threads is polled, so a row that was checked against the
	// log is trusted for this long. A run that ends normally removes its row.
	confirmedFor = 30 * time.Second
	maxConfirmed = 10_000

	// A claim that has no entry after this long never will; see writeTimeout.
	abandonedAfter = 24 * time.Hour
)

type confirmed struct {
	head *thread.Head
	at   time.Time
}

func (db *database) Heads(ctx context.Context, page backend.Page) (heads []thread.Head, err error) {
	folder := indexFolder(index.GroupOf(page.User).Scope(page.Running))
	listed := map[string]bool{} // a thread that changes meanwhile can be found twice
	// The "0" skips the row at page.Below, since it sorts after the "." that follows
	// a sort key. A "/" would do that too, but some services take it for a folder.
	for rows, err := range db.pages(ctx, folder, sortKey(page.Below)+"0", page.Limit) {
		if err != nil {
			return nil, err
		}
		current := make([]*thread.Head, len(rows))
		err := each(rows, func(i int, row object) (err error) {
			current[i], err = db.headOf(ctx, row, page.Running)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, head := range current {
			if head == nil || listed[head.ID] {
				continue
			}
			listed[head.ID] = true
			heads = append(heads, *head)
			if len(heads) == page.Limit {
				return heads, nil
			}
		}
	}
	return heads, nil
}

// headOf returns the head that a row stands for, or nil if it is not current.
func (db *database) headOf(ctx context.Context, row object, polled bool) (*thread.Head, error) {
	if known, ok := db.running.Get(row.key); polled && ok && time.Since(known.at) < confirmedFor {
		return known.head, nil
	}
	head, err := db.confirm(ctx, row)
	if polled && head != nil {
		db.running.Add(row.key, confirmed{head, time.Now()})
	}
	return head, err
}

// confirm checks a row against the log, and removes it if it can never be current
// again. If the removal fails, the next list tries again.
func (db *database) confirm(ctx context.Context, row object) (*thread.Head, error) {
	c, err := parseClaim(row.key)
	if err != nil {
		return nil, err
	}
	writeID, encoded, err := db.header(ctx, c.key, c.seq)
	missing := errors.Is(err, errMissing)
	if err != nil && !missing {
		return nil, err
	}
	if missing && time.Since(row.modified) < abandonedAfter {
		return nil, nil
	}
	if superseded, err := db.superseded(ctx, c); superseded || err != nil {
		return nil, err
	}
	if writeID != c.writeID {
		_ = db.removeClaim(ctx, c)
		return nil, nil
	}
	head, err := backend.DecodeHead(encoded)
	return &head, err
}

// superseded reports whether a claim later than c is committed. If so, it cleans up.
func (db *database) superseded(ctx context.Context, c claim) (bool, error) {
	claims, err := db.claims(ctx, c.key)
	if err != nil {
		return false, err
	}
	for _, later := range claims {
		if later.seq <= c.seq {
			continue
		}
		committed, err := db.committed(ctx, later)
		if err != nil {
			return false, err
		}
		if committed {
			_ = db.cleanUp(ctx, later, claims)
			return true, nil
		}
	}
	return false, nil
}
