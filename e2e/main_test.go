// Package e2e tests the built binary as its users call it.
package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/mockprovider"
)

var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "freshet-e2e")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(folder, "freshet")
	build := exec.Command("go", "build", fmt.Sprint("-race=", hasRaceDetector()), "-o", binary, "../cmd/freshet")
	if out, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building freshet: %v\n%s", err, out)
		os.Exit(1)
	}
	code := m.Run()
	os.RemoveAll(folder)
	os.Exit(code)
}

// A project is a user's folder. Commands run in it with none of the
// environment's keys.
type project struct {
	t   testing.TB
	dir string
	env []string
	// goRace is the variable that makes a data race in any command fail the test.
	goRace string
}

// newProject writes yaml, unless it is empty, as freshet.yaml.
func newProject(t testing.TB, yaml string) *project {
	p := &project{t: t, dir: t.TempDir(), goRace: failOnRaces(t)}
	if yaml != "" {
		p.write("freshet.yaml", yaml)
	}
	return p
}

// provider is the part of a freshet.yaml that makes "mock/…" a mock's model.
func provider(mock *mockprovider.Server) string {
	return fmt.Sprintf("providers:\n  mock: {wire: %s, baseURL: %q, apiKey: %s}\n", mock.Wire, mock.URL(), mockprovider.Key)
}

func (p *project) write(name, content string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = p.dir, append([]string{"PATH=" + os.Getenv("PATH"), p.goRace}, p.env...)
	return cmd
}

type output struct {
	code           int
	stdout, stderr string
}

func (p *project) run(args ...string) output { return p.pipe("", args...) }

func (p *project) pipe(stdin string, args ...string) output {
	p.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		p.t.Fatal(err)
	}
	return output{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// ok returns the standard output of a command that must succeed.
func (p *project) ok(args ...string) string {
	p.t.Helper()
	out := p.run(args...)
	if out.code != 0 {
		p.t.Fatalf("freshet %v: exit %d\n%s", args, out.code, out.stderr)
	}
	return out.stdout
}

// A process is a running server. It is killed when its test ends.
type process struct {
	t   testing.TB
	url string
	cmd *exec.Cmd

	mu   sync.Mutex
	log  strings.Builder
	done chan struct{}
}

var servedURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// serve starts "freshet serve" on a free port.
func (p *project) serve(args ...string) *process {
	p.t.Helper()
	return p.start(append([]string{"serve", "--addr", "127.0.0.1:0"}, args...)...)
}

// start runs a command until it has printed a loopback URL.
func (p *project) start(args ...string) *process {
	p.t.Helper()
	s := &process{t: p.t, cmd: p.command(args...), done: make(chan struct{})}
	printed, err := s.cmd.StdoutPipe()
	s.cmd.Stderr = s.cmd.Stdout
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(s.kill)
	urls := make(chan string, 1)
	go func() {
		defer close(s.done)
		for lines := bufio.NewReader(printed); ; {
			line, err := lines.ReadString('\n')
			s.mu.Lock()
			s.log.WriteString(line)
			s.mu.Unlock()
			if url := servedURL.FindString(line); url != "" && len(urls) == 0 {
				urls <- url
			}
			if err != nil {
				_ = s.cmd.Wait()
				return
			}
		}
	}()
	select {
	case s.url = <-urls:
	case <-s.done:
		p.t.Fatalf("freshet %v ended:\n%s", args, s.output())
	}
	return s
}

func (s *process) output() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (s *process) signal(sig os.Signal) { _ = s.cmd.Process.Signal(sig) }

func (s *process) kill() {
	s.signal(syscall.SIGKILL)
	<-s.done
}

// terminate sends SIGTERM and returns the exit code.
func (s *process) terminate() int {
	s.signal(syscall.SIGTERM)
	<-s.done
	return s.cmd.ProcessState.ExitCode()
}

// send makes a request, with headers given as names and values.
func (s *process) send(method, path, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return http.DefaultClient.Do(req)
}

// call returns the body of a request that must get the given status.
func (s *process) call(status int, method, path, body string, headers ...string) string {
	s.t.Helper()
	resp, err := s.send(method, path, body, headers...)
	if err != nil {
		s.t.Fatalf("%v\n%s", err, s.output())
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status {
		s.t.Fatalf("%s %s: status %d, want %d (%v): %s", method, path, resp.StatusCode, status, err, data)
	}
	return string(data)
}

// result posts a run and returns its result.
func (s *process) result(agent, body string, headers ...string) freshet.Result {
	s.t.Helper()
	return decode[freshet.Result](s.t, s.call(http.StatusOK, http.MethodPost, "/v1/agents/"+agent+"/runs", body, headers...))
}

// follow rejoins a thread, and so waits for its latest run to end.
func (s *process) follow(thread string) []agui.Event {
	s.t.Helper()
	return parseEvents(s.t, s.call(http.StatusOK, http.MethodGet, "/v1/threads/"+thread+"/events", ""))
}

// parseEvents reads Server-Sent Events or JSON lines.
func parseEvents(t testing.TB, text string) (events []agui.Event) {
	t.Helper()
	for line := range strings.Lines(text) {
		line = strings.TrimPrefix(line, "data: ")
		if strings.HasPrefix(line, "{") {
			events = append(events, decode[agui.Event](t, line))
		}
	}
	return events
}

func decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return v
}

func contains(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
