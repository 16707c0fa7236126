package mcptool

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

const (
	// exitGrace is how long a process has at each step of being asked to end.
	exitGrace = time.Second
	// shownOutput is much less than keptOutput, so that a credential which the
	// cut has split, and redaction cannot find, is not shown.
	shownOutput = 2 << 10
	keptOutput  = 32 << 10
)

// A process is a server that runs as a child, with all that it starts.
type process struct {
	stdin    io.WriteCloser
	messages io.ReadCloser // the lines of stdout that are JSON-RPC
	output   tail          // stderr, and the rest of stdout
	redact   func(string) string
	group    *group
	exited   chan struct{}
}

// startProcess calls end when the process has exited or cannot be followed.
func startProcess(opts *Options, redact func(string) string, end context.CancelCauseFunc) (_ *process, err error) {
	if opts.Dir != "" {
		if _, err := os.Stat(opts.Dir); err != nil { // the error from exec would name the command instead
			return nil, fmt.Errorf("the working directory cannot be used: %w", err)
		}
	}
	cmd := exec.Command(opts.Command, opts.Args...)
	stdout, stdoutWriter := io.Pipe()
	messages, messageWriter := io.Pipe()
	p := &process{messages: messages, redact: redact, exited: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = opts.Dir, environment(opts.Env), stdoutWriter, &p.output
	cmd.WaitDelay = exitGrace / 2 // a grandchild may keep the pipes open
	p.stdin, err = cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	p.group, err = startGroup(cmd)
	if err != nil {
		return nil, fmt.Errorf("the command could not be started: %w", err)
	}
	go func() {
		_ = cmd.Wait() // ProcessState says more
		_ = stdoutWriter.Close()
		close(p.exited)
	}()
	go func() {
		defer messageWriter.Close()
		if errors.Is(p.splitOutput(stdout, messageWriter), bufio.ErrTooLong) {
			end(errTooLarge)
		}
		_ = stdout.Close()
		<-p.exited
		// The SDK gets a moment to hand over an answer that came just before.
		time.AfterFunc(exitGrace/20, func() { end(fmt.Errorf("the server's process ended (%v)", cmd.ProcessState)) })
	}()
	return p, nil
}

func environment(named map[string]string) []string {
	env := []string{} // nil would pass on everything
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range named {
		env = append(env, name+"="+value) // the last of a name counts
	}
	return env
}

// splitOutput passes on the lines of stdout that are JSON-RPC. It keeps banners
// and log lines from the SDK, which would end the session at the first one.
func (p *process) splitOutput(stdout io.Reader, messages io.Writer) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		line, to := bytes.TrimSpace(lines.Bytes()), io.Writer(&p.output)
		if bytes.Contains(line, []byte(`"jsonrpc"`)) && jsontext.Value(line).IsValid(jsonx.Lenient) {
			to = messages
		}
		if _, err := to.Write(append(slices.Clip(line), '\n')); err != nil {
			return err
		}
	}
	return lines.Err()
}

// stop ends the process as the specification asks: by closing its input, then
// by a signal, then by force.
func (p *process) stop() {
	wait := func() {
		select {
		case <-p.exited:
		case <-time.After(exitGrace):
		}
	}
	_ = p.stdin.Close()
	wait()
	p.group.terminate()
	wait()
	p.group.kill()
	_ = p.messages.Close()
	wait()
}

// withOutput adds the last of what the process printed to err.
func (p *process) withOutput(err error) error {
	text := strings.TrimSpace(p.redact(p.output.String()))
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1 // the error may be printed in a terminal
		}
		return r
	}, text[max(0, len(text)-shownOutput):])
	if text == "" {
		return err
	}
	return fmt.Errorf("%w; its last output:\n%s", err, text)
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p[max(0, len(p)-keptOutput):]...)
	t.kept = t.kept[max(0, len(t.kept)-keptOutput):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}
