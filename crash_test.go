package freshet_test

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
func (f *fixture) maintain(store thread.Store, heartbeat time.Duration) {
	rt := freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{f.agent}, Logger: quiet, HeartbeatTimeout: heartbeat})
	var group sync.WaitGroup
	group.Go(func() { rt.Maintain(f.t.Context()) })
	f.t.Cleanup(group.Wait)
	f.rt = rt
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
	calls := &ledger{}
	f, deep := threeLevels(t, calls)
	deep.Tools[0].Idempotent = true
	doomed := freshet.New(&freshet.Options{Store: mortal, Logger: quiet, HeartbeatTimeout: heartbeat})
	var acknowledged []agui.Event
	run, err := doomed.Start(t.Context(), f.agent, freshet.Input{Thread: "t", Prompt: "Go"})
	if err == nil {
		acknowledged = collect(t, run)
	}
	digsBefore := len(calls.of("dig"))

	f.maintain(mortal.Store, heartbeat)
	defer func() { equal(t, f.rt.Threads(nil).Delete(t.Context(), "t"), nil) }()
	if mortal.dieAt > 1 || mortal.landed {
		events := collect(t, f.latest(f.rt))
		if judge {
			f.judge(events)
		}
		result := wait(t, f.latest(f.rt), freshet.FinishStop)
		contains(t, result.Output, "dig done")
		for _, name := range []string{"note", "look", "pay"} {
			if n := len(calls.of(name)); n > 1 || n == 0 && !strings.Contains(result.Output, "outcome is unknown") {
				t.Errorf("%s ran %d times, and the answer is %s", name, n, result.Output)
			}
		}
		digs := calls.of("dig")
		equal(t, digs[len(digs)-1].IdempotencyKey, digs[0].IdempotencyKey)
		stored := f.thread().Messages
		for _, event := range only(acknowledged, agui.ToolCallResult) {
			if !slices.ContainsFunc(stored, func(m agui.Message) bool { return m.ID == event.MessageID }) {
				t.Errorf("the result %q was lost", event.Content)
			}
			if event.Content.String() == "dig done" {
				equal(t, len(digs), digsBefore)
			}
		}
	}
	// Another heartbeat as short as that would be missed on a busy machine.
	f.rt = f.newRuntime(mortal.Store)
	equal(t, f.ask("Again", freshet.FinishStop).Output, crewAnswer)
	return mortal.dead.Load()
}

// hanging returns an agent whose one tool never returns the first few times.
func hanging(t *testing.T, times int, prepare func(tool.Call)) (*fixture, *ledger) {
	f, calls := newFixture(t, mock.Chat), &ledger{}
	f.agent = worker(t, "guide", mock.Call("work", `{}`))
	f.agent.Tools = []tool.Tool{fn("work", func(ctx context.Context, call tool.Call) (string, error) {
		result, _ := calls.tool("work").Run(ctx, call)
		if len(calls.of("work")) <= times {
			prepare(call)
			<-t.Context().Done()
		}
		return result, nil
	})}
	return f, calls
}

// crash starts a run in a process that dies as soon as the run is stuck.
func (f *fixture) crash(in freshet.Input) {
	mortal := &mortalStore{Store: f.store}
	f.rt = f.newRuntime(mortal)
	f.start(in)
	synctest.Wait()
	mortal.dead.Store(true)
}

func TestRecovery(t *testing.T) {
	nothing := func(tool.Call) {}
	inBubble(t, "within 15 s", func(t *testing.T) {
		f, calls := hanging(t, 1, nothing)
		f.crash(freshet.Input{Prompt: "Go"})
		f.maintain(f.store, 0)
		result := wait(t, f.latest(f.rt), freshet.FinishStop)
		contains(t, result.Output, "outcome is unknown")
		equal(t, len(calls.of("work")), 1)
		if result.ExecutionTime < 10000 || result.ExecutionTime > 11000 {
			t.Errorf("the run took %d ms", result.ExecutionTime)
		}
	})
	inBubble(t, "by the thread's next message", func(t *testing.T) {
		f, _ := hanging(t, 1, nothing)
		f.crash(freshet.Input{Prompt: "Go"})
		f.rt = freshet.New(&freshet.Options{Store: f.store, Logger: quiet})
		f.ask("Again", freshet.FinishStop)
		equal(t, f.thread().Runs[0].FinishReason, freshet.FinishStop)
	})
	inBubble(t, "a remembered task is taken up", func(t *testing.T) {
		f, calls := hanging(t, 1, func(call tool.Call) { equal(t, call.Remember("task-1"), nil) })
		f.crash(freshet.Input{Prompt: "Go"})
		f.maintain(f.store, 0)
		equal(t, wait(t, f.latest(f.rt), freshet.FinishStop).Output, "guide(work done)")
		equal(t, calls.of("work")[1].Remembered, "task-1")
	})
	inBubble(t, "a changed tool is not run again", func(t *testing.T) {
		f, calls := hanging(t, 1, nothing)
		f.agent.Tools[0].Idempotent = true
		f.crash(freshet.Input{Prompt: "Go"})
		changed := *f.agent
		changed.Tools = slices.Clone(changed.Tools)
		changed.Tools[0].Description, f.agent = "Something else", &changed
		f.maintain(f.store, 0)
		contains(t, wait(t, f.latest(f.rt), freshet.FinishStop).Output, "outcome is unknown")
		equal(t, len(calls.of("work")), 1)
	})
	inBubble(t, "the deadline holds", func(t *testing.T) {
		f, _ := hanging(t, 1, nothing)
		f.agent.Timeout = 5 * time.Second
		f.crash(freshet.Input{Prompt: "Go"})
		f.maintain(f.store, 0)
		wait(t, f.latest(f.rt), freshet.FinishTimeout)
	})
	inBubble(t, "credentials are not stored", func(t *testing.T) {
		f, calls := hanging(t, 1, nothing)
		f.agent.Tools[0].ForwardHeaders, f.agent.Tools[0].Idempotent = []string{"x-token"}, true
		f.crash(freshet.Input{Prompt: "Go", Header: http.Header{"X-Token": {"sesame"}, "Cookie": {"other"}}})
		equal(t, calls.of("work")[0].Header, http.Header{"X-Token": {"sesame"}})
		f.maintain(f.store, 0)
		contains(t, wait(t, f.latest(f.rt), freshet.FinishError).Error, "credentials")
		var export strings.Builder
		equal(t, f.rt.Threads(nil).Export(t.Context(), &export, "t"), nil)
		lacks(t, export.String(), "sesame")
	})
	inBubble(t, "at most three times", func(t *testing.T) {
		f, calls := hanging(t, 100, nothing)
		f.agent.Tools[0].Idempotent = true
		f.crash(freshet.Input{Prompt: "Go"})
		for range 4 {
			time.Sleep(11 * time.Second)
			mortal := &mortalStore{Store: f.store}
			_, err := f.newRuntime(mortal).Recover(t.Context())
			equal(t, err, nil)
			synctest.Wait()
			mortal.dead.Store(true)
		}
		contains(t, wait(t, f.latest(f.newRuntime(f.store)), freshet.FinishError).Error, "interrupted 4 times")
		equal(t, len(calls.of("work")), 4)
	})
	inBubble(t, "an unknown agent is left alone", func(t *testing.T) {
		f, _ := hanging(t, 1, nothing)
		f.crash(freshet.Input{Prompt: "Go"})
		time.Sleep(time.Minute)
		f.rt = freshet.New(&freshet.Options{Store: f.store})
		runs, err := f.rt.Recover(t.Context())
		equal(t, fmt.Sprint(runs, err, " ", f.thread().Status), "[] <nil> running")
		equal(t, f.latest(f.rt).Cancel(t.Context()), nil)
		equal(t, f.thread().Status, thread.Idle)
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
		f, requests := newFixture(t, mock.Chat, mock.Call("child", `{"task":"Help"}`), mock.Say("Done.")), 0
		child := freshettest.NewModelFunc(func(*llm.Request) freshettest.Reply {
			if requests++; requests == 1 {
				<-t.Context().Done()
			}
			return freshettest.Say("Helped.")
		})
		f.agent.Agents = []*freshet.Agent{{Name: "child", Model: child}}
		f.crash(freshet.Input{Prompt: "Go", Background: true})
		f.maintain(f.store, 0)
		result := wait(t, f.latest(f.rt), freshet.FinishStop)
		equal(t, len(result.ModelCalls), 4)
		lost := result.ModelCalls[1]
		equal(t, []any{lost.Agent, lost.Model, lost.Usage}, []any{"child", child.Info().Model, freshet.Usage{Incomplete: true}})
		equal(t, []bool{result.Usage.Incomplete, result.UsageByAgent[f.agent.Name].Incomplete}, []bool{true, false})
	})
}

func TestPausedOwnerWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := &ledger{}
		f, _ := threeLevels(t, calls)
		var writes atomic.Int32
		f.rt = f.newRuntime(&faultyStore{f.store, func(write func() error) error {
			if writes.Add(1) > 1 {
				time.Sleep(18 * time.Second)
			}
			return write()
		}})
		paused := f.start(freshet.Input{Prompt: "Go"})
		f.maintain(f.store, 0)
		equal(t, wait(t, f.latest(f.rt), freshet.FinishStop).Output, crewAnswer)
		before := f.thread()

		if _, err := paused.Wait(t.Context()); !errors.Is(err, freshet.ErrMoved) {
			t.Errorf("the old owner's run ended with %v", err)
		}
		equal(t, f.thread(), before)
		equal(t, len(calls.of("note")), 1)
		time.Sleep(time.Minute)
	})
}

func TestFailingStore(t *testing.T) {
	errAway := errors.New("connection reset")
	inBubble(t, "appends land but time out", func(t *testing.T) {
		calls := &ledger{}
		f, _ := threeLevels(t, calls)
		f.rt = f.newRuntime(&faultyStore{f.store, func(write func() error) error {
			if err := write(); err != nil {
				return err
			}
			return context.DeadlineExceeded
		}})
		equal(t, f.ask("Go", freshet.FinishStop).Output, crewAnswer)
		equal(t, len(calls.of("pay")), 1)
		equal(t, len(f.thread().Runs), 1)
	})
	for outage, want := range map[time.Duration]freshet.FinishReason{3 * time.Second: freshet.FinishStop, time.Minute: freshet.FinishError} {
		inBubble(t, "away for "+outage.String(), func(t *testing.T) {
			f := newFixture(t, mock.Chat, mock.Say("Hello."))
			back := time.Now().Add(outage)
			var writes atomic.Int32
			f.rt = f.newRuntime(&faultyStore{f.store, func(write func() error) error {
				if writes.Add(1) > 1 && time.Now().Before(back) {
					return errAway
				}
				return write()
			}})
			run := f.start(freshet.Input{Prompt: "Hi"})
			events := collect(t, run)
			if result := wait(t, run, want); !result.Success {
				contains(t, result.Error, "the store failed", "connection reset")
				equal(t, events[len(events)-1].Type, agui.RunError)
			}
			// The log comes to say the same as the caller was told.
			time.Sleep(2 * time.Minute)
			equal(t, f.thread().Runs[0].FinishReason, want)
			f.goesOn()
		})
	}
}

func TestShutdownDrainsToolsAndReleasesRuns(t *testing.T) {
	for patience, want := range map[time.Duration]string{time.Minute: "guide(work done)", time.Second: "outcome is unknown"} {
		inBubble(t, patience.String(), func(t *testing.T) {
			f, calls := newFixture(t, mock.Chat), &ledger{}
			f.agent = worker(t, "guide", mock.Call("work", `{}`))
			f.agent.Tools = []tool.Tool{fn("work", func(ctx context.Context, call tool.Call) (string, error) {
				result, _ := calls.tool("work").Run(ctx, call)
				select {
				case <-time.After(20 * time.Second):
					return result, nil
				case <-ctx.Done():
					return "", ctx.Err()
				}
			})}
			run := f.start(freshet.Input{Prompt: "Go", Attended: true})
			synctest.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			equal(t, f.rt.Shutdown(ctx) == nil, patience == time.Minute)
			events := collect(t, run)
			equal(t, events[len(events)-1].Code, "unavailable")
			if _, err := f.try(freshet.Input{Prompt: "More"}); !errors.Is(err, freshet.ErrShutdown) {
				t.Errorf("a new run got %v", err)
			}

			runs, err := f.newRuntime(f.store).Recover(t.Context())
			equal(t, fmt.Sprint(len(runs), err), "1 <nil>")
			contains(t, wait(t, runs[0], freshet.FinishStop).Output, want)
			equal(t, len(calls.of("work")), 1)
		})
	}
}
