package prompt_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

func TestWindowAndNone(t *testing.T) {
	for want, memory := range map[string]freshet.Memory{
		"user: 4": {Type: freshet.MemoryNone},
		"user: 2\nassistant: Noted.\nuser: 3\nassistant: Noted.\nuser: 4": {Window: 2},
	} {
		f, _ := runtest.Chatty(t, memory)
		for i := range 5 {
			f.Ask(strconv.Itoa(i), freshet.FinishStop)
		}
		f.LastSaw(want)
		runtest.Equal(t, len(f.CopyOfThread()), 10)
	}
}

func TestBufferCompactsInLargeSteps(t *testing.T) {
	f, _ := runtest.Chatty(t, freshet.Memory{MaxContextTokens: 2000})
	compactions, cacheMisses, opening := 0, 0, ""
	for i := range 60 {
		compactions += len(runtest.Customs(runtest.Collect(t, f.Start(freshet.Input{Prompt: runtest.TurnText(i)})), agui.Compaction))
		request := f.Mock.LastRequest()
		if request.Tokens > 2000 {
			t.Fatalf("turn %d has %d tokens", i, request.Tokens)
		}
		if first := request.Messages[0].Text; first != opening {
			opening, cacheMisses = first, cacheMisses+1
		}
		runtest.Contains(t, request.Transcript(), runtest.TurnText(max(i-1, 0)))
	}
	if compactions == 0 || compactions > 8 || cacheMisses != compactions+1 {
		t.Errorf("%d compactions changed the start of the context %d times", compactions, cacheMisses)
	}
	runtest.Equal(t, len(f.CopyOfThread()), 120)
}

func TestSummaryReadsEachTurnOnce(t *testing.T) {
	for _, memory := range []freshet.Memory{{Type: freshet.MemorySummary, MaxContextTokens: 2000}, {Type: freshet.MemorySummary, Window: 4}} {
		f, summaries := runtest.Chatty(t, memory)
		var tokens int
		for i := range 40 {
			f.Runtime = f.NewRuntime(f.Store)
			tokens += f.Ask(runtest.TurnText(i), freshet.FinishStop).Usage.InputTokens
		}
		last := f.Mock.LastRequest()
		seen := last.Transcript()
		for i, r := range *summaries {
			seen += r.Last().Text
			if i > 0 {
				runtest.Contains(t, r.Last().Text, "Summary number "+strconv.Itoa(i)+".")
			}
		}
		for i := range 40 {
			runtest.Equal(t, strings.Count(seen, fmt.Sprintf("<fact %d>", i)), 1)
		}
		runtest.Equal(t, last.Messages[0].Role, llm.User)
		runtest.Contains(t, last.Messages[0].Text, "Summary number "+strconv.Itoa(len(*summaries))+".")
		for _, r := range f.Mock.Requests() {
			tokens -= r.Tokens
		}
		runtest.Equal(t, tokens, 0)
	}
}

func TestFailedSummaryLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, summaries := runtest.Chatty(t, freshet.Memory{Type: freshet.MemorySummary, Window: 1})
		f.Ask(runtest.TurnText(0), freshet.FinishStop)
		f.Ask(runtest.TurnText(1), freshet.FinishStop)
		f.Mock.Add(mock.Fail(500), mock.Fail(401))
		f.Ask(runtest.TurnText(2), freshet.FinishError)
		f.Ask(runtest.TurnText(3), freshet.FinishStop)
		runtest.Contains(t, (*summaries)[0].Last().Text, "<fact 0>", "<fact 1>")
	})
}

func TestCompactionInsideARunShortensOldResultsFirst(t *testing.T) {
	f := runtest.New(t, mock.Anthropic, mock.Say("Hello Ada."))
	f.Agent.Tools, f.Agent.Memory.MaxContextTokens = []tool.Tool{runtest.Constant("read", strings.Repeat("text ", 1000))}, 4000
	f.Ask("I am Ada.", freshet.FinishStop)
	for range 6 {
		f.Mock.Add(mock.Reply{Reasoning: "More."}.AndCall("read", `{}`))
	}
	f.Mock.Add(mock.Say("Read it."))
	runtest.Equal(t, len(f.Ask("Read on.", freshet.FinishStop).IntermediateSteps[1].ToolResult), 5000)
	last := f.Mock.LastRequest()
	runtest.Contains(t, last.Transcript(), "I am Ada.", "Read on.", "Truncated")
	runtest.Equal(t, strings.Count(last.Transcript(), "read({})"), 6)
	runtest.Equal(t, len(last.Last().Text), 5000)
}

func TestContextLimitsFromTheProvider(t *testing.T) {
	fill := func(f *runtest.Fixture) {
		for i := range 30 {
			f.Ask(runtest.TurnText(i), freshet.FinishStop)
		}
	}
	largest := func(f *runtest.Fixture) (tokens int) {
		for _, r := range f.Mock.Requests() {
			tokens = max(tokens, r.Tokens)
		}
		return tokens
	}
	for _, target := range mock.Wires {
		t.Run("overflow/"+target.Wire, func(t *testing.T) {
			f := runtest.New(t, target)
			f.Mock.ContextLimit, f.Mock.Respond = 1000, func(mock.Request) mock.Reply { return mock.Say("Noted.") }
			fill(f)
			runtest.Contains(t, f.Ask(strings.Repeat("word ", 2000), freshet.FinishError).Error, "too long")
			f.GoesOn()
		})
	}
	t.Run("window", func(t *testing.T) {
		f, _ := runtest.Chatty(t, freshet.Memory{})
		f.Agent.Model = f.Mock.ModelWith(provider.Options{ContextWindow: 1000})
		fill(f)
		if largest(f) > 1000 {
			t.Errorf("a request had %d tokens", largest(f))
		}
	})
	t.Run("reported usage", func(t *testing.T) {
		f, _ := runtest.Chatty(t, freshet.Memory{MaxContextTokens: 3000})
		f.Mock.Respond = func(r mock.Request) mock.Reply {
			return mock.Reply{Text: "Noted.", Usage: &llm.Usage{InputTokens: 3 * r.Tokens}}
		}
		fill(f)
		if 3*largest(f) > 3100 {
			t.Errorf("a request had %d tokens", 3*largest(f))
		}
	})
	t.Run("tool schemas", func(t *testing.T) {
		f, _ := runtest.Chatty(t, freshet.Memory{MaxContextTokens: 2000})
		f.Agent.Tools = []tool.Tool{{Name: "big", Parameters: []byte(`{"description":"` + strings.Repeat("x", 4000) + `"}`)}}
		fill(f)
		if largest(f) > 2000 {
			t.Errorf("a request had %d tokens", largest(f))
		}
	})
}

// For any history, budget and wire, the context fits and the provider takes it.
func TestAnyHistoryFitsAndIsAccepted(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		text := func(most int) string {
			return strings.Repeat([]string{"word ", "東京 ", "a\x00\"\\ ", " "}[random.IntN(4)], random.IntN(1+random.IntN(most)))
		}
		call := func(id string) llm.ToolCall {
			arguments := []string{`{}`, ``, `{"a`, `[1]`, `{"q":` + strconv.Quote(strings.Repeat("x", random.IntN(9000))) + `}`}
			return llm.ToolCall{ID: id, Name: []string{"read", "read", "gone", "not a name"}[random.IntN(4)], Arguments: arguments[random.IntN(len(arguments))]}
		}
		callID := func() string {
			return []string{"", "c1", "c2", "c3", "fn.read:0", strings.Repeat("long", 30)}[random.IntN(6)]
		}

		var history []llm.Message
		for range random.IntN(40) {
			m := llm.Text([]llm.Role{llm.User, llm.Assistant, llm.Assistant, llm.Tool}[random.IntN(4)], text(2000))
			for n := random.IntN(3); m.Role == llm.Assistant && n > 0; n-- {
				m.Parts = append(m.Parts, llm.Part{Type: llm.CallPart, Call: new(call(callID()))})
			}
			if m.Role == llm.Tool {
				m.CallID = callID()
			}
			history = append(history, m)
		}
		history = append(history, llm.Text(llm.Assistant, "So.")) // or its last user messages are part of the request
		memory := freshet.Memory{
			Type:             []freshet.MemoryType{freshet.MemoryBuffer, freshet.MemorySummary, freshet.MemoryNone}[random.IntN(3)],
			MaxContextTokens: 1000 + random.IntN(6000), Window: random.IntN(2) * random.IntN(5),
		}

		store := thread.NewMemory(nil)
		for turn := range 5 {
			f := runtest.New(t, mock.All[random.IntN(len(mock.All))])
			dump := text(20000)
			f.Agent.Memory, f.Agent.Store, f.Agent.MaxSteps = memory, store, 4
			f.Agent.Tools = []tool.Tool{runtest.Constant("read", dump)}
			f.Mock.Respond = func(r mock.Request) mock.Reply {
				reply := mock.Reply{Reasoning: strings.TrimSpace(text(20)), Text: text(300)}
				for n := random.IntN(4); !runtest.IsSummary(r) && n > 0; n-- {
					reply.Calls = append(reply.Calls, call(""))
				}
				return reply
			}
			prompt := fmt.Sprintf("<request %d> %s", turn, text(50))
			if result, _ := f.Start(freshet.Input{Messages: history, Prompt: prompt}).Wait(t.Context()); result.FinishReason == freshet.FinishError {
				t.Errorf("%s", result.Error)
			}
			history = nil
			for _, r := range f.Mock.Requests() {
				if r.Tokens > memory.MaxContextTokens {
					t.Errorf("a request has %d tokens of %d", r.Tokens, memory.MaxContextTokens)
				}
				if !runtest.IsSummary(r) {
					runtest.Contains(t, r.Transcript(), strings.TrimSpace(prompt))
				}
			}
			if t.Failed() {
				t.Fatalf("seed %d, turn %d, %s, %+v", seed, turn, f.Mock.Target, memory)
			}
		}
	}
}

// Some providers say 400 when it is the account that is at fault.
func TestBillingErrorCostsNoMemory(t *testing.T) {
	f, summaries := runtest.Chatty(t, freshet.Memory{Type: freshet.MemorySummary, Window: 1})
	broke := mock.Reply{Status: 400, Error: "Your credit balance is too low to access the API."}
	f.Ask(runtest.TurnText(0), freshet.FinishStop)
	f.Ask(runtest.TurnText(1), freshet.FinishStop)
	f.Mock.Add(broke)
	runtest.Wait(t, f.Start(freshet.Input{Prompt: "Look", Attachments: []llm.Media{{MIMEType: "image/png", Data: []byte("x")}}}), freshet.FinishError)
	f.Ask("Again", freshet.FinishStop)
	runtest.Contains(t, (*summaries)[0].Last().Text, "<fact 0>")
	runtest.Contains(t, string(f.Mock.LastRequest().Body), "image/png")
}

func TestAgentWithoutMemoryErasesNobodyElses(t *testing.T) {
	f, _ := runtest.Chatty(t, freshet.Memory{})
	f.Ask("I am Ada."+strings.Repeat(" word", 14000), freshet.FinishStop)
	f.Agent.Memory.Type = freshet.MemoryNone
	f.Ask("Classify", freshet.FinishStop)
	f.Agent.Memory.Type = freshet.MemoryBuffer
	f.Ask("Who am I?", freshet.FinishStop)
	runtest.Contains(t, f.Mock.LastRequest().Messages[0].Text, "I am Ada.")
}
