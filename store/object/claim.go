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

// A bucket cannot write an entry and change the index at once. So a writer
// first stakes a claim: objects that say nothing but their names,
//
//	claims/KEY.NAME   one, to find a thread's claims
//	index/SCOPE.NAME  a row in each list that has the thread
//
// and only then creates the entry, which holds the head. A claim has landed if
// the entry at its position has its stamp, and a thread's head is that of its latest
// claim that has landed. Lists check this against the log, so wherever a
// writer crashes, the index is right and at worst untidy.
//
// A delete stakes a claim that is in no list. It stays until the erasing is
// done, so whoever finds it can finish the job.
type claim struct {
	key   string // of the thread
	seq   int64
	stamp string
	place string // sorts the most recently updated first
	state string // empty for an append that has nothing to claim
	group index.Group
}

const (
	stateRunning = "running"
	stateResting = "resting"
	stateDeleted = "deleted"
)

func newClaim(change backend.Change, stamp string) claim {
	c := claim{key: change.Thread.String(), seq: change.Seq, stamp: stamp}
	if change.Data == nil {
		c.state = stateDeleted
	} else if h := change.Head; h != nil {
		c.place, c.state, c.group = place(index.PositionOf(h.ID, h.Updated)), stateResting, index.GroupOf(h.User)
		if h.Status == thread.Running {
			c.state = stateRunning
		}
	}
	return c
}

func place(position index.Position) string {
	inverted := position.Bytes()
	for i := range inverted {
		inverted[i] ^= 0xff
	}
	return hex.EncodeToString(inverted)
}

func (c claim) deletes() bool { return c.state == stateDeleted }

// name is what a claim's objects end in.
func (c claim) name() string {
	return strings.Join([]string{c.place, c.key, countdown(c.seq), c.stamp, string(c.group), c.state}, ".")
}

func parseClaim(name string) (claim, error) {
	fields := strings.Split(name, ".")
	if len(fields) != 6 {
		return claim{}, fmt.Errorf("an object under the store's prefix is not Freshet's: %.80q", name)
	}
	seq, err := parseCountdown(fields[2])
	return claim{place: fields[0], key: fields[1], seq: seq, stamp: fields[3], group: index.Group(fields[4]), state: fields[5]}, err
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

// stake makes a claim, and returns the thread's claims. They include all that
// have landed before it, since its writer has read the log that far.
func (db *database) stake(ctx context.Context, c claim) (claims []claim, err error) {
	var group errgroup.Group
	for _, name := range append(c.rows(), claimsFolder(c.key)+c.name()) {
		group.Go(func() error { return db.put(ctx, name, []byte("\n")) })
	}
	if claims, err = db.claims(ctx, c.key); !c.deletes() {
		err = nil // they are wanted only for tidying
	}
	return claims, cmp.Or(group.Wait(), err)
}

// withdraw removes a claim, its rows first so that none is left unfindable.
func (db *database) withdraw(ctx context.Context, c claim) error {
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

// landed reports whether the entry of a claim is in the log.
func (db *database) landed(ctx context.Context, c claim) (bool, error) {
	stamp, _, err := db.header(ctx, c.key, c.seq)
	if errors.Is(err, errMissing) {
		return false, nil
	}
	return stamp == c.stamp, err
}

// settle clears away what a claim that has landed makes obsolete.
func (db *database) settle(ctx context.Context, winner claim, claims []claim) error {
	var obsolete []claim
	for _, c := range claims {
		if c.seq <= winner.seq && c.stamp != winner.stamp {
			obsolete = append(obsolete, c)
		}
	}
	if winner.deletes() {
		obsolete = append(obsolete, winner) // last, as it is what tells others of work left
	}
	for _, c := range obsolete {
		if err := db.finishDelete(ctx, c); err != nil {
			return err
		}
	}
	for _, c := range obsolete {
		if err := db.withdraw(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// finishDelete erases a thread if a claim is that of its tombstone.
func (db *database) finishDelete(ctx context.Context, c claim) error {
	if !c.deletes() {
		return nil
	}
	if landed, err := db.landed(ctx, c); !landed {
		return err
	}
	return db.erase(ctx, c.key, c.seq)
}
