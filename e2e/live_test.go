package e2e

import (
	"cmp"
	"fmt"
	"io"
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
	p := newProject(t, fmt.Sprintf(`
providers:
  llamacpp: {baseURL: %q}
tools:
  weather:
    description: Get the weather in a city
    parameters: {type: object, properties: {city: {type: string}}, required: [city]}
    function: "return 'It is 4 degrees in ' + args.city"
agents:
  plain: {model: llamacpp/%[2]s, temperature: 0, maxOutputTokens: 1000}
  tools: {model: llamacpp/%[2]s, temperature: 0, maxOutputTokens: 1000, tools: [weather]}
`, baseURL, cmp.Or(os.Getenv("FRESHET_LIVE_MODEL"), "local")))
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
		// Two earlier turns show even a tiny model how to call the tool.
		const shown = `{"role":"user","content":"What is the weather in %[1]s?"},
			{"role":"assistant","tool_calls":[{"id":"%[1]s","function":{"name":"weather","arguments":"{\"city\":\"%[1]s\"}"}}]},
			{"role":"tool","tool_call_id":"%[1]s","content":"It is %[2]d degrees in %[1]s"},
			{"role":"assistant","content":"It is %[2]d degrees in %[1]s."}`
		p.write("shown.json", `{"messages":[`+fmt.Sprintf(shown, "Rome", 21)+","+fmt.Sprintf(shown, "Paris", 15)+`]}`)
		p.ok("threads", "import", "--thread", "weather", "shown.json")
		result := decode[freshet.Result](t, p.ok("run", "--agent", "tools", "--thread", "weather", "--format", "json", "What is the weather in Oslo?"))
		if result.ToolsExecuted == 0 {
			t.Skipf("the model called no tool, and said: %s", result.Output)
		}
		t.Logf("%+v: %s", result.IntermediateSteps[len(result.IntermediateSteps)-1].ToolStep, result.Output)
		contains(t, result.Output, "4 degrees")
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
