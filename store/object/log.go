package object

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/freshet-run/freshet/internal/index"
	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

// An entry is the object log/KEY/SEQ, which only one writer can create. Its first
// line is a random write ID, a space, and the head if there is one. The data
// follows. SEQ counts down, so a list returns the newest entry first.
//
// A delete overwrites old entries with erased. If it removed them, a stale writer
// could create them again.
var erased = []byte("\n")

// writeTimeout bounds the time between a claim and its entry.
const writeTimeout = 10 * time.Minute

type database struct {
	bucket
	running *lru.Cache[string, confirmed] // by the name of the claim
	release func()

	cleanups sync.WaitGroup
	closing  sync.Mutex      // keeps cleanups from starting once Close waits for it
	open     context.Context // ends with Close
	stop     context.CancelFunc
}

func (db *database) Close() error {
	db.closing.Lock()
	db.stop()
	db.closing.Unlock()
	db.cleanups.Wait()
	db.release()
	return nil
}

func (db *database) cleanUpLater(latest claim, claims []claim) {
	db.closing.Lock()
	defer db.closing.Unlock()
	if db.open.Err() == nil {
		db.cleanups.Go(func() { _ = db.cleanUp(db.open, latest, claims) })
	}
}

func logFolder(key string) string { return "log/" + key + "/" }

// formatSeq returns the name of a position, such that later positions sort first.
func formatSeq(seq int64) string { return fmt.Sprintf("%016x", math.MaxInt64-seq) }

func parseSeq(name string) (seq int64, err error) {
	n, err := strconv.ParseInt(name, 16, 64)
	if err != nil {
		return 0, fmt.Errorf("an object under the store's prefix is not Freshet's: %w", err)
	}
	return math.MaxInt64 - n, nil
}

func (db *database) Write(ctx context.Context, change backend.Change) (err error) {
	if change.Note != "" {
		return db.writeNote(ctx, change)
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var head []byte
	if change.Head != nil {
		head, err = backend.EncodeHead(change.Head)
		if err != nil {
			return err
		}
	}
	c := newClaim(change, rand.Text())
	hasClaim := c.state != ""
	var others []claim
	if hasClaim {
		others, err = db.putClaim(ctx, c)
		if err != nil {
			return err
		}
	}
	err = db.create(ctx, logFolder(c.key)+formatSeq(c.seq), slices.Concat([]byte(c.writeID+" "), head, []byte("\n"), change.Data))

	// A cleanup that fails here is repeated by a list or by the thread's next claim.
	// Only a delete reports the failure, since it is not done until it has erased.
	switch {
	case errors.Is(err, errExists):
		if hasClaim {
			_ = db.removeClaim(ctx, c)
		}
		return thread.ErrConflict
	case err != nil:
		return err
	case c.deletes():
		return db.cleanUp(ctx, c, others)
	case c.state == stateRunning:
		// The start of a run does not wait for the cleanup. Its end does, because
		// lists trust a row that says "running"; see confirmedFor.
		db.cleanUpLater(c, others)
	case hasClaim:
		_ = db.cleanUp(ctx, c, others)
	}
	return nil
}

func (db *database) Entries(ctx context.Context, key index.Key, before int64, limit int) ([]thread.Entry, error) {
	folder := logFolder(key.String())
	end, err := db.lastSeq(ctx, folder)
	if err != nil {
		return nil, err
	}
	var entries []thread.Entry
	for newest := min(end, before-1); newest > 0 && len(entries) < limit; newest -= 4 * parallelism {
		bodies := make([][]byte, min(newest, int64(limit-len(entries)), 4*parallelism))
		err := each(bodies, func(i int, _ []byte) (err error) {
			bodies[i], err = db.read(ctx, folder+formatSeq(newest-int64(i)))
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read entries up to %d: %w", newest, err)
		}
		for i, body := range bodies {
			if bytes.Equal(body, erased) {
				return entries, nil
			}
			entry := thread.Entry{Seq: newest - int64(i)}
			_, data, _ := bytes.Cut(body, []byte("\n"))
			if len(data) == 0 {
				return append(entries, entry), nil // a tombstone hides even what is not yet erased
			}
			entry.Data = data
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (db *database) lastSeq(ctx context.Context, folder string) (int64, error) {
	for page, err := range db.pages(ctx, folder, "", 1) {
		if err != nil {
			return 0, err
		}
		return parseSeq(page[0].key)
	}
	return 0, nil
}

// header returns the write ID and the head of an entry, without fetching all its data.
func (db *database) header(ctx context.Context, key string, seq int64) (writeID string, head []byte, err error) {
	line, err := db.readWith(ctx, logFolder(key)+formatSeq(seq), func(body io.Reader) ([]byte, error) {
		line, err := bufio.NewReader(body).ReadBytes('\n')
		_, _ = io.CopyN(io.Discard, body, 64<<10) // a body that is read to its end frees the connection for reuse
		return line, err
	})
	first, head, _ := bytes.Cut(line, []byte(" "))
	return string(first), head, err
}

// erase blanks the entries before a tombstone.
func (db *database) erase(ctx context.Context, key string, tombstone int64) error {
	for page, err := range db.pages(ctx, logFolder(key), formatSeq(tombstone), maxListPage) {
		if err == nil {
			err = each(page, func(_ int, entry object) error {
				if entry.size <= int64(len(erased)) {
					return nil
				}
				return db.put(ctx, logFolder(key)+entry.key, erased)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
