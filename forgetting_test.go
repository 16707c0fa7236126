package freshet_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/openai"
	"github.com/freshet-run/freshet/tool"
)

func notices(result *freshet.Result) string { return strings.Join(result.Notices, "\n") }

func noted(mock.Request) mock.Reply { return mock.Say("Noted.") }

// picture is an image whose bytes a test can find in a request.
func picture(name string) llm.Media {
	return llm.Media{Name: name, MIMEType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n" + name)}
}

func holds(r mock.Request, media llm.Media) bool {
	return bytes.Contains(r.Body, []byte(base64.StdEncoding.EncodeToString(media.Data)))
}

func (f *fixture) show(prompt string, attachments ...llm.Media) *freshet.Result {
	f.t.Helper()
	return wait(f.t, f.start(freshet.Input{Prompt: prompt, Attachments: attachments}), freshet.FinishStop)
}

func TestDefaultContextFollowsTheWindow(t *testing.T) {
	paste := "<top>" + strings.Repeat("word ", 144_000/5) + "<bottom>"
	for window, whole := range map[int]bool{1_000_000: true, 0: false, 16_000: false} {
		f := newFixture(t, mock.Chat)
		f.mock.Respond, f.agent.Model = noted, f.mock.ModelWith(provider.Options{ContextWindow: window})
		for _, prompt := range []string{"I am Ada.", paste} {
			equal(t, notices(f.ask(prompt, freshet.FinishStop)), "")
		}
		for range 2 {
			result := f.ask("Who am I?", freshet.FinishStop)
			seen := f.mock.LastRequest().Transcript()
			contains(t, seen, "I am Ada.", "<top>", "<bottom>")
			equal(t, strings.Contains(seen, paste), whole)
			equal(t, notices(result), map[bool]string{false: "shortened to make room in the model's context: an earlier message of the user's"}[whole])
		}
	}

	f := newFixture(t, mock.Chat)
	f.mock.Respond, f.agent.Model = noted, f.mock.ModelWith(provider.Options{ContextWindow: 1_000_000})
	for range 7 {
		f.ask(paste, freshet.FinishStop)
		if tokens := f.mock.LastRequest().Tokens; tokens > freshet.DefaultMaxContextTokens {
			t.Errorf("a request had %d tokens", tokens)
		}
	}
}

func TestLargeAttachmentGoesBeforeTheConversation(t *testing.T) {
	report := llm.Media{Name: "report.pdf", MIMEType: "application/pdf", Data: []byte("%PDF-1.7 fifteen pages")}
	table := llm.Media{Name: "table.csv", MIMEType: "text/csv", Data: bytes.Repeat([]byte("Köln,12\n"), 20_000)}
	for _, file := range []llm.Media{report, table} {
		f, _ := chatty(t, freshet.Memory{MaxContextTokens: 32_000})
		f.mock.Respond = func(r mock.Request) mock.Reply {
			if holds(r, report) {
				r.Tokens += 40_000
			}
			return mock.Reply{Text: "Noted.", Usage: &llm.Usage{InputTokens: r.Tokens}}
		}
		for i := range 20 {
			f.ask(turnText(i), freshet.FinishStop)
		}
		f.show("Read this.", file)
		result := f.ask("And?", freshet.FinishStop)
		last := f.mock.LastRequest()
		contains(t, last.Transcript(), turnText(0), turnText(19), "Read this.", file.Name)
		contains(t, notices(result), "to make room", file.Name)
		if holds(last, report) || last.Tokens > 32_000 {
			t.Errorf("%s was sent whole", file.Name)
		}
	}
}

func TestNoticesNameWhatWasLeftOut(t *testing.T) {
	for want, memory := range map[string]freshet.Memory{
		"the model was not sent the 14 oldest messages of the conversation: memory.window is 2":      {Window: 2},
		"the model was not sent the 18 oldest messages of the conversation: memory.type is none":     {Type: freshet.MemoryNone},
		"the model was sent a summary, and the 16 oldest messages were left out: memory.window is 2": {Type: freshet.MemorySummary, Window: 2},
	} {
		f, _ := chatty(t, memory)
		equal(t, notices(f.ask("First", freshet.FinishStop)), "")
		for i := range 8 {
			f.ask(turnText(i), freshet.FinishStop)
		}
		run := f.start(freshet.Input{Prompt: "Last"})
		contains(t, string(customs(collect(t, run), agui.Notice)[0].Value), want)
		equal(t, notices(wait(t, run, freshet.FinishStop)), want)
	}

	t.Run("the count is right through many compactions", func(t *testing.T) {
		f, _ := chatty(t, freshet.Memory{MaxContextTokens: 1000})
		for i := range 40 {
			f.rt = f.newRuntime(f.store)
			result, want := f.ask(turnText(i), freshet.FinishStop), ""
			if gone := 2*i + 1 - len(f.mock.LastRequest().Messages); gone > 0 {
				want = fmt.Sprintf("the model was not sent the %d oldest messages of the conversation: there was no room in its context", gone)
			}
			equal(t, notices(result), want)
		}
	})
	t.Run("a cut result", func(t *testing.T) {
		f := newFixture(t, mock.Chat, mock.Call("read", `{}`), mock.Say("Read."))
		f.agent.Tools = []tool.Tool{constant("read", strings.Repeat("x", 70_000))}
		equal(t, notices(f.ask("Go", freshet.FinishStop)), "cut to its tool's maxResultBytes: a result of read")
	})
}

// However long it lasts, a failure that the conversation did not cause costs nothing of it.
func TestUnknownFailureChangesNothing(t *testing.T) {
	for _, failure := range []mock.Reply{
		{Status: 400, Error: "You have reached your specified API usage limits."},
		{Status: 400, Error: "This image of an account is on hold."},
		{Status: 500, Error: "Something broke."},
		{Status: 429, Error: "Too many tokens, slow down."},
	} {
		for length := 1; length <= 8; length++ {
			inBubble(t, fmt.Sprint(failure.Error, length), func(t *testing.T) {
				f := newFixture(t, mock.Anthropic, mock.Say("Hello."), mock.Call("pay", `{}`))
				f.mock.Respond, f.agent.Tools = noted, []tool.Tool{constant("pay", "receipt 881")}
				f.mock.Add(slices.Repeat([]mock.Reply{failure}, length)...)
				f.show("I am Ada.", picture("old"))
				_, _ = f.start(freshet.Input{Prompt: "Pay this.", Attachments: []llm.Media{picture("bill")}}).Wait(t.Context())
				for succeeded := false; !succeeded; {
					result, _ := f.start(freshet.Input{Prompt: "Did it work?"}).Wait(t.Context())
					succeeded = result.Success
					equal(t, notices(result), "")
				}
				last := f.mock.LastRequest()
				contains(t, last.Transcript(), "I am Ada.", "Pay this.", "receipt 881")
				equal(t, []bool{holds(last, picture("old")), holds(last, picture("bill"))}, []bool{true, true})
			})
		}
	}
}

func TestOnlyTheOffendingAttachmentIsLeftOut(t *testing.T) {
	for _, refusal := range []mock.Reply{
		{Status: 400, Error: "messages.2.content.1.image.source.base64: image exceeds 5 MB maximum"},
		{Status: 400, Error: "Nope."},
		{Status: 413, Code: "request_too_large"},
		{Status: 500, Error: "image input is not supported"},
	} {
		f, bad := newFixture(t, mock.Anthropic), []llm.Media{picture("huge.png"), picture("broken.png")}
		f.mock.Respond = func(r mock.Request) mock.Reply {
			if holds(r, bad[0]) || holds(r, bad[1]) {
				return refusal
			}
			return noted(r)
		}
		f.show("One", picture("before.png"))
		contains(t, notices(f.show("Two", bad[0], picture("beside.png"), bad[1])), `"huge.png" was left out`, `"broken.png" was left out`, refusal.Error)

		f.rt = f.newRuntime(f.store)
		sent := len(f.mock.Requests())
		result := f.show("Three", picture("after.png"))
		last := f.mock.LastRequest()
		equal(t, len(f.mock.Requests()), sent+1)
		equal(t, len(result.Notices), 2)
		contains(t, last.Transcript(), "One", "Two", "huge.png")
		equal(t, []bool{holds(last, picture("before.png")), holds(last, picture("beside.png")), holds(last, picture("after.png"))}, []bool{true, true, true})

		other := mock.New(t, mock.Gemini, mock.Say("I see it."))
		f.agent.Model = other.Model()
		equal(t, notices(f.ask("And you?", freshet.FinishStop)), "")
		equal(t, holds(other.LastRequest(), bad[0]), true)
	}
}

func TestAttachmentThatIsRefusedLaterIsFound(t *testing.T) {
	f, expired := newFixture(t, mock.Responses), false
	f.mock.Respond = func(r mock.Request) mock.Reply {
		if expired && bytes.Contains(r.Body, []byte("files.example")) {
			return mock.Reply{Status: 400, Error: "Error while downloading."}
		}
		return noted(r)
	}
	f.show("One", llm.Media{Name: "link.png", URL: "https://files.example/link.png"}, picture("kept.png"))
	expired = true
	contains(t, notices(f.ask("Two", freshet.FinishStop)), "link.png")
	equal(t, holds(f.mock.LastRequest(), picture("kept.png")), true)
}

func TestRefusedTextDoesNotPoisonTheThread(t *testing.T) {
	for _, words := range []string{"Content Exists Risk", "against our policy"} {
		f := newFixture(t, mock.Anthropic, mock.Say("Hello."))
		f.agent.Tools = []tool.Tool{constant("search", "forbidden words"), constant("pay", "receipt 881")}
		f.mock.Respond = func(r mock.Request) mock.Reply {
			switch {
			case strings.Contains(r.Transcript(), "forbidden"):
				return mock.Reply{Status: 400, Error: words}
			case len(r.Messages) > 1 && strings.HasSuffix(r.Last().Text, "News?"):
				return mock.Call("search", `{}`).AndCall("pay", `{}`)
			}
			return noted(r)
		}
		f.ask("I am Ada.", freshet.FinishStop)
		contains(t, f.ask("Something forbidden", freshet.FinishError).Error, words)
		contains(t, notices(f.ask("News?", freshet.FinishStop)), "an earlier message of the user's was left out", "a result of search was left out")

		sent := len(f.mock.Requests())
		contains(t, f.goesOn().Transcript(), "I am Ada.", "News?", "receipt 881")
		equal(t, len(f.mock.Requests()), sent+1)
		contains(t, fmt.Sprint(summarise(f.thread().Messages)), "Something forbidden", "forbidden words")
	}
}

func TestNoOverflowLeavesAThreadStuck(t *testing.T) {
	for name, test := range map[string]struct {
		overflow mock.Reply
		known    bool
	}{
		"LM Studio":   {mock.Reply{Status: 400, Error: "The number of tokens to keep from the initial prompt is greater than the context length"}, true},
		"413":         {mock.Reply{Status: 413, Code: "rate_limit_exceeded", Error: "Request too large on tokens per minute (TPM): Limit 1000, Requested 1100"}, true},
		"429":         {mock.Reply{Status: 429, Error: "This request would exceed the rate limit for your organization of 1,000 input tokens per minute."}, true},
		"unknown 400": {mock.Reply{Status: 400, Error: "Eingabe zu lang"}, false},
		"unknown 500": {mock.Reply{Status: 500, Error: "KV cache is full"}, false},
		"unknown 429": {mock.Reply{Status: 429, Error: "Too many tokens processed"}, false},
		"in a stream": {mock.Reply{Error: "decode failed"}, false},
	} {
		for _, kind := range []freshet.MemoryType{freshet.MemoryBuffer, freshet.MemorySummary} {
			inBubble(t, name+"/"+string(kind), func(t *testing.T) {
				f, limit := newFixture(t, mock.Chat), 1000
				f.agent.Memory.Type = kind
				f.mock.Respond = func(r mock.Request) mock.Reply {
					if r.Tokens > limit {
						return test.overflow
					}
					return noted(r)
				}
				var result *freshet.Result
				for i := range 40 {
					result = f.ask(turnText(i), freshet.FinishStop)
					contains(t, f.mock.LastRequest().Transcript(), turnText(max(i-1, 0)))
				}
				contains(t, notices(result), "oldest messages")
				equal(t, strings.Contains(notices(result), "set the model's contextWindow"), !test.known)

				// What was only a guess has changed nothing for good.
				limit = 1 << 20
				equal(t, strings.Contains(f.goesOn().Transcript(), turnText(0)), !test.known)
			})
		}
	}
}

func TestMessageThatIsTooLongCostsNoHistory(t *testing.T) {
	f := newFixture(t, mock.Anthropic)
	f.mock.ContextLimit, f.mock.Respond = 3000, noted
	for i := range 3 {
		f.ask(turnText(i), freshet.FinishStop)
	}
	contains(t, f.ask(strings.Repeat("word ", 8000), freshet.FinishError).Error, "too long")
	contains(t, f.goesOn().Transcript(), turnText(0), turnText(2))
}

// silentCutter answers as Ollama does: it counts no more tokens than its window holds.
func silentCutter(r mock.Request) mock.Reply {
	return mock.Reply{Text: "Noted.", Usage: &llm.Usage{InputTokens: min(r.Tokens, 4096), OutputTokens: 2}}
}

func TestCountsShowACut(t *testing.T) {
	f := newFixture(t, mock.Chat)
	f.mock.Respond = silentCutter
	f.ask("I am Ada.", freshet.FinishStop)
	contains(t, notices(f.ask(strings.Repeat("word ", 17_000), freshet.FinishStop)), "counted 4096 tokens", "cut the request")
	for i := range 60 {
		f.rt = f.newRuntime(f.store)
		lacks(t, notices(f.ask(turnText(i), freshet.FinishStop)), "cut the request")
		if last := f.mock.LastRequest(); last.Tokens > 4096 || i == 0 && !strings.Contains(last.Transcript(), "I am Ada.") {
			t.Fatalf("turn %d has %d tokens, and starts with %.40q", i, last.Tokens, last.Transcript())
		}
	}
}

func TestLocalServersAreAskedForTheirWindow(t *testing.T) {
	for vendor, answers := range map[string]map[string]string{
		"ollama":   {"/api/ps": `{"models":[{"name":"other:latest","context_length":8192},{"name":"mock:latest","context_length":4096}]}`},
		"llamacpp": {"/props": `{"default_generation_settings":{"n_ctx":4096},"total_slots":1}`},
		"vllm":     {"/v1/models": `{"data":[{"id":"mock","max_model_len":4096}]}`},
		"lmstudio": {"/api/v0/models": `{"data":[{"id":"mock","max_context_length":131072,"loaded_context_length":4096}]}`},
	} {
		f, loaded, asked := newFixture(t, mock.Chat), vendor != "ollama", 0
		f.mock.Respond = silentCutter
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch answer, ok := answers[r.URL.Path]; {
			case r.URL.Path == "/api/generate":
				loaded = true
			case !ok:
				f.mock.ServeHTTP(w, r)
			case loaded:
				asked++
				io.WriteString(w, answer)
			default:
				io.WriteString(w, `{"models":[]}`)
			}
		}))
		defer server.Close()
		f.agent.Model = openai.NewChat("mock", &provider.Options{Vendor: vendor, BaseURL: server.URL + "/v1"})
		for i := range 50 {
			f.ask(turnText(i), freshet.FinishStop)
			if tokens := f.mock.LastRequest().Tokens; tokens > 4096 {
				t.Fatalf("%s: turn %d has %d tokens", vendor, i, tokens)
			}
		}
		equal(t, asked, 1)
	}
}

func TestEveryoneSeesConvertedArguments(t *testing.T) {
	const want = `{"count":3,"labels":["red"]}`
	var calls ledger
	f := newFixture(t, mock.Chat, mock.Call("order", `{"count":"3","labels":"[\"red\"]","note":null}`), mock.Say("Done."))
	order := calls.tool("order")
	order.Parameters = []byte(`{"type":"object","properties":{"count":{"type":"integer"},"labels":{"type":"array","items":{"type":"string"}},"note":{"type":"string"}}}`)
	order.Approval = true
	f.agent.Tools = []tool.Tool{order}

	run := f.start(freshet.Input{Prompt: "Three red ones"})
	f.judge(collect(t, run))
	waiting := wait(t, run, freshet.FinishInterrupt)
	equal(t, string(waiting.Interrupts[0].Metadata.Arguments), want)
	result := wait(t, f.start(freshet.Input{Resume: approve(waiting)}), freshet.FinishStop)
	equal(t, string(calls.of("order")[0].Arguments), want)
	equal(t, string(result.IntermediateSteps[0].ToolArgs), want)
	contains(t, f.mock.LastRequest().Transcript(), want)
}

func TestToolsGoInThePromptWhereTheTemplateDropsThem(t *testing.T) {
	const call = `<tool_call>{"name": "order", "arguments": {"id":7}}</tool_call>`
	f := newFixture(t, mock.LlamaCpp, mock.Say(call), mock.Say("It has shipped."))
	f.mock.Descriptions = map[string]string{"/props": `{"chat_template_caps":{"supports_tools":false}}`}
	f.agent.Tools = []tool.Tool{constant("order", "shipped")}
	equal(t, f.ask("Where is order 7?", freshet.FinishStop).ToolsExecuted, 1)
	last := f.mock.LastRequest()
	equal(t, len(last.Tools), 0)
	contains(t, last.System, `"name":"order"`)
	contains(t, last.Transcript(), "assistant: "+call, "user: The tool returned: shipped")
}
