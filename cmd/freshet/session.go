package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/terminal"
	"github.com/freshet-run/freshet/webhook"
)

// mediaFolder is where a terminal's user finds what tools have generated.
const mediaFolder = "freshet-media"

// A session is one agent, ready to run for a person or a script.
type session struct {
	rt       *freshet.Runtime
	agent    *freshet.Agent
	setup    *config.Setup
	out, err io.Writer
	webhooks deliveries
	// ask puts a question to the person. It is nil if there is none.
	ask terminal.AskFunc
}

func openSession(cmd *cobra.Command, s *settings, agent string) (*session, error) {
	cfg, err := s.load()
	if err == nil && agent == "" {
		agent, err = cfg.DefaultAgent()
	}
	if err != nil {
		return nil, err
	}
	setup, err := cfg.Open(cmd.Context(), agent)
	if err != nil {
		return nil, err
	}
	opts := runtimeOptions(cfg, setup, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	opts.MediaURL = saveMedia
	session := &session{rt: freshet.New(opts), agent: setup.Agents[0], setup: setup, out: cmd.OutOrStdout(), err: cmd.ErrOrStderr()}
	session.webhooks.hook = webhook.Of(session.agent)
	if terminal.Is(cmd.InOrStdin()) && terminal.Is(session.err) {
		session.ask = terminal.PlainAsk(cmd.InOrStdin(), session.err)
	}
	return session, nil
}

// close shuts the runtime down, which releases any crashed run that it took over and did not
// finish. It then waits for the webhook and closes the stores.
func (s *session) close(ctx context.Context) {
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = s.rt.Shutdown(drain) // what it cuts off is recovered like a crash
	s.webhooks.finish(ctx, s.rt, s.err)
	if err := s.setup.Close(); err != nil {
		fmt.Fprintln(s.err, "freshet:", err)
	}
}

// converse runs the agent. If the run stops for approvals and there is a person to ask, it
// runs the agent again with the answers. Ending ctx cancels the run.
func (s *session) converse(ctx context.Context, in freshet.Input, show format) (*freshet.Result, error) {
	for {
		run, err := s.rt.Start(ctx, s.agent, in)
		if err != nil {
			return nil, err
		}
		s.webhooks.add(run)
		// A cancelled run still has its ending to show.
		whole := context.WithoutCancel(ctx)
		if err := show(whole, run, s.out, s.err); err != nil {
			return nil, errors.Join(err, run.Cancel(whole))
		}
		result, err := run.Wait(whole)
		if err != nil || len(result.Interrupts) == 0 || s.ask == nil {
			return result, err
		}
		answers, err := s.decideAll(ctx, s.ask, result.Interrupts)
		if err != nil {
			return result, nil //nolint:nilerr // without an answer the thread is left waiting
		}
		in = freshet.Input{Thread: run.ThreadID, Resume: answers}
	}
}

// decideAll asks the person about each call that is waiting for approval.
func (s *session) decideAll(ctx context.Context, ask terminal.AskFunc, interrupts []agui.Interrupt) (answers []agui.Resume, err error) {
	for _, interrupt := range interrupts {
		answer, err := s.decide(ctx, ask, interrupt)
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

func (s *session) decide(ctx context.Context, ask terminal.AskFunc, interrupt agui.Interrupt) (agui.Resume, error) {
	fmt.Fprintf(s.err, "Run %s?\n", describeCall(interrupt.Metadata.ToolName, interrupt.Metadata.Arguments))
	for {
		answer, err := ask(ctx, "[y]es, [n]o, or other arguments as JSON: ")
		if err != nil {
			return agui.Resume{}, err
		}
		switch edited := jsontext.Value(answer); {
		case strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"):
			return freshet.Approve(interrupt.ID, nil), nil
		case strings.EqualFold(answer, "n") || strings.EqualFold(answer, "no"):
			return freshet.Refuse(interrupt.ID, ""), nil
		case edited.Kind() == '{' && edited.IsValid():
			return freshet.Approve(interrupt.ID, edited), nil
		}
	}
}

// answerAll gives one answer to every interrupt that a thread is waiting on.
func (s *session) answerAll(ctx context.Context, threadID string, approve bool) ([]agui.Resume, error) {
	run, err := s.rt.Threads(s.agent.Store).Run(ctx, threadID, "")
	if err != nil {
		return nil, err
	}
	result, err := run.Progress(ctx)
	if err != nil {
		return nil, err
	}
	if len(result.Interrupts) == 0 {
		return nil, usagef("thread %q is not waiting for an approval", threadID)
	}
	var answers []agui.Resume
	for _, interrupt := range result.Interrupts {
		answer := freshet.Refuse(interrupt.ID, "")
		if approve {
			answer = freshet.Approve(interrupt.ID, nil)
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

// saveMedia gives generated media a URL that works without a server.
func saveMedia(media freshet.Media) (string, error) {
	name := media.ID
	if extensions, _ := mime.ExtensionsByType(media.MIMEType); len(extensions) > 0 {
		name += extensions[len(extensions)-1]
	}
	path, err := filepath.Abs(filepath.Join(mediaFolder, name))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(mediaFolder, 0o700); err != nil {
		return "", err
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	return address.String(), os.WriteFile(path, media.Data, 0o600)
}
