package follow_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// A network carries messages between replicas, and loses some.
type network struct {
	mu          sync.Mutex
	loss        float64
	random      *rand.Rand
	subscribers map[*func([]byte)]string
	published   []string
}

func newNetwork(loss float64) *network {
	return &network{loss: loss, random: rand.New(rand.NewPCG(1, 2)), subscribers: map[*func([]byte)]string{}}
}

func (e *network) traffic() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(e.published, "\n")
}

// A link is one replica's connection to a store and a network. While it is held
// its calls wait and its messages are lost, and while it is down its calls fail.
type link struct {
	thread.Store
	*network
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
func replica(f *runtest.Fixture, e *network) (*freshet.Runtime, *link) {
	l := &link{Store: f.Store, network: e}
	return f.NewRuntime(l), l
}

// busy is an agent with reasoning, calls, a typed sub-agent and an attempt that
// fails, which answers alike however often it is interrupted.
func busy(t *testing.T) *runtest.Fixture {
	const delay = 300 * time.Millisecond
	f, child := runtest.New(t, mock.Responses), mock.New(t, mock.Chat)
	var failed atomic.Bool
	// Like some real servers, these number each turn's calls from zero.
	calls := func(namesAndArguments ...string) (calls []llm.ToolCall) {
		for pair := range slices.Chunk(namesAndArguments, 2) {
			calls = append(calls, llm.ToolCall{ID: fmt.Sprint("call_", len(calls)), Name: pair[0], Arguments: pair[1]})
		}
		return calls
	}
	f.Mock.Respond = func(r mock.Request) mock.Reply {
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
	f.Agent.Tools = []tool.Tool{runtest.Counter()}
	f.Agent.Agents = []*freshet.Agent{{Name: "child", Model: child.Model(), Signature: typed, Tools: []tool.Tool{runtest.Counter()}}}
	return f
}

// At every event of a run its owner goes, and a client joins from another
// replica. Another has been watching there from the start, and a third on the
// replica that takes over.
func TestWatchFromAnotherReplica(t *testing.T) {
	var sessions []aguicheck.Session
	var wants []*freshet.Thread
	for _, loss := range []float64{0, 0.3} {
		e := newNetwork(loss)
		for _, fate := range []string{"stays", "releases", "pauses"} {
			for at, reached := 0, true; reached; at++ {
				synctest.Test(t, func(t *testing.T) {
					f := busy(t)
					owner, connection := replica(f, e)
					successor, _ := replica(f, e)
					bystander, _ := replica(f, e)
					f.Runtime = owner
					f.Maintain(successor)
					run := f.Start(freshet.Input{Messages: []llm.Message{runtest.User("u", "Go")}, Tools: []agui.Tool{{Name: "confirm"}}})

					streams := make(chan []agui.Event, 3)
					watch := func(rt *freshet.Runtime) {
						again := f.Latest(rt)
						go func() { streams <- runtest.Collect(t, again) }()
					}
					watch(bystander)
					watch(successor)
					seen := 0
					for event := range run.Events(t.Context()) {
						seen++
						if seen > at || event.IsFinal() {
							reached = !event.IsFinal()
							break
						}
					}
					watch(bystander)
					synctest.Wait()
					switch fate {
					case "releases":
						runtest.Equal(t, owner.Shutdown(t.Context()), nil)
					case "pauses":
						defer connection.hold()()
					}

					for range cap(streams) {
						events := <-streams
						if final := events[len(events)-1]; final.Outcome == nil || len(final.Outcome.PendingToolCallIDs) != 1 {
							t.Fatalf("the owner %s at event %d, and a stream ended with %+v", fate, at, final)
						}
						f.Runtime = successor
						sessions, wants = append(sessions, aguicheck.Session{Streams: [][]agui.Event{events}}), append(wants, f.Thread())
					}
				})
			}
		}
		runtest.Lacks(t, e.traffic(), string(agui.MessagesSnapshot))
	}

	for i, client := range aguicheck.Replay(t, sessions) {
		runtest.Equal(t, runtest.Summarise(client.Messages), runtest.Summarise(wants[i].Messages))
		if t.Failed() {
			t.Fatalf("client %d of %d differs", i, len(sessions))
		}
	}
	t.Log(len(sessions), "streams")
}

func TestMessagesBetweenReplicas(t *testing.T) {
	setUp := func(t *testing.T) (f *runtest.Fixture, e *network, other *freshet.Runtime) {
		f, e = runtest.Echoing(t), newNetwork(0)
		f.Runtime, _ = replica(f, e)
		other, _ = replica(f, e)
		return f, e, other
	}
	runtest.InBubble(t, "tokens come as they are written, and only for a watcher", func(t *testing.T) {
		f, e, other := setUp(t)
		f.Ask("an old secret", freshet.FinishStop)
		runtest.Equal(t, e.traffic(), "")

		run, began := f.Start(freshet.Input{Prompt: "one two three four"}), time.Now()
		var arrivals []string
		watched := f.Latest(other)
		for event := range watched.Events(t.Context()) {
			if event.IsDelta() {
				arrivals = append(arrivals, fmt.Sprint(event.Delta, time.Since(began).Truncate(100*time.Millisecond)))
			}
			if len(arrivals) == 2 {
				break
			}
		}
		runtest.Equal(t, arrivals, []string{"one 12s", "two 24s"})
		runtest.Wait(t, run, freshet.FinishStop)
		runtest.Lacks(t, e.traffic(), "three")
		runtest.Lacks(t, e.traffic(), "secret")
	})
	runtest.InBubble(t, "a long result is read from the log", func(t *testing.T) {
		f, e := runtest.New(t, mock.Chat, mock.Reply{Delay: time.Second}.AndCall("dump", `{}`), mock.Say("Done.")), newNetwork(0)
		f.Agent.Tools = []tool.Tool{runtest.Constant("dump", strings.Repeat("long ", 100_000))}
		f.Agent.Tools[0].MaxResultBytes = 1 << 20
		f.Runtime, _ = replica(f, e)
		other, _ := replica(f, e)
		f.Start(freshet.Input{Prompt: "Go"})
		f.Judge(runtest.Collect(t, f.Latest(other)))
		runtest.Lacks(t, e.traffic(), "long long")
	})
	runtest.InBubble(t, "cancel", func(t *testing.T) {
		f, _, other := setUp(t)
		run := f.Start(freshet.Input{Prompt: "one"})
		time.Sleep(10 * time.Millisecond)
		runtest.Equal(t, f.Latest(other).Cancel(t.Context()), nil)
		runtest.Equal(t, runtest.Wait(t, run, freshet.FinishCancelled).ExecutionTime, 10)
	})
	runtest.InBubble(t, "release", func(t *testing.T) {
		f, _, other := setUp(t)
		f.Maintain(other)
		f.Start(freshet.Input{Prompt: "one"})
		time.Sleep(10 * time.Millisecond)
		runtest.Equal(t, f.Runtime.Shutdown(t.Context()), nil)
		runtest.Equal(t, runtest.Wait(t, f.Latest(other), freshet.FinishStop).ExecutionTime, 12010)
	})
	runtest.InBubble(t, "a watcher keeps an attended run going", func(t *testing.T) {
		f, _, other := setUp(t)
		run := f.Start(freshet.Input{Prompt: "one two three four five", Attended: true})
		for range run.Events(t.Context()) {
			break
		}
		watched := f.Latest(other)
		for event := range watched.Events(t.Context()) {
			if event.Delta == "two " {
				break
			}
		}
		runtest.Equal(t, runtest.Wait(t, run, freshet.FinishCancelled).ExecutionTime/1000, 24+15)
	})
}

func TestOutageCostsNoRunItsOwnerNorItsWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, e := runtest.Echoing(t), newNetwork(1)
		owner, first := replica(f, e)
		other, second := replica(f, e)
		f.Runtime = owner
		f.Maintain(other)
		run := f.Start(freshet.Input{Prompt: "one two three"})
		streams, watched := make(chan []agui.Event), f.Latest(other)
		go func() { streams <- runtest.Collect(t, watched) }()

		// The last heartbeat is at 10 s, and has expired when the store is back.
		time.Sleep(11500 * time.Millisecond)
		first.down.Store(true)
		second.down.Store(true)
		time.Sleep(9 * time.Second)
		first.down.Store(false)
		second.down.Store(false)
		runtest.Equal(t, runtest.Wait(t, run, freshet.FinishStop).ExecutionTime, 36000)
		f.Judge(<-streams)
	})
}
