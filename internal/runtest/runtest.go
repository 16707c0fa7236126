// Package runtest lets the tests of any package run agents through the public API.
package runtest

import (
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// Quiet is a logger that writes nothing.
var Quiet = slog.New(slog.DiscardHandler)

// A Fixture is an agent on a strict mock provider, with a runtime. Its runs go
// to thread "t" unless they say otherwise.
type Fixture struct {
	T       *testing.T
	Mock    *mock.Server
	Agent   *freshet.Agent
	Store   thread.Store
	Runtime *freshet.Runtime
}

// New returns a fixture whose provider gives the replies in order.
func New(t *testing.T, target mock.Target, replies ...mock.Reply) *Fixture {
	f := &Fixture{T: t, Mock: mock.New(t, target, replies...), Store: thread.NewMemory(nil)}
	f.Agent = &freshet.Agent{Name: "guide", Model: f.Mock.Model()}
	f.Runtime = f.NewRuntime(f.Store)
	return f
}

// NewRuntime returns a runtime that knows the agent, as another process would.
func (f *Fixture) NewRuntime(store thread.Store) *freshet.Runtime {
	return freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{f.Agent}, Logger: Quiet})
}

// InBubble runs a test on a fake clock.
func InBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// Try starts a run that may be refused.
func (f *Fixture) Try(in freshet.Input) (*freshet.Run, error) {
	if in.Thread == "" {
		in.Thread = "t"
	}
	return f.Runtime.Start(f.T.Context(), f.Agent, in)
}

// Start starts a run that must be accepted.
func (f *Fixture) Start(in freshet.Input) *freshet.Run {
	f.T.Helper()
	run, err := f.Try(in)
	if err != nil {
		f.T.Fatal(err)
	}
	return run
}

// Ask runs a prompt, which must end for the given reason.
func (f *Fixture) Ask(prompt string, want freshet.FinishReason) *freshet.Result {
	f.T.Helper()
	return Wait(f.T, f.Start(freshet.Input{Prompt: prompt}), want)
}

// GoesOn checks that the provider takes the thread's next turn.
func (f *Fixture) GoesOn() mock.Request {
	f.T.Helper()
	f.Mock.Add(mock.Say("Still here."))
	Equal(f.T, f.Ask("Are you there?", freshet.FinishStop).Output, "Still here.")
	return f.Mock.LastRequest()
}

// Thread returns the stored thread.
func (f *Fixture) Thread() *freshet.Thread {
	f.T.Helper()
	whole, err := f.Runtime.Threads(nil).Get(f.T.Context(), "t")
	if err != nil {
		f.T.Fatal(err)
	}
	return whole
}

// CopyOfThread is what a client that has seen everything sends back.
func (f *Fixture) CopyOfThread(more ...llm.Message) []llm.Message {
	f.T.Helper()
	messages, err := transcript.FromAGUI(f.Thread().Messages)
	if err != nil {
		f.T.Fatal(err)
	}
	return append(messages, more...)
}

// Wait returns the result of a run, which must end for the given reason.
func Wait(t *testing.T, run *freshet.Run, want freshet.FinishReason) *freshet.Result {
	t.Helper()
	result, err := run.Wait(t.Context())
	if result == nil || result.FinishReason != want || result.Success != (err == nil) {
		t.Fatalf("the run ended with %+v (%v), want %s", result, err, want)
	}
	return result
}

// Collect returns the events of a run once it has ended.
func Collect(t *testing.T, run *freshet.Run) (events []agui.Event) {
	for event := range run.Events(t.Context()) {
		events = append(events, event)
	}
	return events
}

// Only returns the events of one type.
func Only(events []agui.Event, kind agui.EventType) []agui.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e agui.Event) bool { return e.Type != kind })
}

// Customs returns the custom events of one name.
func Customs(events []agui.Event, name string) []agui.Event {
	return slices.DeleteFunc(Only(events, agui.Custom), func(e agui.Event) bool { return e.Name != name })
}

// User returns a user's message.
func User(id, text string) llm.Message {
	m := llm.Text(llm.User, text)
	m.ID = id
	return m
}

// Approve approves the first interrupt of a result.
func Approve(result *freshet.Result) []agui.Resume {
	return []agui.Resume{freshet.Approve(result.Interrupts[0].ID, nil)}
}

// Send runs messages to a normal end, and returns the events.
func (f *Fixture) Send(messages ...llm.Message) []agui.Event {
	f.T.Helper()
	run := f.Start(freshet.Input{Messages: messages})
	events := Collect(f.T, run)
	Wait(f.T, run, freshet.FinishStop)
	return events
}

// Latest returns the run that a runtime finds in the thread.
func (f *Fixture) Latest(rt *freshet.Runtime) *freshet.Run {
	f.T.Helper()
	run, err := rt.Threads(nil).Run(f.T.Context(), "t", "")
	if err != nil {
		f.T.Fatal(err)
	}
	return run
}

// Maintain has a runtime recover runs until the test ends. It needs a fake clock.
func (f *Fixture) Maintain(rt *freshet.Runtime) {
	var group sync.WaitGroup
	group.Go(func() { rt.Maintain(f.T.Context()) })
	f.T.Cleanup(group.Wait)
	synctest.Wait()
}
