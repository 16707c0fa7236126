package freshet_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/tool"
)

// worker returns an agent that makes the calls of first, and then reports their
// results. Its replies follow from its requests, so a crash does not confuse it.
func worker(t *testing.T, name string, first mock.Reply) *freshet.Agent {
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

const crewAnswer = "lead(note done, left(deep(dig done, pay done)), right(look done))"

// threeLevels returns a crew with parallel children and a grandchild.
func threeLevels(t *testing.T, calls *ledger) (f *fixture, deep *freshet.Agent) {
	const task = `{"task":"Help"}`
	deep = worker(t, "deep", mock.Call("dig", `{}`).AndCall("pay", `{"sum":5}`))
	left, right := worker(t, "left", mock.Call("deep", task)), worker(t, "right", mock.Call("look", `{}`))
	f = newFixture(t, mock.Chat)
	f.agent = worker(t, "lead", mock.Call("note", `{}`).AndCall("left", task).AndCall("right", task))
	f.agent.Agents, left.Agents = []*freshet.Agent{left, right}, []*freshet.Agent{deep}
	f.agent.Tools, right.Tools, deep.Tools = []tool.Tool{calls.tool("note")}, []tool.Tool{calls.tool("look")}, []tool.Tool{calls.tool("dig"), calls.tool("pay")}
	f.rt = f.newRuntime(f.store)
	return f, deep
}

func TestThreeLevelCrew(t *testing.T) {
	f, _ := threeLevels(t, &ledger{})
	run := f.start(freshet.Input{Prompt: "Go"})
	events := collect(t, run)
	f.judge(events)
	result := wait(t, run, freshet.FinishStop)
	equal(t, result.Output, crewAnswer)
	equal(t, len(only(events, agui.SubagentStarted)), 3)
	equal(t, len(result.ModelCalls), 8)
	sum := 0
	for _, usage := range result.UsageByAgent {
		sum += usage.TotalTokens
	}
	equal(t, []int{len(result.UsageByAgent), sum}, []int{4, result.Usage.TotalTokens})

	// The client sends the sub-agents' messages back, and they are not taken.
	equal(t, len(only(f.send(f.copyOfThread(user("u2", "Again"))...), agui.MessagesSnapshot)), 0)
}

func TestSubagentFailureIsAToolError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mock.Chat, mock.Call("math_tutor", `{"task":"2+2"}`).AndCall("slow", `{"task":"Wait"}`), mock.Say("Sorry."))
		f.agent.Agents = []*freshet.Agent{
			{Name: "Math Tutor", Model: mock.New(t, mock.Chat, mock.Fail(401)).Model()},
			{Name: "slow", Timeout: time.Second, Model: mock.New(t, mock.Chat, mock.Reply{Text: "Hm", Stall: true}).Model()},
		}
		run := f.start(freshet.Input{Prompt: "Go"})
		events := collect(t, run)
		wait(t, run, freshet.FinishStop)
		equal(t, f.mock.LastRequest().Tools, []string{"mathTutor", "slow"})
		contains(t, f.mock.LastRequest().Transcript(), "401", "agent slow timed out after 1s")
		equal(t, len(only(events, agui.SubagentError)), 2)
		f.judge(events)
	})
}

func TestCancelDeadlineAndBudgetReachAGrandchild(t *testing.T) {
	for _, reason := range []freshet.FinishReason{freshet.FinishCancelled, freshet.FinishTimeout, freshet.FinishBudget} {
		inBubble(t, string(reason), func(t *testing.T) {
			f, deep := threeLevels(t, &ledger{})
			forever := mock.New(t, mock.Chat)
			forever.Respond = func(mock.Request) mock.Reply {
				return mock.Reply{Delay: time.Second, Usage: &llm.Usage{InputTokens: 10000}}.AndCall("dig", `{}`)
			}
			deep.Model, deep.MaxSteps, f.agent.Timeout = forever.Model(), 1000, time.Minute
			if reason == freshet.FinishBudget {
				f.agent.Budget.Tokens = 25000
			}
			run := f.start(freshet.Input{Prompt: "Go"})
			if synctest.Wait(); reason == freshet.FinishCancelled {
				equal(t, run.Cancel(t.Context()), nil)
			}
			f.judge(collect(t, run))
			if wait(t, run, reason); reason == freshet.FinishBudget {
				equal(t, len(forever.Requests()), 3)
			}
		})
	}
}

func TestCyclesAreRefused(t *testing.T) {
	f, deep := threeLevels(t, &ledger{})
	deep.Agents = []*freshet.Agent{f.agent}
	contains(t, f.agent.Validate().Error(), "lead calls left calls deep calls lead")
}

func typedFixture(t *testing.T, text string, replies ...mock.Reply) *fixture {
	f := newFixture(t, mock.Anthropic, replies...)
	var err error
	if f.agent.Signature, err = signature.Parse(text); err != nil {
		t.Fatal(err)
	}
	return f
}

// merged returns the fields of each version, as AxCrew's users put them together.
func merged(t *testing.T, run *freshet.Run) (versions []map[string]any) {
	for chunk, err := range run.Fields(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		for len(versions) <= chunk.Version {
			versions = append(versions, map[string]any{})
		}
		fields := versions[chunk.Version]
		for name, value := range chunk.Delta {
			switch old := fields[name].(type) {
			case string:
				value = old + value.(string)
			case []any:
				value = slices.Concat(old, value.([]any))
			}
			fields[name] = value
		}
	}
	return versions
}

func TestTypedFields(t *testing.T) {
	const triage = `complaint:string -> thoughts!:string, reply:string, score:number, tags:string[]`
	script := []mock.Reply{
		mock.Say("Let me ask.").AndCall("weather", `{"City":"Oslo"}`),
		mock.Say("Thoughts: secret\nReply: first try\nScore: abc\nTags: [\"x\"]"),
		mock.Say("Thoughts: secret\n**Reply:** second try\nScore: 3\nTags:\n- late\n- wet"),
	}
	f := typedFixture(t, triage, slices.Concat(script, script)...)
	f.agent.Tools, f.agent.Examples = []tool.Tool{weather}, []jsontext.Value{[]byte(`{"complaint":"Too dry","reply":"Sorry","score":1}`)}

	run := f.start(freshet.Input{Prompt: "It is late"})
	versions := merged(t, run)
	equal(t, len(versions), 2)
	equal(t, versions[0]["reply"], any("first try"))
	equal(t, versions[1], map[string]any{"reply": "second try", "score": 3.0, "tags": []any{"late", "wet"}})
	contains(t, f.mock.LastRequest().Transcript(), "user: Complaint: Too dry", "user: Complaint: It is late", "Score: abc", "Write the whole reply again")
	data, _ := json.Marshal(wait(t, run, freshet.FinishStop))
	contains(t, string(data), `"output":{"reply":"second try","score":3,"tags":["late","wet"]}`, `"retryCount":1`)
	lacks(t, string(data), "secret")
	equal(t, merged(t, run), versions[1:]) // a second reader gets it whole

	events := f.send(f.copyOfThread(user("u2", `{"complaint":"Still late"}`))...)
	contains(t, f.mock.LastRequest().Transcript(), "user: Complaint: Still late")
	equal(t, string(events[len(events)-1].Result), `{"reply":"second try","score":3,"tags":["late","wet"]}`)
	equal(t, len(only(events, agui.MessagesSnapshot)), 1) // for the retry, not for drift
	data, _ = json.Marshal(events)
	lacks(t, string(data), "secret")
	lacks(t, string(data), "Let me ask")
	f.judge(events)
}

func TestFieldsBeforeACallAreWithdrawn(t *testing.T) {
	script := []mock.Reply{mock.Say("Answer: let me ask").AndCall("weather", `{"City":"Oslo"}`), mock.Say("Answer: wet")}
	f := typedFixture(t, `question:string -> answer:string`, slices.Concat(script, script)...)
	f.agent.Tools = []tool.Tool{weather}
	equal(t, merged(t, f.start(freshet.Input{Prompt: "Weather?"}))[1], map[string]any{"answer": "wet"})
	f.judge(collect(t, f.start(freshet.Input{Prompt: "Weather?"})))
}

func TestValidationGivesUp(t *testing.T) {
	f := typedFixture(t, `first:number, second:number -> sum:number`)
	f.mock.Respond = func(mock.Request) mock.Reply { return mock.Say("Sum: many") }
	for _, in := range []freshet.Input{{Prompt: "Add"}, {Fields: map[string]any{"first": 1}}, {Fields: map[string]any{"first": 1, "second": "x"}}} {
		if _, err := f.try(in); !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("%+v: %v", in, err)
		}
	}
	result := wait(t, f.start(freshet.Input{Fields: map[string]any{"first": 1, "second": 2}}), freshet.FinishError)
	contains(t, result.Error, "does not fit the signature", `"sum" must be a number`)
	lacks(t, result.Error, "Write the whole") // that is for the model
	equal(t, len(result.ModelCalls), 4)
	contains(t, string(result.InputFields), `"second":2`)
}

func TestACutOffAnswerIsKeptWithOrWithoutItsLabel(t *testing.T) {
	for _, text := range []string{"Answer: It is cut o", "It is cut o"} {
		f := typedFixture(t, `question -> answer`, mock.Reply{Text: text, Finish: llm.FinishLength})
		equal(t, wait(t, f.start(freshet.Input{Prompt: "Why?"}), freshet.FinishLength).Output, `{"answer":"It is cut o"}`)
	}
}

func TestSubagentInputFollowsItsSignature(t *testing.T) {
	child := typedFixture(t, `question, hint? -> answer`, mock.Say("Answer: 4"))
	child.agent.Name = "child"
	f := newFixture(t, mock.Chat, mock.Call("child", `{"hint":"x"}`), mock.Call("child", `{"question":"2+2","hint":null}`), mock.Say("Four."))
	f.agent.Agents = []*freshet.Agent{child.agent}
	f.ask("Add", freshet.FinishStop)
	contains(t, f.mock.LastRequest().Transcript(), "invalid arguments, so child was not run", "question is missing", "tool: Answer: 4")
}

func TestTypedSubagentAndGoStructs(t *testing.T) {
	type question struct {
		City string `json:"city"`
	}
	type forecast struct {
		Degrees int `json:"degrees"`
	}
	typed, err := signature.For[question, forecast]()
	equal(t, err, nil)
	child := mock.New(t, mock.Gemini, mock.Say("Degrees: 4"))
	f := newFixture(t, mock.Chat, mock.Call("station", `{"city":"Oslo"}`), mock.Say("Degrees: 5"))
	f.agent.Signature, f.agent.Agents = typed, []*freshet.Agent{{Name: "station", Model: child.Model(), Signature: typed}}

	run := f.start(freshet.Input{Fields: question{"Oslo"}})
	f.judge(collect(t, run))
	got, err := freshet.Output[forecast](t.Context(), run)
	equal(t, fmt.Sprint(got, err), "{5} <nil>")
	equal(t, child.LastRequest().Last().Text, "City: Oslo")
	equal(t, f.mock.LastRequest().Last().Text, "Degrees: 4")
}

func TestPlainFields(t *testing.T) {
	f := newFixture(t, mock.Chat, mock.Say("One moment.").AndCall("weather", `{"City":"Oslo"}`), mock.Say("It is wet."))
	f.agent.Tools = []tool.Tool{weather}
	equal(t, merged(t, f.start(freshet.Input{Prompt: "Hi"})), []map[string]any{{"output": "One moment."}, {"output": "It is wet."}})
}

func counter() tool.Tool {
	return fn("count", func(_ context.Context, call tool.Call) (string, error) {
		call.Progress(tool.Progress{Message: "counting"})
		return "counted", call.UpdateState(func(state map[string]any) error {
			n, _ := state["n"].(float64)
			state["n"], state["a/b~"] = n+1, []any{nil, "<count>"}
			return nil
		})
	})
}

func TestSharedState(t *testing.T) {
	var many mock.Reply
	for range 20 {
		many = many.AndCall("count", `{}`)
	}
	f := newFixture(t, mock.Chat, many.AndCall("child", `{"task":"Count"}`), mock.Say("Done."))
	child := worker(t, "child", mock.Call("count", `{}`))
	f.agent.Tools, child.Tools, f.agent.Agents = []tool.Tool{counter()}, []tool.Tool{counter()}, []*freshet.Agent{child}
	state := func() (state map[string]any) {
		equal(t, json.Unmarshal(f.thread().State, &state), nil)
		return state
	}

	events := collect(t, f.start(freshet.Input{Messages: []llm.Message{user("u1", "Count")}, State: []byte(`{"n":100,"theme":"dark"}`)}))
	want := map[string]any{"n": 121.0, "theme": "dark", "a/b~": []any{nil, "<count>"}}
	equal(t, state(), want)
	equal(t, len(only(events, agui.ActivitySnapshot)), 21)
	if aguicheck.Available() {
		equal(t, aguicheck.Recorded(t, events, nil).State, any(want))
	}

	// A client's copy neither erases nor overrules it, and compaction keeps it.
	f.mock.Respond = func(mock.Request) mock.Reply { return mock.Say(strings.Repeat("word ", 200)) }
	f.agent.Memory.MaxContextTokens = 1000
	for _, held := range slices.Repeat([]string{`{}`, `{"n":0}`, `null`}, 3) {
		events = collect(t, f.start(freshet.Input{Messages: []llm.Message{user("", "Hi")}, State: []byte(held)}))
		contains(t, string(only(events, agui.StateSnapshot)[0].Snapshot), `"n":121`)
	}
	wait(t, f.start(freshet.Input{Prompt: "Hi", State: []byte(`{"theme":"light"}`)}), freshet.FinishStop)
	want["theme"] = "light"
	equal(t, state(), want)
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
		f := newFixture(t, mock.Chat, mock.Call("set", `{}`), mock.Say("Done."))
		var last any
		f.agent.Tools = []tool.Tool{fn("set", func(_ context.Context, call tool.Call) (string, error) {
			for range 4 {
				last = value(3)
				equal(t, call.UpdateState(func(state map[string]any) error { state["k"] = last; return nil }), nil)
			}
			return "", nil
		})}
		f.ask("Go", freshet.FinishStop)
		got, _ := json.Marshal(map[string]any{"k": last})
		want, stored := jsontext.Value(got), f.thread().State
		for _, v := range []*jsontext.Value{&want, &stored} {
			equal(t, v.Canonicalize(jsontext.CanonicalizeRawInts(false)), nil)
		}
		equal(t, string(stored), string(want))
	}
}
