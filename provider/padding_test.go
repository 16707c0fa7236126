package provider_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

// Chunks that differ only in their text and their padding are not decoded in full.
func TestPaddingHidesNothingElseInAChunk(t *testing.T) {
	chunk := func(text, finish, rest string) string {
		return `{"choices":[{"delta":{"content":"` + text + `"},"finish_reason":` + finish + `}]` + rest + `}`
	}
	body := events(
		chunk("a", "null", `,"obfuscation":"x1"`),
		chunk("b", "null", `,"obfuscation":""`),
		chunk(`,\"obfuscation\":\"`, "null", `,"obfuscation":"long-one"`),
		chunk("c", "null", `,"obfuscation":"x","usage":{"prompt_tokens":7,"completion_tokens":5},"id":"y"`),
		chunk("d", "null", `,"obfuscation":"x2"`),
		chunk("e", `"length"`, `,"obfuscation":"x3"`),
		"[DONE]",
	)
	response := mustStream(t, answering(mock.Chat, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
	}), hello())
	if text := (llm.Message{Parts: response.Parts}).Text(); text != `ab,"obfuscation":"cde` || response.Finish != llm.FinishLength || response.Usage.InputTokens != 7 {
		t.Errorf("got %q, %+v", text, response)
	}
}
