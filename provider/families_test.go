package provider_test

import (
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

func TestRequestsFitTheFamily(t *testing.T) {
	warm := new(0.5)
	for _, tc := range []struct {
		target  mock.Target
		request llm.Request
		want    []string
	}{
		{withModel(mock.Gemini, "gemini-2.5-flash"), llm.Request{Reasoning: "none"}, []string{`"thinkingBudget":512`, "cannot turn reasoning off"}},
		{withModel(mock.Gemini, "gemini-3.5-flash-lite"), llm.Request{Temperature: warm}, []string{`!"temperature"`, "does not take one"}},
		{withModel(mock.Gemini, "gemini-4-neon"), llm.Request{Temperature: warm}, []string{`!"temperature"`, "does not take one"}},
		{mock.Mistral, llm.Request{Reasoning: "medium"}, []string{`"reasoning_effort":"medium"`, noNotices}},
		{withModel(mock.Mistral, "mistral-large-2512"), llm.Request{Reasoning: "medium"}, []string{"!reasoning_effort", "does not reason"}},
		{withModel(mock.Anthropic, "claude-haiku-5-5"), llm.Request{}, []string{`"type":"adaptive"`, `"display":"summarized"`, "drop_block"}},
		{withModel(mock.Anthropic, "claude-haiku-5-5"), llm.Request{Reasoning: "none"}, []string{`"thinking":{"type":"disabled"}`, noNotices}},
		{withModel(mock.OpenRouter, "anthropic/claude-sonnet-5.5"), llm.Request{Temperature: warm, Reasoning: "none"}, []string{`!"temperature"`, `"effort":"low"`}},
		{withModel(mock.OpenRouter, "openai/gpt-6-luna"), llm.Request{Tools: weather, Reasoning: "high", MaxOutputTokens: 9}, []string{`"effort":"high"`, `"max_tokens":9`, noNotices}},
	} {
		t.Run(tc.target.String(), func(t *testing.T) {
			tc.request.Messages = hello().Messages
			mustContain(t, sent(t, tc.target, &tc.request), tc.want...)
		})
	}
}
