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
	// The running threads are polled, so a row of theirs that was found current
	// is believed for a while. It goes when its run ends, unless that is cut off.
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
	listed := map[string]bool{} // a thread that changes meanwhile can have two current rows in turn
	// A digit sorts after the "." that follows a place. A "/" would too, but some
	// services take it for a folder.
	for rows, err := range db.pages(ctx, folder, place(page.Below)+"0", page.Limit) {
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
			if heads = append(heads, *head); len(heads) == page.Limit {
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

// confirm checks a row against the log, and tidies up if it can never be
// current again. A failure to tidy costs only another try at the next list.
func (db *database) confirm(ctx context.Context, row object) (*thread.Head, error) {
	c, err := parseClaim(row.key)
	if err != nil {
		return nil, err
	}
	stamp, encoded, err := db.header(ctx, c.key, c.seq)
	missing := errors.Is(err, errMissing)
	if err != nil && !missing {
		return nil, err
	}
	if missing && time.Since(row.modified) < abandonedAfter {
		return nil, nil
	}
	if settled, err := db.settleAfter(ctx, c); settled || err != nil {
		return nil, err
	}
	if stamp != c.stamp {
		_ = db.withdraw(ctx, c)
		return nil, nil
	}
	head, err := backend.DecodeHead(encoded)
	return &head, err
}

// settleAfter reports whether a claim later than c has landed, and settles it.
func (db *database) settleAfter(ctx context.Context, c claim) (bool, error) {
	claims, err := db.claims(ctx, c.key)
	if err != nil {
		return false, err
	}
	for _, later := range claims {
		if later.seq <= c.seq {
			continue
		}
		if landed, err := db.landed(ctx, later); err != nil {
			return false, err
		} else if landed {
			_ = db.settle(ctx, later, claims)
			return true, nil
		}
	}
	return false, nil
}
