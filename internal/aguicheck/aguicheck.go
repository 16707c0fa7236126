// Package aguicheck lets Go tests judge a stream with the real AG-UI client.
// It needs Node, and "npm ci" in this folder.
package aguicheck

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/testenv"
)

// A Verdict is what the client holds after a stream that it accepted.
type Verdict struct {
	Counts  map[agui.EventType]int
	Outcome struct {
		agui.Outcome
		Message, Code string // of type "error"
	}
	Messages []agui.Message
	State    any
}

// Available reports whether the client is there, for a test that has worth
// without it. With FRESHET_TEST_ALL set it is always true.
func Available() bool {
	_, noNode := exec.LookPath("node")
	_, noClient := os.Stat(filepath.Join(testenv.NodeProject(), "node_modules/@ag-ui/client"))
	return noNode == nil && noClient == nil || os.Getenv("FRESHET_TEST_ALL") != ""
}

// Live posts input, all or part of a RunAgentInput, to url, and fails the test
// unless the client accepts the answer. args are further flags of check.mjs.
func Live(t testing.TB, url string, input any, args ...string) (v Verdict) {
	t.Helper()
	run(t, &v, nil, "check.mjs", append([]string{url, "--input", file(t, input)}, args...)...)
	return v
}

// Recorded is [Live] for events that were already received.
func Recorded(t testing.TB, events []agui.Event, input any) (v Verdict) {
	t.Helper()
	run(t, &v, events, "check.mjs", "--events", "-", "--input", file(t, input))
	return v
}

// A Session is one client: what it holds at first, and the streams that it then
// reads in turn. All but the last may be cut short.
type Session struct {
	Messages []agui.Message `json:"messages,omitempty"`
	Streams  [][]agui.Event `json:"streams"`
}

// Replay returns what each session's client holds in the end. One call serves
// many sessions, since starting Node is what takes the time.
func Replay(t testing.TB, sessions []Session) (verdicts []Verdict) {
	t.Helper()
	run(t, &verdicts, sessions, "replay.mjs")
	return verdicts
}

// Legacy is [Live] with a client from before 1.0.
func Legacy(t testing.TB, url string, input any) (v Verdict) {
	t.Helper()
	run(t, &v, input, "legacy.mjs", url)
	return v
}

func file(t testing.TB, input any) string {
	path := filepath.Join(t.TempDir(), "input.json")
	if input == nil {
		input = struct{}{}
	}
	if err := os.WriteFile(path, encode(t, input), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func encode(t testing.TB, v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func run(t testing.TB, verdict, stdin any, name string, args ...string) {
	t.Helper()
	if !Available() {
		testenv.Missing(t, `Node, and "npm ci" in internal/aguicheck`)
	}
	var stderr bytes.Buffer
	cmd := exec.Command("node", append([]string{filepath.Join(testenv.NodeProject(), name)}, args...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(encode(t, stdin)), &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, verdict)
	}
	if err != nil {
		t.Fatalf("the AG-UI client: %v\n%s", err, &stderr)
	}
}
