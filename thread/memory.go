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
)

const (
	defaultMemoryBytes = 512 << 20
	noneRetention      = time.Hour

	// These estimate the bytes that a thread and an entry take beyond their data,
	// so that MaxBytes also bounds a store of many tiny threads.
	threadOverhead = 512
	entryOverhead  = 32
)

// MemoryOptions configures [NewMemory].
type MemoryOptions struct {
	// MaxBytes bounds the size of all threads together. Past it, the least
	// recently used are forgotten whole. Running threads and the thread used
	// last are never forgotten. Expendable notes, such as generated media, have
	// a separate limit of the same size. The default is 512 MiB.
	MaxBytes int64
}

// NewMemory returns a store that keeps threads until the process ends or
// it is full. A writer that comes back to a forgotten thread gets
// [ErrConflict], unless it starts a new log.
func NewMemory(opts *MemoryOptions) Store {
	opts = cmp.Or(opts, &MemoryOptions{})
	return newMemory(cmp.Or(opts.MaxBytes, defaultMemoryBytes), false)
}

// NewNone returns a store for agents that remember nothing. It is the store
// of [NewMemory], but forgets a thread as soon as it is idle, and a waiting or
// deleted one, like generated media, an hour after its last use.
func NewNone() Store { return newMemory(defaultMemoryBytes, true) }

func newMemory(maxBytes int64, forgetsIdle bool) *memory {
	return &memory{maxBytes: maxBytes, forgetsIdle: forgetsIdle, threads: map[string]*memoryThread{}, rows: newMemoryIndex()}
}

type memory struct {
	maxBytes    int64
	forgetsIdle bool

	mu        sync.Mutex
	threads   map[string]*memoryThread // nil once closed
	evictable list.List                // the threads that are not running, least recently used first
	size      int64
	rows      memoryIndex
	notes     btree.Map[string, []byte]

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
	element *list.Element // its place in memory.evictable, if it has one
}

var errMemoryClosed = errors.New("the store is closed")

// locked locks the store, removes what has expired, and runs f.
func (m *memory) locked(ctx context.Context, f func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.threads == nil {
		return errMemoryClosed
	}
	for t := m.leastUsed(); m.forgetsIdle && t != nil && time.Since(t.used) >= noneRetention; t = m.leastUsed() {
		m.forget(t)
	}
	for len(m.expendable) > 0 && (m.expendableSize > m.maxBytes || m.forgetsIdle && time.Since(m.expendable[0].put) >= noneRetention) {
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
		if m.forgetsIdle && head != nil && head.Status == Idle {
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
		m.markUsed(t)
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
	m.evictable.Init()
	m.notes.Clear()
	return nil
}

func (m *memory) lastSeq(id string) int64 {
	if t := m.threads[id]; t != nil {
		return t.entries[len(t.entries)-1].Seq
	}
	return 0
}

// add appends an entry. If the store is then too large, it forgets other threads.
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
		row.ID, row.Updated = id, time.UnixMilli(head.Updated.UnixMilli()).UTC()
		growth += headSize(&row) - headSize(t.head)
		m.rows.replace(t.head, &row)
		t.head = &row
	}
	t.size += int64(growth)
	m.size += int64(growth)
	m.markUsed(t)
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

// markUsed moves a thread to the end of m.evictable, or out of it if it is running.
func (m *memory) markUsed(t *memoryThread) {
	m.removeFromEvictable(t)
	if t.head == nil || t.head.Status != Running {
		t.used, t.element = time.Now(), m.evictable.PushBack(t)
	}
}

func (m *memory) removeFromEvictable(t *memoryThread) {
	if t.element != nil {
		m.evictable.Remove(t.element)
		t.element = nil
	}
}

func (m *memory) leastUsed() *memoryThread {
	if first := m.evictable.Front(); first != nil {
		return first.Value.(*memoryThread)
	}
	return nil
}

// forget drops a thread, which may be nil.
func (m *memory) forget(t *memoryThread) {
	if t == nil {
		return
	}
	m.removeFromEvictable(t)
	m.rows.replace(t.head, nil)
	m.size -= t.size
	delete(m.threads, t.id)
}
