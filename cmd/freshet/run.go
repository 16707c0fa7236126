package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/internal/terminal"
	"github.com/freshet-run/freshet/llm"
)

type runFlags struct {
	agent, thread, input, format string
	attach, toolResults          []string
	approve, refuse              bool
}

func runCommand(s *settings) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Run an agent once",
		Long: "Run an agent once. With no PROMPT it is read from standard input, and a \"-\" in it stands for standard input.\n" +
			"With no configuration file, the agent is a plain assistant on --model, or on the provider whose key is set.",
		Example: "  freshet run --model ollama/qwen3 \"Why is the sky blue?\"\n  git diff | freshet run \"Review this:\" -",
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd, s, args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.agent, "agent", "", "the `NAME` of the agent, if there are several")
	flags.StringVar(&s.model, "model", "", "use this `PROVIDER/MODEL` instead of the configured one")
	flags.StringVar(&f.thread, "thread", "", "go on with the conversation of this `ID`")
	flags.StringVar(&f.input, "input", "", "the inputs of an agent with a signature, as a `JSON` object, @FILE, or - for standard input")
	flags.StringVar(&f.format, "format", "text", "what to print: text, json, events or fields")
	flags.StringArrayVar(&f.attach, "attach", nil, "send an image, PDF or text `FILE` with the prompt")
	flags.StringArrayVar(&f.toolResults, "tool-result", nil, "answer a pending call of the thread, as `ID=TEXT`")
	flags.BoolVar(&f.approve, "approve", false, "approve the calls that the thread is waiting on")
	flags.BoolVar(&f.refuse, "refuse", false, "refuse the calls that the thread is waiting on")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, s *settings, args []string) error {
	ctx := cmd.Context()
	formatName := strings.ToLower(f.format)
	show := formats[formatName]
	if show == nil {
		return usagef("--format is %q, but must be text, json, events or fields", f.format)
	}
	in, err := f.readInput(cmd.InOrStdin(), args)
	if err != nil {
		return err
	}
	session, err := openSession(cmd, s, f.agent)
	if err != nil {
		return err
	}
	defer session.close(ctx)
	if f.approve || f.refuse {
		in.Resume, err = session.answerAll(ctx, f.thread, f.approve)
		if err != nil {
			return err
		}
	}

	if formatName == "json" {
		show = session.webhooks.before(ctx, show)
	}
	result, err := session.converse(ctx, in, show)
	if err == nil && formatName == "text" {
		explainWaiting(cmd.ErrOrStderr(), result)
	}
	return err
}

func (f *runFlags) readInput(stdin io.Reader, args []string) (in freshet.Input, err error) {
	continues := f.approve || f.refuse || len(f.toolResults) > 0
	if f.approve && f.refuse {
		return in, usagef("give --approve or --refuse, not both")
	}
	if continues && f.thread == "" {
		return in, usagef("--approve, --refuse and --tool-result need the --thread that is waiting")
	}
	if len(args) == 0 && f.input == "" && !continues && !terminal.Is(stdin) {
		args = []string{"-"}
	}
	if _, err := readText(strings.NewReader(strings.Join(args, " ")), "the prompt"); err != nil {
		return in, err
	}
	if i := slices.Index(args, "-"); i >= 0 {
		piped, err := readText(stdin, stdinName)
		if err != nil {
			return in, err
		}
		args[i] = "\n\n" + string(piped) + "\n\n"
	}
	in = freshet.Input{Thread: f.thread, Prompt: strings.TrimSpace(strings.Join(args, " "))}
	if f.input != "" {
		in.Fields, err = readFields(f.input, stdin)
		if err != nil {
			return in, err
		}
	}
	if in.Prompt == "" && in.Fields == nil && !continues {
		return in, usagef(`the prompt is empty: give one, as in freshet run "Hello", or pipe it in`)
	}
	for _, answer := range f.toolResults {
		id, content, ok := strings.Cut(answer, "=")
		if !ok {
			return in, usagef("--tool-result must be ID=TEXT")
		}
		in.ToolResults = append(in.ToolResults, freshet.ToolResult{ID: id, Content: content})
	}
	return in, attach(&in, f.attach)
}

func attach(in *freshet.Input, paths []string) error {
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return usageError{err}
		}
		mimeType, _, _ := strings.Cut(http.DetectContentType(data), ";")
		media := llm.Media{MIMEType: mimeType, Name: filepath.Base(path), Data: data}
		// The run would refuse it too, but with advice about types that the command line cannot follow.
		if err := attachment.Check(&media); err != nil {
			return usagef("%s is %v; save it as UTF-8", path, errors.Unwrap(err))
		}
		in.Attachments = append(in.Attachments, media)
	}
	return nil
}

// explainWaiting says how to go on with a thread that needs its caller.
func explainWaiting(w io.Writer, result *freshet.Result) {
	command := "freshet run --agent " + shellQuote(result.Agent) + " --thread " + shellQuote(result.ThreadID)
	for _, interrupt := range result.Interrupts {
		fmt.Fprintf(w, "Waiting for approval of %s\n", describeCall(interrupt.Metadata.ToolName, interrupt.Metadata.Arguments))
	}
	if len(result.Interrupts) > 0 {
		fmt.Fprintf(w, "Go on with: %s --approve (or --refuse)\n", terminal.Clean(command))
		return
	}
	for _, call := range result.PendingToolCalls {
		fmt.Fprintf(w, "Waiting for the result of %s\n", describeCall(call.Name, call.Arguments))
		command += " --tool-result " + shellQuote(call.ID+"=RESULT")
	}
	if len(result.PendingToolCalls) > 0 {
		fmt.Fprintf(w, "Go on with: %s\n", terminal.Clean(command))
	}
}

func describeCall(name string, arguments jsontext.Value) string {
	return terminal.Clean(name + " " + string(arguments))
}

var plainWord = regexp.MustCompile(`^[\w=.-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
