package server_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/webhook"
)

// TestEveryRoute calls each route as no one, another user, the thread's user
// and an admin, and holds each answer to the OpenAPI document.
func TestEveryRoute(t *testing.T) {
	mock := mockprovider.New(t, mockprovider.Chat, mockprovider.Say("Hello."))
	inlineRun := fmt.Sprintf(`{"prompt":"Hi","config":{"providers":{"p":{"wire":"openai-chat","baseURL":%q}},"agents":{"i":{"model":"p/m"}}}}`, mock.URL())
	receiver := listenOn(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	public, own, admin := [4]int{200, 200, 200, 200}, [4]int{401, 404, 200, 200}, [4]int{401, 403, 403, 200}
	users := [4]int{401, 200, 200, 200}
	table := map[string]struct {
		want [4]int
		body string
	}{
		"GET /healthz":                             {want: public},
		"GET /readyz":                              {want: public},
		"GET /openapi.json":                        {want: public},
		"GET /metrics":                             {want: admin},
		"GET /v1/me":                               {want: users},
		"GET /v1/agents":                           {want: users},
		"POST /v1/agents/{agent}/agui":             {own, chat("t", "m1")}, // nothing new, so a rejoin
		"POST /v1/agents/{agent}/runs":             {own, prompt("t")},
		"POST /v1/runs":                            {admin, inlineRun},
		"GET /v1/threads":                          {want: users},
		"GET /v1/threads/{id}":                     {want: own},
		"DELETE /v1/threads/{id}":                  {want: [4]int{401, 404, 204, 204}},
		"GET /v1/threads/{id}/runs/{runId}":        {want: own},
		"GET /v1/threads/{id}/runs/{runId}/events": {want: own},
		"GET /v1/threads/{id}/timeline":            {want: own},
		"GET /v1/threads/{id}/media/{mediaId}":     {want: own},
		"GET /v1/threads/{id}/events":              {want: own},
		"POST /v1/threads/{id}/events":             {own, chat("t", "m1")},
		"POST /v1/threads/{id}/cancel":             {want: own},
		"GET /v1/threads/{id}/deliveries":          {want: admin},
		"POST /v1/agents/{agent}/webhook/test":     {want: admin},
		"POST /v1/webhooks/test":                   {admin, fmt.Sprintf(`{"config":{"providers":{"p":{"wire":"openai-chat","baseURL":%q}},"agents":{"i":{"model":"p/m","webhook":{"url":%[1]q}}}}}`, receiver)},
		"POST /v1/relay/{turn}":                    {[4]int{401, 403, 403, 404}, "{}"},
		"GET /v1/providers/{provider}/models":      {want: users},
		"POST /v1/webhooks/redeliver":              {want: admin},
	}
	api := readOpenAPI(t)
	for _, route := range server.Routes() {
		row, listed := table[route]
		if documented := api.operation(route) != nil; listed != documented || !listed && strings.Contains(route, "/v1/") {
			t.Errorf("%s: in this test: %v, in the document: %v", route, listed, documented)
		}
		if !listed {
			continue // the console's and CopilotKit's have tests of their own
		}
		delete(table, route)
		api.check(route, row.body, "requestBody", "content", "application/json")
		if secured := asJSON(api.operation(route)["security"]) != "[]"; secured != (row.want[0] == 401) {
			t.Errorf("%s: the document says that it needs a key: %v", route, secured)
		}
		for i, who := range []string{"", "bob", "ann", "root"} {
			s, fill := siteWithAThread(t, receiver)
			w := s.send(who, fill.Replace(route), row.body)
			if w.Code != row.want[i] {
				t.Errorf("%s as %q: status %d, want %d: %s", route, who, w.Code, row.want[i], w.Body)
			}
			api.checkAnswer(route, w)
			if who != "bob" {
				continue
			}
			lacks(t, w.Body.String(), "ann", "run-m1")
			if runs := parse[freshet.Thread](t, s.get("ann", "/v1/threads/t")).Runs; len(runs) != 1 {
				t.Errorf("%s by another user left %d runs", route, len(runs))
			}
			s.expect(204, "ann", "DELETE /v1/threads/t", "")
			if !strings.Contains(route, "{agent}") { // which would make the thread
				if missing := s.send(who, fill.Replace(route), row.body); missing.Body.String() != w.Body.String() {
					t.Errorf("%s tells another's thread, %s, from none, %s", route, w.Body, missing.Body)
				}
			}
		}
	}
	if len(table) > 0 {
		t.Errorf("these routes are gone: %v", table)
	}
}

// siteWithAThread has every optional part, and a thread of ann's. fill turns a
// pattern into a path in that thread.
func siteWithAThread(t *testing.T, receiver string) (s *site, fill *strings.Replacer) {
	var media string
	agent := using(tool.Tool{Name: "draw", Run: func(_ context.Context, call tool.Call) (string, error) {
		url, err := call.SaveMedia("image/png", []byte("picture"))
		media = url[strings.LastIndex(url, "/")+1:]
		return url, err
	}})
	hook, _ := webhook.New(receiver, nil)
	t.Cleanup(func() { _ = hook.Close(context.Background()) })
	agent.Observer = hook
	cfg, err := config.Parse("", []byte("agents: {a: {model: ollama/m}}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	metrics := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "up 1") })
	s = newSite(t, server.Options{Inline: cfg.Inline(&config.Setup{}, nil), Metrics: metrics}, agent)
	s.expect(200, "ann", aguiRoute, chat("t", "m1"))
	return s, strings.NewReplacer("{agent}", "a", "{id}", "t", "{runId}", "run-m1", "{mediaId}", media, "{turn}", "none", "{provider}", "openai")
}

type openAPI struct {
	t        *testing.T
	paths    map[string]map[string]map[string]any
	compiler *jsonschema.Compiler
}

func readOpenAPI(t *testing.T) openAPI {
	text := newSite(t, server.Options{}).get("", "/openapi.json")
	// Closed schemas also catch a member that the document leaves out.
	closed := parse[any](t, strings.ReplaceAll(text, `{"properties":`, `{"additionalProperties":false,"properties":`))
	api := openAPI{t, parse[struct {
		Paths map[string]map[string]map[string]any
	}](t, text).Paths, jsonschema.NewCompiler()}
	if err := api.compiler.AddResource("urn:api", closed); err != nil {
		t.Fatal(err)
	}
	return api
}

func (a openAPI) operation(route string) map[string]any {
	method, path, _ := strings.Cut(route, " ")
	return a.paths[path][strings.ToLower(method)]
}

// check validates a body, unless it is empty, by the schema at a place in a route.
func (a openAPI) check(route, body string, place ...string) {
	if body == "" {
		return
	}
	method, path, _ := strings.Cut(route, " ")
	pointer := "urn:api#"
	for _, key := range slices.Concat([]string{"paths", path, strings.ToLower(method)}, place, []string{"schema"}) {
		pointer += "/" + strings.ReplaceAll(key, "/", "~1")
	}
	schema, err := a.compiler.Compile(pointer)
	if err == nil {
		err = schema.Validate(parse[any](a.t, body))
	}
	if err != nil {
		a.t.Errorf("%s: %v: %s", route, err, body)
	}
}

func (a openAPI) checkAnswer(route string, w *httptest.ResponseRecorder) {
	status := fmt.Sprint(w.Code)
	if w.Code >= 400 {
		status = "default"
	}
	kind, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
	documented := asJSON(a.operation(route)["responses"].(map[string]any)[status])
	if documented == "null" || !strings.Contains(documented, kind) && !strings.Contains(documented, "*/*") {
		a.t.Errorf("%s: the document lacks %s in %s", route, status, kind)
	}
	if strings.HasSuffix(kind, "json") && route != "GET /openapi.json" {
		a.check(route, w.Body.String(), "responses", status, "content", kind)
	}
}

func TestOneOfManyWhoRaceForAThreadGetsIt(t *testing.T) {
	s := newSite(t, server.Options{}, using())
	for round := range 20 {
		id, statuses := fmt.Sprint(round), make([]int, 8)
		var group sync.WaitGroup
		for i := range statuses {
			group.Go(func() { statuses[i] = s.send(fmt.Sprint("user", i), runRoute, prompt(id)).Code })
		}
		group.Wait()
		slices.Sort(statuses)
		if statuses[0] != 200 || statuses[1] != 404 || statuses[7] != 404 {
			t.Fatalf("the statuses are %v", statuses)
		}
	}
}

func TestABusyThreadIsNoMoreVisibleToOthers(t *testing.T) {
	s := newSite(t, server.Options{}, with(using(waitingFor(nil)), func(a *freshet.Agent) { a.WhenBusy = freshet.BusyReject }))
	s.expect(202, "ann", runRoute, inBackground("t"), "Idempotency-Key", "k")
	s.expect(409, "ann", runRoute, prompt("t"))
	s.expect(404, "bob", runRoute, inBackground("t"), "Idempotency-Key", "k")
	s.expect(404, "bob", "POST /v1/threads/t/cancel", "")
	if a, b := s.expect(404, "bob", "GET /v1/threads/t/runs/none", ""), s.expect(404, "bob", "GET /v1/threads/t", ""); a != b {
		t.Errorf("a run that is missing tells that the thread is not: %s", a)
	}
	holds(t, s.get("ann", "/v1/threads/t"), `"status":"running"`)
}

func TestAThreadKeepsItsUserThroughAnAdminsRunsAndCompaction(t *testing.T) {
	s := newSite(t, server.Options{}, with(using(), func(a *freshet.Agent) { a.Memory.Window = 1 }))
	s.run("ann", prompt("t"))
	for range 8 {
		s.run("root", prompt("t"))
		s.get("ann", "/v1/threads/t/events")
		holds(t, s.get("ann", "/v1/threads"), `"id":"t"`)
	}
	s.run("ann", prompt("t"))
	s.expect(404, "bob", runRoute, prompt("t"))
}

func TestWithoutAuthenticationOnlyThisMachineIsAnswered(t *testing.T) {
	s := siteOn(t, freshet.Options{}, server.Options{CORS: []string{"http://localhost:3000", "*"}})
	holds(t, s.get("", "/v1/me"), `"admin":true`, `"authenticated":false`)
	for _, c := range []struct {
		status        int
		header, value string
	}{
		{200, "Origin", "http://localhost"},
		{200, "Origin", "http://localhost:3000"},
		{403, "Origin", "http://localhost:3001"},
		{403, "Origin", "https://other.example"},
		{403, "Origin", "null"},
		{200, "X-Forwarded-For", "::1, 127.0.0.1"},
		{403, "X-Forwarded-For", "127.0.0.1, 192.0.2.7"},
	} {
		s.expect(c.status, "", "GET /v1/threads", "", c.header, c.value)
	}
	if w := s.send("", "GET /v1/threads", "", "Origin", "https://other.example"); w.Header().Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("a wildcard was honoured: %v", w.Header())
	}

	rebound := newRequest(t.Context(), "", "GET /v1/threads", "")
	rebound.Host = "localhost.other.example"
	outside := newRequest(context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}), "", "GET /v1/threads", "")
	for _, r := range []*http.Request{rebound, outside} {
		w := httptest.NewRecorder()
		s.handler.ServeHTTP(w, r)
		if w.Code != 403 {
			t.Errorf("status %d: %s", w.Code, w.Body)
		}
	}
}

func TestCORS(t *testing.T) {
	s := newSite(t, server.Options{CORS: []string{"https://*.shop.example"}})
	for origin, want := range map[string]string{"https://app.shop.example": "https://app.shop.example", "https://other.example": ""} {
		preflight := s.send("", "OPTIONS /v1/threads/t", "", "Origin", origin, "Access-Control-Request-Method", "DELETE", "Access-Control-Request-Headers", "authorization")
		refusal := s.send("", "GET /v1/threads", "", "Origin", origin) // a page must be able to read a 401
		for _, w := range []*httptest.ResponseRecorder{preflight, refusal} {
			if got := w.Header().Get("Access-Control-Allow-Origin"); got != want || preflight.Code != 204 {
				t.Errorf("%s: status %d, allowed %q", origin, w.Code, got)
			}
		}
	}
}
