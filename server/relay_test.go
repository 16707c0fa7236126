package server_test

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/provider/relay"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/thread"
)

// relayedAgent is every request's agent, whatever its configuration.
type relayedAgent struct{}

func (relayedAgent) Agent(context.Context, []byte, string) (*freshet.Agent, func(), error) {
	return &freshet.Agent{Name: "a", Model: relay.New("m"), System: "Be brief."}, func() {}, nil
}

func (relayedAgent) Stores() map[string]thread.Store { return nil }

func TestRelay(t *testing.T) {
	s := newSite(t, server.Options{Inline: relayedAgent{}})
	const body = `{"config":{},"prompt":"Hi"}`
	holds(t, s.expect(200, "root", "POST /v1/runs", body), "must take the run's event stream")

	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, listenOn(t, s.handler)+"/v1/runs", strings.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bearer root"}, "Accept": {"text/event-stream"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var stream, route string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); stream += lines.Text() + "\n" {
		if !strings.Contains(lines.Text(), relay.EventName) {
			continue
		}
		ask := parse[struct{ Value struct{ ID, System string } }](t, strings.TrimPrefix(lines.Text(), "data: ")).Value
		holds(t, stream+ask.System, string(agui.RunStarted), "Be brief.")
		route = "POST /v1/relay/" + ask.ID
		s.expect(403, "ann", route, `{}`)
		s.expect(400, "root", route, `{"delta":[]}`)
		s.expect(204, "root", route, `{"deltas":[{"text":"Hel"}]}`)
		s.expect(204, "root", route, `{"deltas":[{"text":"lo"}],"end":{"usage":{"input":3,"output":2}}}`)
	}
	holds(t, stream, `"delta":"Hel"`, `"output":"Hello"`, `"totalTokens":5`, string(agui.RunFinished))
	s.expect(404, "root", route, `{}`)
}

func TestTaskOverSeveralRuns(t *testing.T) {
	model := freshettest.NewModel(freshettest.Call("order", `{}`))
	s := newSite(t, server.Options{}, &freshet.Agent{Name: "a", Model: model, MaxSteps: 3})
	const earlier = `"history":[{"id":"1","role":"user","content":"Before"},{"id":"2","role":"assistant","content":"Noted"}]`
	first := s.run("ann", `{"threadId":"t","prompt":"Hi","tools":[{"name":"order"}],"spent":{"steps":2},`+earlier+`}`)
	if got := len(model.Requests()[0].Messages); got != 3 {
		t.Errorf("the model got %d messages, want the history and the prompt", got)
	}

	results := `"toolResults":[{"id":` + asJSON(first.PendingToolCalls[0].ID) + `,"content":"shipped"}]`
	stream := s.expect(200, "ann", runRoute, `{"threadId":"t","spent":{"steps":3},`+results+`,`+earlier+`}`, "Accept", "text/event-stream")
	holds(t, stream, string(agui.ToolCallResult), "shipped", "limit of 3 steps")
	if got := strings.Count(s.get("ann", "/v1/threads/t"), "Noted"); got != 1 {
		t.Errorf("the thread has the history %d times", got)
	}
	holds(t, s.run("ann", `{"prompt":"Hi","spent":{"ms":600000}}`).Error, "timed out")
	s.expect(400, "ann", runRoute, `{"prompt":"Hi","spent":{"steps":-1}}`)
}

func TestModelList(t *testing.T) {
	s := newSite(t, server.Options{})
	holds(t, s.get("ann", "/v1/providers/gemini/models"), `{"models":["gemini-`)
	s.expect(404, "ann", "GET /v1/providers/nobody/models", "")
}
