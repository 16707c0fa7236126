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
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

func TestToolRoundTripOnEveryWire(t *testing.T) {
	for _, target := range mock.Wires {
		runtest.InBubble(t, target.String(), func(t *testing.T) {
			// Text that comes first must not hide the call.
			first := mock.Reply{Reasoning: "I need the weather.", Text: "Let me check."}.AndCall("weather", `{"City":"Oslo"}`)
			f := runtest.New(t, target, first, mock.Say("Take an umbrella."))
			f.Agent.System, f.Agent.Tools = "Be brief.", []tool.Tool{runtest.Weather}

			run := f.Start(freshet.Input{Prompt: "Umbrella in Oslo?"})
			f.Judge(runtest.Collect(t, run))
			result := runtest.Wait(t, run, freshet.FinishStop)
			runtest.Equal(t, result.Output, "Take an umbrella.")
			runtest.Equal(t, result.Input, "Umbrella in Oslo?")
			runtest.Equal(t, result.Reasoning, "I need the weather.")
			runtest.Equal(t, result.Tools, []freshet.ToolInfo{{Name: "weather", Description: "Weather in a city"}})
			var steps []string
			for _, step := range result.IntermediateSteps {
				steps = append(steps, step.Type)
			}
			runtest.Equal(t, steps, []string{"reasoning", "text", "tool"})
			runtest.Equal(t, result.IntermediateSteps[2].ToolResult, "rain in Oslo")
			requests := f.Mock.Requests()
			runtest.Equal(t, result.Usage.InputTokens, requests[0].Tokens+requests[1].Tokens)

			// A later process replays the native call, its result and its signature.
			f.Runtime = f.NewRuntime(f.Store)
			next := f.GoesOn()
			runtest.Equal(t, next.System, "Be brief.")
			runtest.Contains(t, next.Transcript(), `weather({"City":"Oslo"})`, "tool: rain in Oslo", "assistant: Take an umbrella.")
			runtest.Equal(t, next.Messages[1].Signed, target != mock.Chat)
		})
	}
}

func TestThreadMovesBetweenProviders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := thread.NewMemory(nil)
		for _, target := range append(mock.All, mock.Wires...) {
			f := runtest.New(t, target, mock.Reply{Reasoning: "Hmm."}.AndCall("weather", `{"City":"Oslo"}`).AndCall("weather", `{"City":"Rome"}`), mock.Say("Wet."))
			f.Agent.Tools, f.Agent.Store = []tool.Tool{runtest.Weather}, store
			runtest.Equal(t, f.Ask("Weather?", freshet.FinishStop).ToolsExecuted, 2)
		}
	})
}

func TestCallsRunInParallelAndAnswerInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reply mock.Reply
		for _, seconds := range []string{"3", "1", "2", "1"} {
			reply = reply.AndCall("nap", `{"Seconds":`+seconds+`}`)
		}
		f := runtest.New(t, mock.Anthropic, reply, mock.Say("Rested."))
		var running, most atomic.Int32
		f.Agent.MaxParallelTools = 3
		f.Agent.Tools = []tool.Tool{tool.Func("nap", "", func(_ context.Context, in struct{ Seconds int }) (int, error) {
			if n := running.Add(1); n == 3 {
				most.Store(n)
			} else if n > 3 {
				t.Errorf("%d calls at once", n)
			}
			defer running.Add(-1)
			time.Sleep(time.Duration(in.Seconds) * time.Second)
			return in.Seconds, nil
		})}
		runtest.Equal(t, f.Ask("Rest", freshet.FinishStop).ExecutionTime, 3000)
		runtest.Equal(t, most.Load(), 3)
		runtest.Contains(t, f.Mock.LastRequest().Transcript(), "tool: 3\ntool: 1\ntool: 2\ntool: 1")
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
		runtest.InBubble(t, name, func(t *testing.T) {
			f := runtest.New(t, mock.Anthropic, mock.Call(test.name, test.arguments), mock.Say("Sorry."))
			hangs := runtest.Tool("hangs", func(context.Context, tool.Call) (string, error) { <-t.Context().Done(); return "late", nil })
			hangs.Timeout = time.Second
			f.Agent.Tools = []tool.Tool{
				runtest.Weather,
				runtest.Tool("fails", func(context.Context, tool.Call) (string, error) { return "", errors.New("no luck") }),
				runtest.Tool("panics", func(context.Context, tool.Call) (string, error) { panic("boom") }),
				runtest.Tool("exits", func(context.Context, tool.Call) (string, error) { runtime.Goexit(); return "", nil }),
				hangs,
			}
			f.Ask("Go", freshet.FinishStop)
			answer := f.Mock.LastRequest().Last()
			runtest.Equal(t, answer.IsError, true)
			runtest.Contains(t, answer.Text, test.want...)
			f.GoesOn()
		})
	}
}

func TestHugeResultIsCutBetweenCharacters(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Call("dump", `{}`), mock.Say("Long."))
	f.Agent.Tools = []tool.Tool{runtest.Constant("dump", strings.Repeat("東", 1<<20)+"\xff")}
	f.Agent.Tools[0].MaxResultBytes = 1000
	text := f.Ask("Dump", freshet.FinishStop).IntermediateSteps[0].ToolResult
	if len(text) > 1000 || len(text) < 900 || !utf8.ValidString(text) {
		t.Errorf("the result has %d bytes: %q", len(text), text)
	}
	runtest.Contains(t, f.Mock.LastRequest().Last().Text, "東\n[Truncated")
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
			runtest.InBubble(t, test.name+"/"+target.Wire, func(t *testing.T) {
				f := runtest.New(t, target, test.replies...)
				slow := runtest.Tool("slow", func(ctx context.Context, _ tool.Call) (string, error) { <-ctx.Done(); return "", ctx.Err() })
				f.Agent.Tools, f.Agent.Timeout = []tool.Tool{runtest.Weather, slow}, 10*time.Second
				if test.setUp != nil {
					test.setUp(f.Agent)
				}
				run := f.Start(freshet.Input{Prompt: "Go"})
				synctest.Wait()
				if test.cancel {
					runtest.Equal(t, run.Cancel(t.Context()), nil)
				}
				events := runtest.Collect(t, run)
				result := runtest.Wait(t, run, test.reason)
				runtest.Equal(t, result.Output, test.output)
				runtest.Equal(t, result.Success, test.reason == freshet.FinishStop)
				runtest.Equal(t, result.Error == "", result.Success)
				runtest.Equal(t, len(runtest.Only(events, agui.RunFinished))+len(runtest.Only(events, agui.RunError)), 1)
				if target == mock.Responses {
					f.Judge(events)
				}
				runtest.Contains(t, f.GoesOn().Transcript(), test.history)
			})
		}
	}
}

func TestCancellingTheContextCancelsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := runtest.New(t, mock.Chat, mock.Reply{Text: "Half", Stall: true})
		ctx, cancel := context.WithCancel(t.Context())
		run, err := f.Runtime.Start(ctx, f.Agent, freshet.Input{Prompt: "Go"})
		runtest.Equal(t, err, nil)
		var last error
		for event, err := range run.Events(t.Context()) {
			last = err
			if event.Type == agui.TextMessageContent {
				cancel()
			}
		}
		cancel()
		runtest.Equal(t, last, error(&freshet.RunError{Reason: freshet.FinishCancelled, Message: "the run was cancelled"}))
	})
}

func TestTemperature(t *testing.T) {
	f := runtest.New(t, mock.Chat, mock.Say("a"), mock.Say("b"))
	f.Ask("Go", freshet.FinishStop)
	runtest.Equal(t, f.Mock.LastRequest().Temperature, nil)
	f.Agent.Temperature = new(0.0)
	runtest.Equal(t, f.Ask("Go", freshet.FinishStop).Notices, nil)
	runtest.Equal(t, f.Mock.LastRequest().Temperature, new(0.0))

	f = runtest.New(t, mock.Anthropic, mock.Call("weather", `{"City":"Oslo"}`), mock.Say("a"))
	f.Agent.Temperature, f.Agent.Tools = new(0.7), []tool.Tool{runtest.Weather}
	run := f.Start(freshet.Input{Prompt: "Go"})
	runtest.Equal(t, len(runtest.Customs(runtest.Collect(t, run), agui.Notice)), 1)
	runtest.Contains(t, runtest.Wait(t, run, freshet.FinishStop).Notices[0], "temperature")
	runtest.Equal(t, f.Mock.LastRequest().Temperature, nil)
}

func TestManualTools(t *testing.T) {
	f := runtest.New(t, mock.Anthropic, mock.Call("weather", `{"City":7}`).AndCall("nothing", `{"a`), mock.Say("Thanks."))
	f.Agent.Tools, f.Agent.ManualTools = []tool.Tool{runtest.Weather}, true
	run := f.Start(freshet.Input{Prompt: "Go"})
	f.Judge(runtest.Collect(t, run))
	pending := runtest.Wait(t, run, freshet.FinishToolCalls).PendingToolCalls
	runtest.Equal(t, []string{string(pending[0].Arguments), string(pending[1].Arguments), pending[1].RawArguments}, []string{`{"City":7}`, `{}`, `{"a`})
	runtest.Equal(t, f.Thread().Status, thread.Waiting)

	for _, results := range [][]freshet.ToolResult{{{ID: pending[0].ID}}, {{ID: pending[0].ID}, {ID: pending[1].ID}, {ID: "other"}}} {
		if _, err := f.Try(freshet.Input{ToolResults: results}); !errors.Is(err, freshet.ErrInvalidInput) {
			t.Errorf("results %v: %v", results, err)
		}
	}
	runtest.Wait(t, f.Start(freshet.Input{ToolResults: []freshet.ToolResult{{ID: pending[1].ID, Content: "second"}, {ID: pending[0].ID, Content: "first"}}}), freshet.FinishStop)
	runtest.Contains(t, f.Mock.LastRequest().Transcript(), "tool: first\ntool: second")
}

func TestCallersToolsBesideTheAgents(t *testing.T) {
	f := runtest.New(t, mock.Gemini, mock.Call("confirm", `{}`).AndCall("weather", `{"City":"Oslo"}`))
	f.Agent.Tools = []tool.Tool{runtest.Weather}
	run := f.Start(freshet.Input{
		Prompt: "Go", Tools: []agui.Tool{{Name: "confirm"}, {Name: "weather"}},
		Context: []agui.Context{{Description: "Page", Value: "checkout"}},
	})
	f.Judge(runtest.Collect(t, run))
	result := runtest.Wait(t, run, freshet.FinishToolCalls)
	runtest.Equal(t, len(result.PendingToolCalls), 1)
	runtest.Equal(t, result.ToolsExecuted, 1)
	runtest.Contains(t, f.Mock.LastRequest().System, "Page", "checkout")
	// A new message closes the call.
	runtest.Contains(t, f.GoesOn().Transcript(), "not answered", "rain in Oslo")
}

func TestCallIDsAreUniqueInAThread(t *testing.T) {
	again := mock.Reply{Calls: []llm.ToolCall{{ID: "call_0", Name: "weather", Arguments: `{"City":"Oslo"}`}}}
	f := runtest.New(t, mock.Chat, again, again, mock.Say("Done."))
	f.Agent.Tools = []tool.Tool{runtest.Weather}
	events := runtest.Collect(t, f.Start(freshet.Input{Prompt: "Go"}))
	if starts := runtest.Only(events, agui.ToolCallStart); starts[0].ToolCallID != "call_0" || starts[1].ToolCallID == "call_0" {
		t.Errorf("the calls are %s and %s", starts[0].ToolCallID, starts[1].ToolCallID)
	}
	f.Judge(events)
}

func TestEveryoneSeesConvertedArguments(t *testing.T) {
	const want = `{"count":3,"labels":["red"]}`
	var calls runtest.Ledger
	f := runtest.New(t, mock.Chat, mock.Call("order", `{"count":"3","labels":"[\"red\"]","note":null}`), mock.Say("Done."))
	order := calls.Tool("order")
	order.Parameters = []byte(`{"type":"object","properties":{"count":{"type":"integer"},"labels":{"type":"array","items":{"type":"string"}},"note":{"type":"string"}}}`)
	order.Approval = true
	f.Agent.Tools = []tool.Tool{order}

	run := f.Start(freshet.Input{Prompt: "Three red ones"})
	f.Judge(runtest.Collect(t, run))
	waiting := runtest.Wait(t, run, freshet.FinishInterrupt)
	runtest.Equal(t, string(waiting.Interrupts[0].Metadata.Arguments), want)
	result := runtest.Wait(t, f.Start(freshet.Input{Resume: runtest.Approve(waiting)}), freshet.FinishStop)
	runtest.Equal(t, string(calls.Of("order")[0].Arguments), want)
	runtest.Equal(t, string(result.IntermediateSteps[0].ToolArgs), want)
	runtest.Contains(t, f.Mock.LastRequest().Transcript(), want)
}

func TestToolsGoInThePromptWhereTheTemplateDropsThem(t *testing.T) {
	const call = `<tool_call>{"name": "order", "arguments": {"id":7}}</tool_call>`
	f := runtest.New(t, mock.LlamaCpp, mock.Say(call), mock.Say("It has shipped."))
	f.Mock.Descriptions = map[string]string{"/props": `{"chat_template_caps":{"supports_tools":false}}`}
	f.Agent.Tools = []tool.Tool{runtest.Constant("order", "shipped")}
	runtest.Equal(t, f.Ask("Where is order 7?", freshet.FinishStop).ToolsExecuted, 1)
	last := f.Mock.LastRequest()
	runtest.Equal(t, len(last.Tools), 0)
	runtest.Contains(t, last.System, `"name":"order"`)
	runtest.Contains(t, last.Transcript(), "assistant: "+call, "user: The tool returned: shipped")
}

func TestARepeatedCallIDGoesBackAsTheServerGaveIt(t *testing.T) {
	const id = "functions.look:0"
	look := mock.Reply{Calls: []llm.ToolCall{{ID: id, Name: "look", Arguments: "{}"}}}
	f := runtest.New(t, mock.Chat, look, mock.Say("One."), look, mock.Say("Two."))
	f.Agent.Tools = []tool.Tool{runtest.Constant("look", "seen")}
	f.Ask("Look.", freshet.FinishStop)
	f.Ask("Again.", freshet.FinishStop)

	messages := f.Mock.LastRequest().Messages
	runtest.Equal(t, messages[len(messages)-2].Calls[0].ID, id)
	runtest.Equal(t, messages[len(messages)-1].CallID, id)
}
