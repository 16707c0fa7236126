package freshet_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

func isSummary(r mock.Request) bool { return strings.Contains(r.System, "Write a summary") }

// chatty answers every turn, and numbers its summaries.
func chatty(t *testing.T, memory freshet.Memory) (f *fixture, summaries *[]mock.Request) {
	f, summaries = newFixture(t, mock.Anthropic), new([]mock.Request)
	f.agent.Memory = memory
	f.mock.Respond = func(r mock.Request) mock.Reply {
		if isSummary(r) {
			*summaries = append(*summaries, r)
			return mock.Say("Summary number " + strconv.Itoa(len(*summaries)) + ".")
		}
		return mock.Reply{Reasoning: "Hmm.", Text: "Noted."}
	}
	return f, summaries
}

func turnText(i int) string { return fmt.Sprintf("<fact %d>%s", i, strings.Repeat(" word", 80)) }

func TestWindowAndNone(t *testing.T) {
	for want, memory := range map[string]freshet.Memory{
		"user: 4": {Type: freshet.MemoryNone},
		"user: 2\nassistant: Noted.\nuser: 3\nassistant: Noted.\nuser: 4": {Window: 2},
	} {
		f, _ := chatty(t, memory)
		for i := range 5 {
			f.ask(strconv.Itoa(i), freshet.FinishStop)
		}
		f.lastSaw(want)
		equal(t, len(f.copyOfThread()), 10)
	}
}

func TestBufferCompactsInLargeSteps(t *testing.T) {
	f, _ := chatty(t, freshet.Memory{MaxContextTokens: 2000})
	compactions, cacheMisses, opening := 0, 0, ""
	for i := range 60 {
		compactions += len(customs(collect(t, f.start(freshet.Input{Prompt: turnText(i)})), agui.Compaction))
		request := f.mock.LastRequest()
		if request.Tokens > 2000 {
			t.Fatalf("turn %d has %d tokens", i, request.Tokens)
		}
		if first := request.Messages[0].Text; first != opening {
			opening, cacheMisses = first, cacheMisses+1
		}
		contains(t, request.Transcript(), turnText(max(i-1, 0)))
	}
	if compactions == 0 || compactions > 8 || cacheMisses != compactions+1 {
		t.Errorf("%d compactions changed the start of the context %d times", compactions, cacheMisses)
	}
	equal(t, len(f.copyOfThread()), 120)
}

func TestSummaryReadsEachTurnOnce(t *testing.T) {
	for _, memory := range []freshet.Memory{{Type: freshet.MemorySummary, MaxContextTokens: 2000}, {Type: freshet.MemorySummary, Window: 4}} {
		f, summaries := chatty(t, memory)
		var tokens int
		for i := range 40 {
			f.rt = f.newRuntime(f.store)
			tokens += f.ask(turnText(i), freshet.FinishStop).Usage.InputTokens
		}
		last := f.mock.LastRequest()
		seen := last.Transcript()
		for i, r := range *summaries {
			if seen += r.Last().Text; i > 0 {
				contains(t, r.Last().Text, "Summary number "+strconv.Itoa(i)+".")
			}
		}
		for i := range 40 {
			equal(t, strings.Count(seen, fmt.Sprintf("<fact %d>", i)), 1)
		}
		equal(t, last.Messages[0].Role, llm.User)
		contains(t, last.Messages[0].Text, "Summary number "+strconv.Itoa(len(*summaries))+".")
		for _, r := range f.mock.Requests() {
			tokens -= r.Tokens
		}
		equal(t, tokens, 0)
	}
}

func TestFailedSummaryLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, summaries := chatty(t, freshet.Memory{Type: freshet.MemorySummary, Window: 1})
		f.ask(turnText(0), freshet.FinishStop)
		f.ask(turnText(1), freshet.FinishStop)
		f.mock.Add(mock.Fail(500), mock.Fail(401))
		f.ask(turnText(2), freshet.FinishError)
		f.ask(turnText(3), freshet.FinishStop)
		contains(t, (*summaries)[0].Last().Text, "<fact 0>", "<fact 1>")
	})
}

func TestCompactionInsideARunShortensOldResultsFirst(t *testing.T) {
	f := newFixture(t, mock.Anthropic, mock.Say("Hello Ada."))
	f.agent.Tools, f.agent.Memory.MaxContextTokens = []tool.Tool{constant("read", strings.Repeat("text ", 1000))}, 4000
	f.ask("I am Ada.", freshet.FinishStop)
	for range 6 {
		f.mock.Add(mock.Reply{Reasoning: "More."}.AndCall("read", `{}`))
	}
	f.mock.Add(mock.Say("Read it."))
	equal(t, len(f.ask("Read on.", freshet.FinishStop).IntermediateSteps[1].ToolResult), 5000)
	last := f.mock.LastRequest()
	contains(t, last.Transcript(), "I am Ada.", "Read on.", "Truncated")
	equal(t, strings.Count(last.Transcript(), "read({})"), 6)
	equal(t, len(last.Last().Text), 5000)
}

func TestContextLimitsFromTheProvider(t *testing.T) {
	fill := func(f *fixture) {
		for i := range 30 {
			f.ask(turnText(i), freshet.FinishStop)
		}
	}
	largest := func(f *fixture) (tokens int) {
		for _, r := range f.mock.Requests() {
			tokens = max(tokens, r.Tokens)
		}
		return tokens
	}
	for _, target := range mock.Wires {
		t.Run("overflow/"+target.Wire, func(t *testing.T) {
			f := newFixture(t, target)
			f.mock.ContextLimit, f.mock.Respond = 1000, func(mock.Request) mock.Reply { return mock.Say("Noted.") }
			fill(f)
			contains(t, f.ask(strings.Repeat("word ", 2000), freshet.FinishError).Error, "too long")
			f.goesOn()
		})
	}
	t.Run("window", func(t *testing.T) {
		f, _ := chatty(t, freshet.Memory{})
		f.agent.Model = f.mock.ModelWith(provider.Options{ContextWindow: 1000})
		if fill(f); largest(f) > 1000 {
			t.Errorf("a request had %d tokens", largest(f))
		}
	})
	t.Run("reported usage", func(t *testing.T) {
		f, _ := chatty(t, freshet.Memory{MaxContextTokens: 3000})
		f.mock.Respond = func(r mock.Request) mock.Reply {
			return mock.Reply{Text: "Noted.", Usage: &llm.Usage{InputTokens: 3 * r.Tokens}}
		}
		if fill(f); 3*largest(f) > 3100 {
			t.Errorf("a request had %d tokens", 3*largest(f))
		}
	})
	t.Run("tool schemas", func(t *testing.T) {
		f, _ := chatty(t, freshet.Memory{MaxContextTokens: 2000})
		f.agent.Tools = []tool.Tool{{Name: "big", Parameters: []byte(`{"description":"` + strings.Repeat("x", 4000) + `"}`)}}
		if fill(f); largest(f) > 2000 {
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
			f := newFixture(t, mock.All[random.IntN(len(mock.All))])
			dump := text(20000)
			f.agent.Memory, f.agent.Store, f.agent.MaxSteps = memory, store, 4
			f.agent.Tools = []tool.Tool{constant("read", dump)}
			f.mock.Respond = func(r mock.Request) mock.Reply {
				reply := mock.Reply{Reasoning: strings.TrimSpace(text(20)), Text: text(300)}
				for n := random.IntN(4); !isSummary(r) && n > 0; n-- {
					reply.Calls = append(reply.Calls, call(""))
				}
				return reply
			}
			prompt := fmt.Sprintf("<request %d> %s", turn, text(50))
			if result, _ := f.start(freshet.Input{Messages: history, Prompt: prompt}).Wait(t.Context()); result.FinishReason == freshet.FinishError {
				t.Errorf("%s", result.Error)
			}
			history = nil
			for _, r := range f.mock.Requests() {
				if r.Tokens > memory.MaxContextTokens {
					t.Errorf("a request has %d tokens of %d", r.Tokens, memory.MaxContextTokens)
				}
				if !isSummary(r) {
					contains(t, r.Transcript(), strings.TrimSpace(prompt))
				}
			}
			if t.Failed() {
				t.Fatalf("seed %d, turn %d, %s, %+v", seed, turn, f.mock.Target, memory)
			}
		}
	}
}

// A meteredStore counts bytes.
type meteredStore struct {
	thread.Store
	read, written atomic.Int64
}

func (s *meteredStore) Append(ctx context.Context, id string, entry thread.Entry, head *thread.Head) error {
	s.written.Add(int64(len(entry.Data)))
	return s.Store.Append(ctx, id, entry, head)
}

func (s *meteredStore) Read(ctx context.Context, id string, before int64, limit int) ([]thread.Entry, error) {
	entries, err := s.Store.Read(ctx, id, before, limit)
	for _, entry := range entries {
		s.read.Add(int64(len(entry.Data)))
	}
	return entries, err
}

func TestLongThreadsStayLinear(t *testing.T) {
	for _, memory := range []freshet.Memory{{}, {Type: freshet.MemorySummary}, {Type: freshet.MemoryNone}, {Window: 2}} {
		memory.MaxContextTokens = 4000
		f, _ := chatty(t, memory)
		f.mock.Respond = func(mock.Request) mock.Reply { return mock.Say(strings.Repeat("a", 1000)) }
		store := &meteredStore{Store: f.store}
		f.rt = f.newRuntime(store)
		var read [2]int64
		for half := range read {
			for range 120 {
				f.ask(strings.Repeat("q", 1000), freshet.FinishStop)
			}
			read[half] = store.read.Swap(0)
		}
		if written := store.written.Load(); written > 2*240*2000 || read[1] > read[0]*3/2 {
			t.Errorf("%+v: 480000 bytes of content took %d; the two halves read %v", memory, written, read)
		}
	}
}

// Some providers say 400 when it is the account that is at fault.
func TestBillingErrorCostsNoMemory(t *testing.T) {
	f, summaries := chatty(t, freshet.Memory{Type: freshet.MemorySummary, Window: 1})
	broke := mock.Reply{Status: 400, Error: "Your credit balance is too low to access the API."}
	f.ask(turnText(0), freshet.FinishStop)
	f.ask(turnText(1), freshet.FinishStop)
	f.mock.Add(broke)
	wait(t, f.start(freshet.Input{Prompt: "Look", Attachments: []llm.Media{{MIMEType: "image/png", Data: []byte("x")}}}), freshet.FinishError)
	f.ask("Again", freshet.FinishStop)
	contains(t, (*summaries)[0].Last().Text, "<fact 0>")
	contains(t, string(f.mock.LastRequest().Body), "image/png")
}

func TestAgentWithoutMemoryErasesNobodyElses(t *testing.T) {
	f, _ := chatty(t, freshet.Memory{})
	f.ask("I am Ada."+strings.Repeat(" word", 14000), freshet.FinishStop)
	f.agent.Memory.Type = freshet.MemoryNone
	f.ask("Classify", freshet.FinishStop)
	f.agent.Memory.Type = freshet.MemoryBuffer
	f.ask("Who am I?", freshet.FinishStop)
	contains(t, f.mock.LastRequest().Messages[0].Text, "I am Ada.")
}

func TestIdempotencyKeysOnALongThread(t *testing.T) {
	f, _ := chatty(t, freshet.Memory{MaxContextTokens: 500})
	store := &meteredStore{Store: f.store}
	f.rt = f.newRuntime(store)
	keyed := func(i int) string {
		return wait(t, f.start(freshet.Input{Prompt: turnText(i), IdempotencyKey: strconv.Itoa(i)}), freshet.FinishStop).RunID
	}
	first := keyed(0)
	for i := range 100 {
		store.read.Store(0)
		keyed(i + 1)
	}
	if read := store.read.Load(); read > store.written.Load()/10 {
		t.Errorf("a new key read %d of %d bytes", read, store.written.Load())
	}
	equal(t, keyed(0), first)
}
