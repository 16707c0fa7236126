package runtest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

// Worker returns an agent that makes the calls of first, and then reports their
// results. Its replies follow from its requests, so a crash does not confuse it.
func Worker(t *testing.T, name string, first mock.Reply) *freshet.Agent {
	server := mock.New(t, mock.Anthropic)
	server.Respond = func(r mock.Request) mock.Reply {
		if r.Last().Role == llm.User {
			first := first
			first.Reasoning, first.Text = "Who can help?", name+" is on it."
			return first
		}
		var results []string
		for _, m := range r.Messages[len(r.Messages)-len(first.Calls):] {
			results = append(results, m.Text)
		}
		return mock.Say(name + "(" + strings.Join(results, ", ") + ")")
	}
	return &freshet.Agent{Name: name, Model: server.Model()}
}

// CrewAnswer is the answer of [ThreeLevels].
const CrewAnswer = "lead(note done, left(deep(dig done, pay done)), right(look done))"

// ThreeLevels returns a crew with parallel children and a grandchild.
func ThreeLevels(t *testing.T, calls *Ledger) (f *Fixture, deep *freshet.Agent) {
	const task = `{"task":"Help"}`
	deep = Worker(t, "deep", mock.Call("dig", `{}`).AndCall("pay", `{"sum":5}`))
	left, right := Worker(t, "left", mock.Call("deep", task)), Worker(t, "right", mock.Call("look", `{}`))
	f = New(t, mock.Chat)
	f.Agent = Worker(t, "lead", mock.Call("note", `{}`).AndCall("left", task).AndCall("right", task))
	f.Agent.Agents, left.Agents = []*freshet.Agent{left, right}, []*freshet.Agent{deep}
	f.Agent.Tools, right.Tools, deep.Tools = []tool.Tool{calls.Tool("note")}, []tool.Tool{calls.Tool("look")}, []tool.Tool{calls.Tool("dig"), calls.Tool("pay")}
	f.Runtime = f.NewRuntime(f.Store)
	return f, deep
}

// Counter returns a tool that reports progress and adds one to "n" in the shared state.
func Counter() tool.Tool {
	return Tool("count", func(_ context.Context, call tool.Call) (string, error) {
		call.Progress(tool.Progress{Message: "counting"})
		return "counted", call.UpdateState(func(state map[string]any) error {
			n, _ := state["n"].(float64)
			state["n"], state["a/b~"] = n+1, []any{nil, "<count>"}
			return nil
		})
	})
}

// Tool returns a tool without parameters.
func Tool(name string, run func(context.Context, tool.Call) (string, error)) tool.Tool {
	return tool.Tool{Name: name, Run: run}
}

// Constant returns a tool that always gives the same result.
func Constant(name, result string) tool.Tool {
	return Tool(name, func(context.Context, tool.Call) (string, error) { return result, nil })
}

// A Ledger records the calls of its tools.
type Ledger struct {
	mu    sync.Mutex
	calls map[string][]tool.Call
}

// Tool returns a tool that records its calls.
func (l *Ledger) Tool(name string) tool.Tool {
	return Tool(name, func(_ context.Context, call tool.Call) (string, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.calls == nil {
			l.calls = map[string][]tool.Call{}
		}
		l.calls[name] = append(l.calls[name], call)
		return name + " done", nil
	})
}

// Of returns the calls of one tool.
func (l *Ledger) Of(name string) []tool.Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.calls[name])
}

// Weather is a tool for which it always rains.
var Weather = tool.Func("weather", "Weather in a city", func(_ context.Context, in struct{ City string }) (string, error) {
	return "rain in " + in.City, nil
})

// IsSummary reports whether a request asks for a summary.
func IsSummary(r mock.Request) bool { return strings.Contains(r.System, "Write a summary") }

// Chatty answers every turn, and numbers its summaries.
func Chatty(t *testing.T, memory freshet.Memory) (f *Fixture, summaries *[]mock.Request) {
	f, summaries = New(t, mock.Anthropic), new([]mock.Request)
	f.Agent.Memory = memory
	f.Mock.Respond = func(r mock.Request) mock.Reply {
		if IsSummary(r) {
			*summaries = append(*summaries, r)
			return mock.Say("Summary number " + strconv.Itoa(len(*summaries)) + ".")
		}
		return mock.Reply{Reasoning: "Hmm.", Text: "Noted."}
	}
	return f, summaries
}

// TurnText returns a prompt of about 100 tokens that holds fact i.
func TurnText(i int) string { return fmt.Sprintf("<fact %d>%s", i, strings.Repeat(" word", 80)) }

// Echoing is an agent that takes a while to repeat what it is told.
func Echoing(t *testing.T) *Fixture {
	f := New(t, mock.Chat)
	f.Agent.Model = freshettest.NewModelFunc(func(r *llm.Request) freshettest.Reply {
		return freshettest.Reply{Text: r.Messages[len(r.Messages)-1].Text(), Delay: 12 * time.Second}
	})
	return f
}
