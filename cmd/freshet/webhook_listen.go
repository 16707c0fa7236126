package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/spf13/cobra"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/terminal"
	"github.com/freshet-run/freshet/webhook"
)

const (
	secretVariable  = "WEBHOOK_SECRET"
	maxBatchBytes   = 64 << 20
	maxReceivedRuns = 4096
)

func listenCommand(s *settings) *cobra.Command {
	var addr, secret string
	cmd := &cobra.Command{
		Use:   "listen",
		Short: "Receive webhooks and print their runs, for development",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.loadEnv(); err != nil {
				return err
			}
			r, err := newReceiver(cmd.OutOrStdout(), cmp.Or(secret, os.Getenv(secretVariable)))
			if err != nil {
				return err
			}
			listener, err := net.Listen("tcp", addr)
			if err != nil {
				return usagef("%v; choose another HOST:PORT with --addr", err)
			}
			checks := "Signatures are checked."
			if r.verifier == nil {
				checks = "Signatures are not checked: set --secret or " + secretVariable + "."
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Listening on http://%s\n%s\n", listener.Addr(), checks)
			return r.serve(cmd.Context(), listener)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:8788", "listen on `HOST:PORT`")
	cmd.Flags().StringVar(&secret, "secret", "", "refuse what is not signed with this `SECRET` (default $"+secretVariable+")")
	return cmd
}

// A receiver prints the runs that are posted to it, each event once.
type receiver struct {
	verifier *standardwebhooks.Webhook // or nil

	mu      sync.Mutex
	screen  screen
	runs    *lru.Cache[runKey, *receivedRun]
	current *receivedRun // the run whose heading was printed last
}

// newReceiver returns a receiver that prints to out. It checks signatures unless secret is empty.
func newReceiver(out io.Writer, secret string) (r *receiver, err error) {
	r = &receiver{screen: screen{Writer: out}}
	r.runs, _ = lru.New[runKey, *receivedRun](maxReceivedRuns) // it fails only for a size below 1
	if secret != "" {
		r.verifier, err = standardwebhooks.NewWebhook(secret)
	}
	if err != nil {
		return nil, usagef(`the secret must be "whsec_" and then base64`)
	}
	return r, nil
}

// serve receives batches until ctx ends.
func (r *receiver) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: r, ReadTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type runKey struct{ thread, run string }

type receivedRun struct {
	next    int
	printer *terminal.Printer
}

// A screen is an output that knows whether its last line is finished.
type screen struct {
	io.Writer
	midLine bool
}

func (s *screen) Write(p []byte) (int, error) {
	if len(p) > 0 {
		s.midLine = p[len(p)-1] != '\n'
	}
	return s.Writer.Write(p)
}

func (s *screen) line(format string, args ...any) {
	if s.midLine {
		fmt.Fprintln(s)
	}
	fmt.Fprintln(s, terminal.Line(fmt.Sprintf(format, args...), 400))
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	batch, status, err := r.read(w, req)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.screen.line("[refused a request: %v]", err)
	} else {
		r.print(&batch)
	}
	w.WriteHeader(status)
}

func (r *receiver) read(w http.ResponseWriter, req *http.Request) (batch webhook.Batch, status int, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxBatchBytes))
	if err != nil {
		return batch, http.StatusBadRequest, err
	}
	if r.verifier != nil {
		if err := r.verifier.Verify(body, req.Header); err != nil {
			return batch, http.StatusUnauthorized, err
		}
	}
	if jsonx.Unmarshal(body, &batch) != nil || batch.RunID == "" || batch.Seq < 0 {
		return batch, http.StatusBadRequest, errors.New("it is not a batch of events")
	}
	return batch, http.StatusNoContent, nil
}

func (r *receiver) print(batch *webhook.Batch) {
	if len(batch.Events) == 0 {
		r.screen.line("[a test arrived]")
		return
	}
	key := runKey{batch.ThreadID, batch.RunID}
	run, known := r.runs.Get(key)
	if !known {
		run = &receivedRun{printer: terminal.NewPrinter(&r.screen, &r.screen)}
		r.runs.Add(key, run)
	}
	repeats := max(run.next-batch.Seq, 0)
	if repeats >= len(batch.Events) {
		return
	}
	if r.current != run {
		r.current = run
		r.screen.line("── %s, thread %s, run %s", batch.Agent, batch.ThreadID, batch.RunID)
	}
	if batch.Seq > run.next {
		r.screen.line("[%d events did not arrive here]", batch.Seq-run.next)
	}
	run.next = batch.Seq + len(batch.Events)
	for _, event := range batch.Events[repeats:] {
		run.printer.Print(&event)
		_ = run.printer.Flush() // there is nowhere else to report a closed output
		switch {
		case event.Type == agui.RunError:
			r.screen.line("[failed: %s]", event.Message)
		case event.Type == agui.RunFinished && event.Outcome != nil:
			r.screen.line("[finished: %s]", event.Outcome.Type)
		}
	}
}
