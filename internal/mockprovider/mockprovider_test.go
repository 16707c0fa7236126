package mockprovider_test

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// followUp plays a tool round trip whose second request is spoilt on its way
// by replacing the first match of a pattern, and returns why that was refused.
func followUp(t *testing.T, target mock.Target, pattern, replacement string) string {
	server := mock.New(t, target, mock.Reply{Reasoning: "Hm", Text: "Wait"}.AndCall("weather", `{"city":"Oslo"}`))
	server.AllowRefusals = true
	server.Respond = func(mock.Request) mock.Reply { return mock.Say("Rain") }
	request := &llm.Request{
		System: "Be brief.", Messages: []llm.Message{llm.Text(llm.User, "Hello")}, Tools: []llm.ToolSpec{{Name: "weather"}}, Reasoning: llm.EffortLow,
	}
	response, err := server.Model().Stream(t.Context(), request, func(llm.Delta) {})
	if err != nil {
		t.Fatal(err)
	}
	turn := llm.Message{Role: llm.Assistant, Origin: server.Model().Info().Origin, Parts: response.Parts}
	request.Messages = append(request.Messages, turn, llm.Message{Role: llm.Tool, CallID: turn.Calls()[0].ID, Parts: []llm.Part{{Text: "wet"}}})

	spoiler := roundTripper(func(r *http.Request) (*http.Response, error) {
		body, _ := io.ReadAll(r.Body)
		spoilt := regexp.MustCompile(`^(.*?)`+pattern).ReplaceAll(body, []byte("${1}"+replacement))
		r.Body = io.NopCloser(bytes.NewReader(spoilt))
		return server.RoundTrip(r)
	})
	model := target.NewModel(provider.Options{BaseURL: "http://mock.invalid", APIKey: mock.Key, HTTPClient: &http.Client{Transport: spoiler}})
	_, _ = model.Stream(t.Context(), request, func(llm.Delta) {}) // the mock's own record is what counts
	return server.Requests()[1].Refusal
}

func TestRefusals(t *testing.T) {
	for _, target := range mock.All {
		if refusal := followUp(t, target, "Hello", "Hello"); refusal != "" {
			t.Errorf("%v refused a sound request: %s", target, refusal)
		}
		if refusal := followUp(t, target, "c00001n00", "c00001n99"); !strings.Contains(refusal, "no open call") && !strings.Contains(refusal, "bound") {
			t.Errorf("%v took a result without its call: %s", target, refusal)
		}
	}
	for _, tc := range []struct {
		target                     mock.Target
		pattern, replacement, want string
	}{
		{mock.Chat, `"role":"tool"`, `"role":"user"`, "have no results"},
		{mock.Chat, `,\{"role":"tool".*?\}`, "", "prefill"},
		{mock.Chat, `Oslo\\"\}`, "Os", "must be an object"},
		{mock.Chat, `"Hello"`, "[]", "empty array"},
		{mock.Chat, `"type":"object"`, `"title":"x"`, "schema"},
		{mock.OpenAIChat, "c00001n00", strings.Repeat("x", 41), "longer than 40"},
		{mock.DeepSeek, `,"reasoning_content":"Hm"`, "", "must be passed back"},
		{mock.Groq, `"content":"Wait"`, `"content":"Wait","reasoning_content":"Hm"`, "reasoning_content"},
		{mock.Mistral, "c00001n00", "call_1", "9 letters"},
		{mock.Mistral, `"stream":true`, `"stream":true,"store":false`, "store"},
		{mock.Mistral, `\],"tools"`, `,{"role":"user","content":"And?"}],"tools"`, "after role 'tool'"},
		{mock.OpenRouter, `"text":"Hm"`, `"text":"Ha"`, "signature"},

		{mock.Responses, `"stream":true`, `"stream":true,"temperature":1`, "temperature"},
		{mock.Responses, `,"strict":false`, "", "strict"},
		{mock.Responses, `"id":"msg_.*?",`, "", "required following item"},
		{mock.Responses, `\{"type":"reasoning".*?"encrypted_content":".*?"\},`, "", "required 'reasoning' item"},
		{mock.Responses, `"encrypted_content":".*?"`, `"encrypted_content":"incomplete"`, "could not be verified"},

		{mock.Anthropic, `"stream":true`, `"stream":true,"temperature":1`, "temperature"},
		{mock.Anthropic, `"thinking":"Hm"`, `"thinking":"Ha"`, "signature"},
		{mock.Anthropic, `Hello(.*)drop_block`, "Trimmed${2}error", "bound to a different conversation"},
		{mock.Anthropic, `"Wait"`, `" "`, "non-whitespace"},
		{mock.Anthropic, "c00001n00", "a.b", "must match"},
		{mock.Anthropic, `\{"city":"Oslo"\}`, `"Oslo"`, "must be an object"},
		{mock.Haiku, `\{"type":"thinking".*?\},`, "", "must start with a thinking block"},

		{mock.Gemini, `"thoughtSignature":".*?",`, "", "missing a thought_signature"},
		{mock.Gemini, `"thoughtSignature":"`, `"thoughtSignature":"x`, "Corrupted"},
		{mock.Gemini, `\{"output":"wet"\}`, `"wet"`, "must be an object"},
		{mock.Gemini, `"Wait"`, `""`, "must have data"},
	} {
		if got := followUp(t, tc.target, tc.pattern, tc.replacement); !strings.Contains(got, tc.want) {
			t.Errorf("%v with %s replaced: got refusal %q, want %q", tc.target, tc.pattern, got, tc.want)
		}
	}
}
