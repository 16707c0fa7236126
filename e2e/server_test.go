package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testservice"
)

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

// A notebook keeps all that a test's services were sent, or all that it saw.
type notebook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (n *notebook) add(values ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fmt.Fprintln(&n.text, values...)
}

func (n *notebook) String() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text.String()
}

func TestAnOpenServerStaysOnThisMachine(t *testing.T) {
	t.Parallel()
	const agents = "store: none\nagents: {a: {model: ollama/m}}\n"
	for _, yaml := range []string{agents, agents + "server: {apiKeys: []}"} {
		out := newProject(t, yaml).run("serve", "--addr", "0.0.0.0:0")
		contains(t, out.stderr, "no authentication", "apiKeys")
		if out.code != 2 {
			t.Errorf("exit %d", out.code)
		}
	}
	// A key that is missing must not leave the server open.
	for _, key := range []string{"${UNSET}", "${UNSET:-}", ""} {
		out := newProject(t, agents+fmt.Sprintf("server: {apiKeys: [{name: a, key: %q}]}", key)).run("serve", "--addr", "127.0.0.1:0")
		contains(t, out.stderr, "apiKeys[0]")
		if out.code != 2 {
			t.Errorf("key %q: exit %d", key, out.code)
		}
	}
}

// TestNoCredentialLeaks plants a marker in every credential, has each service
// quote what it was sent, and looks for the marker everywhere else.
func TestNoCredentialLeaks(t *testing.T) {
	t.Parallel()
	const marker = "MARKER"
	secret := func(name string) string { return name + "-" + marker + "-0123456789abcdef0123456789" }
	signing := "whsec_" + base64.StdEncoding.EncodeToString([]byte(secret("signing")))
	var sent, seen notebook
	quoting := toolService(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.HasPrefix(r.URL.Path, "/hook") {
			seen.add("webhook:", string(body))
		}
		sent.add(r.URL, r.Header)
		http.Error(w, fmt.Sprint("refused: ", r.URL, r.Header), http.StatusUnauthorized)
	})
	collector := toolService(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen.add("trace:", string(body))
		sent.add(r.Header)
	})
	mock := mockprovider.New(t, mockprovider.Chat)
	mock.Respond = func(r mockprovider.Request) mockprovider.Reply {
		seen.add("model:", string(r.Body))
		if r.Last().CallID == "" {
			return mockprovider.Call("order", "{}")
		}
		sent.add(r.Header)
		return mockprovider.Reply{Status: http.StatusUnauthorized, Error: fmt.Sprint("refused: ", r.Header)}
	}
	crew := func(name string, value func(string) string) string {
		return fmt.Sprintf(`
			"providers": {"p": {"wire": "openai-chat", "baseURL": %q, "apiKey": %q, "headers": {"X-Team": %q}}},
			"tools": {"order": {"http": {"url": "%s/customers/{user.id}?api_key=%s", "headers": {"X-Api-Key": %q}, "forwardHeaders": ["X-Token", "Authorization"]}}},
			"agents": {%q: {"model": "p/m", "tools": ["order"], "webhook": {"url": "%[4]s/hook?token=%[8]s", "auth": {"bearer": %q}, "secret": %q, "retryAttempts": 0}}}`,
			mock.URL(), value("PROVIDER"), value("TEAM"), quoting, value("QUERY_KEY"), value("TOOL_KEY"), name, value("HOOK_QUERY"), value("HOOK"), signing)
	}
	p := newProject(t, "")
	fromEnv := func(name string) string {
		p.env = append(p.env, name+"="+secret(name))
		return "${" + name + "}"
	}
	p.write("freshet.yaml", fmt.Sprintf(`{%s, "server": {
		"apiKeys": [{"name": "ops", "key": %q, "admin": true}, {"name": "shop", "key": %q}],
		"jwt": {"secret": %q, "issuer": "i", "audience": "a"}, "log": {"format": "json", "level": "debug"}}}`,
		crew("a", fromEnv), fromEnv("ADMIN"), fromEnv("SHOP"), fromEnv("JWT")))
	p.env = append(p.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector, "OTEL_EXPORTER_OTLP_HEADERS=x-key="+secret("OTLP"), "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"iss": "i", "aud": "a", "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte(secret("JWT")))

	s := p.serve()
	const traceID = "trace-id-16-byte"
	ask := func(status int, key, method, path, body string, headers ...string) {
		headers = append(headers, "X-Token", secret("FORWARDED"), "Traceparent", fmt.Sprintf("00-%x-0123456789abcdef-01", traceID))
		seen.add("response:", s.call(status, method, path, body, append(headers, bearer(key)...)...))
	}
	admin := secret("ADMIN")
	inline := crew("i", func(name string) string { return secret("INLINE_" + name) })
	ask(200, token, "POST", "/v1/agents/a/agui", `{"threadId":"t1","messages":[{"id":"m","role":"user","content":"Hi"}]}`)
	ask(200, secret("SHOP"), "POST", "/v1/agents/a/runs", `{"threadId":"t2","prompt":"Hi"}`)
	ask(200, admin, "POST", "/v1/runs", `{"threadId":"t3","prompt":"Hi","config":{`+inline+`}}`, "Accept", "text/event-stream")
	for _, store := range []string{"redis://:%s@%s", "postgres://me:%s@%s/db", "s3://key:%s@bucket?endpoint=http://%s"} {
		ask(503, admin, "POST", "/v1/runs", fmt.Sprintf(`{"prompt":"Hi","config":{"store":"`+store+`",%s}}`, secret("STORE"), strings.TrimPrefix(refusing(t), "http://"), inline))
	}
	ask(400, admin, "POST", "/v1/runs", `{"prompt":"Hi","config":{"store":"mysql://me:`+secret("STORE")+`@db",`+inline+`}}`)
	ask(401, secret("WRONG"), "GET", "/v1/me", "")
	ask(401, token+marker, "GET", "/v1/me", "")
	ask(200, token, "GET", "/v1/me", "")
	ask(200, admin, "POST", "/v1/agents/a/webhook/test", "")
	ask(200, admin, "POST", "/v1/webhooks/redeliver", "")
	for _, path := range []string{"/metrics", "/openapi.json", "/v1/agents", "/v1/threads", "/v1/threads/t1/deliveries", "/v1/threads/t1", "/v1/threads/t2", "/v1/threads/t3", "/v1/threads/t3/events"} {
		ask(200, admin, "GET", path, "")
	}
	s.terminate()
	for line := range strings.Lines(s.output()) {
		seen.add("log:", decode[map[string]any](t, line))
	}
	files, _ := filepath.Glob(filepath.Join(p.dir, "freshet.db*"))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		seen.add("store:", string(data))
	}

	// The credentials were used, and each place to look has something in it.
	contains(t, sent.String(), "/customers/ann", "/customers/shop", token, secret("FORWARDED"), secret("OTLP"))
	for _, name := range []string{"PROVIDER", "TEAM", "QUERY_KEY", "TOOL_KEY", "HOOK_QUERY", "HOOK"} {
		contains(t, sent.String(), secret(name), secret("INLINE_"+name))
	}
	all := seen.String()
	for _, want := range []string{"webhook: {", "invoke_agent a", traceID, "msg:a run failed run:", "thread:t1", `"owner":"jwt:ann"`, "[redacted]", `freshet_webhook_parked_runs{agent="a"}`} {
		if !strings.Contains(all, want) {
			t.Errorf("%q was seen nowhere", want)
		}
	}
	for _, leak := range []string{marker, token, strings.TrimPrefix(signing, "whsec_")} {
		if i := strings.Index(all, leak); i >= 0 {
			t.Errorf("a credential leaked: %q", all[max(i-300, 0):i+len(leak)])
		}
	}
}

// refusing returns the address of a service that refuses whatever it is sent.
func refusing(t *testing.T) string {
	return toolService(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
}

func TestAnInlineRunEndsAfterACrash(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"default", "named", "redis"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			store, query := "", ""
			switch where {
			case "named":
				store, query = "named", "?store=named"
			case "redis":
				store = testservice.Redis(t).URL
			}
			mock := mockprovider.New(t, mockprovider.Chat)
			mock.Respond = func(mockprovider.Request) mockprovider.Reply { return mockprovider.Reply{Text: "Half", Stall: true} }
			// The server has an agent of the same name, which must not take the run over.
			p := newProject(t, provider(mock)+"stores: {named: 'sqlite:named.db'}\nagents: {a: {model: mock/m}}\nserver: {heartbeatTimeout: 500ms}")
			body := fmt.Sprintf(`"threadId":"t","prompt":"Hi","config":{"store":%q,"agents":{"a":{"model":"mock/m"}}}}`, store)
			s := p.serve()
			s.call(202, "POST", "/v1/runs", `{"background":true,`+body, "Idempotency-Key", "k")
			s.kill()

			s = p.serve()
			if where != "redis" { // whose address the server has lost
				contains(t, s.call(200, "GET", "/v1/threads/t/events"+query, ""), "RUN_ERROR", "credentials of its request")
			}
			result := decode[freshet.Result](t, s.call(200, "POST", "/v1/runs", "{"+body, "Idempotency-Key", "k"))
			contains(t, result.Error, "credentials of its request")
		})
	}
}

func TestAnInlineRunIsReachedWhereItsAnswerSays(t *testing.T) {
	t.Parallel()
	mock := mockprovider.New(t, mockprovider.Chat)
	mock.Respond = func(mockprovider.Request) mockprovider.Reply { return mockprovider.Reply{Text: "Half", Stall: true} }
	s := newProject(t, provider(mock)+"agents: {a: {model: mock/m}}").serve()
	resp, err := s.send("POST", "/v1/runs", `{"threadId":"t","prompt":"Hi","config":{"store":"memory","agents":{"i":{"model":"mock/m"}}}}`, "Accept", "text/event-stream")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	_, store, _ := strings.Cut(resp.Header.Get("Location"), "?")
	s.call(404, "POST", "/v1/threads/t/cancel", "")
	s.call(200, "POST", "/v1/threads/t/cancel?"+store, "")
	stream, _ := io.ReadAll(resp.Body)
	contains(t, string(stream), `"name":"freshet.result"`, `"finishReason":"cancelled"`)
}

func TestSlowClientsAreDroppedButLongRunsAreNot(t *testing.T) {
	t.Parallel()
	open := make(chan struct{})
	mock := mockprovider.New(t, mockprovider.Chat, mockprovider.Reply{Text: "Done.", Wait: open})
	s := newProject(t, provider(mock)+"agents: {a: {model: mock/m}}\nserver: {limits: {headerTimeout: 500ms, bodyTimeout: 500ms, idleTimeout: 500ms}}").serve()
	resp, err := s.send("POST", "/v1/agents/a/runs", `{"prompt":"Hi"}`, "Accept", "text/event-stream")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	for request, want := range map[string]string{
		"GET /healthz HTTP/1.1\r\n":                                                        "",
		"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n":                                 "200 OK",
		"POST /v1/agents/a/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{": "408",
	} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, request)
		answer, _ := io.ReadAll(conn) // until the server hangs up
		conn.Close()
		contains(t, string(answer), want)
	}
	close(open)
	stream, _ := io.ReadAll(resp.Body)
	contains(t, string(stream), `"finishReason":"stop"`, "RUN_FINISHED")
}

func TestAClientThatStopsReadingHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	var answer strings.Builder // slow tokens, and more of them than a connection holds
	for i := range 400 {
		answer.WriteString(strings.Repeat(fmt.Sprintf("%03d,", i), 5000) + " ")
	}
	mock := mockprovider.New(t, mockprovider.Chat, mockprovider.Reply{Text: answer.String(), Delay: 3 * time.Millisecond})
	s := newProject(t, provider(mock)+"agents: {a: {model: mock/m}}").serve()
	stuck, err := s.send("POST", "/v1/agents/a/agui", `{"threadId":"t","messages":[{"id":"u","role":"user","content":"Count"}]}`)
	if err != nil {
		t.Fatal(err)
	}
	defer stuck.Body.Close()
	if events := s.follow("t"); events[len(events)-1].Type != agui.RunFinished {
		t.Fatalf("another client got %v", events[len(events)-1])
	}
	stream, _ := io.ReadAll(stuck.Body)
	var text strings.Builder
	for _, event := range parseEvents(t, string(stream)) {
		text.WriteString(event.Delta)
	}
	if text.String() != answer.String() {
		t.Errorf("the client that caught up got %d of %d bytes, or others", text.Len(), answer.Len())
	}
}

func TestOverloadIsRefusedWhileAdmittedRunsFinish(t *testing.T) {
	t.Parallel()
	const limit, offered = 20, 200
	open := make(chan struct{})
	mock := mockprovider.New(t, mockprovider.Chat)
	mock.Respond = func(mockprovider.Request) mockprovider.Reply { return mockprovider.Reply{Text: "Done.", Wait: open} }
	s := newProject(t, provider(mock)+fmt.Sprintf(`agents: {a: {model: mock/m}}
server:
  apiKeys: [{name: "0", key: key-of-caller-no-0}, {name: "1", key: key-of-caller-no-1}]
  limits: {maxRuns: %d, maxRunsPerCaller: 15}`, limit)).serve()

	answers := make(chan string, offered)
	for i := range offered {
		go func() {
			resp, err := s.send("POST", "/v1/agents/a/runs", `{"prompt":"Hi"}`, bearer(fmt.Sprint("key-of-caller-no-", i%2))...)
			if err != nil {
				answers <- err.Error()
				return
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			answers <- fmt.Sprintf("%d %q %s", resp.StatusCode, resp.Header.Get("Retry-After"), body)
		}()
	}
	// No admitted run can end yet, so the refusals have waited for none.
	for range offered - limit {
		if answer := <-answers; !strings.HasPrefix(answer, `429 "1"`) && !strings.HasPrefix(answer, `503 "1"`) {
			t.Errorf("not a refusal: %s", answer)
		}
	}
	s.call(200, "GET", "/readyz", "")
	close(open)
	for range limit {
		contains(t, <-answers, `200 ""`, `"output":"Done."`)
	}
	s.result("a", `{"prompt":"Hi"}`, bearer("key-of-caller-no-0")...)
}
