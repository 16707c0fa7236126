//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/freshet-run/freshet/internal/mockprovider"
)

const (
	keyCtrlC, keyCtrlD = "\x03", "\x04"
	keyUp, keyLeft     = "\x1b[A", "\x1b[D"
	keyBackspace       = "\x7f"
	// chatListens is what the chat writes once it is ready for keys.
	chatListens = "\x1b[?2004h"
)

// A typist sits at a real pseudo-terminal.
type typist struct {
	t      *testing.T
	cmd    *exec.Cmd
	tty    *os.File
	screen string
	seen   int
}

func chatProject(t *testing.T, replies ...mockprovider.Reply) (*project, *mockprovider.Server) {
	t.Parallel()
	mock := mockprovider.New(t, mockprovider.Chat, replies...)
	return newProject(t, provider(mock)+`
tools:
  refund: {description: Refund an order, parameters: {type: object}, function: "return 'refunded ' + args.id", approval: true}
agents:
  support: {model: mock/m, tools: [calculator, refund]}
`), mock
}

func (p *project) chat(t *testing.T, args ...string) *typist {
	t.Helper()
	cmd := p.command(append([]string{"chat"}, args...)...)
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		hung.Stop()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		tty.Close()
	})
	return &typist{t: t, cmd: cmd, tty: tty}
}

// sees waits for each text in turn.
func (u *typist) sees(texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		for buf := make([]byte, 4096); !strings.Contains(u.screen[u.seen:], text); {
			n, err := u.tty.Read(buf)
			u.screen += string(buf[:n])
			if err != nil {
				u.t.Fatalf("%q never came after %q; the rest was %q", text, u.screen[:u.seen], u.screen[u.seen:])
			}
		}
		u.seen += strings.Index(u.screen[u.seen:], text) + len(text)
	}
}

// types waits for the next prompt.
func (u *typist) types(keys string) {
	u.t.Helper()
	u.sees(chatListens)
	u.presses(keys)
}

func (u *typist) presses(keys string) {
	u.t.Helper()
	if _, err := u.tty.WriteString(keys); err != nil {
		u.t.Fatal(err)
	}
}

// leaves ends the chat, and returns the arguments that pick it up.
func (u *typist) leaves() []string {
	u.t.Helper()
	u.types(keyCtrlD)
	u.sees("Go on with: freshet chat ")
	from := u.seen
	u.sees("\n")
	if err := u.cmd.Wait(); err != nil {
		u.t.Fatal(err)
	}
	return strings.Fields(u.screen[from:u.seen])
}

func TestChatIsPickedUpAgain(t *testing.T) {
	p, mock := chatProject(t, mockprovider.Call("calculator", `{"expression":"6*7"}`), mockprovider.Say("It is 42."), mockprovider.Say("Yes."))
	u := p.chat(t)
	u.types("Six sevens?\r")
	u.sees("→ calculator", "← calculator: 42", "It is 42.")

	u = p.chat(t, u.leaves()...)
	u.sees("Six sevens?", "← calculator: 42", "It is 42.")
	u.types("Sure?\r")
	u.sees("Yes.")
	contains(t, mock.LastRequest().Transcript(), "user: Six sevens?", "assistant: It is 42.\nuser: Sure?")
}

func TestChatEditsLines(t *testing.T) {
	p, mock := chatProject(t)
	mock.Respond = func(mockprovider.Request) mockprovider.Reply { return mockprovider.Say("Noted.") }
	paste := func(text string) string { return "\x1b[200~" + text + "\x1b[201~" }
	long := strings.Repeat("word ", 2000) + "end"
	u := p.chat(t)
	for _, test := range [][2]string{
		{"helo" + keyLeft + "l", "hello"},
		{keyUp + " again", "hello again"},
		{"b\x1b[1~a\x1b[4~c", "abc"},
		{"你好世界" + keyBackspace + keyLeft + "的", "你好的世"},
		{"你好\x01\x1b[3~\x1b[C!", "好!"},
		{"Review: " + paste("one\r\ttwo\r\rthree") + " please", "Review: one\n\ttwo\n\nthree please"},
		{keyUp + "!", "Review: one\n\ttwo\n\nthree please!"},
		{paste("shorts") + keyBackspace, "short"},
		{paste(long), long},
		{"never mind" + keyCtrlC + "\r\rthis", "this"},
	} {
		u.types(test[0] + "\r")
		u.sees("Noted.")
		if got := mock.LastRequest().Last().Text; got != test[1] {
			t.Errorf("typing %q sent %q", test[0], got)
		}
	}
}

func TestChatOutlivesCtrlCAndFailure(t *testing.T) {
	p, _ := chatProject(t, mockprovider.Reply{Text: "Once upon", Stall: true}, mockprovider.Reply{Text: "Twice upon", Stall: true},
		mockprovider.Reply{Status: 401, Error: "bad key"}, mockprovider.Say("Still here."))
	u := p.chat(t)
	for range 2 {
		u.types("A story\r")
		u.sees("upon")
		u.presses(keyCtrlC)
		u.sees("[stopped]")
	}
	u.types("Again\r")
	u.sees("Error:", "bad key")
	u.types("Hello?\r")
	u.sees("Still here.")
	u.sees(chatListens)
	_ = u.cmd.Process.Signal(syscall.SIGTERM)
	u.sees("\x1b[?2004l", "Go on with:")
}

func TestChatAsksForApproval(t *testing.T) {
	refund, done := mockprovider.Call("refund", `{"id":7}`), mockprovider.Say("Done.")
	p, mock := chatProject(t, refund, done, refund, done, refund, done, refund, done)
	u := p.chat(t)
	for _, test := range [][2]string{{"n", "✗"}, {`{"id":8}`, "refunded 8"}} {
		u.types("Refund it\r")
		u.sees(`Run refund {"id":7}?`)
		u.types(test[0] + "\r")
		u.sees(test[1], "Done.")
	}

	u.types("Refund it\r")
	u.types(keyCtrlC)
	u.types("Forget it\r")
	u.sees("Done.")
	if last := mock.LastRequest(); last.Last().Text != "Forget it" || strings.Contains(last.Transcript(), "refunded 7") {
		t.Errorf("after Ctrl-C at the question the model read:\n%s", last.Transcript())
	}

	u.types("Refund it\r")
	u = p.chat(t, u.leaves()...)
	u.sees(`Run refund {"id":7}?`)
	u.types("y\r")
	u.sees("refunded 7", "Done.")
}

func TestChatUnderNoColor(t *testing.T) {
	calculate, answer := mockprovider.Call("calculator", `{"expression":"1"}`), mockprovider.Say("One.")
	p, _ := chatProject(t, calculate, answer, calculate, answer)
	for _, value := range []string{"", "1"} {
		p.env = []string{"NO_COLOR=" + value}
		u := p.chat(t, "--store", "memory")
		u.types("One?\r")
		u.types(keyCtrlD)
		u.sees("not stored")
		if styled := regexp.MustCompile(`\x1b\[\d*m`).MatchString(u.screen); styled != (value == "") {
			t.Errorf("NO_COLOR=%s gave %q", value, u.screen)
		}
	}
}

func TestChatPiped(t *testing.T) {
	p, mock := chatProject(t, mockprovider.Say("One."), mockprovider.Say("Two."), mockprovider.Call("refund", `{"id":7}`))
	if out := p.pipe("first\r\n\nsecond", "chat"); out != (output{0, "One.\nTwo.\n", ""}) {
		t.Errorf("got %+v", out)
	}
	contains(t, mock.LastRequest().Transcript(), "user: first\nassistant: One.\nuser: second")

	out := p.pipe("Refund it\ny\n", "chat")
	contains(t, out.stderr, "--approve", "waiting for an approval")
	if out.code != 1 {
		t.Errorf("a piped line answered an approval: %+v", out)
	}
}

func TestShellCompletion(t *testing.T) {
	p, _ := chatProject(t)
	for args, want := range map[string]string{
		"chat --agent":   "support\n:4\n",
		"run --format":   "events\nfields\njson\ntext\n:4\n",
		"run --attach":   ":0\n",
		"threads import": ":0\n",
		"serve -c":       "yaml\nyml\njson\n:8\n",
		"chat --thread":  ":4\n",
	} {
		if got := p.ok(append(strings.Fields("__complete "+args), "")...); got != want {
			t.Errorf("%s completes to %q, want %q", args, got, want)
		}
	}
	contains(t, p.ok("completion", "bash"), "__start_freshet")
	contains(t, p.ok("--version"), "freshet version ")
}
