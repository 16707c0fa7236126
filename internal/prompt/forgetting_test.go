package prompt_test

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
	"github.com/freshet-run/freshet/internal/runtest"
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

func show(f *runtest.Fixture, prompt string, attachments ...llm.Media) *freshet.Result {
	f.T.Helper()
	return runtest.Wait(f.T, f.Start(freshet.Input{Prompt: prompt, Attachments: attachments}), freshet.FinishStop)
}

func TestDefaultContextFollowsTheWindow(t *testing.T) {
	paste := "<top>" + strings.Repeat("word ", 144_000/5) + "<bottom>"
	for window, whole := range map[int]bool{1_000_000: true, 0: false, 16_000: false} {
		f := runtest.New(t, mock.Chat)
		f.Mock.Respond, f.Agent.Model = noted, f.Mock.ModelWith(provider.Options{ContextWindow: window})
		for _, prompt := range []string{"I am Ada.", paste} {
			runtest.Equal(t, notices(f.Ask(prompt, freshet.FinishStop)), "")
		}
		for range 2 {
			result := f.Ask("Who am I?", freshet.FinishStop)
			seen := f.Mock.LastRequest().Transcript()
			runtest.Contains(t, seen, "I am Ada.", "<top>", "<bottom>")
			runtest.Equal(t, strings.Contains(seen, paste), whole)
			runtest.Equal(t, notices(result), map[bool]string{false: "shortened to make room in the model's context: an earlier message of the user's"}[whole])
		}
	}

	f := runtest.New(t, mock.Chat)
	f.Mock.Respond, f.Agent.Model = noted, f.Mock.ModelWith(provider.Options{ContextWindow: 1_000_000})
	for range 7 {
		f.Ask(paste, freshet.FinishStop)
		if tokens := f.Mock.LastRequest().Tokens; tokens > freshet.DefaultMaxContextTokens {
			t.Errorf("a request had %d tokens", tokens)
		}
	}
}

func TestLargeAttachmentGoesBeforeTheConversation(t *testing.T) {
	report := llm.Media{Name: "report.pdf", MIMEType: "application/pdf", Data: []byte("%PDF-1.7 fifteen pages")}
	table := llm.Media{Name: "table.csv", MIMEType: "text/csv", Data: bytes.Repeat([]byte("Köln,12\n"), 20_000)}
	for _, file := range []llm.Media{report, table} {
		f, _ := runtest.Chatty(t, freshet.Memory{MaxContextTokens: 32_000})
		f.Mock.Respond = func(r mock.Request) mock.Reply {
			if holds(r, report) {
				r.Tokens += 40_000
			}
			return mock.Reply{Text: "Noted.", Usage: &llm.Usage{InputTokens: r.Tokens}}
		}
		for i := range 20 {
			f.Ask(runtest.TurnText(i), freshet.FinishStop)
		}
		show(f, "Read this.", file)
		result := f.Ask("And?", freshet.FinishStop)
		last := f.Mock.LastRequest()
		runtest.Contains(t, last.Transcript(), runtest.TurnText(0), runtest.TurnText(19), "Read this.", file.Name)
		runtest.Contains(t, notices(result), "to make room", file.Name)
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
		f, _ := runtest.Chatty(t, memory)
		runtest.Equal(t, notices(f.Ask("First", freshet.FinishStop)), "")
		for i := range 8 {
			f.Ask(runtest.TurnText(i), freshet.FinishStop)
		}
		run := f.Start(freshet.Input{Prompt: "Last"})
		runtest.Contains(t, string(runtest.Customs(runtest.Collect(t, run), agui.Notice)[0].Value), want)
		runtest.Equal(t, notices(runtest.Wait(t, run, freshet.FinishStop)), want)
	}

	t.Run("the count is right through many compactions", func(t *testing.T) {
		f, _ := runtest.Chatty(t, freshet.Memory{MaxContextTokens: 1000})
		for i := range 40 {
			f.Runtime = f.NewRuntime(f.Store)
			result, want := f.Ask(runtest.TurnText(i), freshet.FinishStop), ""
			if gone := 2*i + 1 - len(f.Mock.LastRequest().Messages); gone > 0 {
				want = fmt.Sprintf("the model was not sent the %d oldest messages of the conversation: there was no room in its context", gone)
			}
			runtest.Equal(t, notices(result), want)
		}
	})
	t.Run("a cut result", func(t *testing.T) {
		f := runtest.New(t, mock.Chat, mock.Call("read", `{}`), mock.Say("Read."))
		f.Agent.Tools = []tool.Tool{runtest.Constant("read", strings.Repeat("x", 70_000))}
		runtest.Equal(t, notices(f.Ask("Go", freshet.FinishStop)), "cut to its tool's maxResultBytes: a result of read")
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
			runtest.InBubble(t, fmt.Sprint(failure.Error, length), func(t *testing.T) {
				f := runtest.New(t, mock.Anthropic, mock.Say("Hello."), mock.Call("pay", `{}`))
				f.Mock.Respond, f.Agent.Tools = noted, []tool.Tool{runtest.Constant("pay", "receipt 881")}
				f.Mock.Add(slices.Repeat([]mock.Reply{failure}, length)...)
				show(f, "I am Ada.", picture("old"))
				_, _ = f.Start(freshet.Input{Prompt: "Pay this.", Attachments: []llm.Media{picture("bill")}}).Wait(t.Context())
				for succeeded := false; !succeeded; {
					result, _ := f.Start(freshet.Input{Prompt: "Did it work?"}).Wait(t.Context())
					succeeded = result.Success
					runtest.Equal(t, notices(result), "")
				}
				last := f.Mock.LastRequest()
				runtest.Contains(t, last.Transcript(), "I am Ada.", "Pay this.", "receipt 881")
				runtest.Equal(t, []bool{holds(last, picture("old")), holds(last, picture("bill"))}, []bool{true, true})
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
		f, bad := runtest.New(t, mock.Anthropic), []llm.Media{picture("huge.png"), picture("broken.png")}
		f.Mock.Respond = func(r mock.Request) mock.Reply {
			if holds(r, bad[0]) || holds(r, bad[1]) {
				return refusal
			}
			return noted(r)
		}
		show(f, "One", picture("before.png"))
		runtest.Contains(t, notices(show(f, "Two", bad[0], picture("beside.png"), bad[1])), `"huge.png" was left out`, `"broken.png" was left out`, refusal.Error)

		f.Runtime = f.NewRuntime(f.Store)
		sent := len(f.Mock.Requests())
		result := show(f, "Three", picture("after.png"))
		last := f.Mock.LastRequest()
		runtest.Equal(t, len(f.Mock.Requests()), sent+1)
		runtest.Equal(t, len(result.Notices), 2)
		runtest.Contains(t, last.Transcript(), "One", "Two", "huge.png")
		runtest.Equal(t, []bool{holds(last, picture("before.png")), holds(last, picture("beside.png")), holds(last, picture("after.png"))}, []bool{true, true, true})

		other := mock.New(t, mock.Gemini, mock.Say("I see it."))
		f.Agent.Model = other.Model()
		runtest.Equal(t, notices(f.Ask("And you?", freshet.FinishStop)), "")
		runtest.Equal(t, holds(other.LastRequest(), bad[0]), true)
	}
}

func TestAttachmentThatIsRefusedLaterIsFound(t *testing.T) {
	f, expired := runtest.New(t, mock.Responses), false
	f.Mock.Respond = func(r mock.Request) mock.Reply {
		if expired && bytes.Contains(r.Body, []byte("files.example")) {
			return mock.Reply{Status: 400, Error: "Error while downloading."}
		}
		return noted(r)
	}
	show(f, "One", llm.Media{Name: "link.png", URL: "https://files.example/link.png"}, picture("kept.png"))
	expired = true
	runtest.Contains(t, notices(f.Ask("Two", freshet.FinishStop)), "link.png")
	runtest.Equal(t, holds(f.Mock.LastRequest(), picture("kept.png")), true)
}

func TestRefusedTextDoesNotPoisonTheThread(t *testing.T) {
	for _, words := range []string{"Content Exists Risk", "against our policy"} {
		f := runtest.New(t, mock.Anthropic, mock.Say("Hello."))
		f.Agent.Tools = []tool.Tool{runtest.Constant("search", "forbidden words"), runtest.Constant("pay", "receipt 881")}
		f.Mock.Respond = func(r mock.Request) mock.Reply {
			switch {
			case strings.Contains(r.Transcript(), "forbidden"):
				return mock.Reply{Status: 400, Error: words}
			case len(r.Messages) > 1 && strings.HasSuffix(r.Last().Text, "News?"):
				return mock.Call("search", `{}`).AndCall("pay", `{}`)
			}
			return noted(r)
		}
		f.Ask("I am Ada.", freshet.FinishStop)
		runtest.Contains(t, f.Ask("Something forbidden", freshet.FinishError).Error, words)
		runtest.Contains(t, notices(f.Ask("News?", freshet.FinishStop)), "an earlier message of the user's was left out", "a result of search was left out")

		sent := len(f.Mock.Requests())
		runtest.Contains(t, f.GoesOn().Transcript(), "I am Ada.", "News?", "receipt 881")
		runtest.Equal(t, len(f.Mock.Requests()), sent+1)
		runtest.Contains(t, fmt.Sprint(runtest.Summarise(f.Thread().Messages)), "Something forbidden", "forbidden words")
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
			runtest.InBubble(t, name+"/"+string(kind), func(t *testing.T) {
				f, limit := runtest.New(t, mock.Chat), 1000
				f.Agent.Memory.Type = kind
				f.Mock.Respond = func(r mock.Request) mock.Reply {
					if r.Tokens > limit {
						return test.overflow
					}
					return noted(r)
				}
				var result *freshet.Result
				for i := range 40 {
					result = f.Ask(runtest.TurnText(i), freshet.FinishStop)
					runtest.Contains(t, f.Mock.LastRequest().Transcript(), runtest.TurnText(max(i-1, 0)))
				}
				runtest.Contains(t, notices(result), "oldest messages")
				runtest.Equal(t, strings.Contains(notices(result), "set the model's contextWindow"), !test.known)

				// What was only a guess has changed nothing for good.
				limit = 1 << 20
				runtest.Equal(t, strings.Contains(f.GoesOn().Transcript(), runtest.TurnText(0)), !test.known)
			})
		}
	}
}

func TestMessageThatIsTooLongCostsNoHistory(t *testing.T) {
	f := runtest.New(t, mock.Anthropic)
	f.Mock.ContextLimit, f.Mock.Respond = 3000, noted
	for i := range 3 {
		f.Ask(runtest.TurnText(i), freshet.FinishStop)
	}
	runtest.Contains(t, f.Ask(strings.Repeat("word ", 8000), freshet.FinishError).Error, "too long")
	runtest.Contains(t, f.GoesOn().Transcript(), runtest.TurnText(0), runtest.TurnText(2))
}

// silentCutter answers as Ollama does: it counts no more tokens than its window holds.
func silentCutter(r mock.Request) mock.Reply {
	return mock.Reply{Text: "Noted.", Usage: &llm.Usage{InputTokens: min(r.Tokens, 4096), OutputTokens: 2}}
}

func TestCountsShowACut(t *testing.T) {
	f := runtest.New(t, mock.Chat)
	f.Mock.Respond = silentCutter
	f.Ask("I am Ada.", freshet.FinishStop)
	runtest.Contains(t, notices(f.Ask(strings.Repeat("word ", 17_000), freshet.FinishStop)), "counted 4096 tokens", "cut the request")
	for i := range 60 {
		f.Runtime = f.NewRuntime(f.Store)
		runtest.Lacks(t, notices(f.Ask(runtest.TurnText(i), freshet.FinishStop)), "cut the request")
		if last := f.Mock.LastRequest(); last.Tokens > 4096 || i == 0 && !strings.Contains(last.Transcript(), "I am Ada.") {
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
		f, loaded, asked := runtest.New(t, mock.Chat), vendor != "ollama", 0
		f.Mock.Respond = silentCutter
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch answer, ok := answers[r.URL.Path]; {
			case r.URL.Path == "/api/generate":
				loaded = true
			case !ok:
				f.Mock.ServeHTTP(w, r)
			case loaded:
				asked++
				_, _ = io.WriteString(w, answer)
			default:
				_, _ = io.WriteString(w, `{"models":[]}`)
			}
		}))
		defer server.Close()
		f.Agent.Model = openai.NewChat("mock", &provider.Options{Vendor: vendor, BaseURL: server.URL + "/v1"})
		for i := range 50 {
			f.Ask(runtest.TurnText(i), freshet.FinishStop)
			if tokens := f.Mock.LastRequest().Tokens; tokens > 4096 {
				t.Fatalf("%s: turn %d has %d tokens", vendor, i, tokens)
			}
		}
		runtest.Equal(t, asked, 1)
	}
}
