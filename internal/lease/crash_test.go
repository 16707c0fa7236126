package lease_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/store"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// A mortalStore is one process's connection to a store. Once the process is
// dead, nothing of it reaches the store.
type mortalStore struct {
	thread.Store
	dieAt   int  // at this append, counted from 1
	landed  bool // which still lands
	appends atomic.Int32
	dead    atomic.Bool
}

func (s *mortalStore) Append(ctx context.Context, id string, entry thread.Entry, head *thread.Head) error {
	last := int(s.appends.Add(1)) == s.dieAt
	if s.dead.Load() || last && !s.landed {
		s.dead.Store(true)
		return thread.ErrConflict
	}
	err := s.Store.Append(ctx, id, entry, head)
	if last {
		s.dead.Store(true)
		return thread.ErrConflict
	}
	return err
}

func (s *mortalStore) Read(ctx context.Context, id string, before int64, limit int) ([]thread.Entry, error) {
	switch {
	case !s.dead.Load():
		return s.Store.Read(ctx, id, before, limit)
	case before == 0:
		return nil, errors.New("the process is dead")
	}
	return nil, nil
}

func (s *mortalStore) PutNote(ctx context.Context, note thread.Note) error {
	if s.dead.Load() {
		return nil
	}
	return s.Store.PutNote(ctx, note)
}

// maintain starts a process that recovers the fixture's runs.
func maintain(f *runtest.Fixture, store thread.Store, heartbeat time.Duration) {
	rt := freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{f.Agent}, Logger: runtest.Quiet, HeartbeatTimeout: heartbeat})
	var group sync.WaitGroup
	group.Go(func() { rt.Maintain(f.T.Context()) })
	f.T.Cleanup(group.Wait)
	f.Runtime = rt
}

func TestCrashAtEveryAppend(t *testing.T) {
	for name, newURL := range map[string]func(*testing.T) func() string{
		"sqlite": func(t *testing.T) func() string {
			return func() string { return "sqlite:" + filepath.Join(t.TempDir(), "db") }
		},
		"postgres": func(t *testing.T) func() string {
			s := testservice.Postgres(t)
			return func() string { return s.NewStore(t) }
		},
		"redis": func(t *testing.T) func() string {
			s := testservice.Redis(t)
			return func() string { return s.NewStore(t) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opened, err := store.Open(t.Context(), newURL(t)())
			if err != nil {
				t.Fatal(err)
			}
			defer opened.Close()
			// Appends that are ready together share an entry, so their number varies.
			for n, crashed := 1, true; crashed; n++ {
				for _, landed := range []bool{false, true} {
					t.Run(fmt.Sprint(n, " landed ", landed), func(t *testing.T) {
						crashed = crashAt(t, &mortalStore{Store: opened, dieAt: n, landed: landed}, name == "sqlite" && landed)
					})
				}
			}
		})
	}
}

// crashAt runs a crew in a process that dies, and recovers it in another.
func crashAt(t *testing.T, mortal *mortalStore, judge bool) (crashed bool) {
	const heartbeat = 50 * time.Millisecond
	calls := &runtest.Ledger{}
	f, deep := runtest.ThreeLevels(t, calls)
	deep.Tools[0].Idempotent = true
	doomed := freshet.New(&freshet.Options{Store: mortal, Logger: runtest.Quiet, HeartbeatTimeout: heartbeat})
	var acknowledged []agui.Event
	run, err := doomed.Start(t.Context(), f.Agent, freshet.Input{Thread: "t", Prompt: "Go"})
	if err == nil {
		acknowledged = runtest.Collect(t, run)
	}
	digsBefore := len(calls.Of("dig"))

	maintain(f, mortal.Store, heartbeat)
	defer func() { runtest.Equal(t, f.Runtime.Threads(nil).Delete(t.Context(), "t"), nil) }()
	if mortal.dieAt > 1 || mortal.landed {
		events := runtest.Collect(t, f.Latest(f.Runtime))
		if judge {
			f.Judge(events)
		}
		result := runtest.Wait(t, f.Latest(f.Runtime), freshet.FinishStop)
		runtest.Contains(t, result.Output, "dig done")
		for _, name := range []string{"note", "look", "pay"} {
			if n := len(calls.Of(name)); n > 1 || n == 0 && !strings.Contains(result.Output, "outcome is unknown") {
				t.Errorf("%s ran %d times, and the answer is %s", name, n, result.Output)
			}
		}
		digs := calls.Of("dig")
		runtest.Equal(t, digs[len(digs)-1].IdempotencyKey, digs[0].IdempotencyKey)
		stored := f.Thread().Messages
		for _, event := range runtest.Only(acknowledged, agui.ToolCallResult) {
			if !slices.ContainsFunc(stored, func(m agui.Message) bool { return m.ID == event.MessageID }) {
				t.Errorf("the result %q was lost", event.Content)
			}
			if event.Content.String() == "dig done" {
				runtest.Equal(t, len(digs), digsBefore)
			}
		}
	}
	// Another heartbeat as short as that would be missed on a busy machine.
	f.Runtime = f.NewRuntime(mortal.Store)
	runtest.Equal(t, f.Ask("Again", freshet.FinishStop).Output, runtest.CrewAnswer)
	return mortal.dead.Load()
}

// hanging returns an agent whose one tool never returns the first few times.
func hanging(t *testing.T, times int, prepare func(tool.Call)) (*runtest.Fixture, *runtest.Ledger) {
	f, calls := runtest.New(t, mock.Chat), &runtest.Ledger{}
	f.Agent = runtest.Worker(t, "guide", mock.Call("work", `{}`))
	f.Agent.Tools = []tool.Tool{runtest.Tool("work", func(ctx context.Context, call tool.Call) (string, error) {
		result, _ := calls.Tool("work").Run(ctx, call)
		if len(calls.Of("work")) <= times {
			prepare(call)
			<-t.Context().Done()
		}
		return result, nil
	})}
	return f, calls
}

// crash starts a run in a process that dies as soon as the run is stuck.
func crash(f *runtest.Fixture, in freshet.Input) {
	mortal := &mortalStore{Store: f.Store}
	f.Runtime = f.NewRuntime(mortal)
	f.Start(in)
	synctest.Wait()
	mortal.dead.Store(true)
}

func TestRecovery(t *testing.T) {
	nothing := func(tool.Call) {}
	runtest.InBubble(t, "within 15 s", func(t *testing.T) {
		f, calls := hanging(t, 1, nothing)
		crash(f, freshet.Input{Prompt: "Go"})
		maintain(f, f.Store, 0)
		result := runtest.Wait(t, f.Latest(f.Runtime), freshet.FinishStop)
		runtest.Contains(t, result.Output, "outcome is unknown")
		runtest.Equal(t, len(calls.Of("work")), 1)
		if result.ExecutionTime < 10000 || result.ExecutionTime > 11000 {
			t.Errorf("the run took %d ms", result.ExecutionTime)
		}
	})
	runtest.InBubble(t, "by the thread's next message", func(t *testing.T) {
		f, _ := hanging(t, 1, nothing)
		crash(f, freshet.Input{Prompt: "Go"})
		f.Runtime = freshet.New(&freshet.Options{Store: f.Store, Logger: runtest.Quiet})
		f.Ask("Again", freshet.FinishStop)
		runtest.Equal(t, f.Thread().Runs[0].FinishReason, freshet.FinishStop)
	})
	runtest.InBubble(t, "a remembered task is taken up", func(t *testing.T) {
		f, calls := hanging(t, 1, func(call tool.Call) { runtest.Equal(t, call.Remember("task-1"), nil) })
		crash(f, freshet.Input{Prompt: "Go"})
		maintain(f, f.Store, 0)
		runtest.Equal(t, runtest.Wait(t, f.Latest(f.Runtime), freshet.FinishStop).Output, "guide(work done)")
		runtest.Equal(t, calls.Of("work")[1].Remembered, "task-1")
	})
	runtest.InBubble(t, "a changed tool is not run again", func(t *testing.T) {
		f, calls := hanging(t, 1, nothing)
		f.Agent.Tools[0].Idempotent = true
		crash(f, freshet.Input{Prompt: "Go"})
		changed := *f.Agent
		changed.Tools = slices.Clone(changed.Tools)
		changed.Tools[0].Description, f.Agent = "Something else", &changed
		maintain(f, f.Store, 0)
		runtest.Contains(t, runtest.Wait(t, f.Latest(f.Runtime), freshet.FinishStop).Output, "outcome is unknown")
		runtest.Equal(t, len(calls.Of("work")), 1)
	})
	runtest.InBubble(t, "the deadline holds", func(t *testing.T) {
		f, _ := hanging(t, 1, nothing)
		f.Agent.Timeout = 5 * time.Second
		crash(f, freshet.Input{Prompt: "Go"})
		maintain(f, f.Store, 0)
		runtest.Wait(t, f.Latest(f.Runtime), freshet.FinishTimeout)
	})
	runtest.InBubble(t, "credentials are not stored", func(t *testing.T) {
		f, calls := hanging(t, 1, nothing)
		f.Agent.Tools[0].ForwardHeaders, f.Agent.Tools[0].Idempotent = []string{"x-token"}, true
		crash(f, freshet.Input{Prompt: "Go", Header: http.Header{"X-Token": {"sesame"}, "Cookie": {"other"}}})
		runtest.Equal(t, calls.Of("work")[0].Header, http.Header{"X-Token": {"sesame"}})
		maintain(f, f.Store, 0)
		runtest.Contains(t, runtest.Wait(t, f.Latest(f.Runtime), freshet.FinishError).Error, "credentials")
		var export strings.Builder
		runtest.Equal(t, f.Runtime.Threads(nil).Export(t.Context(), &export, "t"), nil)
		runtest.Lacks(t, export.String(), "sesame")
	})
	runtest.InBubble(t, "at most three times", func(t *testing.T) {
		f, calls := hanging(t, 100, nothing)
		f.Agent.Tools[0].Idempotent = true
		crash(f, freshet.Input{Prompt: "Go"})
		for range 4 {
			time.Sleep(11 * time.Second)
			mortal := &mortalStore{Store: f.Store}
			_, err := f.NewRuntime(mortal).Recover(t.Context())
			runtest.Equal(t, err, nil)
			synctest.Wait()
			mortal.dead.Store(true)
		}
		runtest.Contains(t, runtest.Wait(t, f.Latest(f.NewRuntime(f.Store)), freshet.FinishError).Error, "interrupted 4 times")
		runtest.Equal(t, len(calls.Of("work")), 4)
	})
	runtest.InBubble(t, "an unknown agent is left alone", func(t *testing.T) {
		f, _ := hanging(t, 1, nothing)
		crash(f, freshet.Input{Prompt: "Go"})
		time.Sleep(time.Minute)
		f.Runtime = freshet.New(&freshet.Options{Store: f.Store})
		runs, err := f.Runtime.Recover(t.Context())
		runtest.Equal(t, fmt.Sprint(runs, err, " ", f.Thread().Status), "[] <nil> running")
		runtest.Equal(t, f.Latest(f.Runtime).Cancel(t.Context()), nil)
		runtest.Equal(t, f.Thread().Status, thread.Idle)
	})
}

// A faultyStore fails or holds up what its hook says.
type faultyStore struct {
	thread.Store
	hook func(write func() error) error
}

func (s *faultyStore) Append(ctx context.Context, id string, entry thread.Entry, head *thread.Head) error {
	return s.hook(func() error { return s.Store.Append(ctx, id, entry, head) })
}

func (s *faultyStore) PutNote(ctx context.Context, note thread.Note) error {
	return s.hook(func() error { return s.Store.PutNote(ctx, note) })
}

func TestACallThatACrashCutOffHasNoKnownCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, requests := runtest.New(t, mock.Chat, mock.Call("child", `{"task":"Help"}`), mock.Say("Done.")), 0
		child := freshettest.NewModelFunc(func(*llm.Request) freshettest.Reply {
			requests++
			if requests == 1 {
				<-t.Context().Done()
			}
			return freshettest.Say("Helped.")
		})
		f.Agent.Agents = []*freshet.Agent{{Name: "child", Model: child}}
		crash(f, freshet.Input{Prompt: "Go", Background: true})
		maintain(f, f.Store, 0)
		result := runtest.Wait(t, f.Latest(f.Runtime), freshet.FinishStop)
		runtest.Equal(t, len(result.ModelCalls), 4)
		lost := result.ModelCalls[1]
		runtest.Equal(t, []any{lost.Agent, lost.Model, lost.Usage}, []any{"child", child.Info().Model, freshet.Usage{Incomplete: true}})
		runtest.Equal(t, []bool{result.Usage.Incomplete, result.UsageByAgent[f.Agent.Name].Incomplete}, []bool{true, false})
	})
}

func TestPausedOwnerWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := &runtest.Ledger{}
		f, _ := runtest.ThreeLevels(t, calls)
		var writes atomic.Int32
		f.Runtime = f.NewRuntime(&faultyStore{f.Store, func(write func() error) error {
			if writes.Add(1) > 1 {
				time.Sleep(18 * time.Second)
			}
			return write()
		}})
		paused := f.Start(freshet.Input{Prompt: "Go"})
		maintain(f, f.Store, 0)
		runtest.Equal(t, runtest.Wait(t, f.Latest(f.Runtime), freshet.FinishStop).Output, runtest.CrewAnswer)
		before := f.Thread()

		if _, err := paused.Wait(t.Context()); !errors.Is(err, freshet.ErrMoved) {
			t.Errorf("the old owner's run ended with %v", err)
		}
		runtest.Equal(t, f.Thread(), before)
		runtest.Equal(t, len(calls.Of("note")), 1)
		time.Sleep(time.Minute)
	})
}

func TestFailingStore(t *testing.T) {
	errAway := errors.New("connection reset")
	runtest.InBubble(t, "appends land but time out", func(t *testing.T) {
		calls := &runtest.Ledger{}
		f, _ := runtest.ThreeLevels(t, calls)
		f.Runtime = f.NewRuntime(&faultyStore{f.Store, func(write func() error) error {
			if err := write(); err != nil {
				return err
			}
			return context.DeadlineExceeded
		}})
		runtest.Equal(t, f.Ask("Go", freshet.FinishStop).Output, runtest.CrewAnswer)
		runtest.Equal(t, len(calls.Of("pay")), 1)
		runtest.Equal(t, len(f.Thread().Runs), 1)
	})
	for outage, want := range map[time.Duration]freshet.FinishReason{3 * time.Second: freshet.FinishStop, time.Minute: freshet.FinishError} {
		runtest.InBubble(t, "away for "+outage.String(), func(t *testing.T) {
			f := runtest.New(t, mock.Chat, mock.Say("Hello."))
			back := time.Now().Add(outage)
			var writes atomic.Int32
			f.Runtime = f.NewRuntime(&faultyStore{f.Store, func(write func() error) error {
				if writes.Add(1) > 1 && time.Now().Before(back) {
					return errAway
				}
				return write()
			}})
			run := f.Start(freshet.Input{Prompt: "Hi"})
			events := runtest.Collect(t, run)
			if result := runtest.Wait(t, run, want); !result.Success {
				runtest.Contains(t, result.Error, "the store failed", "connection reset")
				runtest.Equal(t, events[len(events)-1].Type, agui.RunError)
			}
			// The log comes to say the same as the caller was told.
			time.Sleep(2 * time.Minute)
			runtest.Equal(t, f.Thread().Runs[0].FinishReason, want)
			f.GoesOn()
		})
	}
}

func TestShutdownDrainsToolsAndReleasesRuns(t *testing.T) {
	for patience, want := range map[time.Duration]string{time.Minute: "guide(work done)", time.Second: "outcome is unknown"} {
		runtest.InBubble(t, patience.String(), func(t *testing.T) {
			f, calls := runtest.New(t, mock.Chat), &runtest.Ledger{}
			f.Agent = runtest.Worker(t, "guide", mock.Call("work", `{}`))
			f.Agent.Tools = []tool.Tool{runtest.Tool("work", func(ctx context.Context, call tool.Call) (string, error) {
				result, _ := calls.Tool("work").Run(ctx, call)
				select {
				case <-time.After(20 * time.Second):
					return result, nil
				case <-ctx.Done():
					return "", ctx.Err()
				}
			})}
			run := f.Start(freshet.Input{Prompt: "Go", Attended: true})
			synctest.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			runtest.Equal(t, f.Runtime.Shutdown(ctx) == nil, patience == time.Minute)
			events := runtest.Collect(t, run)
			runtest.Equal(t, events[len(events)-1].Code, "unavailable")
			if _, err := f.Try(freshet.Input{Prompt: "More"}); !errors.Is(err, freshet.ErrShutdown) {
				t.Errorf("a new run got %v", err)
			}

			runs, err := f.NewRuntime(f.Store).Recover(t.Context())
			runtest.Equal(t, fmt.Sprint(len(runs), err), "1 <nil>")
			runtest.Contains(t, runtest.Wait(t, runs[0], freshet.FinishStop).Output, want)
			runtest.Equal(t, len(calls.Of("work")), 1)
		})
	}
}

func TestRepeatedInputCarriesAnOrphanOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := hanging(t, 1, func(tool.Call) {})
		in := freshet.Input{Prompt: "Go", IdempotencyKey: "k"}
		crash(f, in)
		f.Runtime = freshet.New(&freshet.Options{Store: f.Store, Logger: runtest.Quiet})
		runtest.Wait(t, f.Start(in), freshet.FinishStop)
	})
}

func TestOnlyAClientClosingElsewhereDetaches(t *testing.T) {
	for how, want := range map[string]freshet.FinishReason{"closes": freshet.FinishCancelled, "shuts down": freshet.FinishStop, "dies": freshet.FinishStop} {
		runtest.InBubble(t, how, func(t *testing.T) {
			f := runtest.Echoing(t)
			run := f.Start(freshet.Input{Prompt: "one two three four five", Attended: true})
			for range run.Events(t.Context()) {
				break
			}
			mortal := &mortalStore{Store: f.Store}
			other := f.NewRuntime(mortal)
			ctx, closeStream := context.WithCancel(t.Context())
			defer closeStream()
			watched := f.Latest(other)
			go func() {
				for _, err := range watched.Events(ctx) {
					if err != nil {
						return
					}
				}
			}()
			time.Sleep(5 * time.Second)
			switch how {
			case "closes":
				closeStream()
			case "shuts down":
				runtest.Equal(t, other.Shutdown(t.Context()), nil)
			default:
				mortal.dead.Store(true)
			}
			runtest.Wait(t, run, want)
		})
	}
}
