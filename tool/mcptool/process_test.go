//go:build unix

package mcptool_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/freshet-run/freshet/tool/mcptool"
)

func init() {
	roles["parent"] = func() {
		if _, err := mcptool.Connect(context.Background(), "s", withGrandchild(os.Getenv("FIFO"))); err != nil {
			panic(err)
		}
		fmt.Println("connected")
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
}

func shell(script string, args ...string) *mcptool.Options {
	opts := child("server")
	opts.Command, opts.Args = "sh", append([]string{"-c", script, opts.Command}, args...)
	return opts
}

// withGrandchild starts a server beside a process that ignores its input and
// SIGTERM, and holds fifo open for as long as it lives.
func withGrandchild(fifo string) *mcptool.Options {
	return shell(`exec 3>"$1"; (trap '' TERM; exec sleep 600) & exec "$0"`, fifo)
}

func TestDescendantsEnd(t *testing.T) {
	for name, start := range map[string]func(t *testing.T, fifo string){
		"Close": func(t *testing.T, fifo string) { _ = connect(t, "s", withGrandchild(fifo)).Close() },
		"kill -9": func(t *testing.T, fifo string) {
			parent := exec.Command(child("parent").Command)
			parent.Env = append(os.Environ(), "ROLE=parent", "FIFO="+fifo)
			_, _ = parent.StdinPipe()
			stdout, _ := parent.StdoutPipe()
			if err := parent.Start(); err != nil {
				t.Fatal(err)
			}
			line, _ := bufio.NewReader(stdout).ReadString('\n')
			_, _ = parent.Process.Kill(), parent.Wait()
			if line != "connected\n" {
				t.Fatalf("the parent said %q", line)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fifo := filepath.Join(t.TempDir(), "alive")
			if err := syscall.Mkfifo(fifo, 0o600); err != nil {
				t.Fatal(err)
			}
			ended := make(chan error, 1)
			go func() { _, err := os.ReadFile(fifo); ended <- err }()
			start(t, fifo)
			select {
			case err := <-ended:
				if err != nil {
					t.Error(err)
				}
			case <-time.After(time.Minute):
				t.Error("a descendant lives on")
			}
		})
	}
}

func TestProcessIsRestarted(t *testing.T) {
	for name, want := range map[string][]string{
		"die":   {"may or may not have taken effect", "exit status 3", "out of luck with [redacted]"},
		"flood": {"larger than 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := child("server")
			opts.Env["API_KEY"] = "hunter22"
			s := connect(t, "s", opts)
			before := mustRun(t, s, "pid", "{}")
			_, err := run(t.Context(), s, name, "{}")
			wantError(t, err, want...)
			if mustRun(t, s, "pid", "{}") == before {
				t.Error("the same process answered")
			}
		})
	}
}

func TestHungProcessIsReplaced(t *testing.T) {
	t.Parallel()
	s := connect(t, "s", child("server"))
	before := mustRun(t, s, "pid", "{}")
	pid, _ := strconv.Atoi(before)
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	// The arguments are more than a pipe holds, so even sending them hangs.
	if _, err := run(ctx, s, "pid", `{"a":"`+strings.Repeat("x", 1<<20)+`"}`); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if mustRun(t, s, "pid", "{}") == before {
		t.Error("the same process answered")
	}
}

func TestLiveProcessSurvivesACancel(t *testing.T) {
	s := connect(t, "s", child("server"))
	before := mustRun(t, s, "pid", "{}")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := run(ctx, s, "wait", "{}")
	if !errors.Is(err, context.DeadlineExceeded) || mustRun(t, s, "pid", "{}") != before {
		t.Errorf("the process was replaced, or the error is wrong: %v", err)
	}
}

func TestServerWithoutTheHandshake(t *testing.T) {
	if got := mustRun(t, connect(t, "s", child("newest")), "ok", "{}"); got != "ok" {
		t.Errorf("got %q", got)
	}
}

func TestWorkingDirectory(t *testing.T) {
	opts := child("server")
	opts.Dir, _ = filepath.EvalSymlinks(t.TempDir())
	if got := mustRun(t, connect(t, "s", opts), "dir", "{}"); got != opts.Dir {
		t.Errorf("got %s", got)
	}
}

func TestFailuresToStart(t *testing.T) {
	t.Parallel()
	silent := shell("cat >/dev/null")
	silent.StartTimeout = 50 * time.Millisecond
	for want, opts := range map[string]*mcptool.Options{
		"(exit status 2); its last output:\nbad [redacted] [redacted]": shell(`echo bad $2 ${3#*=} >&2; exit 2`, "--token", "hunter22", "--api-key=hunter33"),
		"99999\nthe end":             shell("seq 99999 >&2; echo the end >&2"),
		"executable file not found":  {Command: "no-such-mcp-server"},
		"working directory":          {Command: "sh", Dir: filepath.Join(t.TempDir(), "none")},
		"did not answer within 50ms": silent,
	} {
		_, err := mcptool.Connect(t.Context(), "s", opts)
		wantError(t, err, want)
		if len(fmt.Sprint(err)) > 3000 {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}
	}
}
