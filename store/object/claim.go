package object

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/freshet-run/freshet/internal/index"
	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

// A claim announces an append that changes the index. A bucket cannot write an
// entry and the index atomically, so a writer first puts objects whose names hold
// all of the claim:
//
//	claims/KEY.NAME   one object, by which a thread's claims are found
//	index/SCOPE.NAME  one row for each list that the thread is in
//
// Then it creates the entry, which holds the head. A claim is committed if the
// entry at its position has its write ID. A thread's head is that of its latest
// committed claim. Lists check each row against the log, so a writer that crashes
// can leave obsolete rows behind, but cannot make a list wrong.
//
// The claim of a delete has no rows. It stays until the thread's entries are
// erased, so any process that finds it can finish the delete.
type claim struct {
	key     string // of the thread
	seq     int64
	writeID string
	sortKey string // sorts the most recently updated first
	state   string // empty for an append that has nothing to claim
	group   index.Group
}

const (
	stateRunning    = "running"
	stateNotRunning = "resting"
	stateDeleted    = "deleted"
)

func newClaim(change backend.Change, writeID string) claim {
	c := claim{key: change.Thread.String(), seq: change.Seq, writeID: writeID}
	if change.Data == nil {
		c.state = stateDeleted
	} else if h := change.Head; h != nil {
		c.sortKey, c.state, c.group = sortKey(index.PositionOf(h.ID, h.Updated)), stateNotRunning, index.GroupOf(h.User)
		if h.Status == thread.Running {
			c.state = stateRunning
		}
	}
	return c
}

func sortKey(position index.Position) string {
	inverted := position.Bytes()
	for i := range inverted {
		inverted[i] ^= 0xff
	}
	return hex.EncodeToString(inverted)
}

func (c claim) deletes() bool { return c.state == stateDeleted }

// name is what a claim's objects end in.
func (c claim) name() string {
	return strings.Join([]string{c.sortKey, c.key, formatSeq(c.seq), c.writeID, string(c.group), c.state}, ".")
}

func parseClaim(name string) (claim, error) {
	fields := strings.Split(name, ".")
	if len(fields) != 6 {
		return claim{}, fmt.Errorf("an object under the store's prefix is not Freshet's: %.80q", name)
	}
	seq, err := parseSeq(fields[2])
	return claim{sortKey: fields[0], key: fields[1], seq: seq, writeID: fields[3], group: index.Group(fields[4]), state: fields[5]}, err
}

func claimsFolder(key string) string  { return "claims/" + key + "." }
func indexFolder(scope string) string { return "index/" + scope + "." }

// rows names the claim's objects in the lists.
func (c claim) rows() (names []string) {
	if c.deletes() {
		return nil
	}
	for _, scope := range c.group.Scopes(c.state == stateRunning) {
		names = append(names, indexFolder(scope)+c.name())
	}
	return names
}

// putClaim stores a claim, and returns the thread's claims. These include all that
// were committed before it, since its writer has read the log that far.
func (db *database) putClaim(ctx context.Context, c claim) (claims []claim, err error) {
	var group errgroup.Group
	for _, name := range append(c.rows(), claimsFolder(c.key)+c.name()) {
		group.Go(func() error { return db.put(ctx, name, []byte("\n")) })
	}
	claims, err = db.claims(ctx, c.key)
	if !c.deletes() {
		err = nil // an append needs the claims only to clean up
	}
	return claims, cmp.Or(group.Wait(), err)
}

// removeClaim removes a claim. The rows go first, because the object in the claims
// folder is how they are found after a crash.
func (db *database) removeClaim(ctx context.Context, c claim) error {
	db.running.Remove(c.name())
	if err := each(c.rows(), func(_ int, name string) error { return db.remove(ctx, name) }); err != nil {
		return err
	}
	return db.remove(ctx, claimsFolder(c.key)+c.name())
}

// claims returns a thread's claims. There is one, unless a write is under way
// or was cut off.
func (db *database) claims(ctx context.Context, key string) (claims []claim, err error) {
	for page, err := range db.pages(ctx, claimsFolder(key), "", maxListPage) {
		if err != nil {
			return nil, err
		}
		for _, o := range page {
			c, err := parseClaim(o.key)
			if err != nil {
				return nil, err
			}
			claims = append(claims, c)
		}
	}
	return claims, nil
}

// committed reports whether the entry of a claim is in the log.
func (db *database) committed(ctx context.Context, c claim) (bool, error) {
	writeID, _, err := db.header(ctx, c.key, c.seq)
	if errors.Is(err, errMissing) {
		return false, nil
	}
	return writeID == c.writeID, err
}

// cleanUp removes the claims that a committed one makes obsolete, and finishes the
// deletes among them.
func (db *database) cleanUp(ctx context.Context, latest claim, claims []claim) error {
	var obsolete []claim
	for _, c := range claims {
		if c.seq <= latest.seq && c.writeID != latest.writeID {
			obsolete = append(obsolete, c)
		}
	}
	if latest.deletes() {
		obsolete = append(obsolete, latest) // last, because it tells other processes that work is left
	}
	for _, c := range obsolete {
		if err := db.finishDelete(ctx, c); err != nil {
			return err
		}
	}
	for _, c := range obsolete {
		if err := db.removeClaim(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// finishDelete erases a thread's old entries if c is a committed delete.
func (db *database) finishDelete(ctx context.Context, c claim) error {
	if !c.deletes() {
		return nil
	}
	if committed, err := db.committed(ctx, c); !committed {
		return err
	}
	return db.erase(ctx, c.key, c.seq)
}
