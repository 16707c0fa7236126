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

// An entry is the object log/KEY/SEQ, which only one writer can create. Its
// first line is the writer's random stamp, a space, and the head if there is
// one. The data follows. SEQ counts down, so a log's end is the first object
// that a list returns.
//
// A delete overwrites old entries with a single byte. Were they removed, a
// stale writer could create them again.
var erased = []byte("\n")

// writeTimeout bounds how long a claim can come before its entry.
const writeTimeout = 10 * time.Minute

type database struct {
	bucket
	running *lru.Cache[string, confirmed] // by the name of the claim
	release func()

	tidying sync.WaitGroup
	closing sync.Mutex      // keeps tidying from starting once Close waits for it
	open    context.Context // ends with Close
	stop    context.CancelFunc
}

func newDatabase(b bucket) (*database, error) {
	running, err := lru.New[string, confirmed](maxConfirmed)
	db := &database{bucket: b, running: running}
	db.open, db.stop = context.WithCancel(context.Background())
	return db, err
}

func (db *database) Close() error {
	db.closing.Lock()
	db.stop()
	db.closing.Unlock()
	db.tidying.Wait()
	db.release()
	return nil
}

func (db *database) settleLater(winner claim, claims []claim) {
	db.closing.Lock()
	defer db.closing.Unlock()
	if db.open.Err() == nil {
		db.tidying.Go(func() { _ = db.settle(db.open, winner, claims) })
	}
}

func logFolder(key string) string { return "log/" + key + "/" }

// countdown names a position so that later ones sort first.
func countdown(seq int64) string { return fmt.Sprintf("%016x", math.MaxInt64-seq) }

func parseCountdown(name string) (seq int64, err error) {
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
		if head, err = backend.EncodeHead(change.Head); err != nil {
			return err
		}
	}
	c := newClaim(change, rand.Text())
	claims := c.state != ""
	var others []claim
	if claims {
		if others, err = db.stake(ctx, c); err != nil {
			return err
		}
	}
	err = db.create(ctx, logFolder(c.key)+countdown(c.seq), slices.Concat([]byte(c.stamp+" "), head, []byte("\n"), change.Data))

	// The outcome is decided. What cannot be tidied now is left to a list or to
	// the thread's next head, but a delete is not done until it has erased.
	switch {
	case errors.Is(err, errExists):
		if claims {
			_ = db.withdraw(ctx, c)
		}
		return thread.ErrConflict
	case err == nil && c.deletes():
		return db.settle(ctx, c, others)
	case err == nil && c.state == stateRunning:
		// A run's first token need not wait for this. Its end does, since a row
		// that says "running" is believed for a while.
		db.settleLater(c, others)
	case err == nil && claims:
		_ = db.settle(ctx, c, others)
	}
	return err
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
			bodies[i], err = db.read(ctx, folder+countdown(newest-int64(i)))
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
		return parseCountdown(page[0].key)
	}
	return 0, nil
}

// header returns the stamp and the head of an entry, without fetching all its data.
func (db *database) header(ctx context.Context, key string, seq int64) (stamp string, head []byte, err error) {
	line, err := db.readWith(ctx, logFolder(key)+countdown(seq), func(body io.Reader) ([]byte, error) {
		line, err := bufio.NewReader(body).ReadBytes('\n')
		_, _ = io.CopyN(io.Discard, body, 64<<10) // if that is the rest, the connection can be used again
		return line, err
	})
	first, head, _ := bytes.Cut(line, []byte(" "))
	return string(first), head, err
}

// erase blanks the entries before a tombstone.
func (db *database) erase(ctx context.Context, key string, tombstone int64) error {
	for page, err := range db.pages(ctx, logFolder(key), countdown(tombstone), maxListPage) {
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
