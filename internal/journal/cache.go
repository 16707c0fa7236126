package journal

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/freshet-run/freshet/thread"
)

// A Cache spares the next turn of a thread from reading again what the last one
// read. It is safe for concurrent use, and never stale: it holds only entries,
// which do not change, and uses them only after the store has shown the newest of
// them to be still there.
type Cache struct {
	capacity int

	mu      sync.Mutex
	threads *simplelru.LRU[string, []*batch]
	size    int
}

// NewCache returns a cache of about that many bytes. It keeps no thread that
// would take more than an eighth of them.
func NewCache(capacity int) *Cache {
	c := &Cache{capacity: capacity}
	c.threads, _ = simplelru.NewLRU(math.MaxInt, func(_ string, batches []*batch) { c.size -= sizeOf(batches) }) // it fails only for a size below 1
	return c
}

// Open is [Open] through the cache. The log shares its records with others.
func (c *Cache) Open(ctx context.Context, store thread.Store, id string) (*Log, error) {
	c.mu.Lock()
	known, _ := c.threads.Get(id)
	c.mu.Unlock()
	return open(ctx, &Log{ID: id, Store: store, cache: c}, known)
}

// Forget lets go of a thread that was deleted.
func (c *Cache) Forget(id string) { c.keep(id, nil) }

func (c *Cache) keep(id string, batches []*batch) {
	size := sizeOf(batches)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.threads.Remove(id)
	if size == 0 || size > c.capacity/8 {
		return
	}
	c.threads.Add(id, slices.Clone(batches))
	for c.size += size; c.size > c.capacity; {
		c.threads.RemoveOldest()
	}
}

func sizeOf(batches []*batch) (size int) {
	const perRecord = 256 // what its structs take, beyond its JSON
	for _, b := range batches {
		size += b.size + perRecord*len(b.Records)
	}
	return size
}

// recall reads back to the newest of the entries that an earlier log of the
// thread had. If the store still has that one, the others need no reading.
func (l *Log) recall(ctx context.Context, known []*batch) error {
	if len(known) == 0 || !l.Exists() || l.Complete() {
		return nil
	}
	newest := known[len(known)-1]
	if newest.seq < l.batches[0].Base {
		return nil
	}
	err := l.readOlder(ctx, int(l.seq-newest.seq))
	if oldest := l.batches[0]; oldest.seq == newest.seq && oldest.ID == newest.ID {
		l.known = known[:len(known)-1]
	}
	return err
}

// takeKnown puts up to n known entries in front of the log's, and returns how many.
func (l *Log) takeKnown(n int) int {
	rest := max(len(l.known)-n, 0)
	taken := l.known[rest:]
	if len(taken) > 0 {
		l.batches, l.known = slices.Concat(taken, l.batches), l.known[:rest]
		if taken[0].seq == 1 {
			l.origin = 1
		}
	}
	return len(taken)
}
