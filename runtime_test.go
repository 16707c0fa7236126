package freshet_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// A slowStore takes three seconds for each read or append while it is told to.
type slowStore struct {
	thread.Store
	reads, appends atomic.Bool
}

func (s *slowStore) Read(ctx context.Context, id string, before int64, limit int) ([]thread.Entry, error) {
	if s.reads.Load() {
		time.Sleep(3 * time.Second)
	}
	return s.Store.Read(ctx, id, before, limit)
}

func (s *slowStore) Append(ctx context.Context, id string, entry thread.Entry, head *thread.Head) error {
	if s.appends.Load() {
		time.Sleep(3 * time.Second)
	}
	return s.Store.Append(ctx, id, entry, head)
}

func TestRuntimeLetsGoOfStores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := freshet.New(nil)
		var stores []weak.Pointer[slowStore]
		for range 200 {
			store := &slowStore{Store: thread.NewMemory(nil)}
			stores = append(stores, weak.Make(store))
			agent := &freshet.Agent{Name: "a", Model: freshettest.NewModel(freshettest.Say("Hi.")), Store: store}
			if _, err := rt.Run(t.Context(), agent, freshet.Input{Prompt: "Hi"}); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(freshet.DefaultTimeout) // Go may keep the functions of a few stopped timers until they are due.
		runtime.GC()
		kept := slices.DeleteFunc(stores, func(store weak.Pointer[slowStore]) bool { return store.Value() == nil })
		runtest.Equal(t, len(kept), 0)
		runtime.KeepAlive(rt)
	})
}

func TestShutdownHeedsItsContext(t *testing.T) {
	for name, slow := range map[string]func(*slowStore){
		"read":   func(s *slowStore) { s.reads.Store(true) },
		"append": func(s *slowStore) { s.appends.Store(true) },
	} {
		runtest.InBubble(t, name, func(t *testing.T) {
			f := runtest.New(t, mock.Chat)
			store := &slowStore{Store: f.Store}
			f.Runtime = f.NewRuntime(store)
			slow(store)
			go f.Try(freshet.Input{Prompt: "Hi"}) //nolint:errcheck // what matters is that the model is never called
			synctest.Wait()

			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			began := time.Now()
			if err := f.Runtime.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) > 500*time.Millisecond {
				t.Errorf("Shutdown gave %v after %v", err, time.Since(began))
			}
			time.Sleep(time.Minute)
			runtest.Equal(t, len(f.Mock.Requests()), 0)
		})
	}
}

func TestOnlyWritersWaitForACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.New(t, mock.Chat, mock.Call("work", `{}`), mock.Say("Done."))
		store := &slowStore{Store: f.Store}
		f.Runtime = f.NewRuntime(store)
		f.Agent.Tools = []tool.Tool{runtest.Tool("work", func(ctx context.Context, call tool.Call) (string, error) {
			store.appends.Store(true)
			stored := make(chan error)
			go func() { stored <- call.Remember("paid") }()
			synctest.Wait()

			began, run := time.Now(), f.Latest(f.Runtime)
			call.Progress(tool.Progress{Message: "half"})
			call.State()
			_, err := run.Progress(ctx)
			for event := range run.Events(ctx) {
				if event.Type == agui.StateSnapshot {
					break
				}
			}
			runtest.Equal(t, time.Since(began), 0)
			return "worked", errors.Join(err, <-stored)
		})}
		runtest.Equal(t, f.Ask("Go", freshet.FinishStop).IntermediateSteps[0].ToolResult, "worked")
	})
}

func TestStoreThatCannotBeCompared(t *testing.T) {
	type tagged struct {
		thread.Store
		tags []string
	}
	f := runtest.Echoing(t)
	store := tagged{f.Store, []string{"a"}}
	f.Agent.Store, f.Runtime = store, f.NewRuntime(store)
	run := f.Start(freshet.Input{Prompt: "Hi"})
	runtest.Wait(t, run, freshet.FinishStop)
	runtest.Equal(t, f.Latest(f.Runtime).ID, run.ID)
	_, err := f.Runtime.Recover(t.Context())
	runtest.Equal(t, err, nil)
}

func TestResultValueKeepsItsTextsInJSON(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Say("Hello."))
	data, err := json.Marshal(*f.Ask("Hi", freshet.FinishStop))
	runtest.Equal(t, err, nil)
	runtest.Contains(t, string(data), `"input":"Hi"`, `"output":"Hello."`)
}

func TestRunWithoutToolsIsTwoAppends(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Say("Hello."), mock.Call("work", `{}`), mock.Say("Done."))
	f.Agent.Tools = []tool.Tool{runtest.Constant("work", "worked")}
	for _, want := range []int{2, 2 + 4} {
		f.Ask("Go", freshet.FinishStop)
		entries, _ := f.Store.Read(t.Context(), "t", 0, 100)
		runtest.Equal(t, len(entries), want)
	}
}
