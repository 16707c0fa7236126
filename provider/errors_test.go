package provider_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

func TestErrorsAreClassified(t *testing.T) {
	var (
		final        = llm.Error{}
		refused      = llm.Error{Refused: true}
		unknown      = llm.Error{Unexplained: true}
		retryUnknown = llm.Error{Retryable: true, Unexplained: true}
		retry        = llm.Error{Retryable: true}
		overflow     = llm.Error{Overflow: true}
	)
	report := func(code, message string) string {
		return `{"error":{"code":"` + code + `","message":"` + message + `"}}`
	}
	quota := func(id, value string) string {
		return `{"error":{"code":429,"message":"You exceeded your current quota","details":[{"violations":[{"quotaId":"` + id + `","quotaValue":"` + value + `"}]}]}}`
	}
	for _, tc := range []struct {
		status int
		header string
		body   string
		want   llm.Error
		says   string
	}{
		{429, "Retry-After: 7", report("rate_limit_exceeded", "Slow down"), llm.Error{Retryable: true, RetryAfter: 7 * time.Second}, "HTTP 429 Too Many Requests: Slow down"},
		{429, "", `[{"error":{"code":429,"message":"You exceeded your current quota","details":[{"retryDelay":"48s"}]}}]`, llm.Error{Retryable: true, RetryAfter: 48 * time.Second}, "quota"},
		{429, "", report("insufficient_quota", "No funds"), final, "add credit"},
		{402, "", report("", "Pay"), final, "add credit"},
		{529, "", `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, retry, "HTTP 529: Overloaded"},
		{408, "", "", retry, "HTTP 408"},
		{409, "", "busy", retry, "busy"},
		{502, "", "<html><title>Bad gateway</title><body>...", retry, "a web page: Bad gateway"},
		{500, "X-Should-Retry: false", "", unknown, "500"},
		{400, "X-Should-Retry: true", "", retryUnknown, "400"},
		{401, "", report("invalid_api_key", "Incorrect key "+mock.Key), final, "Incorrect key [redacted] (check the provider's apiKey)"},
		{401, "", report("", strings.Repeat("x", 790)+mock.Key), final, "!mock-sec"},
		{400, "", `{"error":{"code":400,"message":"Bad","details":[{"reason":"API_KEY_INVALID"}]}}`, final, "apiKey"},
		{403, "", `{"error":"no\u001b[2J\nway"}`, unknown, "no [2J way"},
		{404, "", report("model_not_found", "The model does not exist"), final, "the model is unknown, retired"},
		{400, "", report("model_decommissioned", "Gone"), final, "the model is unknown, retired"},
		{404, "", "404 page not found", final, "ends in the API's version"},
		{404, "", "Cannot POST /models/m:stream", final, "speaks the wire"},
		{307, "Location: http://elsewhere.invalid/", "", final, "redirects are not followed"},
		{422, "", `{"detail":[{"loc":["body","store"],"msg":"Extra inputs"}]}`, unknown, "Extra inputs: [body store]"},
		{400, "", `{"object":"error","message":"Bad role","code":null}`, unknown, "Bad role"},
		{400, "", report("tool_use_failed", "Failed to call a function"), retry, "Failed to call"},
		{500, "", `{"error":{"code":500,"message":"tools param requires --jinja flag"}}`, final, "start llama-server with --jinja"},
		{500, "", `{"error":{"code":500,"message":"Jinja Exception: no"}}`, unknown, "Jinja"},
		{500, "", `{"error":{"code":500,"message":"Context size has been exceeded."}}`, overflow, "maxContextTokens"},
		{400, "", `{"error":{"type":"exceed_context_size_error","message":"x"}}`, overflow, ""},
		{400, "", `{"error":"prompt too long"}`, overflow, ""},
		{400, "", `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long\"}}"}}}`, overflow, "error: prompt is too long"},
		{413, "", `{"error":{"type":"request_too_large"}}`, overflow, ""},
		{413, "", report("rate_limit_exceeded", "Too large on tokens per minute"), retryUnknown, ""},
		{400, "", `{"error":"The number of tokens to keep from the initial prompt is greater than the context length. Try a shorter input"}`, overflow, ""},
		{413, "", report("rate_limit_exceeded", "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 9130, please reduce your message size"), overflow, "no wait"},
		{429, "", report("rate_limit_exceeded", "Request too large for m in organization o on tokens per min (TPM): Limit 30000, Requested 31538."), overflow, "no wait"},
		{429, "", report("rate_limit_exceeded", "Rate limit reached on tokens per min (TPM): Limit 30000, Used 14567, Requested 24754."), retry, ""},
		{429, "", report("rate_limit_error", "This request would exceed the rate limit for your organization of 20,000 input tokens per minute."), llm.Error{Retryable: true, TokenLimit: 20000}, ""},
		{429, "", quota("GenerateContentInputTokensPerModelPerMinute-FreeTier", "250000"), llm.Error{Retryable: true, TokenLimit: 250000}, ""},
		{429, "", quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier", "10"), retry, ""},
		{429, "", quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "20"), final, "does not come back soon"},
		{429, "", report("rate_limit_exceeded", "Rate limit reached on tokens per day (TPD): Limit 100000, Used 99000, Requested 2000."), final, "does not come back soon"},
		{429, "", report("429", "Rate limit exceeded: free-models-per-day"), final, "does not come back soon"},
		{400, "", report("invalid_request_error", "You have reached your specified API usage limits. You will regain access on 2027-02-01."), final, "spending limit"},
		{429, "", report("429", "Your project has exceeded its monthly spending cap."), final, "spending limit"},
		{400, "", report("content_filter", "The response was filtered due to the prompt triggering a policy"), refused, ""},
		{404, "", report("404", "No endpoints found that support image input"), unknown, ""},

		{200, "", report("invalid_parameter_error", "Not while thinking"), unknown, "Not while thinking"},
		{200, "", `{"code":401,"msg":"Who are you"}`, final, "apiKey"},
		{200, "", "<!DOCTYPE html>\n<title>Sign in</title>", final, "check the provider's baseURL"},
		{200, "", `{"status":"ok"}`, final, "check the provider's baseURL"},
		{200, "", "", retry, "cut off"},
		{200, "", events(report("context_length_exceeded", "Too much")), overflow, ""},
		{200, "", events(report("insufficient_quota", "No funds")), final, ""},
		{200, "", events(`{"error":{"code":400,"message":"Bad"}}`), unknown, "Bad"},
		{200, "", events(`{"error":"Worker died"}`), retryUnknown, "Worker died"},
		{200, "", "event: error\ndata: upstream gone\n\n", retryUnknown, "upstream gone"},
	} {
		for _, target := range mock.Wires {
			target.Vendor = "gateway"
			requests := 0
			_, err := stream(t, answering(target, func(*http.Request) (*http.Response, error) {
				requests++
				header := http.Header{}
				if name, value, ok := strings.Cut(tc.header, ": "); ok {
					header.Set(name, value)
				}
				return &http.Response{StatusCode: tc.status, Header: header, Body: io.NopCloser(strings.NewReader(tc.body))}, nil
			}), hello())
			got, want := *failure(t, err), tc.want
			mustContain(t, got.Message, "gateway/"+target.Model+": ", tc.says, "!"+mock.Key)
			want.Message = got.Message
			if tc.status != http.StatusOK {
				want.Status = tc.status
			}
			if got != want || requests != 1 {
				t.Errorf("%s, %d %.80s: got %#v after %d requests, want %#v", target.Wire, tc.status, tc.body, got, requests, want)
			}
		}
	}
}

func TestScriptedFailures(t *testing.T) {
	eachTarget(t, mock.Wires, func(t *testing.T, target mock.Target) {
		partial := mock.Reply{Reasoning: "Hm", Text: "So far"}.AndCall("weather", "{}")
		cut, broken := partial, partial
		cut.Cut, broken.Error = true, "Overloaded"
		server := mock.New(t, target, cut, broken)
		for range 2 {
			response, err := stream(t, server.Model(), hello())
			if got := describe(response, err); got != "error <Hm> So far" || !failure(t, err).Retryable {
				t.Errorf("got %s, %v", got, err)
			}
		}
		server.ContextLimit = 1
		if _, err := stream(t, server.Model(), hello()); !failure(t, err).Overflow {
			t.Errorf("got %v, want an overflow", err)
		}
	})
}

func TestRefusedFeaturesAreGivenUp(t *testing.T) {
	image := llm.Message{Role: llm.User, Parts: []llm.Part{{Text: "Look"}, {Type: llm.MediaPart, Media: &llm.Media{Data: png}}}}
	for _, tc := range []struct {
		target        mock.Target
		status        int
		refusal, gone string
	}{
		{mock.Chat, 400, "Unsupported parameter: 'temperature'", `"temperature"`},
		{mock.Chat, 400, "Reasoning is mandatory for this endpoint and cannot be disabled.", "reasoning_effort"},
		{mock.Chat, 400, "Unknown field stream_options", "stream_options"},
		{mock.Chat, 500, "Jinja Exception: Conversation roles must alternate", `"content":"More"`},
		{mock.Chat, 400, "property 'reasoning_content' is unsupported", "reasoning_content"},
		{mock.Chat, 400, "Unrecognized argument: reasoning_effort", "reasoning_effort"},
		{mock.Responses, 400, "Your organization must be verified to generate reasoning summaries", `"summary":"auto"`},
		{mock.Responses, 400, "The encrypted content could not be verified", `"type":"reasoning"`},
		{mock.Anthropic, 400, "Invalid `signature` in `thinking` block", `"signature"`},
		{mock.Gemini, 400, "Corrupted thought signature", "thoughtSignature"},
	} {
		refusal := mock.Reply{Status: tc.status, Error: tc.refusal}
		server := mock.New(t, tc.target, mock.Reply{Reasoning: "Hm", Text: "Hi"}, refusal, mock.Say("Fine"), refusal, refusal)
		model, request := server.Model(), hello()
		request.Temperature, request.Reasoning = new(0.5), llm.EffortLow
		request.Messages = append(request.Messages, stored(t, model, mustStream(t, model, request)), image, llm.Text(llm.User, "More"))

		response := mustStream(t, model, request)
		mustContain(t, strings.Join(response.Notices, "\n"), "sent again", tc.refusal)
		mustContain(t, string(server.Requests()[1].Body), tc.gone)
		mustContain(t, string(server.Requests()[2].Body), "!"+tc.gone)
		if _, err := stream(t, model, request); failure(t, err).Retryable {
			t.Errorf("a second refusal gave %v, which is retryable", err)
		}
	}
}
