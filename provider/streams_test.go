package provider_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

// describe puts a reply's outcome on one line.
func describe(response llm.Response, err error) string {
	message := llm.Message{Parts: response.Parts}
	words := []string{string(response.Finish)}
	if err != nil {
		words[0] = "error"
	}
	if reasoning := message.Reasoning(); reasoning != "" {
		words = append(words, "<"+reasoning+">")
	}
	if text := message.Text(); text != "" {
		words = append(words, text)
	}
	for _, call := range message.Calls() {
		words = append(words, call.ID+":"+call.Name+call.Arguments)
	}
	return strings.Join(words, " ")
}

func chatDelta(delta string) string { return `{"choices":[{"delta":` + delta + `}]}` }

func chatFinish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func chatCalls(fragments ...string) string {
	for i, fragment := range fragments {
		fragments[i] = chatDelta(`{"tool_calls":[` + fragment + `]}`)
	}
	return events(append(fragments, chatFinish("stop"), "[DONE]")...)
}

func TestOddStreams(t *testing.T) {
	const (
		completed = `{"type":"response.completed","response":{"status":"completed"}}`
		message   = `{"type":"message","id":"m","content":[{"type":"output_text","text":"Hi"}]}`
		call      = `{"type":"function_call","id":"f","call_id":"a","name":"x","arguments":"{}"}`
		claudeHi  = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hi"}}`
		geminiHi  = `{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}]}`
	)
	claudeStop := func(reason string) string {
		return events(claudeHi, `{"type":"message_delta","delta":{"stop_reason":"`+reason+`"}}`, `{"type":"message_stop"}`)
	}
	geminiStop := func(reason string) string { return events(geminiHi, `{"candidates":[{"finishReason":"`+reason+`"}]}`) }
	for _, tc := range []struct {
		name       string
		target     mock.Target
		body, want string
	}{
		{"calls with no index", mock.Chat, chatCalls(
			`{"id":"a","function":{"name":"x","arguments":"{"}}`, `{"function":{"arguments":"}"}}`, `{"id":"b","function":{"name":"x","arguments":"{}"}}`,
		), "tool_calls a:x{} b:x{}"},
		{"calls all at index 0", mock.Chat, chatCalls(
			`{"index":0,"id":"a","function":{"name":"x"}}`, `{"index":0,"id":"b","function":{"name":"y","arguments":"{"}}`, `{"index":0,"function":{"arguments":"}"}}`,
		), "tool_calls a:x b:y{}"},
		{"calls with neither index nor id", mock.Chat, chatCalls(
			`{"id":"","function":{"name":"x","arguments":"{}"}}`, `{"id":"","function":{"name":"x","arguments":"{}"}}`, `{"function":{"name":"y"}}`,
		), "tool_calls :x{} :x{} :y"},
		{"calls that share an id", mock.Chat, chatCalls(
			`{"index":0,"id":"a","function":{"name":"x","arguments":"{"}}`, `{"index":1,"id":"a","function":{"name":"y","arguments":"{}"}}`,
			`{"index":0,"id":"a","function":{"arguments":"}"}}`,
		), "tool_calls a:x{} a:y{}"},
		{"interleaved calls", mock.Chat, chatCalls(
			`{"index":3,"id":"a","function":{"name":"x"}}`, `{"index":4,"id":"b","function":{"name":"y"}}`,
			`{"index":3,"function":{"arguments":"{"}}`, `{"index":4,"function":{"arguments":"{}"}}`, `{"index":3,"function":{"arguments":"}"}}`,
		), "tool_calls a:x{} b:y{}"},
		{"a late name", mock.Chat, chatCalls(
			`{"index":0,"id":"a","function":{"arguments":"{"}}`, `{"index":0,"function":{"name":"x","arguments":"}"}}`,
		), "tool_calls a:x{}"},
		{"a name in each fragment", mock.Chat, chatCalls(
			`{"index":0,"id":"a","function":{"name":"x","arguments":"{\"k\":"}}`, `{"index":0,"id":"a","function":{"name":"x","arguments":"{}}"}}`,
		), `tool_calls a:x{"k":{}}`},
		{"a new id in each fragment", mock.Chat, chatCalls(
			`{"index":0,"id":"a","function":{"name":"x","arguments":"{"}}`, `{"index":0,"id":"b","function":{"arguments":"}"}}`,
		), "tool_calls a:x{}"},
		{"a whole call said twice", mock.Chat, chatCalls(
			`{"index":0,"id":"a","function":{"name":"x","arguments":"{}"}}`, `{"index":0,"id":"a","function":{"name":"x","arguments":"{}"}}`,
		), "tool_calls a:x{}"},
		{"a placeholder before the arguments", mock.Chat, chatCalls(
			`{"index":0,"id":"a","function":{"name":"x","arguments":{}}}`, `{"index":0,"function":{"arguments":"{\"k\":1}"}}`,
		), `tool_calls a:x{"k":1}`},
		{"arguments as an object", mock.Chat, chatCalls(`{"index":0,"id":7,"function":{"name":"x","arguments":{"k":1}}}`), `tool_calls 7:x{"k":1}`},
		{"a call that is never named", mock.Chat, chatCalls(`{"index":0,"id":"a","function":{"arguments":"{}"}}`), "error"},
		{"null anywhere", mock.Chat, events(
			`null`, `{"choices":null,"usage":null,"error":null}`, `{"choices":[null,{"delta":null,"message":null}]}`,
			chatDelta(`{"content":"Hi","reasoning":null,"tool_calls":[null,{"function":null}]}`), chatFinish("eos"),
		), "stop Hi"},
		{"tool_calls without calls", mock.Chat, events(chatDelta(`{"content":"Hi"}`), "ping", chatFinish("tool_calls")), "stop Hi"},
		{"reasoning in two fields", mock.Chat, events(chatDelta(`{"reasoning":"Hm","reasoning_content":"Hm"}`), chatFinish("model_length")), "length <Hm>"},
		{"reasoning only in details", mock.Chat, events(
			chatDelta(`{"reasoning_details":[{"type":"reasoning.summary","summary":"Hm"},{"type":"reasoning.encrypted","data":"z"}]}`), "[DONE]",
		), "stop <Hm>"},
		{"half a surrogate pair", mock.Chat, events(chatDelta(`{"content":"a"}`), chatDelta(`{"content":"\ud83db"}`), "[DONE]"), "stop a\uFFFDb"},
		{"a field that appears after the text", mock.Chat, events(
			chatDelta(`{"content":"a"}`), chatDelta(`{"content":"b","refusal":"c"}`), "[DONE]",
		), "content_filter abc"},
		{"a provider out of resources", mock.Chat, events(chatDelta(`{"content":"Hi"}`), chatFinish("insufficient_system_resource"), "[DONE]"), "error Hi"},
		{"only DONE", mock.Chat, events("[DONE]"), "error"},
		{"a garbled chunk", mock.Chat, events(`{"choices":[{"del`, chatFinish("stop"), "[DONE]"), "error"},
		{"no streaming", mock.Chat, `{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}`, "stop Hi"},

		{"only done items", mock.Responses, events(
			`{"type":"response.output_item.done","item":{"type":"reasoning","id":"r","summary":[{"text":"Hm"}]}}`,
			`{"type":"response.output_item.done","item":`+message+`}`, `{"type":"response.output_item.done","item":`+call+`}`,
			`{"type":"response.completed","response":{"output":[`+message+`,`+call+`]}}`,
		), "tool_calls <Hm> Hi a:x{}"},
		{"only the final response", mock.Responses, events(`{"type":"response.completed","response":{"output":[` + message + `,` + call + `]}}`), "tool_calls Hi a:x{}"},
		{"only deltas", mock.Responses, events(
			`{"type":"response.output_text.delta","delta":"H"}`, `{"type":"keepalive"}`, `{"type":"response.new.delta","delta":{}}`,
			`{"type":"response.completed","response":{"output":[`+message+`]}}`,
		), "stop Hi"},
		{"item ids that change", mock.Responses, events(
			`{"type":"response.output_item.added","item":{"type":"message","id":"1"}}`, `{"type":"response.output_text.delta","item_id":"2","delta":"Hi"}`,
			`{"type":"response.output_item.done","item":`+message+`}`, completed,
		), "stop Hi"},
		{"a filter", mock.Responses, events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`), "content_filter"},
		{"a deadline", mock.Responses, events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"reasoning_deadline_exceeded"}}}`), "length"},
		{"no streaming", mock.Responses, `{"object":"response","status":"completed","text":{},"output":[` + message + `]}`, "stop Hi"},

		{"a refusal", mock.Anthropic, claudeStop("refusal"), "content_filter Hi"},
		{"a pause", mock.Anthropic, claudeStop("pause_turn"), "length Hi"},
		{"a full window", mock.Anthropic, claudeStop("model_context_window_exceeded"), "length Hi"},
		{"a failed schema", mock.Anthropic, claudeStop("schema_enforcement_failed"), "error Hi"},
		{"input at the start, and the provider's own tool", mock.Anthropic, events(
			`{"type":"content_block_start","index":0,"content_block":{"type":"server_tool_use","id":"s","name":"search"}}`,
			`{"type":"content_block_delta","index":0,"delta":{"partial_json":"{}"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"x","input":{"k":1}}}`, `{"type":"message_stop"}`,
		), `tool_calls a:x{"k":1}`},
		{"no streaming", mock.Anthropic, `{"type":"message","content":[{"type":"text","text":"Hi"}],"stop_reason":"end_turn"}`, "stop Hi"},

		{"a filter", mock.Gemini, geminiStop("SAFETY"), "content_filter Hi"},
		{"a continuation", mock.Gemini, geminiStop("CONTINUATION"), "length Hi"},
		{"a malformed call", mock.Gemini, geminiStop("MALFORMED_FUNCTION_CALL"), "error Hi"},
		{"a blocked prompt", mock.Gemini, events(`{"promptFeedback":{"blockReason":"OTHER"}}`), "content_filter"},
		{"a prompt that is not blocked", mock.Gemini, events(`{"promptFeedback":{"blockReason":"BLOCK_REASON_UNSPECIFIED"}}`, geminiHi), "error Hi"},
		{"arguments in pieces", mock.Gemini, events(
			`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"x","willContinue":true}}]}}]}`, `{"candidates":[{"finishReason":"STOP"}]}`,
		), "error"},
		{"a bare error", mock.Gemini, geminiStop("STOP") + "{\n \"error\": {\n  \"code\": 503\n }\n}\n", "error Hi"},
		{"no streaming", mock.Gemini, "[" + geminiHi + ",\n" + `{"candidates":[{"finishReason":"STOP"}]}]`, "stop Hi"},
	} {
		t.Run(tc.target.Wire+"/"+tc.name, func(t *testing.T) {
			response, err := stream(t, playing(tc.target, strings.NewReader(tc.body)), hello())
			if got := describe(response, err); got != tc.want {
				t.Errorf("got %s (%v), want %s", got, err, tc.want)
			}
			if err != nil && !failure(t, err).Retryable {
				t.Errorf("%v is not retryable", err)
			}
		})
	}
}

// Chunks that differ only in their text skip the JSON decoder. A serial number
// in each keeps them from doing so, and must change nothing.
func TestSimilarChunksDecodeAsAnyOthers(t *testing.T) {
	shapes := []string{
		`{"content":%s}`, `{"reasoning":%s}`, `{"reasoning_content":%s,"reasoning":"r"}`, `{"content":%s,"reasoning":"r"}`,
		`{"content":%s,"refusal":"no"}`, `{"reasoning":%s,"reasoning_details":[{"type":"reasoning.text","text":"d"}]}`,
		`{"tool_calls":[{"index":0,"function":{"arguments":%s}}]}`, `{"tool_calls":[{"index":0,"function":{"name":"x","arguments":%s}}]}`,
	}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var alike, unlike []string
		for len(alike) < 12 {
			shape := pick(random, shapes...)
			for range 3 {
				chunk := chatDelta(fmt.Sprintf(shape, pick(random, `"a"`, `"{}"`, `""`, `null`, `"\n\u00e9"`, `"\ud83d"`, `"a","content":"b"`, ` "c"`)))
				alike, unlike = append(alike, chunk), append(unlike, fmt.Sprintf(`{"n":%d,%s`, len(alike), chunk[1:]))
			}
		}
		outcome := func(chunks []string) string {
			response, err := stream(t, playing(mock.Chat, strings.NewReader(events(append(chunks, "[DONE]")...))), hello())
			return fmt.Sprint(marshal(t, response), err)
		}
		if got, want := outcome(alike), outcome(unlike); got != want {
			t.Fatalf("seed %d: got %s, want %s", seed, got, want)
		}
	}
}

func TestGeminiSignatureOnTheChatWire(t *testing.T) {
	var sent []byte
	model := answering(mock.Target{Wire: mock.Chat.Wire, Vendor: "google", Model: mock.Gemini.Model}, func(r *http.Request) (*http.Response, error) {
		sent, _ = io.ReadAll(r.Body)
		body := chatCalls(`{"id":"a","function":{"name":"x","arguments":"{}"},"extra_content":{"google":{"thought_signature":"sealed"}}}`)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
	})
	request := hello()
	request.Messages = append(request.Messages, stored(t, model, mustStream(t, model, request)), result("a", "done"))
	mustStream(t, model, request)
	mustContain(t, string(sent), `"extra_content":{"google":{"thought_signature":"sealed"}}`)

	request.Messages[1].Origin.Model = "another"
	mustStream(t, model, request)
	mustContain(t, string(sent), "skip_thought_signature_validator", "!sealed")
}

type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestEndlessRepliesAreRefused(t *testing.T) {
	for name, body := range map[string]io.Reader{
		"line":  endless(strings.Repeat("x", 1<<15)),
		"parts": endless(events(chatDelta(`{"tool_calls":[{"function":{"name":"x","arguments":"{}"}}]}`))),
		"text":  strings.NewReader(strings.Repeat(events(chatDelta(`{"content":"`+strings.Repeat("x", 1<<20)+`"}`)), 33)),
	} {
		_, err := playing(mock.Chat, body).Stream(t.Context(), hello(), func(llm.Delta) {})
		if failure(t, err).Retryable || !strings.Contains(err.Error(), "limit of 32 MiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
