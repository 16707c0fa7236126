// Package examples_test runs the examples as they are, against a mock of their
// provider.
package examples_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/mockprovider"
)

var say, call = mockprovider.Say, mockprovider.Call

// mock stands in for Anthropic, in this process and those that it starts.
func mock(t *testing.T, replies ...mockprovider.Reply) *mockprovider.Server {
	server := mockprovider.New(t, mockprovider.Anthropic, replies...)
	t.Setenv("ANTHROPIC_BASE_URL", server.URL())
	t.Setenv("ANTHROPIC_API_KEY", mockprovider.Key)
	return server
}

// program builds an example, to run in a folder of its own.
func program(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir+string(os.PathSeparator), "./"+name).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, name), args...)
	cmd.Dir = dir
	return cmd
}

func prints(t *testing.T, name, want string) {
	t.Helper()
	if out, err := program(t, name).CombinedOutput(); err != nil || string(out) != want {
		t.Fatalf("%s printed %q (%v), want %q", name, out, err, want)
	}
}

func lastRead(t *testing.T, model *mockprovider.Server, want string) {
	t.Helper()
	if got := model.LastRequest().Transcript(); !strings.Contains(got, want) {
		t.Errorf("the model did not read %q, but:\n%s", want, got)
	}
}

func TestLibrary(t *testing.T) {
	model := mock(t, call("weather", `{"City":"Oslo"}`), say("Yes, take one."))
	prints(t, "library", "Yes, take one.\n")
	lastRead(t, model, "Rain in Oslo")
}

func TestCrew(t *testing.T) {
	model := mock(t, call("policy", `{"task":"A jacket leaks."}`), say("Replace it."), say("Reply: We will replace it.\nUrgency: high\nTags:\n- jacket\n- leak"))
	prints(t, "crew", "We will replace it.\nurgency high, tags [\"jacket\" \"leak\"]\n")
	lastRead(t, model, "tool: Replace it.")
}

func TestHandler(t *testing.T) {
	mock(t, say("Welcome."))
	cmd := program(t, "handler", "-addr", "127.0.0.1:0")
	logged, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context kills it
	line, _ := bufio.NewReader(logged).ReadString('\n')

	resp, err := http.Post(regexp.MustCompile(`http://\S+`).FindString(line), "application/json",
		strings.NewReader(`{"threadId": "t1", "runId": "r1", "messages": [{"id": "m1", "role": "user", "content": "Hello"}]}`))
	if err != nil {
		t.Fatalf("%v, after %q", err, line)
	}
	defer resp.Body.Close()
	if events, _ := io.ReadAll(resp.Body); !regexp.MustCompile(`(?s)RUN_STARTED.*Welcome\..*RUN_FINISHED`).Match(events) {
		t.Errorf("got %s", events)
	}
}

func TestSupport(t *testing.T) {
	model := mock(t, call("order", `{"id":7}`), call("triage", `{"complaint":"It leaks."}`), say("Urgency: high\nTags:\n- leak"), call("refund", `{"id":7}`), say("Done."))
	cfg, err := config.Load("support/freshet.yaml", &config.Options{Store: "memory"})
	if err != nil {
		t.Fatal(err)
	}
	setup, err := cfg.Open(t.Context(), "support")
	if err != nil {
		t.Fatal(err)
	}
	defer setup.Close()
	rt := freshet.New(nil)
	in := freshet.Input{Thread: "t1", Prompt: "Order 7 leaks."}
	for _, want := range []freshet.FinishReason{freshet.FinishInterrupt, freshet.FinishStop} {
		run, err := rt.Start(t.Context(), setup.Agents[0], in)
		if err != nil {
			t.Fatal(err)
		}
		result, err := run.Wait(t.Context())
		if err != nil || result.FinishReason != want {
			t.Fatalf("got %+v (%v), want %s", result, err, want)
		}
		for _, interrupt := range result.Interrupts {
			in = freshet.Input{Thread: "t1", Resume: []agui.Resume{freshet.Approve(interrupt.ID, nil)}}
		}
	}
	for _, want := range []string{"rain jacket", "Urgency: high", "refunded order 7"} {
		lastRead(t, model, want)
	}
}
