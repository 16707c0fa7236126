package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
)

// TestRealModel is opt-in: docs/local-models.md says how to run it.
func TestRealModel(t *testing.T) {
	baseURL := os.Getenv("FRESHET_LIVE_URL")
	if baseURL == "" {
		t.Skip("set FRESHET_LIVE_URL to a llama.cpp server, such as http://127.0.0.1:8080/v1")
	}
	toolURL := baseURL
	if os.Getenv("FRESHET_LIVE_FORCE_CALL") != "" {
		toolURL = forceFirstCall(t, baseURL)
	}
	p := newProject(t, fmt.Sprintf(`
providers:
  llamacpp: {baseURL: %q}
  forTools: {wire: openai-chat, baseURL: %q}
tools:
  weather:
    description: Get the weather in a city
    parameters: {type: object, properties: {city: {enum: [Oslo, Rome]}}, required: [city], additionalProperties: false}
    function: "return 'It is 4 degrees in ' + args.city"
agents:
  plain: {model: llamacpp/%[3]s, temperature: 0, maxOutputTokens: 1000}
  tools: {model: forTools/%[3]s, temperature: 0, maxOutputTokens: 1000, tools: [weather]}
`, baseURL, toolURL, cmp.Or(os.Getenv("FRESHET_LIVE_MODEL"), "local")))
	const question = "What is the capital of France?"

	t.Run("terminal", func(t *testing.T) {
		cmd := p.command("run", "--agent", "plain", question)
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		contains(t, readLive(t, stdout), "Paris")
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	t.Run("AG-UI", func(t *testing.T) {
		resp, err := p.serve().send("POST", "/v1/agents/plain/agui", `{"threadId":"t","runId":"r","protocolVersion":"1.0","messages":[{"id":"u","role":"user","content":"`+question+`"}]}`)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		verdict := aguicheck.Recorded(t, parseEvents(t, readLive(t, resp.Body)), nil)
		if contains(t, verdict.Messages[len(verdict.Messages)-1].Content.String(), "Paris"); verdict.Outcome.Type != agui.Success {
			t.Errorf("%+v", verdict.Outcome)
		}
	})
	t.Run("tool", func(t *testing.T) {
		result := decode[freshet.Result](t, p.ok("run", "--agent", "tools", "--format", "json", "What is the weather in Oslo?"))
		if result.ToolsExecuted == 0 {
			t.Skipf("the model called no tool, and said: %s", result.Output)
		}
		t.Log(result.Output)
		contains(t, result.Output, "4")
	})
}

// readLive reads everything, and fails if it came all at once.
func readLive(t *testing.T, r io.Reader) string {
	var text strings.Builder
	pieces, began := 0, time.Now()
	for buf := make([]byte, 1<<16); ; pieces++ {
		n, err := r.Read(buf)
		if text.Write(buf[:n]); err != nil {
			break
		}
	}
	if t.Logf("%d pieces in %v", pieces, time.Since(began)); pieces < 5 {
		t.Errorf("the answer came in %d pieces: %s", pieces, &text)
	}
	return text.String()
}

// forceFirstCall returns a proxy that has the server make a model call a tool,
// for models too small to decide that themselves.
func forceFirstCall(t *testing.T, baseURL string) string {
	target, err := url.Parse(baseURL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		body, _ := io.ReadAll(r.In.Body)
		choice := `{"tool_choice":"required","parallel_tool_calls":false,`
		if bytes.Contains(body, []byte(`"tool_call_id"`)) {
			choice = `{"tool_choice":"none",`
		}
		body = append([]byte(choice), body[1:]...)
		r.SetURL(target)
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL
}
