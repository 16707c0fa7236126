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
  triage:
    model: llamacpp/%[2]s
    signature: 'complaint:string -> reply:string, urgency:class "low, high", tags:string[]'
    maxOutputTokens: 400
  brief: {model: llamacpp/%[2]s, temperature: 0, maxOutputTokens: 30}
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
		contains(t, verdict.Messages[len(verdict.Messages)-1].Content.String(), "Paris")
		if verdict.Outcome.Type != agui.Success {
			t.Errorf("%+v", verdict.Outcome)
		}
	})
	t.Run("tool", func(t *testing.T) {
		for _, city := range []string{"Oslo", "Lisbon", "Nairobi"} {
			result := decode[freshet.Result](t, p.ok("run", "--agent", "tools", "--format", "json", "What is the weather in "+city+"?"))
			t.Logf("%d calls: %s", result.ToolsExecuted, result.Output)
			contains(t, result.Output, "4 degrees")
		}
	})
	t.Run("typed", func(t *testing.T) {
		server, valid, retries := p.serve(), 0, 0
		for _, complaint := range complaints {
			events := parseEvents(t, server.call(200, "POST", "/v1/agents/triage/runs", fmt.Sprintf(`{"input":{"complaint":%q}}`, complaint), "Accept", "text/event-stream"))
			result := decode[freshet.Result](t, string(events[len(events)-2].Value))
			retries += result.RetryCount
			if !result.Success {
				t.Logf("%s: %s", complaint, result.Error)
				continue
			}
			output := decode[struct{ Reply, Urgency string }](t, result.Output)
			pieces := lastText(events)
			if len(pieces) > 1 && strings.Join(pieces, "") == output.Reply && (output.Urgency == "low" || output.Urgency == "high") {
				valid++
			}
			t.Logf("%d pieces: %s", len(pieces), result.Output)
		}
		t.Logf("%d of %d valid and streamed, with %d retries", valid, len(complaints), retries)
		if valid < len(complaints)-1 {
			t.Fail()
		}
	})
	t.Run("long thread", func(t *testing.T) {
		ask := func(prompt string) freshet.Result {
			result := decode[freshet.Result](t, p.run("run", "--agent", "brief", "--thread", "long", "--format", "json", prompt).stdout)
			// A small model may talk on until its output limit, which is no fault of the context.
			if !result.Success && result.Usage.OutputTokens < 30 {
				t.Fatal(result.Error)
			}
			return result
		}
		// Six turns of about 750 tokens each are more than the window holds. The first four
		// are imported, because a small machine takes a minute to read each.
		day := func(n int) string {
			return fmt.Sprintf("Here is day %d of the complaints. Just say thanks.\n%s", n, strings.Repeat(strings.Join(complaints, "\n")+"\n", 3))
		}
		var earlier []string
		for n := 1; n <= 4; n++ {
			earlier = append(earlier, fmt.Sprintf(`{"role":"user","content":%q},{"role":"assistant","content":"Thanks."}`, day(n)))
		}
		p.write("earlier.json", `{"messages":[`+strings.Join(earlier, ",")+`]}`)
		p.ok("threads", "import", "--thread", "long", "earlier.json")
		for n := 5; n <= 6; n++ {
			result := ask(day(n))
			t.Logf("turn %d: %d input tokens, %d retries, %q", n, result.Usage.InputTokens, result.RetryCount, result.Notices)
		}
		ask("My name is Ada. Just say hello.")
		result := ask("What is my name?")
		contains(t, result.Output, "Ada")
		contains(t, strings.Join(result.Notices, "\n"), "oldest messages")
	})
}

var complaints = []string{
	"I was charged twice for my order.",
	"My parcel arrived crushed and the lamp is broken.",
	"The app crashes whenever I open my basket.",
	"I returned the shoes a month ago and have no refund.",
	"Your courier left my package out in the rain.",
	"The discount code SPRING20 does not work.",
	"I cannot log in after resetting my password.",
	"The jacket is blue, but I ordered the red one.",
	"Someone else has used my card on your site!",
	"Please stop sending me newsletters every day.",
	"The kettle started smoking the first time I used it.",
	"My invoice shows the wrong VAT number.",
	"I waited 45 minutes on hold, and then you hung up.",
	"Two of the six glasses were missing from the box.",
	"The manual is in German, and I only read English.",
	"You renewed my subscription after I cancelled it.",
	"Tracking says \"delivered\", but nothing has come.",
	"The price went up by €12 at the checkout.",
	"The cake for tomorrow's wedding has not been shipped.",
	"The font on your website is too small to read.",
}

// lastText returns the pieces in which the last text message was streamed.
func lastText(events []agui.Event) (pieces []string) {
	for _, event := range events {
		switch event.Type {
		case agui.TextMessageStart:
			pieces = nil
		case agui.TextMessageContent:
			pieces = append(pieces, event.Delta)
		}
	}
	return pieces
}

// readLive reads everything, and fails if it came all at once.
func readLive(t *testing.T, r io.Reader) string {
	var text strings.Builder
	pieces, began := 0, time.Now()
	for buf := make([]byte, 1<<16); ; pieces++ {
		n, err := r.Read(buf)
		text.Write(buf[:n])
		if err != nil {
			break
		}
	}
	t.Logf("%d pieces in %v", pieces, time.Since(began))
	if pieces < 5 {
		t.Errorf("the answer came in %d pieces: %s", pieces, &text)
	}
	return text.String()
}
