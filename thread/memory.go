package thread

import (
	"bytes"
	"cmp"
	"container/list"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/freshet-run/freshet/internal/index"
)

const (
	defaultMemoryBytes = 512 << 20
	noneKeepsWaiting   = time.Hour

	// What the bookkeeping costs, so that tiny threads are bounded too.
	threadOverhead = 512
	entryOverhead  = 32
)

// MemoryOptions configures [NewMemory].
type MemoryOptions struct {
	// MaxBytes bounds the size of all threads together. Past it, the least
	// recently used are forgotten whole. Running threads and the thread used
	// last are never forgotten. Generated media has as much again. The default
	// is 512 MiB.
	MaxBytes int64
}

// NewMemory returns a store that keeps threads until the process ends or
// their room is needed. A writer that comes back to a forgotten thread gets
// [ErrConflict], unless it starts a new log.
func NewMemory(opts *MemoryOptions) Store {
	if opts == nil {
		opts = &MemoryOptions{}
	}
	return newMemory(cmp.Or(opts.MaxBytes, defaultMemoryBytes), false)
}

// NewNone returns a store for agents that remember nothing. It is the store
// of [NewMemory], but forgets a thread as soon as it is idle, and a waiting or
// deleted one, like generated media, an hour after its last use.
func NewNone() Store { return newMemory(defaultMemoryBytes, true) }

func newMemory(maxBytes int64, forgetful bool) *memory {
	return &memory{maxBytes: maxBytes, forgetful: forgetful, threads: map[string]*memoryThread{}, rows: newMemoryIndex()}
}

type memory struct {
	maxBytes  int64
	forgetful bool

	mu      sync.Mutex
	threads map[string]*memoryThread // nil once closed
	resting list.List                // the threads that are not running, least recently used first
	size    int64
	rows    memoryIndex
	notes   btree.Map[string, []byte]

	expendable     []expendableNote // oldest first
	expendableSize int64
}

type expendableNote struct {
	key  string
	size int64
	put  time.Time
}

type memoryThread struct {
	id      string
	entries []Entry // never empty, and without gaps
	head    *Head
	size    int64
	used    time.Time
	rest    *list.Element // its place in memory.resting, if it has one
}

var errMemoryClosed = errors.New("the store is closed")

// locked runs f with the store locked and holding nothing that has expired.
func (m *memory) locked(ctx context.Context, f func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.threads == nil {
		return errMemoryClosed
	}
	for t := m.leastUsed(); m.forgetful && t != nil && time.Since(t.used) >= noneKeepsWaiting; t = m.leastUsed() {
		m.forget(t)
	}
	for len(m.expendable) > 0 && (m.expendableSize > m.maxBytes || m.forgetful && time.Since(m.expendable[0].put) >= noneKeepsWaiting) {
		m.notes.Delete(m.expendable[0].key)
		m.expendable, m.expendableSize = m.expendable[1:], m.expendableSize-m.expendable[0].size
	}
	return f()
}

func (m *memory) Append(ctx context.Context, id string, entry Entry, head *Head) error {
	entry.Data = bytes.Clone(entry.Data)
	return m.locked(ctx, func() error {
		if entry.Seq != m.lastSeq(id)+1 {
			return ErrConflict
		}
		if m.forgetful && head != nil && head.Status == Idle {
			m.forget(m.threads[id])
		} else {
			m.add(id, entry, head)
		}
		return nil
	})
}

func (m *memory) Delete(ctx context.Context, id string, seq int64) error {
	return m.locked(ctx, func() error {
		if seq != m.lastSeq(id)+1 {
			return ErrConflict
		}
		m.forget(m.threads[id])
		m.add(id, Entry{Seq: seq}, nil)
		return nil
	})
}

func (m *memory) Read(ctx context.Context, id string, before int64, limit int) (entries []Entry, err error) {
	err = m.locked(ctx, func() error {
		t := m.threads[id]
		if t == nil {
			return nil
		}
		m.touch(t)
		end := len(t.entries)
		if before != 0 {
			end = int(max(0, min(int64(end), before-t.entries[0].Seq)))
		}
		entries = slices.Clone(t.entries[end-min(end, max(0, limit)) : end])
		slices.Reverse(entries)
		return nil
	})
	return entries, err
}

func (m *memory) List(ctx context.Context, query Query) (heads []Head, next string, err error) {
	err = m.locked(ctx, func() (err error) {
		heads, next, err = m.rows.page(query)
		return err
	})
	return heads, next, err
}

func (m *memory) PutNote(ctx context.Context, note Note) error {
	value := bytes.Clone(note.Value)
	return m.locked(ctx, func() error {
		m.notes.Set(note.Key, value)
		if note.Expendable {
			size := int64(threadOverhead + len(value))
			m.expendable, m.expendableSize = append(m.expendable, expendableNote{note.Key, size, time.Now()}), m.expendableSize+size
		}
		return nil
	})
}

func (m *memory) Notes(ctx context.Context, prefix, after string, limit int) (notes []Note, err error) {
	err = m.locked(ctx, func() error {
		m.notes.Ascend(max(prefix, after+"\x00"), func(key string, value []byte) bool {
			wanted := len(notes) < limit && strings.HasPrefix(key, prefix)
			if wanted {
				notes = append(notes, Note{Key: key, Value: value})
			}
			return wanted
		})
		return nil
	})
	return notes, err
}

func (m *memory) DeleteNote(ctx context.Context, key string) error {
	return m.locked(ctx, func() error {
		m.notes.Delete(key)
		return nil
	})
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.threads, m.rows = nil, memoryIndex{}
	m.resting.Init()
	m.notes.Clear()
	return nil
}

func (m *memory) lastSeq(id string) int64 {
	if t := m.threads[id]; t != nil {
		return t.entries[len(t.entries)-1].Seq
	}
	return 0
}

// add appends an entry, and makes room for it at the cost of other threads.
func (m *memory) add(id string, entry Entry, head *Head) {
	growth := entryOverhead + len(entry.Data)
	t := m.threads[id]
	if t == nil {
		t = &memoryThread{id: id}
		m.threads[id] = t
		growth += threadOverhead + len(id)
	}
	t.entries = append(t.entries, entry)
	if head != nil {
		row := *head
		row.ID, row.Updated = id, index.Position{Updated: head.Updated.UnixMilli()}.Time()
		growth += headSize(&row) - headSize(t.head)
		m.rows.replace(t.head, &row)
		t.head = &row
	}
	t.size += int64(growth)
	m.size += int64(growth)
	m.touch(t)
	for old := m.leastUsed(); m.size > m.maxBytes && old != nil && old != t; old = m.leastUsed() {
		m.forget(old)
	}
}

func headSize(h *Head) int {
	if h == nil {
		return 0
	}
	return len(h.Title) + len(h.Agent) + len(h.User) + len(h.Owner)
}

// touch puts a thread last in line to be forgotten, or out of it if it runs.
func (m *memory) touch(t *memoryThread) {
	m.unqueue(t)
	if t.head == nil || t.head.Status != Running {
		t.used, t.rest = time.Now(), m.resting.PushBack(t)
	}
}

func (m *memory) unqueue(t *memoryThread) {
	if t.rest != nil {
		m.resting.Remove(t.rest)
		t.rest = nil
	}
}

func (m *memory) leastUsed() *memoryThread {
	if first := m.resting.Front(); first != nil {
		return first.Value.(*memoryThread)
	}
	return nil
}

// forget drops a thread, which may be nil.
func (m *memory) forget(t *memoryThread) {
	if t == nil {
		return
	}
	m.unqueue(t)
	m.rows.replace(t.head, nil)
	m.size -= t.size
	delete(m.threads, t.id)
}
