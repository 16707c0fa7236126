package mcptool_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/freshet-run/freshet/internal/testenv"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/mcptool"
)

// everything returns the options that start MCP's reference server.
func everything(t *testing.T, mode string) *mcptool.Options {
	script := testenv.NodeModule(t, "@modelcontextprotocol/server-everything/dist/index.js")
	return &mcptool.Options{Command: testenv.Program(t, "node"), Args: []string{script, mode}}
}

func freePort(t *testing.T) int {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func listenEverything(t *testing.T, mode string, port int) (kill func()) {
	opts := everything(t, mode)
	cmd := exec.Command(opts.Command, opts.Args...)
	cmd.Env = []string{fmt.Sprint("PORT=", port)}
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(kill)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), fmt.Sprint("on port ", port)) {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return kill
		}
	}
	t.Fatal("the server did not start")
	return nil
}

func TestEverything(t *testing.T) {
	t.Run("stdio", func(t *testing.T) { checkEverything(t, connect(t, "all", everything(t, "stdio"))) })
	for _, c := range []struct {
		mode, path string
		transport  mcptool.Transport
	}{{"streamableHttp", "/mcp", mcptool.HTTP}, {"sse", "/sse", mcptool.SSE}} {
		t.Run(c.mode, func(t *testing.T) {
			port := freePort(t)
			kill := listenEverything(t, c.mode, port)
			url := fmt.Sprint("http://127.0.0.1:", port, c.path)
			checkEverything(t, connect(t, "all", &mcptool.Options{URL: url, Transport: c.transport}))

			found := connect(t, "all", &mcptool.Options{URL: url})
			kill()
			listenEverything(t, c.mode, port)
			if got := mustRun(t, found, "echo", `{"message":"again"}`); got != "Echo: again" {
				t.Errorf("after a restart: %q", got)
			}
		})
	}
}

func checkEverything(t *testing.T, s *mcptool.Server) {
	for _, tl := range s.Tools() {
		if err := tl.Validate(); err != nil || tl.Parameters == nil || tl.Description == "" {
			t.Errorf("%+v: %v", tl, err)
		}
	}
	if !find(s, "echo").Idempotent || find(s, "toggle-simulated-logging").Idempotent {
		t.Error("Idempotent does not follow the hints")
	}
	for _, c := range [][3]string{
		{"echo", `{"message":"héj\n😀"}`, "Echo: héj\n😀"},
		{"get-sum", `{"a":2,"b":3}`, "is 5"},
		{"get-tiny-image", `{}`, `[Image (image/png): /media/"\x89PNG"]`},
		{"get-resource-links", `{"count":1}`, "<demo://resource/"},
		{"get-resource-reference", `{"resourceType":"Text"}`, "]\nResource 1: "},
		{"get-resource-reference", `{"resourceType":"Blob"}`, "]\nResource 1: "},
		{"get-structured-content", `{"location":"Chicago"}`, "temperature"},
	} {
		if got := mustRun(t, s, c[0], c[1]); strings.Count(got, c[2]) != 1 {
			t.Errorf("%s: got %q, want %q once", c[0], got, c[2])
		}
	}
	_, err := run(t.Context(), s, "get-sum", `{"a":"two"}`)
	wantError(t, err, "Invalid arguments")

	h := host{progress: make(chan tool.Progress, 2)}
	call := tool.Call{Arguments: []byte(`{"duration":0.2,"steps":2}`), Host: h}
	if _, err := find(s, "trigger-long-running-operation").Run(t.Context(), call); err != nil {
		t.Fatal(err)
	}
	if p := <-h.progress; p.Done != 1 || p.Total != 2 {
		t.Errorf("progress is %+v", p)
	}
}

func TestEnvironmentAndAllowList(t *testing.T) {
	t.Setenv("OTHER_KEY", "not for the server")
	opts := everything(t, "stdio")
	opts.Tools = []string{"get-env", "echo", "echo"}
	opts.Env = map[string]string{"MODE": "quiet", "API_KEY": "hunter22", "NOTES": "/var/lib/notes/all.json", "DB": "postgres://u:hunter33@db/x"}
	s := connect(t, "all", opts)
	if got := names(s.Tools()); got != "echo get-env" {
		t.Errorf("tools are %s", got)
	}
	env := mustRun(t, s, "get-env", "{}")
	for part, want := range map[string]bool{
		`"MODE": "quiet"`: true, `"PATH"`: true, `"API_KEY": "[redacted]"`: true, "/var/lib/notes/all.json": true,
		"OTHER_KEY": false, "hunter": false,
	} {
		if strings.Contains(env, part) != want {
			t.Errorf("has %s: %t\n%s", part, !want, env)
		}
	}
}
