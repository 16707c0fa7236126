package webhook_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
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
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/webhook"
)

// busyAgent makes every kind of event: it reasons, fails once in mid-sentence,
// and calls a tool and two typed sub-agents at once.
func busyAgent(t testing.TB) freshet.Agent {
	const pause = 130 * time.Millisecond
	var failed atomic.Bool
	parent, child := mock.New(t, mock.Chat), mock.New(t, mock.Chat)
	parent.Respond = func(req mock.Request) mock.Reply {
		switch {
		case req.Last().Role != llm.Tool:
			// As some servers do, it gives the same ids each time.
			return mock.Reply{Reasoning: "I should ask around.", Text: "Let me see.", Delay: pause, Calls: []llm.ToolCall{
				{ID: "call_number_1", Name: "count", Arguments: `{"by":1}`},
				{ID: "call_number_2", Name: "station", Arguments: `{"city":"Oslo"}`},
				{ID: "call_number_3", Name: "station", Arguments: `{"city":"Tromsø"}`},
			}}
		case !failed.Swap(true):
			return mock.Reply{Text: "This goes nowhere", Error: "overloaded", Delay: pause}
		}
		return mock.Reply{Text: "Take an umbrella to Oslo ☂ and skis to Tromsø.", Delay: pause}
	}
	child.Respond = func(mock.Request) mock.Reply {
		return mock.Reply{Text: "Sky: grey and then wet\nTags: [\"cold\", \"windy\", \"dark\"]\nDegrees: 4", Delay: pause}
	}
	typed, err := signature.Parse("city:string -> sky:string, tags:string[], degrees:number")
	must(t, err)
	count := tool.Tool{Name: "count", Idempotent: true, Run: func(_ context.Context, call tool.Call) (string, error) {
		call.Progress(tool.Progress{Message: "counting"})
		return "counted", call.UpdateState(func(state map[string]any) error {
			state["count"] = 1
			return nil
		})
	}}
	return freshet.Agent{Model: parent.Model(), Tools: []tool.Tool{count}, Agents: []*freshet.Agent{{Name: "station", Model: child.Model(), Signature: typed}}}
}

// A lifeline is all that joins a process to the world: its store and its
// network. It snaps at some write or request, just before or just after that
// has its effect. From then on the process is as good as killed, unless it is
// woken, as after a pause.
type lifeline struct {
	thread.Store
	to      http.RoundTripper
	left    atomic.Int32 // half-steps until it snaps
	snapped chan struct{}
	woken   chan struct{}
	killed  atomic.Bool
}

func newLifeline(store thread.Store, to http.RoundTripper, halfSteps int) *lifeline {
	l := &lifeline{Store: store, to: to, snapped: make(chan struct{}), woken: make(chan struct{})}
	l.left.Store(int32(halfSteps))
	return l
}

var errKilled = errors.New("the process is dead")

func (l *lifeline) step() (snapped bool) {
	left := l.left.Add(-1)
	if left == 0 {
		close(l.snapped)
	}
	return left <= 0
}

func (l *lifeline) across(effect func() error) (err error) {
	for _, after := range []bool{false, true} {
		if l.step() {
			<-l.woken
			if l.killed.Load() {
				return errKilled
			}
		}
		if !after {
			err = effect()
		}
	}
	return err
}

// Append cannot block, as the run holds a lock. It fails as it would on waking.
func (l *lifeline) Append(ctx context.Context, id string, entry thread.Entry, head *thread.Head) error {
	switch {
	case !l.step():
		return l.Store.Append(ctx, id, entry, head)
	case entry.Seq == 1: // or Start would try again
		return errKilled
	}
	return thread.ErrConflict
}

func (l *lifeline) PutNote(ctx context.Context, note thread.Note) error {
	return l.across(func() error { return l.Store.PutNote(context.WithoutCancel(ctx), note) })
}

func (l *lifeline) DeleteNote(ctx context.Context, key string) error {
	return l.across(func() error { return l.Store.DeleteNote(context.WithoutCancel(ctx), key) })
}

func (l *lifeline) RoundTrip(r *http.Request) (resp *http.Response, err error) {
	err = l.across(func() (err error) {
		resp, err = l.to.RoundTrip(r) //nolint:bodyclose // the caller's to close
		return err
	})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// TestCrashes stops one process, and often its successor too, at a random
// instant of a busy run. Some wake later. The run is resumed or cancelled.
func TestCrashes(t *testing.T) {
	const trials = 200
	var sessions []aguicheck.Session
	var discards int
	for seed := range uint64(trials) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if events := crashTrial(t, rand.New(rand.NewPCG(seed, 1))); len(events) > 0 {
					sessions = append(sessions, aguicheck.Session{Streams: [][]agui.Event{events}})
					if strings.Count(types(events), agui.Discard) > 1 {
						discards++
					}
				}
			})
		})
	}
	if len(sessions) == trials || discards < len(sessions)/20 {
		t.Errorf("the trials are too tame: %d runs began, and %d lost a turn", len(sessions), discards)
	}
	if aguicheck.Available() {
		aguicheck.Replay(t, sessions)
	}
}

func crashTrial(t *testing.T, random *rand.Rand) []agui.Event {
	store, in, agent := thread.NewMemory(nil), newInbox(t), busyAgent(t)
	opts := webhook.Options{Level: levels[random.IntN(3)], Events: allGroups, BatchSize: 1 + random.IntN(12), BatchTimeout: time.Duration(100+random.IntN(900)) * time.Millisecond}
	if every := random.IntN(6); every > 1 {
		in.set(func(n int, _ http.ResponseWriter, _ *http.Request, keep func()) int {
			keep()
			if n%every == 0 {
				return http.StatusBadGateway
			}
			return http.StatusOK
		})
	}
	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	serve := func(p *process, recovers bool) {
		group.Go(func() { webhook.Maintain(ctx, p.rt) })
		if recovers {
			group.Go(func() { p.rt.Maintain(ctx) })
		}
	}

	for i := range 1 + random.IntN(3) {
		line := newLifeline(store, in, 1+random.IntN(1+random.IntN(200)))
		p := newProcess(t, line, agent, line, opts)
		if i == 0 {
			group.Go(func() {
				_, _ = p.rt.Start(ctx, p.agent, freshet.Input{Thread: "t", RunID: "r", Prompt: "Go.", Background: true})
			})
		} else {
			serve(p, true)
		}
		pause, killed := time.Duration(random.IntN(25_000))*time.Millisecond, random.IntN(2) == 0
		group.Go(func() {
			select {
			case <-line.snapped:
				time.Sleep(pause)
			case <-ctx.Done():
			}
			line.killed.Store(killed)
			close(line.woken)
		})
		select {
		case <-line.snapped:
		case <-time.After(30 * time.Second):
		}
	}

	last, cancels := newProcess(t, store, agent, in, opts), random.IntN(4) == 0
	serve(last, !cancels)
	run, err := last.rt.Threads(nil).Run(ctx, "t", "r")
	if err == nil && cancels {
		must(t, run.Cancel(ctx))
	}
	time.Sleep(4 * time.Minute)
	synctest.Wait()
	if err != nil {
		equal(t, len(in.heard()), 0)
		wantTidy(t, store, 0)
		return nil
	}
	wantWhole(t, in, run)
	wantTidy(t, store, 1)
	report := last.streaming(run)
	equal(t, fmt.Sprint(report.Status, report.EventsDelivered, report.EventsPending), fmt.Sprint("delivered", len(in.events(run)), 0))
	return in.events(run)
}

// interrupted returns a run that was cut off in mid-message, and then cancelled
// by the process that is returned, which did not observe it.
func interrupted(t *testing.T, store thread.Store, in *inbox) (*process, *freshet.Run) {
	first := newProcess(t, store, talker(words(20), 100*time.Millisecond), in, webhook.Options{})
	first.start(freshet.Input{Thread: "t", RunID: "r"})
	time.Sleep(1500 * time.Millisecond)
	first.stop()
	next := newProcess(t, store, talker("Hello.", 0), in, webhook.Options{})
	run, err := next.rt.Threads(nil).Run(t.Context(), "t", "r")
	must(t, err)
	must(t, run.Cancel(t.Context()))
	return next, run
}

func TestARunIsCompletedBeforeTheNextWithItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, store := newInbox(t), thread.NewMemory(nil)
		p, _ := interrupted(t, store, in)
		got := types(in.events(p.run(freshet.Input{Thread: "t", RunID: "r"})))
		if !strings.Contains(got, "TEXT_MESSAGE_END freshet.discard RUN_FINISHED RUN_STARTED TEXT_MESSAGE_START") {
			t.Error(got)
		}
		wantTidy(t, store, 1)
	})
}

func TestARunThatItsStoreForgotStillEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, store := newInbox(t), thread.NewNone()
		p, run := interrupted(t, store, in)
		must(t, webhook.Sweep(t.Context(), p.rt))
		synctest.Wait()
		events := in.events(run)
		equal(t, events[len(events)-1].Code, "unavailable")
		wantTidy(t, store, 0)
	})
}

func TestACallThatWasCutOffIsDiscardedAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, memory, ending := newInbox(t), thread.NewMemory(nil), make(chan struct{})
		reply := mock.Reply{Text: "Let me see.", Finish: llm.FinishLength, Wait: ending}.AndCall("count", `{"by":`)
		store, dead := killableStore(memory)
		agent := freshet.Agent{Model: mock.New(t, mock.Chat, reply).Model()}
		run := newProcess(t, store, agent, in, webhook.Options{}).start(freshet.Input{})
		time.Sleep(2 * time.Second)
		dead.Store(true)
		close(ending)
		newProcess(t, memory, agent, in, webhook.Options{}).sweep()
		time.Sleep(2 * time.Minute)
		wantWhole(t, in, run)
		if got := types(in.events(run)); !strings.HasSuffix(got, "TOOL_CALL_END freshet.discard RUN_ERROR") {
			t.Error(got)
		}
	})
}

// counter calls a tool that adds one to the state, and then takes its time.
func counter() freshet.Agent {
	count := tool.Tool{Name: "count", Run: func(_ context.Context, call tool.Call) (string, error) {
		return "counted", call.UpdateState(func(state map[string]any) error {
			n, _ := state["count"].(float64)
			state["count"] = n + 1
			return nil
		})
	}}
	return freshet.Agent{Tools: []tool.Tool{count}, Model: freshettest.NewModelFunc(func(req *llm.Request) freshettest.Reply {
		switch last := req.Messages[len(req.Messages)-1]; last.Text() {
		case "counted":
			return freshettest.Reply{Text: "All done.", Delay: time.Second}
		case "Ask me.":
			return freshettest.Reply{Calls: []llm.ToolCall{{Name: "ask", Arguments: "{}"}}}
		}
		return freshettest.Reply{Text: "Let me count.", Delay: time.Second, Calls: []llm.ToolCall{{Name: "count", Arguments: "{}"}}}
	})}
}

func TestStateDeltasHaveTheirSnapshotAfterACrash(t *testing.T) {
	for name, diesAfter := range map[string]time.Duration{"resumed": time.Millisecond, "ended": 30 * time.Second} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in, store, opts := newInbox(t), thread.NewMemory(nil), webhook.Options{Events: []webhook.Group{webhook.State}}
				newProcess(t, store, counter(), in, opts).run(freshet.Input{Thread: "t", State: []byte(`{"name":"Ann"}`)})
				dying := newProcess(t, &troubledStore{store, func(func() error) error { return errKilled }}, counter(), in, opts)
				run := dying.start(freshet.Input{Thread: "t"})
				time.Sleep(diesAfter)
				dying.stop()

				next := newProcess(t, store, counter(), in, opts)
				_, err := next.rt.Recover(t.Context())
				must(t, err)
				next.sweep()
				time.Sleep(time.Minute)
				events := in.events(run)
				equal(t, types(events), "STATE_SNAPSHOT STATE_DELTA")
				var state map[string]any
				must(t, json.Unmarshal(events[0].Snapshot, &state))
				equal(t, fmt.Sprint(state), "map[count:1 name:Ann]")
			})
		})
	}
}

func TestResultsThatACallerBroughtLeaveNoGapAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, memory := newInbox(t), thread.NewMemory(nil)
		store, dead := killableStore(memory)
		opts := webhook.Options{Events: allGroups, BatchTimeout: 100 * time.Millisecond}
		p := newProcess(t, store, counter(), in, opts)
		asked, err := p.run(freshet.Input{Thread: "t", Prompt: "Ask me.", Tools: []agui.Tool{{Name: "ask"}}}).Wait(t.Context())
		must(t, err)
		run := p.start(freshet.Input{Thread: "t", ToolResults: []freshet.ToolResult{{ID: asked.PendingToolCalls[0].ID, Content: "Yes."}}})
		time.Sleep(500 * time.Millisecond)
		dead.Store(true)
		newProcess(t, memory, counter(), in, opts).sweep()
		time.Sleep(2 * time.Minute)

		replay, err := run.Replay(t.Context())
		must(t, err)
		events := in.events(run)
		equal(t, events[1].Content.String(), "Yes.")
		equal(t, story(t, slices.Delete(events, 1, 2)), story(t, replay))
	})
}

// killableStore returns a troubledStore whose writes fail once dead is set.
func killableStore(memory thread.Store) (store *troubledStore, dead *atomic.Bool) {
	dead = new(atomic.Bool)
	return &troubledStore{memory, func(land func() error) error {
		if dead.Load() {
			return errKilled
		}
		return land()
	}}, dead
}
