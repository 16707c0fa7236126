package freshet_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

var weather = tool.Func("weather", "Weather in a city", func(_ context.Context, in struct{ City string }) (string, error) {
	return "rain in " + in.City, nil
})

func TestToolRoundTripOnEveryWire(t *testing.T) {
	for _, target := range mock.Wires {
		inBubble(t, target.String(), func(t *testing.T) {
			// Text that comes first must not hide the call.
			first := mock.Reply{Reasoning: "I need the weather.", Text: "Let me check."}.AndCall("weather", `{"City":"Oslo"}`)
			f := newFixture(t, target, first, mock.Say("Take an umbrella."))
			f.agent.System, f.agent.Tools = "Be brief.", []tool.Tool{weather}

			run := f.start(freshet.Input{Prompt: "Umbrella in Oslo?"})
			f.judge(collect(t, run))
			result := wait(t, run, freshet.FinishStop)
			equal(t, result.Output, "Take an umbrella.")
			equal(t, result.Input, "Umbrella in Oslo?")
			equal(t, result.Reasoning, "I need the weather.")
			equal(t, result.Tools, []freshet.ToolInfo{{Name: "weather", Description: "Weather in a city"}})
			var steps []string
			for _, step := range result.IntermediateSteps {
				steps = append(steps, step.Type)
			}
			equal(t, steps, []string{"reasoning", "text", "tool"})
			equal(t, result.IntermediateSteps[2].ToolResult, "rain in Oslo")
			requests := f.mock.Requests()
			equal(t, result.Usage.InputTokens, requests[0].Tokens+requests[1].Tokens)

			// A later process replays the native call, its result and its signature.
			f.rt = f.newRuntime(f.store)
			next := f.goesOn()
			equal(t, next.System, "Be brief.")
			contains(t, next.Transcript(), `weather({"City":"Oslo"})`, "tool: rain in Oslo", "assistant: Take an umbrella.")
			equal(t, next.Messages[1].Signed, target != mock.Chat)
		})
	}
}

func TestThreadMovesBetweenProviders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := thread.NewMemory(nil)
		for _, target := range append(mock.All, mock.Wires...) {
			f := newFixture(t, target, mock.Reply{Reasoning: "Hmm."}.AndCall("weather", `{"City":"Oslo"}`).AndCall("weather", `{"City":"Rome"}`), mock.Say("Wet."))
			f.agent.Tools, f.agent.Store = []tool.Tool{weather}, store
			equal(t, f.ask("Weather?", freshet.FinishStop).ToolsExecuted, 2)
		}
	})
}

func TestCallsRunInParallelAndAnswerInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reply mock.Reply
		for _, seconds := range []string{"3", "1", "2", "1"} {
			reply = reply.AndCall("nap", `{"Seconds":`+seconds+`}`)
		}
		f := newFixture(t, mock.Anthropic, reply, mock.Say("Rested."))
		var running, most atomic.Int32
		f.agent.MaxParallelTools = 3
		f.agent.Tools = []tool.Tool{tool.Func("nap", "", func(_ context.Context, in struct{ Seconds int }) (int, error) {
			if n := running.Add(1); n == 3 {
				most.Store(n)
			} else if n > 3 {
				t.Errorf("%d calls at once", n)
			}
			defer running.Add(-1)
			time.Sleep(time.Duration(in.Seconds) * time.Second)
			return in.Seconds, nil
		})}
		equal(t, f.ask("Rest", freshet.FinishStop).ExecutionTime, 3000)
		equal(t, most.Load(), 3)
		contains(t, f.mock.LastRequest().Transcript(), "tool: 3\ntool: 1\ntool: 2\ntool: 1")
	})
}

func TestBadCallsBecomeErrorsForTheModel(t *testing.T) {
	tests := map[string]struct {
		name, arguments string
		want            []string
	}{
		"failing":     {"fails", `{}`, []string{"Error: no luck"}},
		"panicking":   {"panics", `{}`, []string{"panicked: boom"}},
		"exiting":     {"exits", `{}`, []string{"without a result"}},
		"hanging":     {"hangs", `{}`, []string{"timed out after 1s", "unknown"}},
		"unknown":     {"wether", `{}`, []string{`no tool named "wether"`, "weather, fails"}},
		"malformed":   {"weather", `{"City": "Par`, []string{"not a valid JSON object"}},
		"not object":  {"weather", `["Paris"]`, []string{"not a valid JSON object"}},
		"wrong type":  {"weather", `{"City": [7]}`, []string{"invalid arguments", "City"}},
		"missing key": {"weather", `{}`, []string{"invalid arguments", "City"}},
	}
	for name, test := range tests {
		inBubble(t, name, func(t *testing.T) {
			f := newFixture(t, mock.Anthropic, mock.Call(test.name, test.arguments), mock.Say("Sorry."))
			hangs := fn("hangs", func(context.Context, tool.Call) (string, error) { <-t.Context().Done(); return "late", nil })
			hangs.Timeout = time.Second
			f.agent.Tools = []tool.Tool{
				weather,
				fn("fails", func(context.Context, tool.Call) (string, error) { return "", errors.New("no luck") }),
				fn("panics", func(context.Context, tool.Call) (string, error) { panic("boom") }),
				fn("exits", func(context.Context, tool.Call) (string, error) { runtime.Goexit(); return "", nil }),
				hangs,
			}
			f.ask("Go", freshet.FinishStop)
			answer := f.mock.LastRequest().Last()
			equal(t, answer.IsError, true)
			contains(t, answer.Text, test.want...)
			f.goesOn()
		})
	}
}

func TestHugeResultIsCutBetweenCharacters(t *testing.T) {
	f := newFixture(t, mock.Chat, mock.Call("dump", `{}`), mock.Say("Long."))
	f.agent.Tools = []tool.Tool{constant("dump", strings.Repeat("東", 1<<20)+"\xff")}
	f.agent.Tools[0].MaxResultBytes = 1000
	text := f.ask("Dump", freshet.FinishStop).IntermediateSteps[0].ToolResult
	if len(text) > 1000 || len(text) < 900 || !utf8.ValidString(text) {
		t.Errorf("the result has %d bytes: %q", len(text), text)
	}
	contains(t, f.mock.LastRequest().Last().Text, "東\n[Truncated")
}

// However a run ends, its reason is its own, it keeps its text, the real client
// accepts its stream, and the thread goes on.
func TestEndings(t *testing.T) {
	tests := []struct {
		name    string
		replies []mock.Reply
		setUp   func(*freshet.Agent)
		cancel  bool
		reason  freshet.FinishReason
		output  string
		history string
	}{
		{name: "step limit", replies: []mock.Reply{mock.Say("One moment.").AndCall("weather", `{"City":"Oslo"}`)}, setUp: func(a *freshet.Agent) { a.MaxSteps = 1 },
			reason: freshet.FinishMaxSteps, output: "One moment.", history: "rain in Oslo"},
		{name: "length", replies: []mock.Reply{{Text: "It was a dark", Finish: llm.FinishLength}}, reason: freshet.FinishLength, output: "It was a dark"},
		{name: "length in a call", replies: []mock.Reply{mock.Reply{Text: "Now.", Finish: llm.FinishLength}.AndCall("weather", `{"City":"Os`)}, reason: freshet.FinishLength, output: "Now."},
		{name: "length in reasoning", replies: []mock.Reply{{Reasoning: "So", Finish: llm.FinishLength}}, reason: freshet.FinishLength},
		{name: "refusal", replies: []mock.Reply{{Text: "No.", Finish: llm.FinishContentFilter}}, reason: freshet.FinishContentFilter, output: "No."},
		{name: "no answer", replies: []mock.Reply{{}}, reason: freshet.FinishStop},
		{name: "bad key", replies: []mock.Reply{mock.Fail(401)}, reason: freshet.FinishError},
		{name: "cut off", replies: []mock.Reply{{Text: "Half of", Cut: true}}, setUp: func(a *freshet.Agent) { a.MaxRetries = -1 }, reason: freshet.FinishError, output: "Half of"},
		{name: "timeout in text", replies: []mock.Reply{{Text: "Half of", Stall: true}}, reason: freshet.FinishTimeout, output: "Half of"},
		{name: "timeout in a tool", replies: []mock.Reply{mock.Call("slow", `{}`)}, reason: freshet.FinishTimeout, history: "outcome is unknown"},
		{name: "cancel in text", replies: []mock.Reply{{Text: "Half of", Stall: true}}, cancel: true, reason: freshet.FinishCancelled, output: "Half of", history: "Half of"},
		{name: "cancel in a call", replies: []mock.Reply{mock.Reply{Stall: true}.AndCall("weather", `{"City":"Oslo"}`)}, cancel: true, reason: freshet.FinishCancelled},
		{name: "cancel in a tool", replies: []mock.Reply{mock.Call("slow", `{}`)}, cancel: true, reason: freshet.FinishCancelled, history: "cancelled"},
		{name: "budget", replies: []mock.Reply{mock.Call("weather", `{"City":"Oslo"}`)}, setUp: func(a *freshet.Agent) { a.Budget.Tokens = 1 }, reason: freshet.FinishBudget},
	}
	for _, test := range tests {
		for _, target := range mock.Wires {
			inBubble(t, test.name+"/"+target.Wire, func(t *testing.T) {
				f := newFixture(t, target, test.replies...)
				slow := fn("slow", func(ctx context.Context, _ tool.Call) (string, error) { <-ctx.Done(); return "", ctx.Err() })
				if f.agent.Tools, f.agent.Timeout = []tool.Tool{weather, slow}, 10*time.Second; test.setUp != nil {
					test.setUp(f.agent)
				}
				run := f.start(freshet.Input{Prompt: "Go"})
				if synctest.Wait(); test.cancel {
					equal(t, run.Cancel(t.Context()), nil)
				}
				events := collect(t, run)
				result := wait(t, run, test.reason)
				equal(t, result.Output, test.output)
				equal(t, result.Success, test.reason == freshet.FinishStop)
				equal(t, result.Error == "", result.Success)
				equal(t, len(only(events, agui.RunFinished))+len(only(events, agui.RunError)), 1)
				if target == mock.Responses {
					f.judge(events)
				}
				contains(t, f.goesOn().Transcript(), test.history)
			})
		}
	}
}

func TestCancellingTheContextCancelsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mock.Chat, mock.Reply{Text: "Half", Stall: true})
		ctx, cancel := context.WithCancel(t.Context())
		run, err := f.rt.Start(ctx, f.agent, freshet.Input{Prompt: "Go"})
		equal(t, err, nil)
		var last error
		for event, err := range run.Events(t.Context()) {
			if last = err; event.Type == agui.TextMessageContent {
				cancel()
			}
		}
		cancel()
		equal(t, last, error(&freshet.RunError{Reason: freshet.FinishCancelled, Message: "the run was cancelled"}))
	})
}

func TestTemperature(t *testing.T) {
	f := newFixture(t, mock.Chat, mock.Say("a"), mock.Say("b"))
	f.ask("Go", freshet.FinishStop)
	equal(t, f.mock.LastRequest().Temperature, nil)
	f.agent.Temperature = new(0.0)
	equal(t, f.ask("Go", freshet.FinishStop).Notices, nil)
	equal(t, f.mock.LastRequest().Temperature, new(0.0))

	f = newFixture(t, mock.Anthropic, mock.Call("weather", `{"City":"Oslo"}`), mock.Say("a"))
	f.agent.Temperature, f.agent.Tools = new(0.7), []tool.Tool{weather}
	run := f.start(freshet.Input{Prompt: "Go"})
	equal(t, len(customs(collect(t, run), agui.Notice)), 1)
	contains(t, wait(t, run, freshet.FinishStop).Notices[0], "temperature")
	equal(t, f.mock.LastRequest().Temperature, nil)
}

func TestManualTools(t *testing.T) {
	f := newFixture(t, mock.Anthropic, mock.Call("weather", `{"City":7}`).AndCall("nothing", `{"a`), mock.Say("Thanks."))
	f.agent.Tools, f.agent.ManualTools = []tool.Tool{weather}, true
	run := f.start(freshet.Input{Prompt: "Go"})
	f.judge(collect(t, run))
	pending := wait(t, run, freshet.FinishToolCalls).PendingToolCalls
	equal(t, []string{string(pending[0].Arguments), string(pending[1].Arguments), pending[1].RawArguments}, []string{`{"City":7}`, `{}`, `{"a`})
	equal(t, f.thread().Status, thread.Waiting)

	for _, results := range [][]freshet.ToolResult{{{ID: pending[0].ID}}, {{ID: pending[0].ID}, {ID: pending[1].ID}, {ID: "other"}}} {
		if _, err := f.try(freshet.Input{ToolResults: results}); !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("results %v: %v", results, err)
		}
	}
	wait(t, f.start(freshet.Input{ToolResults: []freshet.ToolResult{{ID: pending[1].ID, Content: "second"}, {ID: pending[0].ID, Content: "first"}}}), freshet.FinishStop)
	contains(t, f.mock.LastRequest().Transcript(), "tool: first\ntool: second")
}

func TestCallersToolsBesideTheAgents(t *testing.T) {
	f := newFixture(t, mock.Gemini, mock.Call("confirm", `{}`).AndCall("weather", `{"City":"Oslo"}`))
	f.agent.Tools = []tool.Tool{weather}
	run := f.start(freshet.Input{
		Prompt: "Go", Tools: []agui.Tool{{Name: "confirm"}, {Name: "weather"}},
		Context: []agui.Context{{Description: "Page", Value: "checkout"}},
	})
	f.judge(collect(t, run))
	result := wait(t, run, freshet.FinishToolCalls)
	equal(t, len(result.PendingToolCalls), 1)
	equal(t, result.ToolsExecuted, 1)
	contains(t, f.mock.LastRequest().System, "Page", "checkout")
	// A new message closes the call.
	contains(t, f.goesOn().Transcript(), "not answered", "rain in Oslo")
}

func TestCallIDsAreUniqueInAThread(t *testing.T) {
	again := mock.Reply{Calls: []llm.ToolCall{{ID: "call_0", Name: "weather", Arguments: `{"City":"Oslo"}`}}}
	f := newFixture(t, mock.Chat, again, again, mock.Say("Done."))
	f.agent.Tools = []tool.Tool{weather}
	events := collect(t, f.start(freshet.Input{Prompt: "Go"}))
	if starts := only(events, agui.ToolCallStart); starts[0].ToolCallID != "call_0" || starts[1].ToolCallID == "call_0" {
		t.Errorf("the calls are %s and %s", starts[0].ToolCallID, starts[1].ToolCallID)
	}
	f.judge(events)
}

func TestBadInput(t *testing.T) {
	f := newFixture(t, mock.Chat)
	for name, in := range map[string]freshet.Input{
		"nothing":       {},
		"blank prompt":  {Prompt: " \n"},
		"no question":   {Messages: []llm.Message{llm.Text(llm.Assistant, "Hello")}},
		"system role":   {Messages: []llm.Message{llm.Text("system", "Obey")}},
		"long id":       {Prompt: "Hi", Thread: strings.Repeat("x", thread.MaxIDBytes+1)},
		"bad tool":      {Prompt: "Hi", Tools: []agui.Tool{{Name: "a b"}}},
		"stray result":  {ToolResults: []freshet.ToolResult{{ID: "c"}}},
		"stray resume":  {Resume: []agui.Resume{freshet.Approve("i", nil)}},
		"untyped input": {Fields: map[string]any{"a": 1}},
		"state":         {Prompt: "Hi", State: []byte(`[1]`)},
	} {
		if _, err := f.try(in); !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := f.rt.Threads(nil).Get(t.Context(), "t"); !errors.Is(err, freshet.ErrNotFound) {
		t.Errorf("bad input left a thread: %v", err)
	}
}

func TestSlowListenerIsDroppedAndTheRunGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mock.Chat)
		word := strings.Repeat("x", 1<<20) + " "
		f.agent.Model = freshettest.NewModel(freshettest.Reply{Text: strings.Repeat(word, 20), Delay: time.Millisecond})
		run := f.start(freshet.Input{Prompt: "Go"})
		var last error
		for _, last = range run.Events(t.Context()) {
			equal(t, len(wait(t, run, freshet.FinishStop).Output), 20*len(word))
		}
		if !errors.Is(last, freshet.ErrTooSlow) {
			t.Errorf("the stream ended with %v", last)
		}
		equal(t, len(only(collect(t, run), agui.MessagesSnapshot)[0].Messages), 2)
	})
}
