package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

const chatHead = `{"id":"chatcmpl-C9sXq0000000000000000000000","object":"chat.completion.chunk","created":1767225600,"model":"model-2026-01-01",` +
	`"service_tier":"default","system_fingerprint":"fp_44709d6fcb","choices":[{"index":0,"delta":{"content":" w%[1]d"},"logprobs":null,"finish_reason":null}],"usage":null`

// benchWires have a token's event in the size and shape that providers send.
var benchWires = []struct {
	name          string
	target        mock.Target
	first, format string
	last          string
}{
	{"chat", mock.Chat, "{}", chatHead + "}", "[DONE]"},
	{"chat-obfuscated", mock.Chat, "{}", chatHead + `,"obfuscation":"x%[1]d"}`, "[DONE]"},
	{
		"responses", mock.Responses, "{}",
		`{"type":"response.output_text.delta","sequence_number":%[1]d,"item_id":"msg_0fabc13af1ee0049006a691dfebdc881a1ae18d027c313d8ce",` +
			`"output_index":0,"content_index":0,"delta":" w%[1]d","logprobs":[],"obfuscation":"x%[1]d"}`,
		`{"type":"response.completed"}`,
	},
	{
		"anthropic", mock.Anthropic, `{"type":"content_block_start","index":0,"content_block":{"type":"text"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" w%d"}    }`, `{"type":"message_stop"}`,
	},
	{
		"gemini", mock.Gemini, "{}",
		`{"candidates": [{"content": {"parts": [{"text": " w%[1]d"}],"role": "model"},"index": 0}],"usageMetadata": {"promptTokenCount": 36,` +
			`"candidatesTokenCount": %[1]d,"totalTokenCount": 156},"modelVersion": "gemini-3.8-flash","responseId": "OiYaatSOKZWj_uMP9eGlsQw"}`,
		`{"candidates":[{"finishReason":"STOP"}]}`,
	},
}

func benchmarkWires(b *testing.B, request *llm.Request, tokens int) {
	for _, wire := range benchWires {
		lines := []string{wire.first}
		for i := range tokens {
			lines = append(lines, fmt.Sprintf(wire.format, i))
		}
		body := events(append(lines, wire.last)...)
		model := answering(wire.target, func(r *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, r.Body.Close()
		})
		b.Run(wire.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := model.Stream(b.Context(), request, func(llm.Delta) {}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkReply reads 1,000 chunks.
func BenchmarkReply(b *testing.B) { benchmarkWires(b, hello(), 1000) }

// BenchmarkCall is the cost of a call that sends and gets one word.
func BenchmarkCall(b *testing.B) { benchmarkWires(b, hello(), 1) }

// BenchmarkHistory sends 200 messages, 100 KB in all.
func BenchmarkHistory(b *testing.B) {
	request := hello()
	request.Tools = weather
	text := strings.Repeat("The river rose overnight, and the \"old\" bridge by the café was closed.\n", 7)
	for range 100 {
		request.Messages = append(request.Messages, llm.Text(llm.Assistant, text), llm.Text(llm.User, text))
	}
	benchmarkWires(b, request, 1)
}
