package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/charset"
	"github.com/freshet-run/freshet/internal/terminal"
)

func chatCommand(s *settings) *cobra.Command {
	var agent, thread string
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk with an agent in the terminal",
		Long: "Talk with an agent in the terminal. Ctrl-C stops an answer, and Ctrl-D ends the chat.\n" +
			"When standard input is not a terminal, each line of it is a message, and the first failure ends the chat.",
		Example: "  freshet chat --model ollama/qwen3\n  freshet chat --agent support --thread order-7",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			session, err := openSession(cmd, s, agent)
			if err != nil {
				return err
			}
			c := &chat{session: session, settings: s, thread: thread}
			if session.ask == nil {
				defer session.close(ctx)
				return c.pipe(ctx, cmd.InOrStdin())
			}
			// The command's context ends with the first Ctrl-C, and a chat does not.
			ctx = context.WithoutCancel(ctx)
			err = c.talk(ctx)
			closing, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			session.close(closing)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&agent, "agent", "", "the `NAME` of the agent, if there are several")
	flags.StringVar(&s.model, "model", "", "use this `PROVIDER/MODEL` instead of the configured one")
	flags.StringVar(&thread, "thread", "", "go on with the conversation of this `ID`")
	return cmd
}

// A chat is a session that stays on one thread.
type chat struct {
	*session
	settings *settings
	thread   string           // empty until the first run, unless it was named
	waiting  []agui.Interrupt // that the person has not answered
}

// pipe takes each line of in as a message.
func (c *chat) pipe(ctx context.Context, in io.Reader) error {
	readLine := terminal.PlainAsk(charset.NewReader(in, stdinName), io.Discard)
	for {
		line, readErr := readLine(ctx, "")
		if line != "" {
			result, err := c.send(ctx, freshet.Input{Prompt: line})
			if err != nil {
				return err
			}
			explainWaiting(c.err, result)
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

// talk chats with a person until they leave.
func (c *chat) talk(ctx context.Context) error {
	// Ctrl-C stops only the current run, so the chat itself ends
	// only on other signals.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	readLine, ask := c.ask, c.ask
	if os.Getenv("TERM") != "dumb" {
		editor := terminal.NewEditor(os.Stdin, c.err)
		readLine, ask = editor.ReadLine, editor.Ask
	}
	c.ask = nil // the chat asks between runs, where it can tell Ctrl-C from Ctrl-D

	c.remark("%s on %s. Ctrl-C stops an answer, Ctrl-D ends the chat.", c.agent.Name, c.agent.Model.Info())
	if err := c.recall(ctx); err != nil {
		return err
	}
	defer c.sayHowToGoOn(context.WithoutCancel(ctx))
	for mayAsk := true; ctx.Err() == nil; {
		var in freshet.Input
		var err error
		if mayAsk && len(c.waiting) > 0 {
			in.Resume, err = c.decideAll(ctx, ask, c.waiting)
		} else {
			fmt.Fprintln(c.err)
			in.Prompt, err = readLine(ctx, terminal.Bold(c.err, "> "))
			in.Resume = c.abandonAll()
		}
		switch {
		case errors.Is(err, terminal.ErrInterrupt):
			mayAsk = false
		case errors.Is(err, io.EOF) || ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case in.Prompt != "" || mayAsk && len(in.Resume) > 0:
			c.runOnce(ctx, in)
			mayAsk = true
		}
	}
	return nil
}

// runOnce does one run, which Ctrl-C cancels, and reports its failure.
func (c *chat) runOnce(ctx context.Context, in freshet.Input) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	result, err := c.send(ctx, in)
	switch {
	case err == nil && len(result.Interrupts) == 0:
		explainWaiting(c.err, result)
	case err == nil:
	case ctx.Err() != nil:
		fmt.Fprint(c.err, "\r") // over the "^C" that the terminal has echoed
		c.remark("[stopped]")
	default:
		fmt.Fprintln(c.err, terminal.Bold(c.err, "Error:"), terminal.Clean(err.Error()))
	}
	if errors.Is(err, freshet.ErrInterrupted) { // another client's run has left the thread waiting
		if _, err := c.load(ctx); err != nil {
			c.remark("[%v]", err)
		}
	}
}

func (c *chat) send(ctx context.Context, in freshet.Input) (*freshet.Result, error) {
	in.Thread = c.thread
	result, err := c.converse(ctx, in, showText)
	if result != nil {
		c.thread, c.waiting = result.ThreadID, result.Interrupts
	}
	return result, err
}

// abandonAll cancels the waiting calls, so that a new message can be sent after Ctrl-C at a
// question.
func (c *chat) abandonAll() (answers []agui.Resume) {
	for _, interrupt := range c.waiting {
		answers = append(answers, agui.Resume{InterruptID: interrupt.ID, Status: agui.ResumeCancelled})
	}
	return answers
}

// remark prints a line that is no part of the conversation.
func (c *chat) remark(format string, args ...any) {
	fmt.Fprintln(c.err, terminal.Faint(c.err, terminal.Clean(strings.TrimSpace(fmt.Sprintf(format, args...)))))
}
