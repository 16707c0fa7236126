package provider_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

func withChoice(choice llm.ToolChoice) *llm.Request {
	request := withTool(`{}`)
	request.ToolChoice = choice
	return request
}

func TestToolChoiceOnEachWire(t *testing.T) {
	eachTarget(t, []mock.Target{mock.OpenAIChat, mock.Responses, mock.Haiku, mock.Gemini, mock.Mistral}, func(t *testing.T, target mock.Target) {
		for choice, want := range map[llm.ToolChoice]llm.ToolChoice{"": "", "auto": "", "none": "none", "required": "required", "find": "find"} {
			reply := mock.Call("find", "{}")
			if choice == llm.ToolChoiceNone {
				reply = mock.Say("Hi")
			}
			server := mock.New(t, target, reply)
			response := mustStream(t, server.Model(), withChoice(choice))
			if got := server.LastRequest(); got.ToolChoice != want || len(got.ToolSchemas) != 2 || len(response.Notices) > 0 {
				t.Errorf("%q gave %s with the notices %q", choice, got.Body, response.Notices)
			}
		}
	})
}

func TestToolChoiceWhereItIsRefusedOrIgnored(t *testing.T) {
	for _, tc := range []struct {
		target    mock.Target
		choice    llm.ToolChoice
		reasoning llm.Effort
		want      []string
	}{
		{mock.Anthropic, "required", "", []string{"!tool_choice", "must call one of your tools", "asked for in the prompt", "did not make the call"}},
		{mock.Anthropic, "find", "", []string{"!tool_choice", "!ping", "must call the tool find"}},
		{mock.Anthropic, "none", "", []string{`"tool_choice":{"type":"none"}`, noNotices}},
		{mock.Haiku, "required", "high", []string{`"tool_choice":{"type":"any"}`, "!budget_tokens", "reasoning was turned off"}},
		{mock.DeepSeek, "required", "", []string{`"tool_choice":"required"`, `"thinking":{"type":"disabled"}`, "reasoning was turned off"}},
		{mock.DeepSeek, "required", "none", []string{`"tool_choice":"required"`, "!turned off"}},
		{mock.Ollama, "find", "", []string{"!tool_choice", "!ping", "must call the tool find", "asked for in the prompt"}},
		{mock.Ollama, "none", "", []string{"!tool", noNotices}},
		{mock.Chat, "none", "", []string{"!tool", noNotices}},
		{mock.LlamaCpp, "find", "", []string{`"tool_choice":"required"`, "!ping"}},
	} {
		t.Run(tc.target.String()+","+string(tc.choice), func(t *testing.T) {
			request := withChoice(tc.choice)
			request.Reasoning = tc.reasoning
			mustContain(t, sent(t, tc.target, request), tc.want...)
		})
	}
}

func TestRefusedToolChoiceIsAskedForInThePrompt(t *testing.T) {
	for _, refusal := range []mock.Reply{
		{Status: http.StatusBadRequest, Error: "Invalid tool_choice type: 'object'. Supported string values: none, auto, required"},
		{Status: http.StatusNotFound, Error: "No endpoints found that support the provided 'tool_choice' value."},
	} {
		server := mock.New(t, mock.Chat, refusal, mock.Call("find", "{}"))
		response := mustStream(t, server.Model(), withChoice("find"))
		mustContain(t, string(server.LastRequest().Body), "!tool_choice", "must call the tool find")
		mustContain(t, strings.Join(response.Notices, ""), "asked for in the prompt", refusal.Error, "!did not make")
	}
}

func TestToolChoiceThatIsNotMet(t *testing.T) {
	_, err := stream(t, mock.New(t, mock.Ollama, mock.Call("find", "{}")).Model(), withChoice(llm.ToolChoiceNone))
	if got := failure(t, err); !got.Retryable || !strings.Contains(got.Message, "toolChoice is none") {
		t.Errorf("a call in spite of none gave %#v", got)
	}
	_, err = stream(t, mock.New(t, mock.Chat).Model(), withChoice("lost"))
	mustContain(t, fmt.Sprint(err), `toolChoice is "lost"`)
}

func TestExtraBodyIsMerged(t *testing.T) {
	for _, tc := range []struct {
		target mock.Target
		extra  string
		want   []string
	}{
		{mock.Chat, `{"seed":9007199254740993,"stream_options":null}`, []string{`"seed":9007199254740993`, "!stream_options"}},
		{mock.Responses, `{"text":{"verbosity":"low"},"store":true}`, []string{`"verbosity":"low"`, `"store":true`, `"format":`}},
		{mock.Anthropic, `{"metadata":{"user_id":"u1"}}`, []string{`"metadata":{"user_id":"u1"}`}},
		{mock.Gemini, `{"generationConfig":{"topK":3}}`, []string{`"topK":3`, "includeThoughts"}},
	} {
		request := withOutput(ticketSchema)
		request.Messages = []llm.Message{llm.Text(llm.User, "a < b & \"Köln\"")}
		request.ExtraBody = jsontext.Value(tc.extra)
		server := mock.New(t, tc.target, mock.Say("{}"))
		mustStream(t, server.Model(), request)
		got := server.LastRequest()
		mustContain(t, string(got.Body), tc.want...)
		mustContain(t, string(got.OutputSchema), `"properties":{"urgency":`) // the order is kept
		if got.Last().Text != request.Messages[0].Text() {
			t.Errorf("%v got the message %q", tc.target, got.Last().Text)
		}
	}
}

func TestExtraBodyThatWouldBreakTheRun(t *testing.T) {
	for extra, want := range map[string]string{
		`{"stream":false}`:            `cannot set "stream"`,
		`{"model":"other"}`:           `cannot set "model"`,
		`{"messages":null}`:           `cannot set "messages"`,
		`{"tools":[]}`:                `cannot set "tools"`,
		`{"tool_choice":"required"}`:  "set toolChoice instead",
		`{"system_instruction":null}`: "instructions instead",
		`[1]`:                         "must be a JSON object",
		`null`:                        "must be a JSON object",

		`{"generationConfig":{"candidateCount":2}}`: `cannot set "generationConfig.candidateCount"`,
	} {
		request := hello()
		request.ExtraBody = jsontext.Value(extra)
		_, err := stream(t, mock.New(t, mock.Chat).Model(), request)
		mustContain(t, fmt.Sprint(err), want)
	}
}

func TestRequestsFollowNewerModels(t *testing.T) {
	request := hello()
	request.System = "Be brief."
	request.Messages = append(request.Messages, llm.Text(llm.Assistant, "Hi"), llm.Text(llm.User, "More"))
	mustContain(t, sent(t, mock.Azure, request), `"input":[{"type":"message","role":"developer","content":"Be brief."},{"type":"message","role":"user"`, "!instructions")
	mustContain(t, sent(t, mock.Responses, request), `"instructions":"Be brief."`, "!developer")

	request.Reasoning, request.Temperature = llm.EffortNone, new(0.5)
	mustContain(t, sent(t, withModel(mock.Gemini, "gemini-2.5-flash"), request), `"thinkingBudget":512`, `"temperature":0.5`, "cannot turn reasoning off")
	mustContain(t, sent(t, withModel(mock.Gemini, "gemini-3.5-flash"), request), `!"temperature"`, "the temperature was left out")
}
