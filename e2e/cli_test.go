package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
)

func calculating(t *testing.T, target mock.Target, replies ...mock.Reply) (*project, *mock.Server) {
	server := mock.New(t, target, replies...)
	return newProject(t, provider(server)+"agents:\n  sums: {model: mock/"+target.Model+", tools: [calculator]}\n"), server
}

func TestRunFormats(t *testing.T) {
	t.Parallel()
	for _, target := range mock.Wires {
		script := []mock.Reply{mock.Reply{Reasoning: "Easy."}.AndCall("calculator", `{"expression":"17*23"}`), mock.Say("It is 391.")}
		p, server := calculating(t, target, script...)
		out := p.run("run", "17 times 23?")
		if out.code != 0 || out.stdout != "It is 391.\n" {
			t.Errorf("%s: %+v", target, out)
		}
		contains(t, out.stderr, "Easy.", `→ calculator {"expression":"17*23"}`, "← calculator: 391")

		server.Add(script...)
		result := decode[freshet.Result](t, p.ok("run", "--format", "json", "17 times 23?"))
		if !result.Success || result.Output != "It is 391." || result.IntermediateSteps[1].ToolResult != "391" {
			t.Errorf("%s: %+v", target, result)
		}

		server.Add(script...)
		events := parseEvents(t, p.ok("run", "--format", "events", "17 times 23?"))
		if aguicheck.Available() && aguicheck.Recorded(t, events, nil).Outcome.Type != agui.Success {
			t.Errorf("%s: %+v", target, events)
		}
	}
}

func TestRunStreamsAndCancels(t *testing.T) {
	t.Parallel()
	p, server := calculating(t, mock.Chat, mock.Reply{Text: "First words", Stall: true}, mock.Say("Yes."))
	cmd := p.command("run", "--thread", "t", "Talk")
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// The words arrive although the model never finishes.
	if _, err := io.ReadFull(stdout, make([]byte, len("First words"))); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Process.Signal(os.Interrupt)
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("exit %d", cmd.ProcessState.ExitCode())
	}
	p.ok("run", "--thread", "t", "Still there?")
	contains(t, server.LastRequest().Transcript(), "assistant: First words")
}

func TestRunInput(t *testing.T) {
	t.Parallel()
	p, server := calculating(t, mock.Chat)
	server.Respond = func(mock.Request) mock.Reply { return mock.Say("\x1b]0;owned\a\x1b[2Jplain") }
	out := p.pipe("\uFEFFPiped in\r\n", "run")
	if server.LastRequest().Last().Text != "Piped in" || strings.ContainsAny(out.stdout, "\x1b\a") {
		t.Errorf("the model got %q, and the terminal %q", server.LastRequest().Last().Text, out.stdout)
	}
	p.pipe("a diff", "run", "Review:", "-")
	contains(t, server.LastRequest().Last().Text, "Review:", "a diff")

	p.write("picture", "\x89PNG\r\n\x1a\n")
	p.ok("run", "--attach", "picture", "What is it?")
	contains(t, string(server.LastRequest().Body), "data:image/png;base64,")
}

func TestRunSaysWhenItStartsOver(t *testing.T) {
	t.Parallel()
	p, _ := calculating(t, mock.Chat, mock.Reply{Text: "Half", Cut: true}, mock.Say("Whole."))
	out := p.run("run", "Hi")
	contains(t, out.stdout, "Half\nWhole.\n")
	contains(t, out.stderr, "starting over", "retrying")
}

func TestRunWithoutAFile(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Anthropic, mock.Say("Hello."), mock.Say("Again."))
	p := newProject(t, "")
	p.write(".env", "\uFEFFANTHROPIC_API_KEY="+mock.Key+"\r\nANTHROPIC_BASE_URL="+strings.TrimSuffix(server.URL(), "/v1")+"\r\n")
	contains(t, p.ok("run", "Hi"), "Hello.")
	p.ok("run", "--model", "anthropic/claude-opus-5-6", "Hi")
	contains(t, server.LastRequest().Model, "claude-opus-5-6")
	contains(t, p.ok("threads", "list"), "assistant", "Hi")
}

func TestMistakesGetOneClearMessage(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	unreachable := fmt.Sprintf("providers:\n  local: {wire: openai-chat, baseURL: \"http://%s/v1\"}\nagents:\n  a: {model: local/m, maxRetries: 0}\n", listener.Addr())
	const keyless = "agents:\n  a: {model: openai/gpt-6.1-sol}\n"
	for name, test := range map[string]struct {
		yaml string
		args []string
		code int
		want []string
	}{
		"no model":      {"", []string{"run", "Hi"}, 2, []string{"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "--model"}},
		"missing key":   {keyless, []string{"run", "Hi"}, 2, []string{"OPENAI_API_KEY"}},
		"retired model": {"", []string{"run", "--model", "anthropic/claude-3-opus-20240229", "Hi"}, 2, []string{"retired", "claude-opus-5"}},
		"unknown key":   {"agents:\n  a:\n    model: openai/x\n    maxStep: 3\n", []string{"check"}, 2, []string{"freshet.yaml:4", "maxSteps"}},
		"temperature":   {"agents:\n  a:\n    model: openai/x\n    temperature: 3\n", []string{"run", "Hi"}, 2, []string{"freshet.yaml:4", "0 to 2"}},
		"missing file":  {"", []string{"run", "-c", "other.yaml", "Hi"}, 2, []string{"other.yaml"}},
		"empty prompt":  {unreachable, []string{"run", " "}, 2, []string{"prompt is empty"}},
		"unknown agent": {unreachable, []string{"run", "--agent", "b", "Hi"}, 2, []string{`"b"`}},
		"bad format":    {unreachable, []string{"run", "--format", "xml", "Hi"}, 2, []string{"text, json"}},
		"bad store":     {unreachable, []string{"run", "--store", "mongo://x", "Hi"}, 2, []string{"sqlite:"}},
		"unreachable":   {unreachable, []string{"run", "Hi"}, 1, []string{listener.Addr().String(), "refused"}},
		"no thread":     {"", []string{"threads", "show", "x"}, 1, []string{`"x" not found`}},
		"init twice":    {keyless, []string{"init"}, 2, []string{"exists"}},
	} {
		out := newProject(t, test.yaml).run(test.args...)
		if out.code != test.code || out.stdout != "" || strings.Count(out.stderr, "freshet: ") != 1 {
			t.Errorf("%s: %+v", name, out)
		}
		contains(t, out.stderr, test.want...)
	}
	for _, args := range [][]string{{"rnu"}, {"run", "--nope"}, {"threads", "nope"}, {"run", "--approve", "--refuse"}} {
		if out := newProject(t, "").run(args...); out.code != 2 {
			t.Errorf("%v: %+v", args, out)
		}
	}
}

func TestInitThenCheck(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.ok("init")
	contains(t, p.ok("check", "--json"), `{"agents":[{"name":"`, `"inputs":[],"outputs":[]`)
	files, _ := filepath.Glob(filepath.Join(p.dir, "*"))
	if len(files) != 2 {
		t.Errorf("init and check left %v", files)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	demo := newProject(t, "").start("demo", "--addr", "127.0.0.1:0")
	contains(t, demo.output(), "scripted", "→ order", "arrives tomorrow")
	if result := demo.result("support", `{"prompt":"Please refund order 7"}`); result.FinishReason != freshet.FinishInterrupt {
		t.Errorf("%+v", result)
	}
	if code := demo.terminate(); code != 0 {
		t.Errorf("exit %d", code)
	}
}

func TestThreadsShowHasEveryFieldThatIsNotInternal(t *testing.T) {
	t.Parallel()
	p := newProject(t, provider(mock.New(t, mock.Chat, mock.Say("Plan: Be kind\nReply: Sorry\nScore: 3")))+
		`agents: {a: {model: mock/m, signature: "complaint -> plan!, reply, score:number"}}`)
	p.ok("run", "--thread", "t", "It broke")
	want := "user:\n  It broke\nassistant:\n  {\n    \"reply\": \"Sorry\",\n    \"score\": 3\n  }\n"
	if got := p.ok("threads", "show", "t"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestTheDefaultFileMayHaveAnotherEnding(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"freshet.yml", "freshet.json"} {
		p := newProject(t, "")
		p.write(name, `{"agents": {"mine": {"model": "ollama/m"}}}`)
		contains(t, p.ok("check"), name, "mine")
	}
}

func TestAKeyPastedWithCurlyQuotesIsNamed(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Chat)
	p := newProject(t, fmt.Sprintf(`{providers: {mock: {wire: openai-chat, baseURL: %q, apiKey: "${KEY}"}}, agents: {a: {model: mock/m}}}`, server.URL()))
	p.write(".env", "KEY=“k1”\n")
	contains(t, p.run("run", "Hi").stderr, "curly quote", "apiKey")
}

func TestThreadsCommands(t *testing.T) {
	t.Parallel()
	p, server := calculating(t, mock.Chat, mock.Say("Hello Ada."), mock.Say("Ada."), mock.Say("Oslo."))
	p.ok("run", "--thread", "first talk", "I am Ada")
	contains(t, p.ok("threads", "list"), "first talk", "idle", "I am Ada")
	contains(t, p.ok("threads", "show", "first talk"), "user:\n  I am Ada\nassistant:\n  Hello Ada.")
	p.write("all.jsonl", p.ok("threads", "export"))
	p.ok("threads", "delete", "first talk")
	contains(t, p.ok("threads", "list", "--json"), `{"threads":[]}`)

	p.write("qiniu.json", "\uFEFF{\"metadata\":{\"threadId\":\"q\"},\r\n\"state\":{\"messages\":[{\"role\":\"user\",\"content\":\"I live in Oslo\"}]}}")
	imported := bufio.NewScanner(strings.NewReader(p.ok("threads", "import", "--store", "sqlite:other.db", "all.jsonl", "qiniu.json")))
	for _, want := range []string{"I am Ada", "I live in Oslo"} {
		imported.Scan()
		p.ok("run", "--store", "sqlite:other.db", "--thread", imported.Text(), "And?")
		contains(t, server.LastRequest().Transcript(), want)
	}
}
