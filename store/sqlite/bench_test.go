package sqlite_test

import (
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshet-run/freshet/thread"
)

// spread calls job n times, from some workers at once.
func spread(b *testing.B, workers, n int, job func(i int) error) {
	var group errgroup.Group
	var next atomic.Int64
	for range workers {
		group.Go(func() error {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				if err := job(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(b, group.Wait())
}

// BenchmarkRun does what one run of an agent does to its store.
func BenchmarkRun(b *testing.B) {
	for _, shape := range []struct {
		name                    string
		workers, appends, first int
	}{
		{"alone", 1, 2, 400},
		{"answer", 32, 2, 400},
		{"tools", 32, 8, 400},
		{"history", 32, 2, 110_000},
	} {
		b.Run(shape.name, func(b *testing.B) {
			store, data := open(b, newPath(b)), make([]byte, shape.first)
			b.ResetTimer()
			defer reportCPU(b)()
			spread(b, shape.workers, b.N, func(int) error {
				id := rand.Text()
				_, err := store.Read(b.Context(), id, 0, 16)
				for seq := 1; seq <= shape.appends && err == nil; seq++ {
					entry, head := thread.Entry{Seq: int64(seq), Data: data[:400]}, (*thread.Head)(nil)
					switch seq {
					case 1:
						entry.Data, head = data, &thread.Head{Title: "Where is order 7?", Status: thread.Running, Owner: id, Updated: time.Now()}
					case shape.appends:
						head = &thread.Head{Title: "Where is order 7?", Status: thread.Idle, Updated: time.Now()}
					}
					err = store.Append(b.Context(), id, entry, head)
				}
				return err
			})
		})
	}
}

func BenchmarkPutAndDeleteNote(b *testing.B) {
	store, value := open(b, newPath(b)), make([]byte, 1500)
	b.ResetTimer()
	spread(b, 256, b.N, func(int) error {
		key := "outbox/" + rand.Text()
		if err := store.PutNote(b.Context(), thread.Note{Key: key, Value: value}); err != nil {
			return err
		}
		return store.DeleteNote(b.Context(), key)
	})
}

// BenchmarkLargeFile opens and lists a file of 100,000 threads.
func BenchmarkLargeFile(b *testing.B) {
	path, began := newPath(b), time.Now()
	store := open(b, path)
	spread(b, 1000, 100_000, func(i int) error {
		head := &thread.Head{Title: "Where is order 7?", User: fmt.Sprint("user", i%2), Status: thread.Idle, Updated: began.Add(time.Duration(i) * time.Second)}
		if i <= 20 {
			head.Status = thread.Running
		}
		return store.Append(b.Context(), rand.Text(), thread.Entry{Seq: 1, Data: []byte("{}")}, head)
	})
	must(b, store.Close())
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			must(b, open(b, path).Close())
		}
	})
	store = open(b, path)
	for name, query := range map[string]thread.Query{
		"list":              {},
		"list old":          {UpdatedBefore: began.Add(time.Hour)},
		"list user":         {User: "user1"},
		"list no match":     {User: "nobody"},
		"list running":      {Running: true},
		"list user running": {User: "user1", Running: true},
	} {
		b.Run(name, func(b *testing.B) {
			query.Limit = 100
			for b.Loop() {
				_, _, err := store.List(b.Context(), query)
				must(b, err)
			}
		})
	}
}
