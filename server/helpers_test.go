package server_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/tool"
)

var quiet = slog.New(slog.DiscardHandler)

// A site is a server whose callers say their name as their key. "root" is an admin.
type site struct {
	t       testing.TB
	rt      *freshet.Runtime
	handler http.Handler
}

func byName(r *http.Request) (server.Caller, error) {
	name, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return server.Caller{}, errors.New("who are you?")
	}
	return server.Caller{ID: name, Admin: name == "root"}, nil
}

func newSite(t testing.TB, opts server.Options, agents ...*freshet.Agent) *site {
	opts.Authenticate = byName
	return siteOn(t, freshet.Options{Agents: agents}, opts)
}

// siteOn leaves authentication to opts.
func siteOn(t testing.TB, runtime freshet.Options, opts server.Options) *site {
	runtime.Logger, opts.Logger = quiet, cmp.Or(opts.Logger, quiet)
	rt := freshet.New(&runtime)
	t.Cleanup(func() { _ = rt.Shutdown(t.Context()) }) // that context has ended, so it waits for no tool
	return &site{t, rt, server.New(rt, &opts)}
}

func listenOn(t testing.TB, handler http.Handler) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

// newRequest takes a route as "METHOD PATH", and headers as names and values.
func newRequest(ctx context.Context, who, route, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	r := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(body))
	if who != "" {
		r.Header.Set("Authorization", "Bearer "+who)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func (s *site) send(who, route, body string, headers ...string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, newRequest(s.t.Context(), who, route, body, headers...))
	return w
}

// expect returns the body of a request that must get that status.
func (s *site) expect(status int, who, route, body string, headers ...string) string {
	s.t.Helper()
	w := s.send(who, route, body, headers...)
	if w.Code != status {
		s.t.Fatalf("%s as %q: status %d, want %d: %s", route, who, w.Code, status, w.Body)
	}
	if kind := w.Header().Get("Content-Type"); status >= 400 {
		p := parse[struct {
			Status              int
			Type, Title, Detail string
		}](s.t, w.Body.String())
		if kind != "application/problem+json" || p.Status != status || p.Type == "" || p.Title == "" || p.Detail == "" {
			s.t.Errorf("%s: not a problem document: %s: %s", route, kind, w.Body)
		}
	}
	if retry := w.Header().Get("Retry-After") != ""; retry != (status == 429 || status == 503) {
		s.t.Errorf("%s: status %d, and Retry-After is there: %v", route, status, retry)
	}
	return w.Body.String()
}

func (s *site) get(who, path string) string {
	s.t.Helper()
	return s.expect(200, who, "GET "+path, "")
}

// run makes a plain run of the agent "a".
func (s *site) run(who, body string, headers ...string) freshet.Result {
	s.t.Helper()
	return parse[freshet.Result](s.t, s.expect(200, who, runRoute, body, headers...))
}

const runRoute, aguiRoute = "POST /v1/agents/a/runs", "POST /v1/agents/a/agui"

func asJSON(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func prompt(thread string) string { return `{"prompt":"Hi","threadId":` + asJSON(thread) + `}` }

func inBackground(thread string) string {
	return `{"background":true,` + strings.TrimPrefix(prompt(thread), "{")
}

// chat is a RunAgentInput with one message.
func chat(thread, messageID string) string {
	return fmt.Sprintf(`{"protocolVersion":"1.0","threadId":%q,"runId":"run-%[2]s","messages":[{"id":%[2]q,"role":"user","content":"Hi"}]}`, thread, messageID)
}

func parse[T any](t testing.TB, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return v
}

func eventsIn(t testing.TB, stream string) (events []agui.Event) {
	t.Helper()
	for line := range strings.Lines(stream) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			events = append(events, parse[agui.Event](t, data))
		}
	}
	return events
}

func holds(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from: %s", want, text)
		}
	}
}

func lacks(t testing.TB, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%q is in: %s", secret, text)
		}
	}
}

// scripted returns the agent "a".
func scripted(replies ...freshettest.Reply) *freshet.Agent {
	return &freshet.Agent{Name: "a", Model: freshettest.NewModel(replies...)}
}

// using returns an agent "a" that calls each of its tools and then answers.
func using(tools ...tool.Tool) *freshet.Agent {
	return &freshet.Agent{Name: "a", Tools: tools, Model: freshettest.NewModelFunc(func(req *llm.Request) freshettest.Reply {
		if len(tools) == 0 || req.Messages[len(req.Messages)-1].Role == llm.Tool {
			return freshettest.Say("All done.")
		}
		var reply freshettest.Reply
		for _, t := range tools {
			reply.Calls = append(reply.Calls, llm.ToolCall{Name: t.Name, Arguments: `{"q":"` + t.Name + `-arguments"}`})
		}
		return reply
	})}
}

// answering returns a tool whose progress and result hold its name.
func answering(name string) tool.Tool {
	return tool.Tool{Name: name, Run: func(_ context.Context, call tool.Call) (string, error) {
		call.Progress(tool.Progress{Message: name + "-progress"})
		return name + "-result", nil
	}}
}

// waitingFor returns a tool that answers once open yields.
func waitingFor(open <-chan struct{}) tool.Tool {
	return tool.Tool{Name: "wait", Run: func(ctx context.Context, _ tool.Call) (string, error) {
		select {
		case <-open:
		case <-ctx.Done():
		}
		return "over", ctx.Err()
	}}
}

func logTo(w io.Writer) *slog.Logger { return slog.New(slog.NewTextHandler(w, nil)) }
