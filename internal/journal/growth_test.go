package journal_test

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/freshet-run/freshet"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/thread"
)

// A meteredStore counts bytes.
type meteredStore struct {
	thread.Store
	read, written atomic.Int64
}

func (s *meteredStore) Append(ctx context.Context, id string, entry thread.Entry, head *thread.Head) error {
	s.written.Add(int64(len(entry.Data)))
	return s.Store.Append(ctx, id, entry, head)
}

func (s *meteredStore) Read(ctx context.Context, id string, before int64, limit int) ([]thread.Entry, error) {
	entries, err := s.Store.Read(ctx, id, before, limit)
	for _, entry := range entries {
		s.read.Add(int64(len(entry.Data)))
	}
	return entries, err
}

func TestLongThreadsStayLinear(t *testing.T) {
	for _, memory := range []freshet.Memory{{}, {Type: freshet.MemorySummary}, {Type: freshet.MemoryNone}, {Window: 2}} {
		memory.MaxContextTokens = 4000
		f, _ := runtest.Chatty(t, memory)
		f.Mock.Respond = func(mock.Request) mock.Reply { return mock.Say(strings.Repeat("a", 1000)) }
		store := &meteredStore{Store: f.Store}
		f.Runtime = f.NewRuntime(store)
		var read [2]int64
		for half := range read {
			for range 120 {
				f.Ask(strings.Repeat("q", 1000), freshet.FinishStop)
			}
			read[half] = store.read.Swap(0)
		}
		if written := store.written.Load(); written > 2*240*2000 || read[1] > read[0]*3/2 {
			t.Errorf("%+v: 480000 bytes of content took %d; the two halves read %v", memory, written, read)
		}
	}
}

func TestIdempotencyKeysOnALongThread(t *testing.T) {
	f, _ := runtest.Chatty(t, freshet.Memory{MaxContextTokens: 500})
	store := &meteredStore{Store: f.Store}
	f.Runtime = f.NewRuntime(store)
	keyed := func(i int) string {
		return runtest.Wait(t, f.Start(freshet.Input{Prompt: runtest.TurnText(i), IdempotencyKey: strconv.Itoa(i)}), freshet.FinishStop).RunID
	}
	first := keyed(0)
	for i := range 100 {
		store.read.Store(0)
		keyed(i + 1)
	}
	if read := store.read.Load(); read > store.written.Load()/10 {
		t.Errorf("a new key read %d of %d bytes", read, store.written.Load())
	}
	runtest.Equal(t, keyed(0), first)
}
