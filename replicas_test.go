package freshet_test

import (
	"context"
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
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// An ether carries messages between replicas, and loses some.
type ether struct {
	mu          sync.Mutex
	loss        float64
	random      *rand.Rand
	subscribers map[*func([]byte)]string
	published   []string
}

func newEther(loss float64) *ether {
	return &ether{loss: loss, random: rand.New(rand.NewPCG(1, 2)), subscribers: map[*func([]byte)]string{}}
}

func (e *ether) traffic() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(e.published, "\n")
}

// A link is one replica's connection to a store and an ether. While it is held
// its calls wait and its messages are lost, and while it is down its calls fail.
type link struct {
	thread.Store
	*ether
	held atomic.Pointer[chan struct{}]
	down atomic.Bool
}

func (l *link) hold() (release func()) {
	held := make(chan struct{})
	l.held.Store(&held)
	return func() {
		l.held.Store(nil)
		close(held)
	}
}

func (l *link) reach() error {
	if held := l.held.Load(); held != nil {
		<-*held
	}
	if l.down.Load() {
		return errors.New("the store is down")
	}
	return nil
}

func (l *link) Append(ctx context.Context, id string, entry thread.Entry, head *thread.Head) error {
	if l.held.Load() != nil { // a writer holds a mutex, and waiting for one stops a fake clock
		return thread.ErrConflict
	}
	return l.Store.Append(ctx, id, entry, head)
}

func (l *link) Read(ctx context.Context, id string, before int64, limit int) ([]thread.Entry, error) {
	if l.down.Load() {
		return nil, l.reach()
	}
	return l.Store.Read(ctx, id, before, limit)
}

func (l *link) PutNote(ctx context.Context, note thread.Note) error {
	if err := l.reach(); err != nil {
		return err
	}
	return l.Store.PutNote(ctx, note)
}

func (l *link) Notes(ctx context.Context, prefix, after string, limit int) ([]thread.Note, error) {
	if err := l.reach(); err != nil {
		return nil, err
	}
	return l.Store.Notes(ctx, prefix, after, limit)
}

func (l *link) Publish(topic string, message []byte) {
	l.mu.Lock()
	l.published = append(l.published, string(message))
	var listeners []func([]byte)
	for hear, wanted := range l.subscribers {
		if wanted == topic && l.held.Load() == nil && l.random.Float64() >= l.loss {
			listeners = append(listeners, *hear)
		}
	}
	l.mu.Unlock()
	for _, hear := range listeners {
		hear(message)
	}
}

func (l *link) Subscribe(topic string, hear func([]byte)) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribers[&hear] = topic
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.subscribers, &hear)
	}
}

// replica returns another runtime on the fixture's store.
func (f *fixture) replica(e *ether, opts freshet.Options) (*freshet.Runtime, *link) {
	l := &link{Store: f.store, ether: e}
	opts.Store, opts.Agents, opts.Logger = l, []*freshet.Agent{f.agent}, quiet
	return freshet.New(&opts), l
}

func (f *fixture) sweep(rt *freshet.Runtime) {
	var group sync.WaitGroup
	group.Go(func() { rt.Maintain(f.t.Context()) })
	f.t.Cleanup(group.Wait)
	synctest.Wait()
}

// busy is an agent with reasoning, calls, a typed sub-agent and an attempt that
// fails, which answers alike however often it is interrupted.
func busy(t *testing.T) *fixture {
	const delay = 300 * time.Millisecond
	f, child := newFixture(t, mock.Responses), mock.New(t, mock.Chat)
	var failed atomic.Bool
	// Like some real servers, these number each turn's calls from zero.
	calls := func(namesAndArguments ...string) (calls []llm.ToolCall) {
		for pair := range slices.Chunk(namesAndArguments, 2) {
			calls = append(calls, llm.ToolCall{ID: fmt.Sprint("call_", len(calls)), Name: pair[0], Arguments: pair[1]})
		}
		return calls
	}
	f.mock.Respond = func(r mock.Request) mock.Reply {
		switch {
		case len(r.Messages) == 1:
			return mock.Reply{Reasoning: "I need both.", Text: "Let me check.", Delay: delay, Calls: calls("count", `{"step":1}`, "child", `{"question":"Why?"}`)}
		case !failed.Swap(true):
			return mock.Reply{Reasoning: "So then.", Text: "Half an", Cut: true, Delay: delay}
		}
		return mock.Reply{Text: "All done now.", Delay: delay, Calls: calls("confirm", `{"sure":true}`)}
	}
	child.Respond = func(r mock.Request) mock.Reply {
		if len(r.Messages) == 1 {
			return mock.Reply{Delay: delay, Calls: calls("count", `{"step":2}`)}
		}
		return mock.Reply{Delay: delay, Text: "Score: 3\nReply: Just because it is."}
	}
	typed, _ := signature.Parse(`question:string -> reply:string, score:number`)
	f.agent.Tools = []tool.Tool{counter()}
	f.agent.Agents = []*freshet.Agent{{Name: "child", Model: child.Model(), Signature: typed, Tools: []tool.Tool{counter()}}}
	return f
}

// At every event of a run its owner goes, and a client joins from another
// replica. Another has been watching there from the start, and a third on the
// replica that takes over.
func TestWatchFromAnotherReplica(t *testing.T) {
	var sessions []aguicheck.Session
	var wants []*freshet.Thread
	for _, loss := range []float64{0, 0.3} {
		e := newEther(loss)
		for _, fate := range []string{"stays", "releases", "pauses"} {
			for at, reached := 0, true; reached; at++ {
				synctest.Test(t, func(t *testing.T) {
					f := busy(t)
					owner, connection := f.replica(e, freshet.Options{})
					heir, _ := f.replica(e, freshet.Options{})
					bystander, _ := f.replica(e, freshet.Options{})
					f.rt = owner
					f.sweep(heir)
					run := f.start(freshet.Input{Messages: []llm.Message{user("u", "Go")}, Tools: []agui.Tool{{Name: "confirm"}}})

					streams := make(chan []agui.Event, 3)
					watch := func(rt *freshet.Runtime) {
						again := f.latest(rt)
						go func() { streams <- collect(t, again) }()
					}
					watch(bystander)
					watch(heir)
					seen := 0
					for event := range run.Events(t.Context()) {
						if seen++; seen > at || event.IsFinal() {
							reached = !event.IsFinal()
							break
						}
					}
					watch(bystander)
					switch synctest.Wait(); fate {
					case "releases":
						equal(t, owner.Shutdown(t.Context()), nil)
					case "pauses":
						defer connection.hold()()
					}

					for range cap(streams) {
						events := <-streams
						if final := events[len(events)-1]; final.Outcome == nil || len(final.Outcome.PendingToolCallIDs) != 1 {
							t.Fatalf("the owner %s at event %d, and a stream ended with %+v", fate, at, final)
						}
						f.rt = heir
						sessions, wants = append(sessions, aguicheck.Session{Streams: [][]agui.Event{events}}), append(wants, f.thread())
					}
				})
			}
		}
		lacks(t, e.traffic(), string(agui.MessagesSnapshot))
	}

	for i, client := range aguicheck.Replay(t, sessions) {
		if equal(t, summarise(client.Messages), summarise(wants[i].Messages)); t.Failed() {
			t.Fatalf("client %d of %d differs", i, len(sessions))
		}
	}
	t.Log(len(sessions), "streams")
}

func TestMessagesBetweenReplicas(t *testing.T) {
	setUp := func(t *testing.T) (f *fixture, e *ether, other *freshet.Runtime) {
		f, e = echoing(t), newEther(0)
		f.rt, _ = f.replica(e, freshet.Options{})
		other, _ = f.replica(e, freshet.Options{})
		return f, e, other
	}
	inBubble(t, "tokens come as they are written, and only for a watcher", func(t *testing.T) {
		f, e, other := setUp(t)
		f.ask("an old secret", freshet.FinishStop)
		equal(t, e.traffic(), "")

		run, began := f.start(freshet.Input{Prompt: "one two three four"}), time.Now()
		var arrivals []string
		watched := f.latest(other)
		for event := range watched.Events(t.Context()) {
			if event.IsDelta() {
				arrivals = append(arrivals, fmt.Sprint(event.Delta, time.Since(began).Truncate(100*time.Millisecond)))
			}
			if len(arrivals) == 2 {
				break
			}
		}
		equal(t, arrivals, []string{"one 12s", "two 24s"})
		wait(t, run, freshet.FinishStop)
		lacks(t, e.traffic(), "three")
		lacks(t, e.traffic(), "secret")
	})
	inBubble(t, "a long result is read from the log", func(t *testing.T) {
		f, e := newFixture(t, mock.Chat, mock.Reply{Delay: time.Second}.AndCall("dump", `{}`), mock.Say("Done.")), newEther(0)
		f.agent.Tools = []tool.Tool{constant("dump", strings.Repeat("long ", 100_000))}
		f.agent.Tools[0].MaxResultBytes = 1 << 20
		f.rt, _ = f.replica(e, freshet.Options{})
		other, _ := f.replica(e, freshet.Options{})
		f.start(freshet.Input{Prompt: "Go"})
		f.judge(collect(t, f.latest(other)))
		lacks(t, e.traffic(), "long long")
	})
	inBubble(t, "cancel", func(t *testing.T) {
		f, _, other := setUp(t)
		run := f.start(freshet.Input{Prompt: "one"})
		time.Sleep(10 * time.Millisecond)
		equal(t, f.latest(other).Cancel(t.Context()), nil)
		equal(t, wait(t, run, freshet.FinishCancelled).ExecutionTime, 10)
	})
	inBubble(t, "release", func(t *testing.T) {
		f, _, other := setUp(t)
		f.sweep(other)
		f.start(freshet.Input{Prompt: "one"})
		time.Sleep(10 * time.Millisecond)
		equal(t, f.rt.Shutdown(t.Context()), nil)
		equal(t, wait(t, f.latest(other), freshet.FinishStop).ExecutionTime, 12010)
	})
	inBubble(t, "a watcher keeps an attended run going", func(t *testing.T) {
		f, _, other := setUp(t)
		run := f.start(freshet.Input{Prompt: "one two three four five", Attended: true})
		for range run.Events(t.Context()) {
			break
		}
		watched := f.latest(other)
		for event := range watched.Events(t.Context()) {
			if event.Delta == "two " {
				break
			}
		}
		equal(t, wait(t, run, freshet.FinishCancelled).ExecutionTime/1000, 24+15)
	})
}

func TestOutageCostsNoRunItsOwnerNorItsWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, e := echoing(t), newEther(1)
		owner, first := f.replica(e, freshet.Options{})
		other, second := f.replica(e, freshet.Options{})
		f.rt = owner
		f.sweep(other)
		run := f.start(freshet.Input{Prompt: "one two three"})
		streams, watched := make(chan []agui.Event), f.latest(other)
		go func() { streams <- collect(t, watched) }()

		// The last heartbeat is at 10 s, and has lapsed when the store is back.
		time.Sleep(11500 * time.Millisecond)
		first.down.Store(true)
		second.down.Store(true)
		time.Sleep(9 * time.Second)
		first.down.Store(false)
		second.down.Store(false)
		equal(t, wait(t, run, freshet.FinishStop).ExecutionTime, 36000)
		f.judge(<-streams)
	})
}

// offers is a queue that only remembers.
type offers []string

func (o *offers) Offer(threadID string) { *o = append(*o, threadID) }

func TestQueue(t *testing.T) {
	queued := func(id string) freshet.Input {
		return freshet.Input{Thread: id, Prompt: id, Background: true, Queued: true, IdempotencyKey: id, User: map[string]string{"id": id[:1]}}
	}
	setUp := func(t *testing.T) (*fixture, *offers) {
		f, queue := echoing(t), &offers{}
		f.rt, _ = f.replica(newEther(0), freshet.Options{Queue: queue, MaxRuns: 3, MaxRunsPerUser: 2})
		return f, queue
	}
	refuses := func(f *fixture, in freshet.Input, want error) {
		f.t.Helper()
		if _, err := f.try(in); !errors.Is(err, want) {
			f.t.Errorf("got %v, want %v", err, want)
		}
	}
	inBubble(t, "another claims", func(t *testing.T) {
		f, queue := setUp(t)
		run := f.start(queued("t"))
		equal(t, f.start(queued("t")).ID, run.ID)
		equal(t, *queue, offers{"t"})
		streams := make(chan []agui.Event)
		go func() { streams <- collect(t, run) }()
		time.Sleep(time.Minute)

		for _, want := range []bool{true, false} {
			claimed, err := f.newRuntime(f.store).Claim(t.Context(), "t")
			equal(t, fmt.Sprint(claimed != nil, err), fmt.Sprint(want, nil))
		}
		equal(t, wait(t, run, freshet.FinishStop).ExecutionTime, 72000)
		f.judge(<-streams)
	})
	inBubble(t, "lost offers are found, in order and as there is room", func(t *testing.T) {
		f, _ := setUp(t)
		var runs []*freshet.Run
		for _, id := range []string{"a1", "a2", "b1"} {
			runs = append(runs, f.start(queued(id)))
			time.Sleep(time.Millisecond)
		}
		refuses(f, queued("a3"), freshet.ErrTooManyRuns)
		refuses(f, queued("c1"), freshet.ErrFull)

		small, _ := f.replica(newEther(0), freshet.Options{MaxRuns: 1})
		f.sweep(small)
		if _, err := small.Claim(t.Context(), "b1"); !errors.Is(err, freshet.ErrFull) {
			t.Errorf("got %v", err)
		}
		var took []int64
		for _, run := range runs {
			took = append(took, wait(t, run, freshet.FinishStop).ExecutionTime/100)
		}
		equal(t, took, []int64{120, 240, 360})
		equal(t, f.start(queued("a3")).Cancel(t.Context()), nil)
	})
	inBubble(t, "what needs this process stays here", func(t *testing.T) {
		f, queue := setUp(t)
		f.agent.Tools = []tool.Tool{constant("look", "")}
		f.agent.Tools[0].ForwardHeaders = []string{"X-Token"}
		withToken, transient := queued("a"), queued("b")
		withToken.Header, transient.Terms.Transient = http.Header{"X-Token": {"secret"}}, true
		runs := []*freshet.Run{f.start(withToken), f.start(transient)}
		f.agent = new(*f.agent)
		runs = append(runs, f.start(queued("c")))
		refuses(f, queued("d"), freshet.ErrFull)
		for _, run := range runs {
			wait(t, run, freshet.FinishStop)
		}
		equal(t, len(*queue), 0)
	})
}
