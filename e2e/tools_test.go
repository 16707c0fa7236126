//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/freshet-run/freshet"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testenv"
	"github.com/freshet-run/freshet/llm"
)

// toolProject has an agent whose prompt is a tool's name and arguments, and
// whose answer is that tool's result.
func toolProject(t *testing.T, tools, yaml string) *project {
	model := mock.New(t, mock.Chat)
	model.Respond = func(r mock.Request) mock.Reply {
		if r.Last().Role == llm.Tool {
			return mock.Say(r.Last().Text)
		}
		name, arguments, _ := strings.Cut(r.Last().Text, " ")
		return mock.Call(name, arguments)
	}
	return newProject(t, provider(model)+yaml+"\nagents: {a: {model: mock/m, tools: ["+tools+"]}}\n")
}

func toolService(t *testing.T, handler http.HandlerFunc) string {
	service := httptest.NewServer(handler)
	t.Cleanup(service.Close)
	return service.URL
}

func TestFunctionToolKeepsState(t *testing.T) {
	p := toolProject(t, "add, show", `
tools:
  add: {functionFile: cart.js}
  show:
    function: |
      return `+"`${state.cart.join(' and ')}`"+`
`)
	p.write("cart.js", "state.cart = [...state.cart ?? [], args.item]\nreturn state.cart.length")
	p.ok("run", "--thread", "t", `add {"item":"tea"}`)
	p.ok("run", "--thread", "t", `add {"item":"milk"}`)
	contains(t, p.ok("run", "--thread", "t", "show {}"), "tea and milk")
	contains(t, p.ok("run", "--thread", "other", "show {}"), "TypeError", "(line 8)")
}

func TestHTTPToolAndItsCaller(t *testing.T) {
	var requests atomic.Int32
	shop := toolService(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		fmt.Fprintf(w, "token=%s right=%t other=%q", r.Header.Get("X-Token"), r.Header.Get("X-Token") == "caller-token", r.Header.Get("X-Other"))
	})
	p := toolProject(t, "mine, open", fmt.Sprintf(`
tools:
  mine: {http: {url: "%s/customers/{user.id}"}}
  open: {http: {url: "%[1]s/open", forwardHeaders: [x-token]}}`, shop))
	contains(t, p.ok("run", `mine {"user.id":"u1"}`), "needs the caller's user.id")
	if requests.Load() != 0 {
		t.Error("a request was sent without an identity")
	}
	result := p.serve().result("a", `{"prompt":"open {}"}`, "X-Token", "caller-token", "X-Other", "private")
	contains(t, result.Output, `token=[redacted] right=true other=""`)
}

func TestMCPServerEndsWithTheProcess(t *testing.T) {
	script := testenv.NodeModule(t, "@modelcontextprotocol/server-everything/dist/index.js")
	// The server holds a pipe open for as long as it lives.
	p := toolProject(t, "all", fmt.Sprintf(`
mcpServers:
  all:
    command: sh
    args: [-c, 'exec "$0" "$1" stdio 9>alive', %q, %q]
    env: {SHOP: "${SHOP_TOKEN}"}
    tools: [echo, get-env]`, testenv.Program(t, "node"), script))
	p.env = []string{"SHOP_TOKEN=hunter2", "UNNAMED=private"}
	if err := syscall.Mkfifo(filepath.Join(p.dir, "alive"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, use := range []func(){
		func() { contains(t, p.ok("run", `echo {"message":"hi"}`), "Echo: hi") },
		func() {
			server := p.serve()
			defer server.kill()
			env := server.result("a", `{"prompt":"get-env {}"}`).Output
			contains(t, env, `"SHOP": "[redacted]"`)
			if strings.Contains(env, "UNNAMED") {
				t.Errorf("the server got %s", env)
			}
		},
	} {
		ended := make(chan error, 1)
		go func() {
			_, err := os.ReadFile(filepath.Join(p.dir, "alive"))
			ended <- err
		}()
		use()
		if t.Failed() {
			return
		}
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func TestGeneratedImageHasAURLThatWorks(t *testing.T) {
	images := toolService(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"b64_json":"iVBORw0KGgpwaXhlbHM="}]}`)
	})
	p := toolProject(t, "imageGenerate", fmt.Sprintf(`  art: {wire: openai-chat, baseURL: "%s/v1"}
builtins: {imageGenerate: {model: art/painter}}`, images))
	const png, prompt = "\x89PNG\r\n\x1a\npixels", `imageGenerate {"prompt":"a heron"}`
	address := func(answer string) string { return decode[map[string][]string](t, answer)["images"][0] }

	file, err := url.Parse(address(p.ok("run", prompt)))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := os.ReadFile(file.Path); string(data) != png || file.Scheme != "file" {
		t.Errorf("%s holds %q: %v", file, data, err)
	}
	server := p.serve()
	link := address(server.result("a", fmt.Sprintf(`{"prompt":%q}`, prompt)).Output)
	if data := server.call(http.StatusOK, http.MethodGet, strings.TrimPrefix(link, server.url), ""); data != png {
		t.Errorf("%s gives %q", link, data)
	}
}

func TestVisionOCRCountsInTheRunsUsage(t *testing.T) {
	eye := mock.New(t, mock.Chat, mock.Reply{Text: "Total 42", Usage: &llm.Usage{InputTokens: 1000, OutputTokens: 10}})
	p := toolProject(t, "ocr", fmt.Sprintf(`  eye: {wire: openai-chat, baseURL: %q, models: {v: {price: {input: 1, output: 100}}}}
builtins: {ocr: {model: eye/v}}`, eye.URL()))
	result := decode[freshet.Result](t, p.ok("run", "--format", "json", `ocr {"url":"https://scans.example/1.png"}`))
	contains(t, result.Output, "Total 42")
	if calls := result.ModelCalls; len(calls) != 3 || calls[1].Provider != "eye" || *calls[1].Usage.CostUSD != 0.002 || result.Usage.TotalTokens <= 1010 {
		t.Errorf("the calls were %+v", calls)
	}
}

func TestVideoIsBoughtOnceAcrossAKill(t *testing.T) {
	t.Parallel() // it waits for two polls
	var purchases, polls atomic.Int32
	polled := make(chan struct{})
	qiniu := toolService(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost && r.URL.Path == "/v1/videos":
			fmt.Fprintf(w, `{"id":"task-%d"}`, purchases.Add(1))
		case r.URL.Path != "/v1/videos/task-1":
			http.NotFound(w, r)
		case polls.Add(1) == 1:
			close(polled)
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"status":"completed","task_result":{"videos":[{"url":"https://cdn.example/v.mp4"}]}}`)
		}
	})
	p := toolProject(t, "videoGenerate", fmt.Sprintf(`  qiniu: {baseURL: "%s/v1", apiKey: sk-stand-in}
server: {heartbeatTimeout: 1s}`, qiniu))
	first := p.serve()
	started := decode[freshet.Result](t, first.call(http.StatusAccepted, http.MethodPost, "/v1/agents/a/runs",
		`{"threadId":"t","background":true,"prompt":"videoGenerate {\"prompt\":\"a heron\"}"}`))
	<-polled
	first.kill()

	second := p.serve()
	second.follow("t")
	result := decode[freshet.Result](t, second.call(http.StatusOK, http.MethodGet, "/v1/threads/t/runs/"+started.RunID, ""))
	contains(t, result.Output, "https://cdn.example/v.mp4")
	if purchases.Load() != 1 {
		t.Errorf("%d videos were bought", purchases.Load())
	}
}

func TestApprovalsOnTheCommandLine(t *testing.T) {
	var mu sync.Mutex
	var refunds []string
	shop := toolService(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		refunds = append(refunds, string(body))
		fmt.Fprint(w, "refunded")
	})
	p := toolProject(t, "refund", fmt.Sprintf(`tools: {refund: {approval: true, http: {method: POST, url: "%s/r?key=${SHOP_KEY}"}}}`, shop))
	p.env = []string{"SHOP_KEY=first-key"}
	contains(t, p.run("run", "--thread", "yes", `refund {"id":1}`).stderr, `Waiting for approval of refund {"id":1}`, "--thread yes --approve")
	p.ok("run", "--thread", "no", `refund {"id":2}`)

	p.env = []string{"SHOP_KEY=rotated-key"}
	contains(t, p.ok("run", "--thread", "yes", "--approve"), "refunded")
	p.ok("run", "--thread", "no", "--refuse")
	if again := p.run("run", "--thread", "yes", "--approve"); again.code != 2 {
		t.Errorf("a second approval gave %+v", again)
	}

	cmd := p.command("run", `refund {"id":3}`)
	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	for shown := ""; !strings.HasSuffix(shown, "as JSON:"); {
		shown, err = screen.ReadString(':')
		if err != nil {
			t.Fatal(shown, err)
		}
	}
	fmt.Fprintln(terminal, `{"id":4}`)
	rest, _ := io.ReadAll(screen) // a terminal that closes gives an error
	contains(t, string(rest), "refunded")

	mu.Lock()
	defer mu.Unlock()
	if err := cmd.Wait(); err != nil || strings.Join(refunds, " ") != `{"id":1} {"id":4}` {
		t.Errorf("refunded %v: %v", refunds, err)
	}
}

func TestExamplesInTheManualAreValid(t *testing.T) {
	example := regexp.MustCompile("(?s)```(yaml|json)\r?\n(.*?)```")
	hasAgents := regexp.MustCompile(`(?m)^(agents|crew):|^\{\s*"crew"`)
	for _, page := range []string{"configuration", "tools", "functions", "mcp", "builtins", "signatures", "crews"} {
		text, err := os.ReadFile("../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range example.FindAllStringSubmatch(string(text), -1) {
			file := block[2]
			switch {
			case hasAgents.MatchString(file):
			case block[1] == "json" || strings.HasPrefix(file, "# SearXNG"):
				continue
			default:
				file += "agents: {a: {model: ollama/m}}"
			}
			p := newProject(t, file)
			p.write("cart.js", "return 1")
			if out := p.run("check"); out.code != 0 || strings.Contains(out.stderr, "does not act") {
				t.Errorf("%s.md: %s\n%s", page, out.stderr, file)
			}
		}
	}
}
