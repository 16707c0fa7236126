package terminal

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// ErrInterrupt is what [Editor.ReadLine] returns for Ctrl-C.
var ErrInterrupt = errors.New("interrupted")

// An Editor reads lines from a person, with the usual editing keys and a
// history. A paste is always part of one line, however many it has.
type Editor struct {
	in      *os.File
	out     io.Writer
	keys    *keyboard
	history term.History
}

// NewEditor returns an editor. Both streams must be a terminal.
func NewEditor(in *os.File, out io.Writer) *Editor {
	return &Editor{in: in, out: out, keys: &keyboard{in: bufio.NewReader(in)}, history: term.NewTerminal(nil, "").History}
}

// ReadLine reads a line and adds it to the history. Ctrl-D on an empty one is
// [io.EOF]. Once ctx has ended a read, the editor must not be used again.
func (e *Editor) ReadLine(ctx context.Context, prompt string) (string, error) {
	return e.read(ctx, prompt, true)
}

// Ask is [Editor.ReadLine] for an answer, which has no place in the history.
func (e *Editor) Ask(ctx context.Context, question string) (string, error) {
	return e.read(ctx, question, false)
}

func (e *Editor) read(ctx context.Context, prompt string, withHistory bool) (string, error) {
	// Only now is the terminal raw, so during a run Ctrl-C is a signal.
	fd := int(e.in.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, cooked) //nolint:errcheck // fails only once the terminal is gone

	t := term.NewTerminal(screen{e.keys, e.out}, prompt)
	t.AutoCompleteCallback = e.keys.watch
	if withHistory {
		t.History = history{e.history}
	}
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = t.SetSize(width, height) // it has nothing to redraw yet
	}
	t.SetBracketedPasteMode(true)
	defer t.SetBracketedPasteMode(false)

	type result struct {
		line string
		err  error
	}
	done := make(chan result, 1)
	go func() {
		line, err := t.ReadLine()
		done <- result{line, err}
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	if r.err != nil {
		_, _ = io.WriteString(e.out, "\r\n") // the caller's next write reports a failure
		return "", r.err
	}
	return strings.TrimSpace(e.keys.expand(r.line)), nil
}

// A screen is a terminal as package term should see it.
type screen struct {
	io.Reader
	out io.Writer
}

func (s screen) Write(p []byte) (int, error) {
	_, err := io.WriteString(s.out, strings.ReplaceAll(string(p), filler, ""))
	return len(p), err
}

// history leaves out empty lines and repeats.
type history struct{ term.History }

func (h history) Add(line string) {
	if strings.TrimSpace(line) != "" && (h.Len() == 0 || h.At(0) != line) {
		h.History.Add(line)
	}
}
