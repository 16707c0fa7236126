package journal_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

type countingStore struct {
	thread.Store
	entries int
}

func (s *countingStore) Read(ctx context.Context, id string, before int64, limit int) ([]thread.Entry, error) {
	entries, err := s.Store.Read(ctx, id, before, limit)
	s.entries += len(entries)
	return entries, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// addRun appends a run of two entries. With keep set, a checkpoint keeps only that many messages.
func addRun(ctx context.Context, log *journal.Log, text string, keep int) {
	id := fmt.Sprint(log.Seq())
	prompt := llm.Message{ID: "q" + id, Role: llm.User, Parts: []llm.Part{{Text: text}}}
	log.Add(journal.Record{Start: &journal.Start{RunID: id}}, journal.Record{Input: []llm.Message{prompt}})
	must(log.Commit(ctx))
	if keep > 0 {
		checkpoint := &journal.Checkpoint{}
		for _, m := range log.Messages[max(len(log.Messages)-keep, 0):] {
			checkpoint.Keep = append(checkpoint.Keep, m.ID)
		}
		log.Add(journal.Record{Checkpoint: checkpoint})
	}
	answer := llm.Message{ID: "a" + id, Role: llm.Assistant, Parts: []llm.Part{{Text: text}}}
	log.Add(journal.Record{Turn: &journal.Turn{Message: answer}}, journal.Record{End: &journal.End{Reason: "stop"}})
	must(log.Commit(ctx))
	prompt.Parts[0].Text = "changed by the caller afterwards"
}

// Two stores have a thread of one name, which others write and delete unseen.
func TestACacheChangesNothingThatIsRead(t *testing.T) {
	ctx := t.Context()
	for seed := range uint64(12) {
		random, cache := rand.New(rand.NewPCG(seed, 0)), journal.NewCache(1<<20)
		stores := []thread.Store{thread.NewMemory(nil), thread.NewMemory(nil)}
		store := stores[0]
		for step := range 150 {
			if random.IntN(8) == 0 {
				store = stores[random.IntN(2)]
			}
			log := must(journal.Open(ctx, store, "t"))
			if random.IntN(3) > 0 {
				plain := log
				log = must(cache.Open(ctx, store, "t"))
				if random.IntN(4) == 0 && (plain.ReadAll(ctx) != nil || log.ReadAll(ctx) != nil) {
					t.Fatal("the rest could not be read")
				}
				facts := func(l *journal.Log) []any { return []any{l.Seq(), l.Complete(), l.Records(), l.Messages, l.Runs} }
				if !reflect.DeepEqual(facts(plain), facts(log)) {
					t.Fatalf("seed %d, step %d: %s", seed, step, cmp.Diff(facts(plain), facts(log)))
				}
			}
			if n := random.IntN(25); n > 0 {
				addRun(ctx, log, fmt.Sprint(random.Uint64()), max(n-18, 0))
			} else if err := store.Delete(ctx, "t", log.Seq()+1); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestACacheSparesReadingWithinItsCapacity(t *testing.T) {
	ctx, cache, store := t.Context(), journal.NewCache(1<<20), &countingStore{Store: thread.NewMemory(nil)}
	turn := func(id string, size int) (read int) {
		store.entries = 0
		addRun(ctx, must(cache.Open(ctx, store, id)), strings.Repeat("x", size), 0)
		return store.entries
	}
	expect := func(what string, got, want int) {
		t.Helper()
		if got != want {
			t.Errorf("%s: %d entries were read, want %d", what, got, want)
		}
	}
	for range 20 {
		turn("t", 10)
	}
	expect("the next turn", turn("t", 10), 3)
	cache.Forget("t")
	expect("after Forget", turn("t", 10), 42)
	for i := range 12 {
		turn(fmt.Sprint(i), 50_000)
		turn(fmt.Sprint(i), 10)
	}
	expect("after others took its place", turn("t", 10), 44)
	turn("t", 100_000)
	turn("t", 10)
	expect("once it is too large", turn("t", 10), 50)
}
