package freshet_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// latest returns the run that a runtime finds in the thread.
func (f *fixture) latest(rt *freshet.Runtime) *freshet.Run {
	f.t.Helper()
	run, err := rt.Threads(nil).Run(f.t.Context(), "t", "")
	if err != nil {
		f.t.Fatal(err)
	}
	return run
}

// At every event of a run a client rejoins: here and from another process,
// after a reload and with all that it had.
func TestRejoinAtAnyEvent(t *testing.T) {
	var sessions []aguicheck.Session
	synctest.Test(t, func(t *testing.T) {
		replies := []mock.Reply{
			mock.Reply{Reasoning: "I need both.", Text: "Let me check."}.AndCall("count", `{"step":1}`).AndCall("nap", `{"Seconds":2}`).AndCall("child", `{"question":"Why?"}`),
			{Reasoning: "So then.", Text: "Half an", Cut: true},
			mock.Reply{Reasoning: "So then again.", Text: "All done now."}.AndCall("confirm", `{"sure":true}`),
		}
		for i := range replies {
			replies[i].Delay = time.Second
		}
		f := newFixture(t, mock.Responses, mock.Say("Hello."))
		f.ask("Hi", freshet.FinishStop)
		f.mock.Add(replies...)
		typed, _ := signature.Parse(`question:string -> reply:string, score:number`)
		child := mock.New(t, mock.Chat, mock.Reply{Delay: time.Second}.AndCall("count", `{"step":2}`), mock.Reply{Delay: time.Second, Text: "Score: 3\nReply: Just because it is."})
		nap := tool.Func("nap", "", func(_ context.Context, in struct{ Seconds int }) (string, error) {
			time.Sleep(time.Duration(in.Seconds) * time.Second)
			return "", errors.New("overslept")
		})
		f.agent.Tools = []tool.Tool{counter(), nap}
		f.agent.Agents = []*freshet.Agent{{Name: "child", Model: child.Model(), Signature: typed, Tools: []tool.Tool{counter()}}}

		run := f.start(freshet.Input{Messages: []llm.Message{user("u2", "Go")}, Tools: []agui.Tool{{Name: "confirm"}}})
		held := f.thread().Messages
		var seen []agui.Event
		rejoined := make(chan aguicheck.Session)
		clients := 0
		for event := range run.Events(t.Context()) {
			seen = append(seen, event)
			for _, rt := range []*freshet.Runtime{f.rt, f.newRuntime(f.store)} {
				sofar, again := slices.Clone(seen), f.latest(rt)
				clients += 2
				go func() {
					events := collect(t, again)
					rejoined <- aguicheck.Session{Streams: [][]agui.Event{events}}
					rejoined <- aguicheck.Session{Messages: held, Streams: [][]agui.Event{sofar, events}}
				}()
			}
			synctest.Wait()
		}
		sessions = append(sessions, aguicheck.Session{Messages: held, Streams: [][]agui.Event{seen}})
		for range clients {
			sessions = append(sessions, <-rejoined)
		}
		for _, session := range sessions {
			last := session.Streams[len(session.Streams)-1]
			equal(t, last[len(last)-1], seen[len(seen)-1])
		}
		f.judge(seen)
		midway := sessions[len(sessions)/2].Streams
		f.judge(midway[len(midway)-1])
	})

	clients := aguicheck.Replay(t, sessions)
	for i, client := range clients {
		equal(t, summarise(client.Messages), summarise(clients[0].Messages))
		if equal(t, client.State, clients[0].State); t.Failed() {
			t.Fatalf("client %d of %d differs", i, len(clients))
		}
	}
}

// attended starts a run whose client leaves while the model is still writing a call.
func attended(t *testing.T, onDisconnect freshet.OnDisconnect) (*fixture, *ledger, *freshet.Run) {
	calls := &ledger{}
	f := newFixture(t, mock.Chat, mock.Reply{Text: "Paying.", Delay: time.Second}.AndCall("pay", `{}`))
	f.mock.Respond = func(mock.Request) mock.Reply { return mock.Say("Done.") }
	f.agent.Tools, f.agent.OnDisconnect = []tool.Tool{calls.tool("pay")}, onDisconnect
	run := f.start(freshet.Input{Prompt: "Pay", Attended: true})
	for range run.Events(t.Context()) {
		break
	}
	synctest.Wait()
	return f, calls, run
}

func TestStopOrReload(t *testing.T) {
	inBubble(t, "nobody comes back", func(t *testing.T) {
		f, calls, run := attended(t, "")
		equal(t, wait(t, run, freshet.FinishCancelled).ExecutionTime, 15000)
		equal(t, len(calls.of("pay")), 0)
		contains(t, f.goesOn().Transcript(), "not run")
	})
	inBubble(t, "continue", func(t *testing.T) {
		_, calls, run := attended(t, freshet.DisconnectContinue)
		wait(t, run, freshet.FinishStop)
		equal(t, len(calls.of("pay")), 1)
	})
	for _, elsewhere := range []bool{false, true} {
		inBubble(t, fmt.Sprint("reload, elsewhere ", elsewhere), func(t *testing.T) {
			f, calls, run := attended(t, "")
			time.Sleep(14 * time.Second)
			equal(t, len(calls.of("pay")), 0)
			if elsewhere {
				f.rt = f.newRuntime(f.store)
			}
			f.judge(collect(t, f.latest(f.rt)))
			wait(t, run, freshet.FinishStop)
			equal(t, len(calls.of("pay")), 1)
		})
		inBubble(t, fmt.Sprint("a new message, elsewhere ", elsewhere), func(t *testing.T) {
			f, calls, run := attended(t, "")
			if f.agent.WhenBusy = freshet.BusyReject; elsewhere {
				f.rt = f.newRuntime(f.store)
			}
			f.ask("Never mind", freshet.FinishStop)
			if took := wait(t, run, freshet.FinishCancelled).ExecutionTime; took > 500 {
				t.Errorf("the old run went on for %d ms", took)
			}
			equal(t, len(calls.of("pay")), 0)
		})
	}
}

// echoing is an agent that takes a while to repeat what it is told.
func echoing(t *testing.T) *fixture {
	f := newFixture(t, mock.Chat)
	f.agent.Model = freshettest.NewModelFunc(func(r *llm.Request) freshettest.Reply {
		return freshettest.Reply{Text: r.Messages[len(r.Messages)-1].Text(), Delay: 12 * time.Second}
	})
	return f
}

func TestOneWriter(t *testing.T) {
	inBubble(t, "wait", func(t *testing.T) {
		f := echoing(t)
		runtimes := []*freshet.Runtime{f.rt, f.newRuntime(f.store)}
		done := make(chan struct{})
		for i := range 8 {
			go func() {
				defer func() { done <- struct{}{} }()
				run, err := runtimes[i%2].Start(t.Context(), f.agent, freshet.Input{Thread: "t", Prompt: strconv.Itoa(i)})
				equal(t, err, nil)
				wait(t, run, freshet.FinishStop)
			}()
			synctest.Wait()
		}
		for range 8 {
			<-done
		}
		messages := f.copyOfThread()
		equal(t, len(messages), 16)
		for pair := range slices.Chunk(messages, 2) {
			equal(t, pair[1].Text(), pair[0].Text())
		}
	})
	inBubble(t, "reject", func(t *testing.T) {
		f := echoing(t)
		f.agent.WhenBusy = freshet.BusyReject
		run := f.start(freshet.Input{Prompt: "first"})
		time.Sleep(11 * time.Second) // past the lease, so the heartbeat has to vouch for it
		for _, rt := range []*freshet.Runtime{f.rt, f.newRuntime(f.store)} {
			if _, err := rt.Start(t.Context(), f.agent, freshet.Input{Thread: "t", Prompt: "second"}); !errors.Is(err, freshet.ErrBusy) {
				t.Errorf("got %v", err)
			}
		}
		collect(t, run)
		f.ask("third", freshet.FinishStop)
	})
	inBubble(t, "the queue is bounded", func(t *testing.T) {
		f := echoing(t)
		run := f.start(freshet.Input{Prompt: "first"})
		ctx, cancel := context.WithCancel(t.Context())
		for range 32 {
			go func() { _, _ = f.rt.Start(ctx, f.agent, freshet.Input{Thread: "t", Prompt: "more"}) }()
		}
		synctest.Wait()
		if _, err := f.try(freshet.Input{Prompt: "too many"}); !errors.Is(err, freshet.ErrBusy) {
			t.Errorf("got %v", err)
		}
		cancel()
		wait(t, run, freshet.FinishStop)
	})
}

func TestIdempotencyKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := echoing(t)
		start := func(rt *freshet.Runtime, in freshet.Input) (*freshet.Run, error) {
			return rt.Start(t.Context(), f.agent, in)
		}
		for _, id := range []string{"", "t"} {
			in := freshet.Input{Thread: id, Prompt: "once", IdempotencyKey: "k", Background: true}
			first, _ := start(f.rt, in)
			for _, rt := range []*freshet.Runtime{f.rt, f.newRuntime(f.store), f.rt} {
				again, err := start(rt, in)
				equal(t, err, nil)
				equal(t, again.ThreadID+again.ID, first.ThreadID+first.ID)
				equal(t, wait(t, again, freshet.FinishStop).Output, "once")
			}
			otherPrompt, otherHistory := in, in
			otherPrompt.Prompt, otherHistory.Terms.Earlier = "twice", []llm.Message{llm.Text(llm.User, "before")}
			for _, other := range []freshet.Input{otherPrompt, otherHistory} {
				if _, err := start(f.rt, other); !errors.Is(err, freshet.ErrKeyReused) {
					t.Errorf("got %v", err)
				}
			}
		}
		equal(t, len(f.thread().Runs), 1)
	})
}

func TestCancelAndWatchFromAnotherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := echoing(t)
		run := f.start(freshet.Input{Prompt: "one two three"})
		time.Sleep(13 * time.Second)
		progress, err := run.Progress(t.Context())
		equal(t, fmt.Sprint(progress.Status, " ", progress.Output, err), "running one <nil>")

		elsewhere := f.latest(f.newRuntime(f.store))
		equal(t, elsewhere.Cancel(t.Context()), nil)
		equal(t, wait(t, elsewhere, freshet.FinishCancelled).Output, "one ")
	})
}

func TestStoreNoneKeepsOnlyWaitingThreads(t *testing.T) {
	f := newFixture(t, mock.Chat, mock.Call("confirm", `{}`), mock.Say("Done."))
	f.rt = f.newRuntime(thread.NewNone())
	pending := wait(t, f.start(freshet.Input{Prompt: "Go", Tools: []agui.Tool{{Name: "confirm"}}}), freshet.FinishToolCalls).PendingToolCalls
	wait(t, f.start(freshet.Input{ToolResults: []freshet.ToolResult{{ID: pending[0].ID, Content: "yes"}}}), freshet.FinishStop)
	equal(t, len(f.goesOn().Messages), 1)
}

func TestRepeatedInputCarriesAnOrphanOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := hanging(t, 1, func(tool.Call) {})
		in := freshet.Input{Prompt: "Go", IdempotencyKey: "k"}
		f.crash(in)
		f.rt = freshet.New(&freshet.Options{Store: f.store, Logger: quiet})
		wait(t, f.start(in), freshet.FinishStop)
	})
}

func TestRunIDsMayRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := echoing(t)
		old := f.start(freshet.Input{Prompt: "one", RunID: "r"})
		next := f.start(freshet.Input{Prompt: "two", RunID: "r"})
		equal(t, old.Cancel(t.Context()), nil)
		equal(t, wait(t, next, freshet.FinishStop).Output, "two")
	})
}

func TestWaitingForAThreadEndsWithTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := echoing(t)
		first, began := f.start(freshet.Input{Prompt: "one"}), time.Now()
		_, err := f.rt.Start(t.Context(), &freshet.Agent{Name: "quick", Model: f.agent.Model, Timeout: 5 * time.Second}, freshet.Input{Thread: "t", Prompt: "two"})
		equal(t, errors.Is(err, freshet.ErrBusy), true)
		equal(t, time.Since(began), 5*time.Second)
		wait(t, first, freshet.FinishStop)
	})
}

func TestOnlyAClientClosingElsewhereDetaches(t *testing.T) {
	for how, want := range map[string]freshet.FinishReason{"closes": freshet.FinishCancelled, "shuts down": freshet.FinishStop, "dies": freshet.FinishStop} {
		inBubble(t, how, func(t *testing.T) {
			f := echoing(t)
			run := f.start(freshet.Input{Prompt: "one two three four five", Attended: true})
			for range run.Events(t.Context()) {
				break
			}
			mortal := &mortalStore{Store: f.store}
			other := f.newRuntime(mortal)
			ctx, closeStream := context.WithCancel(t.Context())
			defer closeStream()
			watched := f.latest(other)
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
				equal(t, other.Shutdown(t.Context()), nil)
			default:
				mortal.dead.Store(true)
			}
			wait(t, run, want)
		})
	}
}
