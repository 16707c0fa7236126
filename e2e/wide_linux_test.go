package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/webhook"
)

// A feature is one run that uses it, at some multiple of the usual size.
type feature struct {
	target  mock.Target
	yaml    string // top-level keys
	agent   string // keys of agent "a"
	others  string // more agents
	reply   func(mock.Request) mock.Reply
	prompt  string
	picture []byte
	thread  string // if runs share one
	tls     bool
}

func words(n int) string { return strings.Repeat("Zürich and ", n/2) }

func says(text string) func(mock.Request) mock.Reply {
	return func(mock.Request) mock.Reply { return mock.Say(text) }
}

// callsFirst makes a call, if the agent has tools, before it answers.
func callsFirst(times int, arguments, text string) func(mock.Request) mock.Reply {
	return func(r mock.Request) (reply mock.Reply) {
		if len(r.Tools) == 0 || r.Last().Role == llm.Tool {
			return mock.Say(text)
		}
		for range times {
			reply = reply.AndCall(r.Tools[0], arguments)
		}
		return reply
	}
}

func features(b *testing.B) (names []string, all map[string]func(*testing.B, int) feature) {
	all = map[string]func(*testing.B, int) feature{}
	add := func(name string, f func(*testing.B, int) feature) { names, all[name] = append(names, name), f }
	add("empty", func(*testing.B, int) feature { return feature{reply: says("Hi")} })
	for _, target := range mock.Wires {
		add(target.Wire, func(_ *testing.B, x int) feature { return feature{target: target, reply: says(words(500 * x))} })
	}
	add("tls", func(_ *testing.B, x int) feature { return feature{tls: true, reply: says(words(500 * x))} })
	servers := map[string]*testservice.Server{}
	for _, store := range []string{"memory", "sqlite", "postgres", "redis", "s3"} {
		add("store-"+store, func(_ *testing.B, x int) feature {
			url := strings.Replace(store, "sqlite", "sqlite:wide.db", 1)
			if start := map[string]func(testing.TB) *testservice.Server{"postgres": testservice.Postgres, "redis": testservice.Redis, "s3": testservice.S3}[store]; start != nil {
				if servers[store] == nil {
					servers[store] = start(b)
				}
				url = servers[store].NewStore(b)
			}
			return feature{yaml: fmt.Sprintf("store: %q\n", url), thread: "t", prompt: words(200 * x), reply: says("Noted.")}
		})
	}
	add("summary", func(_ *testing.B, x int) feature {
		return feature{agent: "memory: {type: summary, window: 2},", thread: "t", prompt: words(200 * x), reply: says("Noted.")}
	})
	add("fields", func(_ *testing.B, x int) feature {
		return feature{agent: `signature: "question:string -> reply:string, tags:string[]",`, reply: says("Reply: " + words(400*x) + "\nTags:" + strings.Repeat("\n- tag", 50*x))}
	})
	add("crew", func(_ *testing.B, x int) feature {
		return feature{agent: "agents: [b],", others: "  b: {model: mock/mock}\n", reply: callsFirst(3*x, `{"task":"Help"}`, words(100))}
	})
	add("tools", func(_ *testing.B, x int) feature {
		yaml, list := "tools:\n", ""
		for i := range 20 * x {
			yaml += fmt.Sprintf("  t%d: {description: Adds VAT to price %[1]d, parameters: {properties: {net%[1]d: {type: number}}}, function: return %[1]d}\n", i)
			list += fmt.Sprintf("t%d,", i)
		}
		return feature{yaml: yaml, agent: "tools: [" + list + "],", reply: callsFirst(1, `{}`, "Done.")}
	})
	add("webhook", func(b *testing.B, x int) feature {
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
		b.Cleanup(receiver.Close)
		return feature{agent: fmt.Sprintf("webhook: {url: %q},", receiver.URL), reply: says(words(500 * x))}
	})
	add("attachment", func(_ *testing.B, x int) feature {
		return feature{picture: append([]byte("\x89PNG\r\n\x1a\n"), make([]byte, x<<20)...), reply: says("A picture.")}
	})
	return names, all
}

// BenchmarkWide times one run at a time of each feature, through each way in, at
// the usual size and at ten times that. The model and the client share this
// process, so cpu-ms, which is Freshet's own, is the figure to compare. The
// library has none, since it runs in this process too.
func BenchmarkWide(b *testing.B) {
	names, all := features(b)
	for _, name := range names {
		for _, way := range []string{"agui", "runs", "cli", "library"} {
			for _, x := range []int{1, 10} {
				b.Run(fmt.Sprintf("%s/%s/%dx", name, way, x), func(b *testing.B) { timeFeature(b, all[name](b, x), way) })
			}
		}
	}
}

func timeFeature(b *testing.B, f feature, way string) {
	if f.target == (mock.Target{}) {
		f.target = mock.Chat
	}
	if f.prompt == "" {
		f.prompt = "Go"
	}
	model := mock.New(b, f.target)
	model.Respond = f.reply
	yaml := provider(model)
	p := newProject(b, "")
	if f.tls {
		secure := httptest.NewUnstartedServer(model)
		secure.EnableHTTP2 = true
		secure.StartTLS()
		b.Cleanup(secure.Close)
		p.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
		p.env, yaml = []string{"SSL_CERT_FILE=ca.pem"}, strings.Replace(yaml, strings.TrimSuffix(model.URL(), "/v1"), secure.URL, 1)
	}
	p.write("freshet.yaml", yaml+f.yaml+"agents:\n  a: {"+f.agent+" model: mock/"+f.target.Model+"}\n"+f.others)

	var cpu time.Duration
	switch {
	case way == "library" && f.tls, way == "runs" && f.picture != nil:
		b.Skip("not possible this way")
	case way == "library":
		timeLibrary(b, p, f)
		return
	case way == "cli":
		args := []string{"run", "--thread", f.thread, f.prompt}
		if f.picture != nil {
			p.write("picture", string(f.picture))
			args = append(args, "--attach", "picture")
		}
		p.ok(args...)
		for b.Loop() {
			cmd := p.command(args...)
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%v: %.500s", err, out)
			}
			cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
	default:
		server := p.serve()
		content, _ := json.Marshal(f.prompt)
		if f.picture != nil {
			content = fmt.Appendf(nil, `[{"type":"image","source":{"type":"data","mimeType":"image/png","value":%q}}]`, base64.StdEncoding.EncodeToString(f.picture))
		}
		n := 0
		post := func() {
			n++
			body, want := fmt.Sprintf(`{"threadId":%q,"prompt":%s}`, f.thread, content), `"success":true`
			if way == "agui" {
				body, want = fmt.Sprintf(`{"threadId":%q,"messages":[{"id":"u%d","role":"user","content":%s}]}`, f.thread, n, content), "RUN_FINISHED"
			}
			if answer := server.call(http.StatusOK, "POST", "/v1/agents/a/"+way, body); !strings.Contains(answer, want) {
				b.Fatalf("%.500s", answer)
			}
		}
		post()
		cpu = -cpuOf(server)
		for b.Loop() {
			post()
		}
		cpu += cpuOf(server)
	}
	b.ReportMetric(cpu.Seconds()*1e3/float64(b.N), "cpu-ms")
}

func timeLibrary(b *testing.B, p *project, f feature) {
	cfg, err := config.Load(filepath.Join(p.dir, "freshet.yaml"), nil)
	if err != nil {
		b.Fatal(err)
	}
	setup, err := cfg.Open(b.Context(), "a")
	if err != nil {
		b.Fatal(err)
	}
	defer setup.Close()
	rt, in := freshet.New(&freshet.Options{Store: setup.Store, Agents: setup.Agents}), freshet.Input{Thread: f.thread, Prompt: f.prompt}
	defer func() { _ = webhook.Close(b.Context(), rt) }()
	if f.picture != nil {
		in.Attachments = []llm.Media{{MIMEType: "image/png", Data: f.picture}}
	}
	for b.Loop() {
		if _, err := rt.Run(b.Context(), setup.Agents[0], in); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkRejoin reads a whole thread of 2 KB turns, through each way in to the binary.
func BenchmarkRejoin(b *testing.B) {
	for _, turns := range []int{200, 2000} {
		model := mock.New(b, mock.Chat)
		model.Respond = says(strings.Repeat("a", 1000))
		p := newProject(b, provider(model)+"agents: {a: {model: mock/m, memory: {type: none}}}")
		server := p.serve()
		for range turns {
			server.result("a", fmt.Sprintf(`{"threadId":"t","prompt":%q}`, strings.Repeat("q", 1000)))
		}
		for way, read := range map[string]func() string{
			"events": func() string { return server.call(http.StatusOK, "GET", "/v1/threads/t/events", "") },
			"thread": func() string { return server.call(http.StatusOK, "GET", "/v1/threads/t", "") },
			"cli":    func() string { return p.ok("threads", "show", "t") },
		} {
			b.Run(fmt.Sprintf("%s/%d", way, turns), func(b *testing.B) {
				for b.Loop() {
					if size := len(read()); size < 2000*turns {
						b.Fatalf("got only %d bytes", size)
					}
				}
			})
		}
	}
}

// cpuOf adds up a process's threads, whose times are finer than its own.
func cpuOf(server *process) (total time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", server.cmd.Process.Pid))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		nanoseconds, _, _ := strings.Cut(string(data), " ")
		n, _ := strconv.ParseInt(nanoseconds, 10, 64)
		total += time.Duration(n)
	}
	return total
}
