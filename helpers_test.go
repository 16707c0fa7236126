package freshet_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

var quiet = slog.New(slog.DiscardHandler)

// A fixture is an agent on a strict mock provider, with a runtime. Its runs go
// to thread "t" unless they say otherwise.
type fixture struct {
	t     *testing.T
	mock  *mock.Server
	agent *freshet.Agent
	store thread.Store
	rt    *freshet.Runtime
}

func newFixture(t *testing.T, target mock.Target, replies ...mock.Reply) *fixture {
	f := &fixture{t: t, mock: mock.New(t, target, replies...), store: thread.NewMemory(nil)}
	f.agent = &freshet.Agent{Name: "guide", Model: f.mock.Model()}
	f.rt = f.newRuntime(f.store)
	return f
}

func (f *fixture) newRuntime(store thread.Store) *freshet.Runtime {
	return freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{f.agent}, Logger: quiet})
}

// inBubble runs a test on a fake clock.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func (f *fixture) try(in freshet.Input) (*freshet.Run, error) {
	if in.Thread == "" {
		in.Thread = "t"
	}
	return f.rt.Start(f.t.Context(), f.agent, in)
}

func (f *fixture) start(in freshet.Input) *freshet.Run {
	f.t.Helper()
	run, err := f.try(in)
	if err != nil {
		f.t.Fatal(err)
	}
	return run
}

// ask runs a prompt, which must end for the given reason.
func (f *fixture) ask(prompt string, want freshet.FinishReason) *freshet.Result {
	f.t.Helper()
	return wait(f.t, f.start(freshet.Input{Prompt: prompt}), want)
}

// goesOn checks that the provider takes the thread's next turn.
func (f *fixture) goesOn() mock.Request {
	f.t.Helper()
	f.mock.Add(mock.Say("Still here."))
	equal(f.t, f.ask("Are you there?", freshet.FinishStop).Output, "Still here.")
	return f.mock.LastRequest()
}

func (f *fixture) thread() *freshet.Thread {
	f.t.Helper()
	whole, err := f.rt.Threads(nil).Get(f.t.Context(), "t")
	if err != nil {
		f.t.Fatal(err)
	}
	return whole
}

// copyOfThread is what a client that has seen everything sends back.
func (f *fixture) copyOfThread(more ...llm.Message) []llm.Message {
	f.t.Helper()
	messages, err := transcript.FromAGUI(f.thread().Messages)
	if err != nil {
		f.t.Fatal(err)
	}
	return append(messages, more...)
}

// judge has the real client read a run of the thread, starting with the messages
// that the run did not stream, and checks that it ends up with the thread.
func (f *fixture) judge(events []agui.Event) {
	f.t.Helper()
	if !aguicheck.Available() {
		return
	}
	stored := f.thread().Messages
	streamed := func(m agui.Message) bool {
		return slices.ContainsFunc(events, func(e agui.Event) bool {
			return e.MessageID == m.ID || e.Type == agui.ToolCallStart && e.ParentMessageID == m.ID
		})
	}
	held := slices.DeleteFunc(slices.Clone(stored), streamed)
	got := aguicheck.Recorded(f.t, events, map[string]any{"messages": held}).Messages
	equal(f.t, summarise(got), summarise(stored))
}

// summarise lists what messages show. Parallel sub-agents' come last, sorted,
// since a client has them in the order in which they began.
func summarise(messages []agui.Message) []string {
	var own, others []string
	for _, m := range messages {
		if m.Role == agui.RoleActivity || m.Content.String() == "" && m.ToolCalls == nil && m.Role != agui.RoleTool {
			continue
		}
		line, _ := json.Marshal(m)
		if m.SubagentRunID == "" {
			own = append(own, string(line))
		} else {
			others = append(others, string(line))
		}
	}
	slices.Sort(others)
	return append(own, others...)
}

func wait(t *testing.T, run *freshet.Run, want freshet.FinishReason) *freshet.Result {
	t.Helper()
	result, err := run.Wait(t.Context())
	if result == nil || result.FinishReason != want || result.Success != (err == nil) {
		t.Fatalf("the run ended with %+v (%v), want %s", result, err, want)
	}
	return result
}

func collect(t *testing.T, run *freshet.Run) (events []agui.Event) {
	for event := range run.Events(t.Context()) {
		events = append(events, event)
	}
	return events
}

func only(events []agui.Event, kind agui.EventType) []agui.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e agui.Event) bool { return e.Type != kind })
}

func customs(events []agui.Event, name string) []agui.Event {
	return slices.DeleteFunc(only(events, agui.Custom), func(e agui.Event) bool { return e.Name != name })
}

func user(id, text string) llm.Message {
	m := llm.Text(llm.User, text)
	m.ID = id
	return m
}

func fn(name string, run func(context.Context, tool.Call) (string, error)) tool.Tool {
	return tool.Tool{Name: name, Run: run}
}

func constant(name, result string) tool.Tool {
	return fn(name, func(context.Context, tool.Call) (string, error) { return result, nil })
}

// A ledger records the calls of its tools.
type ledger struct {
	mu    sync.Mutex
	calls map[string][]tool.Call
}

func (l *ledger) tool(name string) tool.Tool {
	return fn(name, func(_ context.Context, call tool.Call) (string, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.calls == nil {
			l.calls = map[string][]tool.Call{}
		}
		l.calls[name] = append(l.calls[name], call)
		return name + " done", nil
	})
}

func (l *ledger) of(name string) []tool.Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.calls[name])
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func contains(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%.200q is missing from:\n%.1500s", want, text)
		}
	}
}

func lacks(t testing.TB, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Errorf("%q should not be in:\n%s", unwanted, text)
	}
}
