package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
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

// Ask is like [Editor.ReadLine], but leaves the line out of the history.
func (e *Editor) Ask(ctx context.Context, question string) (string, error) {
	return e.read(ctx, question, false)
}

func (e *Editor) read(ctx context.Context, prompt string, withHistory bool) (string, error) {
	// The terminal is raw only while a line is read, so that Ctrl-C is a signal during a run.
	fd := int(e.in.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, cooked) //nolint:errcheck // fails only once the terminal is gone

	t := term.NewTerminal(screen{e.keys, e.out}, prompt)
	t.AutoCompleteCallback = e.keys.repeatOnWide
	if withHistory {
		t.History = history{e.history}
	}
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = t.SetSize(width, height) // it has nothing to redraw yet
	}
	t.SetBracketedPasteMode(true)
	defer t.SetBracketedPasteMode(false)

	line, err := readOrCancel(ctx, t.ReadLine)
	if err != nil {
		_, _ = io.WriteString(e.out, "\r\n") // the caller's next write reports a failure
		return "", err
	}
	return strings.TrimSpace(e.keys.expand(line)), nil
}

// An AskFunc shows a prompt and returns the line that is entered.
type AskFunc func(ctx context.Context, prompt string) (string, error)

// PlainAsk returns an [AskFunc] without editing keys, for any input.
func PlainAsk(in io.Reader, out io.Writer) AskFunc {
	lines := bufio.NewReader(in)
	return func(ctx context.Context, prompt string) (string, error) {
		fmt.Fprint(out, prompt)
		line, err := readOrCancel(ctx, func() (string, error) { return lines.ReadString('\n') })
		return strings.TrimSpace(line), err
	}
}

// readOrCancel returns the result of read, or ctx's error if ctx ends first. In that case
// the read goes on in the background.
func readOrCancel(ctx context.Context, read func() (string, error)) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// A screen joins the keyboard and the output for package term, and removes the filler from
// what is shown.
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
