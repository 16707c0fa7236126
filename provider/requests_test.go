package provider_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
)

func withModel(target mock.Target, model string) mock.Target {
	target.Model = model
	return target
}

func withVendor(vendor string) mock.Target {
	return mock.Target{Wire: mock.Chat.Wire, Vendor: vendor, Model: "model"}
}

// sent returns a request's body, followed by the notices that it gave.
func sent(t *testing.T, target mock.Target, request *llm.Request) string {
	t.Helper()
	server := mock.New(t, target, mock.Say("Hi"))
	response := mustStream(t, server.Model(), request)
	return string(server.LastRequest().Body) + "\nnotices: " + strings.Join(response.Notices, "; ") + "."
}

const noNotices = "notices: ."

func TestSettings(t *testing.T) {
	warm := new(1.5)
	for _, tc := range []struct {
		target  mock.Target
		request llm.Request
		want    []string
	}{
		{mock.Chat, llm.Request{}, []string{`{"model":"mock","messages":[{"role":"user","content":"Hello"}],"stream":true,"stream_options":{"include_usage":true}}`, noNotices}},
		{mock.Chat, llm.Request{Temperature: new(0.0), MaxOutputTokens: 9}, []string{`"temperature":0,`, `"max_tokens":9`, noNotices}},
		{mock.OpenAIChat, llm.Request{MaxOutputTokens: 9, Reasoning: "high"}, []string{`"max_completion_tokens":9`, "!reasoning_effort", "does not reason"}},
		{withModel(mock.OpenAIChat, "gpt-5.5"), llm.Request{Tools: weather}, []string{`"reasoning_effort":"none"`, "openai-responses"}},
		{mock.DeepSeek, llm.Request{Reasoning: "none"}, []string{`"thinking":{"type":"disabled"}`, "!reasoning_effort"}},
		{mock.DeepSeek, llm.Request{Reasoning: "medium"}, []string{`"thinking":{"type":"enabled"}`, `"reasoning_effort":"high"`}},
		{mock.OpenRouter, llm.Request{Reasoning: "low"}, []string{`"reasoning":{"effort":"low"}`, "cache_control"}},
		{withVendor("qwen"), llm.Request{Reasoning: "none"}, []string{`"enable_thinking":false`}},
		{mock.LlamaCpp, llm.Request{Reasoning: "none"}, []string{`"chat_template_kwargs":{"enable_thinking":false}`}},

		{mock.Responses, llm.Request{Tools: weather}, []string{`"store":false`, `"strict":false`, "reasoning.encrypted_content", `"reasoning":{"summary":"auto"}`, noNotices}},
		{mock.Responses, llm.Request{Temperature: warm, Reasoning: "none"}, []string{`!"temperature"`, `"effort":"low"`, "does not take one", "cannot turn reasoning off"}},
		{withModel(mock.Responses, "gpt-6-luna"), llm.Request{Temperature: warm}, []string{`!"temperature"`, "only with reasoning set to none"}},
		{withModel(mock.Responses, "gpt-6-luna"), llm.Request{Temperature: warm, Reasoning: "none"}, []string{`"temperature":1.5`, noNotices}},
		{withModel(mock.Responses, "gpt-4o"), llm.Request{Temperature: warm}, []string{`"temperature":1.5`, "!reasoning", noNotices}},

		{mock.Anthropic, llm.Request{System: "Be brief.", Temperature: warm}, []string{
			`"max_tokens":128000`, "drop_block", `!"temperature"`, "does not take one",
			`"text":"Be brief.","cache_control"`, `"text":"Hello","cache_control"`,
		}},
		{mock.Anthropic, llm.Request{Reasoning: "minimal"}, []string{`"output_config":{"effort":"low"}`, `"display":"summarized"`, noNotices}},
		{withModel(mock.Anthropic, "claude-opus-4-8"), llm.Request{}, []string{"!thinking"}},
		{mock.Haiku, llm.Request{Temperature: warm}, []string{`"temperature":1}`, "lowered to 1", `"max_tokens":64000`}},
		{mock.Haiku, llm.Request{Temperature: warm, Reasoning: "high", MaxOutputTokens: 4000}, []string{`"budget_tokens":2000`, `!"temperature"`}},

		{withModel(mock.Gemini, "gemini-3.1-pro-preview"), llm.Request{Temperature: warm, Reasoning: "max"}, []string{`"temperature":1.5`, `"includeThoughts":true,"thinkingLevel":"high"`, noNotices}},
		{withModel(mock.Gemini, "gemini-2.5-flash-lite"), llm.Request{Reasoning: "none"}, []string{`"thinkingConfig":{"thinkingBudget":0}`}},
	} {
		t.Run(tc.target.String(), func(t *testing.T) {
			tc.request.Messages = hello().Messages
			mustContain(t, sent(t, tc.target, &tc.request), tc.want...)
		})
	}
}

func TestOverrides(t *testing.T) {
	server := mock.New(t, mock.OpenAIChat, mock.Say("Hi"))
	price := &llm.Price{Input: 1, Output: 2}
	model := server.ModelWith(provider.Options{ContextWindow: 99, Price: price, TakesTemperature: new(false), Headers: map[string]string{"x-team": "blue"}})
	mustStream(t, model, &llm.Request{Messages: hello().Messages, Temperature: new(1.0)})
	if info, got := model.Info(), server.LastRequest(); info.ContextWindow != 99 || info.Price != price || got.Temperature != nil || got.Header.Get("X-Team") != "blue" {
		t.Errorf("got %+v and %+v", info, got)
	}
}

func TestAttachments(t *testing.T) {
	const (
		pngData = "iVBORw0KGgpwaXhlbHM="
		pdfData = "JVBERi0xLjcgcGFnZXM="
		link    = "https://example.com/a.pdf?v=1"
		skipped = " was left out: "
	)
	for _, tc := range []struct {
		target mock.Target
		media  llm.Media
		want   string
	}{
		{mock.Chat, llm.Media{MIMEType: "image/jpeg", Data: png}, `"image_url":{"url":"data:image/png;base64,` + pngData},
		{mock.OpenAIChat, llm.Media{Data: pdf}, `"file":{"filename":"document.pdf","file_data":"data:application/pdf;base64,` + pdfData},
		{mock.OpenAIChat, llm.Media{URL: link}, skipped},
		{mock.Mistral, llm.Media{URL: link}, `"document_url":"` + link},
		{mock.Groq, llm.Media{Data: pdf}, skipped},
		{withModel(mock.DeepSeek, "deepseek-v4-pro"), llm.Media{Data: png}, skipped},
		{mock.DeepSeek, llm.Media{MIMEType: "text/csv; charset=utf-8", Name: "a.csv", Data: []byte("1,2")}, `"<document name=\"a.csv\">\n1,2\n</document>"`},
		{mock.Responses, llm.Media{MIMEType: "image/*", FileID: "file-1"}, `{"type":"input_image","detail":"auto","file_id":"file-1"}`},
		{mock.Responses, llm.Media{URL: link}, `{"type":"input_file","file_url":"` + link},
		{mock.Anthropic, llm.Media{URL: "data:image/png;base64," + pngData}, `{"type":"base64","media_type":"image/png","data":"` + pngData},
		{mock.Anthropic, llm.Media{MIMEType: "application/pdf", FileID: "file-1"}, `"document","source":{"type":"file","file_id":"file-1"}`},
		{mock.Anthropic, llm.Media{MIMEType: "audio/wav", Data: []byte{1}}, skipped},
		{mock.Gemini, llm.Media{Data: pdf}, `"inlineData":{"mimeType":"application/pdf","data":"` + pdfData},
		{mock.Gemini, llm.Media{URL: link}, `"fileData":{"mimeType":"application/pdf","fileUri":"` + link},
	} {
		request := &llm.Request{Messages: []llm.Message{{Role: llm.User, Parts: []llm.Part{{Type: llm.MediaPart, Media: &tc.media}}}}}
		mustContain(t, sent(t, tc.target, request), tc.want)
	}
}

func TestForeignCallsAreMadeToFit(t *testing.T) {
	id := "functions.get.weather:" + strings.Repeat("0", 60)
	request := hello()
	request.Tools = []llm.ToolSpec{{Name: "now", Parameters: jsontext.Value(`{"properties":{"z":{},"a":{}}}`)}}
	request.Messages = append(request.Messages, llm.Message{Role: llm.Assistant, Origin: llm.Origin{Provider: "other", Model: "m"}, Parts: []llm.Part{
		{Type: llm.ReasoningPart, Text: "private", Opaque: jsontext.Value(`{"anthropic":{"signature":"private"},"gemini":"private"}`)},
		{Type: llm.CallPart, Call: &llm.ToolCall{ID: id, Name: "get.weather", Arguments: `{"city": "Par`}},
	}}, result(id, ""))
	eachTarget(t, mock.All, func(t *testing.T, target mock.Target) {
		body := sent(t, target, request)
		mustContain(t, body, "get_weather", "(no output)", `{"properties":{"z":{},"a":{}},"type":"object"}`, "!private", `!city`)
		if again := sent(t, target, request); again != body {
			t.Errorf("the same request gave\n%s\nand\n%s", body, again)
		}
	})
}
