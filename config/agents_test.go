package config_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/tool"
)

func describe(tools []tool.Tool) string {
	var all []string
	for _, t := range tools {
		all = append(all, fmt.Sprint(t.Name, " ", t.Approval, t.Hidden, t.Timeout))
	}
	return fmt.Sprintf("%q", all)
}

func TestSubagents(t *testing.T) {
	c := parse(t, `
stores: {own: "${UNSET}"}
agents:
  leaf:
    model: ollama/m
    signature: "question -> answer"
    examples: [{question: "1+1", answer: 2}]
    store: own
    webhook: {url: "${UNSET}"}
    tools: [videoGenerate]
  lead: {model: ollama/m, agents: [middle, leaf], budget: {tokens: 500}}
  middle: {model: ollama/m, agents: [leaf], timeout: 1m}
`, env("QINIU_API_KEY=k"))
	// A sub-agent needs neither its store nor its webhook.
	setup := open(t, c, must(c.DefaultAgent()), "middle")
	lead, middle := setup.Agents[0], setup.Agents[1]
	leaf := middle.Agents[0]
	if lead.Name != "lead" || lead.Agents[0] != middle || lead.Agents[1] != leaf || lead.Budget != (freshet.Budget{Tokens: 500}) ||
		leaf.Signature != c.Signature("leaf") || string(leaf.Examples[0]) != `{"question":"1+1","answer":2}` {
		t.Errorf("got %+v with %+v", lead, leaf)
	}
	if lead.Timeout != 25*time.Minute || middle.Timeout != time.Minute {
		t.Errorf("with a video to wait for, the timeouts are %v and %v", lead.Timeout, middle.Timeout)
	}
	_, err := c.Open(t.Context(), "leaf")
	wantMistake(t, err, "agents.leaf.webhook.url: the environment variable UNSET")

	_, err = parse(t, `agents: {a: {model: ollama/m, agents: [b]}, b: {model: anthropic/m}}`, env()).Open(t.Context(), "a")
	wantMistake(t, err, "agents.b.model: anthropic/m: no API key")
}

func TestWebhook(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" || r.Header.Get("Webhook-Signature") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer receiver.Close()
	const file = `agents:
  keyless:
    model: anthropic/m
    webhook: &hook {url: "${HOOK}", secret: whsec_c2VjcmV0, auth: {basic: {username: u, password: "${PASS}"}}, events: [Run], retryAttempts: 0}
  local: {model: ollama/m, webhook: *hook}
  quiet: {model: ollama/m}`
	c := parse(t, file, env("HOOK="+receiver.URL, "PASS=hunter2"))
	if result := must(c.Webhook("keyless")).Test(t.Context()); !result.OK {
		t.Error(result)
	}
	earlier := open(t, c, "local").Agents[0].Observer // which its owner may close
	if agents := open(t, c, "local", "quiet").Agents; agents[0].Observer == nil || agents[0].Observer == earlier || agents[1].Observer != nil {
		t.Errorf("the observers are %v and %v", agents[0].Observer, agents[1].Observer)
	}
	_, err := c.Webhook("quiet")
	wantMistake(t, err, "agent quiet has no webhook")
	_, err = parse(t, file, env("HOOK="+receiver.URL)).Webhook("local")
	wantMistake(t, err, "webhook.auth.basic.password: the environment variable PASS")
}

func TestToolSettings(t *testing.T) {
	const file = `
tools:
  quick: {function: "return 1", approval: true, expose: false}
  slow: {function: "return 1", timeout: 9s}
builtins:
  webSearch: {searxng: "http://search.example"}
  imageGenerate: {approval: true}
agents:
  a: {model: ollama/m, tools: [quick, slow, registered, webSearch]}
  b: {model: ollama/m, tools: [imageGenerate, ocr]}`
	opts := env()
	opts.Functions = []tool.Tool{{Name: "registered"}, {Name: "slow"}}
	c := parse(t, file, opts)
	if got := describe(open(t, c, "a").Agents[0].Tools); got != `["quick true true 5s" "slow false false 9s" "registered false false 0s" "webSearch false false 1m0s"]` {
		t.Error(got)
	}
	_, err := c.Open(t.Context(), "b")
	wantMistake(t, err, ":10: agents.b.tools[0]: imageGenerate on qiniu: no API key; set QINIU_API_KEY")

	opts.Getenv = env("QINIU_API_KEY=k").Getenv
	if got := describe(open(t, parse(t, file, opts), "b").Agents[0].Tools); got != `["imageGenerate true false 5m0s" "ocr false false 0s"]` {
		t.Error(got)
	}
}

func TestFunctionFileMistakes(t *testing.T) {
	load := func(path string) error {
		_, err := config.Load(write(t, "freshet.yaml", "tools: {t: {functionFile: "+strconv.Quote(path)+"}}\nagents: {a: {model: ollama/m}}"), env())
		return err
	}
	wantMistake(t, load(write(t, "t.js", "\ufefflet a = 1\r\nreturn a +* 2")), "t.js:2: SyntaxError")
	missing := load("gone.js")
	wantMistake(t, missing, string(filepath.Separator)+"gone.js")
	if errors.Is(missing, fs.ErrNotExist) {
		t.Error("a missing function looks like a missing configuration")
	}
}

// mcpServer serves tools of the given names to whoever has the token hunter2.
func mcpServer(t *testing.T, names ...string) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	for _, name := range names {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, nil)
	}
	handler := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		if r.Header.Get("Authorization") != "Bearer hunter2" {
			return nil
		}
		return server
	}, nil)
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	return listener.URL
}

func TestMCPServers(t *testing.T) {
	c := parse(t, `
x-server: &server {url: "${MCP_URL}", headers: {Authorization: "Bearer ${TOKEN}"}}
mcpServers:
  one: {<<: *server, approval: true, expose: false, timeout: 7s}
  two: {<<: *server, tools: [search]}
  wrong: {<<: *server, tools: [serch]}
  broken: {command: ./no-such-program}
agents:
  a: {model: ollama/m, tools: [one, two, calculator]}
  b: {model: ollama/m, tools: [wrong]}
  c: {model: ollama/m, tools: [two, broken]}
  d: {model: ollama/m, tools: [two], agents: [search]}
  search: {model: ollama/m}
`, env("MCP_URL="+mcpServer(t, "search", "calculator"), "TOKEN=hunter2"))
	const want = `["calculator false false 0s" "one_calculator true true 7s" "one_search true true 7s" "two_search false false 0s"]`
	if got := describe(open(t, c, "a").Agents[0].Tools); got != want {
		t.Error(got)
	}
	if got := describe(open(t, c, "d").Agents[0].Tools); got != `["two_search false false 0s"]` {
		t.Errorf("beside a sub-agent of its name, got %s", got)
	}
	_, err := c.Open(t.Context(), "b")
	wantMistake(t, err, `:6: mcpServers.wrong.tools: names "serch", which the server lacks`)
	_, err = c.Open(t.Context(), "c")
	if _, mistake := errors.AsType[*config.Error](err); err == nil || mistake {
		t.Errorf("a server that does not start gave %v", err)
	}
}
