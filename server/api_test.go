package server_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/webhook"
)

func TestAThreadsIDIsAnyText(t *testing.T) {
	s := newSite(t, server.Options{}, using())
	for _, id := range []string{"a/b", "a//b/", "/", ".", "..", "../x", "%2F", "a b?c#d&e", "ünï 🌊", "a\nb\x00", "events", strings.Repeat("é", thread.MaxIDBytes/2)} {
		location := s.send("ann", runRoute, prompt(id)).Header().Get("Location")
		path, _, _ := strings.Cut(location, "/runs/")
		if got := parse[freshet.Result](t, s.get("ann", location)); got.ThreadID != id {
			t.Errorf("%q came back as %q", id, got.ThreadID)
		}
		if got := parse[freshet.Thread](t, s.get("ann", path)); got.ID != id {
			t.Errorf("%q came back as %q", id, got.ID)
		}
		s.get("ann", path+"/events")
		s.expect(204, "ann", "DELETE "+path, "")
		s.expect(404, "ann", "GET "+path, "")
	}
	s.expect(400, "ann", runRoute, prompt(strings.Repeat("x", thread.MaxIDBytes+1)))
}

func TestBackgroundRunsAndIdempotencyKeys(t *testing.T) {
	open, other := make(chan struct{}), thread.NewMemory(nil)
	agent := with(using(waitingFor(open)), func(a *freshet.Agent) { a.Store = other })
	s := newSite(t, server.Options{Stores: map[string]thread.Store{"other": other}}, agent)
	key := []string{"Idempotency-Key", "k"}

	w := s.send("ann", runRoute, inBackground(""), key...)
	if again := s.expect(202, "ann", runRoute, inBackground(""), key...); w.Code != 202 || again != w.Body.String() {
		t.Fatalf("status %d: %s, then %s", w.Code, w.Body, again)
	}
	name := parse[freshet.Result](t, w.Body.String())
	holds(t, s.get("ann", w.Header().Get("Location")), `"status":"running"`)
	holds(t, s.get("ann", "/v1/threads?store=other&status=running"), name.ThreadID)
	lacks(t, s.get("ann", "/v1/threads"), name.ThreadID)
	s.expect(422, "ann", runRoute, `{"prompt":"Something else"}`, key...)

	close(open)
	if result := s.run("ann", prompt(""), key...); result.RunID != name.RunID || result.Output != "All done." || result.ToolsExecuted != 1 {
		t.Errorf("the repeat gave %+v", result)
	}
	lacks(t, s.get("ann", "/v1/threads?store=other&status=running"), name.ThreadID)
	if result := s.run("bob", prompt(""), key...); result.ThreadID == name.ThreadID {
		t.Error("one caller's key found another's run")
	}
}

func TestAPlainRunStreamsItsResult(t *testing.T) {
	for ending, agent := range endings() {
		s := newSite(t, server.Options{}, agent)
		for range 2 { // the second is a rejoin
			events := eventsIn(t, s.expect(200, "ann", runRoute, prompt("t"), "Accept", "text/event-stream", "Idempotency-Key", "k"))
			custom, final := events[len(events)-2], events[len(events)-1]
			if custom.Name != agui.Result || !final.IsFinal() {
				t.Fatalf("%s: the stream ends with %+v and %+v", ending, custom, final)
			}
			if stored := s.get("ann", "/v1/threads/t/runs/"+events[0].RunID); asJSON(parse[any](t, stored)) != asJSON(parse[any](t, string(custom.Value))) {
				t.Errorf("%s: streamed %s, stored %s", ending, custom.Value, stored)
			}
		}
	}
}

func TestAWaitingThreadIsContinued(t *testing.T) {
	pay := answering("pay")
	pay.Approval = true
	s := newSite(t, server.Options{}, with(scripted(call("ask", "{}"), call("pay", "{}"), say("Paid.")), func(a *freshet.Agent) { a.Tools = []tool.Tool{pay} }))
	asked := s.run("ann", `{"threadId":"t","prompt":"Hi","tools":[{"type":"function","function":{"name":"ask"}}]}`)
	held := s.run("ann", `{"threadId":"t","toolResults":[{"id":"`+asked.PendingToolCalls[0].ID+`","content":{"ok":1}}]}`)
	s.expect(409, "ann", runRoute, prompt("t"))
	approval := `{"threadId":"t","resume":[` + asJSON(freshet.Approve(held.Interrupts[0].ID, nil)) + `]}`
	s.expect(404, "bob", runRoute, approval)
	if result := s.run("ann", approval); result.Output != "Paid." {
		t.Errorf("the result is %+v", result)
	}
}

func TestListsArePaged(t *testing.T) {
	var agents []*freshet.Agent
	want := []string{"a", "b", "c", "d", "e"}
	for _, name := range want {
		agents = append(agents, with(using(), func(a *freshet.Agent) { a.Name = name }))
	}
	s := newSite(t, server.Options{}, agents...)
	for _, id := range want {
		s.run("ann", prompt(id))
		s.run("bob", prompt("bob's "+id))
	}
	for _, list := range []string{"agents", "threads"} {
		var got []string
		for cursor, pages := "", 1; ; pages++ {
			page := parse[struct {
				Agents, Threads []struct{ ID, Name string }
				NextCursor      string
			}](t, s.get("ann", fmt.Sprintf("/v1/%s?limit=2&cursor=%s", list, url.QueryEscape(cursor))))
			for _, item := range append(page.Agents, page.Threads...) {
				got = append(got, item.ID+item.Name)
			}
			cursor = page.NextCursor
			if cursor == "" || pages > 3 {
				break
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("the %s are %v", list, got)
		}
	}
}

func TestAgentsAreDescribed(t *testing.T) {
	agent := using(answering("lookup"))
	agent.System, agent.Agents = "Be brief.", []*freshet.Agent{{Name: "helper", Model: agent.Model}}
	agent.Signature, _ = signature.Parse("question:string -> thought!:string, answer:number")
	s := newSite(t, server.Options{}, agent)
	list := s.get("ann", "/v1/agents")
	holds(t, list, `"name":"lookup"`, `"agents":[{"name":"helper"`, `"inputSchema":{`, `"outputs":[{"name":"answer"`, `"webhook":false`)
	lacks(t, list, "thought", "Be brief.")
	holds(t, s.get("root", "/v1/agents"), "Be brief.")
}

func TestMistakesAreExplained(t *testing.T) {
	s := newSite(t, server.Options{}, using())
	for _, c := range []struct {
		status              int
		route, body, detail string
	}{
		{400, runRoute, "", "no body"},
		{400, runRoute, `{"prompt":`, "not valid JSON"},
		{400, runRoute, `[]`, "must be a JSON object"},
		{400, runRoute, `{"promt":"Hi"}`, "/promt is not a field"},
		{400, runRoute, `{"prompt":7}`, "/prompt has the wrong type"},
		{400, runRoute, `{}`, "the prompt is empty"},
		{400, runRoute, `{"input":{}}`, "has no signature"},
		{400, runRoute, `{"prompt":"Hi","tools":[{}]}`, "tools[0]"},
		{400, aguiRoute, `{}`, "messages is required"},
		{400, aguiRoute, `{"protocolVersion":"2.0","messages":[]}`, "speaks 1.0"},
		{400, "GET /v1/threads?limit=0", "", "from 1 to 1000"},
		{400, "GET /v1/threads?status=idle", "", "can only be running"},
		{400, "GET /v1/threads?cursor=%21", "", "cursor"},
		{400, "GET /v1/agents?cursor=x", "", "cursor"},
		{404, "POST /v1/agents/b/runs", "", "no agent named"},
		{404, "GET /v1/threads?store=x", "", "no store named"},
		{404, "GET /v2/nothing", "", "no route"},
		{404, "POST /v1/agents/a/webhook/test", "", "has no webhook"},
		{404, "POST /v1/runs", "{}", "only its own agents"},
		{404, "GET /metrics", "", "no metrics"},
		{405, "GET /v1/agents/a/runs", "", "takes POST"},
	} {
		holds(t, s.expect(c.status, "root", c.route, c.body), c.detail)
	}
}

func TestAShutdownIsNotReady(t *testing.T) {
	s := newSite(t, server.Options{}, using())
	if err := s.rt.Shutdown(context.Background()); err != nil {
		t.Fatal(err)
	}
	s.get("", "/healthz")
	s.expect(503, "", "GET /readyz", "")
	s.expect(503, "ann", runRoute, prompt("t"))
}

func TestAStreamDoesNotWaitForTheWebhookAsItsResultDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hook, _ := webhook.New("http://receiver.invalid", &webhook.Options{HTTPClient: &http.Client{Transport: silent{}}, Logger: quiet})
		s := newSite(t, server.Options{}, with(using(), func(a *freshet.Agent) { a.Observer = hook }))
		s.run("ann", prompt("t"), "Idempotency-Key", "k")

		w := httptest.NewRecorder() // a repeat has all of the run's events ready at once
		go s.handler.ServeHTTP(w, newRequest(t.Context(), "ann", runRoute, `{"prompt":"Hi","threadId":"t","webhookWaitMs":5000}`, "Idempotency-Key", "k", "Accept", "text/event-stream"))
		synctest.Wait()
		holds(t, w.Body.String(), "All done.")
		lacks(t, w.Body.String(), "freshet.result")
		_ = hook.Close(t.Context())
		synctest.Wait()
		holds(t, w.Body.String(), "freshet.result")
	})
}

// silent is a receiver that never answers.
type silent struct{}

func (silent) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}
