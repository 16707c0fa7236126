package journal_test

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

func TestSharedState(t *testing.T) {
	var many mock.Reply
	for range 20 {
		many = many.AndCall("count", `{}`)
	}
	f := runtest.New(t, mock.Chat, many.AndCall("child", `{"task":"Count"}`), mock.Say("Done."))
	child := runtest.Worker(t, "child", mock.Call("count", `{}`))
	f.Agent.Tools, child.Tools, f.Agent.Agents = []tool.Tool{runtest.Counter()}, []tool.Tool{runtest.Counter()}, []*freshet.Agent{child}
	state := func() (state map[string]any) {
		runtest.Equal(t, json.Unmarshal(f.Thread().State, &state), nil)
		return state
	}

	events := runtest.Collect(t, f.Start(freshet.Input{Messages: []llm.Message{runtest.User("u1", "Count")}, State: []byte(`{"n":100,"theme":"dark"}`)}))
	want := map[string]any{"n": 121.0, "theme": "dark", "a/b~": []any{nil, "<count>"}}
	runtest.Equal(t, state(), want)
	runtest.Equal(t, len(runtest.Only(events, agui.ActivitySnapshot)), 21)
	if aguicheck.Available() {
		runtest.Equal(t, aguicheck.Recorded(t, events, nil).State, any(want))
	}

	// A client's copy neither erases nor overrules it, and compaction keeps it.
	f.Mock.Respond = func(mock.Request) mock.Reply { return mock.Say(strings.Repeat("word ", 200)) }
	f.Agent.Memory.MaxContextTokens = 1000
	for _, held := range slices.Repeat([]string{`{}`, `{"n":0}`, `null`}, 3) {
		events = runtest.Collect(t, f.Start(freshet.Input{Messages: []llm.Message{runtest.User("", "Hi")}, State: []byte(held)}))
		runtest.Contains(t, string(runtest.Only(events, agui.StateSnapshot)[0].Snapshot), `"n":121`)
	}
	runtest.Wait(t, f.Start(freshet.Input{Prompt: "Hi", State: []byte(`{"theme":"light"}`)}), freshet.FinishStop)
	want["theme"] = "light"
	runtest.Equal(t, state(), want)
}

// Whatever a tool makes of the state is what the log gives back.
func TestAnyStateIsStoredExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var value func(depth int) any
	value = func(depth int) any {
		object, list := map[string]any{}, []any{}
		for n := random.IntN(4); depth > 0 && n > 0; n-- {
			object[[]string{"", "a", "0", "-", "~1", "/"}[random.IntN(6)]], list = value(depth-1), append(list, value(depth-1))
		}
		return []any{object, object, object, list, list, nil, "a<", true, 1.5, int64(1234567890123456789)}[random.IntN(10)]
	}
	for range 200 {
		f := runtest.New(t, mock.Chat, mock.Call("set", `{}`), mock.Say("Done."))
		var last any
		f.Agent.Tools = []tool.Tool{runtest.Tool("set", func(_ context.Context, call tool.Call) (string, error) {
			for range 4 {
				last = value(3)
				runtest.Equal(t, call.UpdateState(func(state map[string]any) error { state["k"] = last; return nil }), nil)
			}
			return "", nil
		})}
		f.Ask("Go", freshet.FinishStop)
		got, _ := json.Marshal(map[string]any{"k": last})
		want, stored := jsontext.Value(got), f.Thread().State
		for _, v := range []*jsontext.Value{&want, &stored} {
			runtest.Equal(t, v.Canonicalize(jsontext.CanonicalizeRawInts(false)), nil)
		}
		runtest.Equal(t, string(stored), string(want))
	}
}
