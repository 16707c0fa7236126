package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// Errors that callers may want to tell apart, with [errors.Is].
var (
	// ErrInvalidInput is wrapped by every error that an [Input] causes.
	ErrInvalidInput = intake.ErrInvalid
	// ErrBusy reports a thread that another run is writing.
	ErrBusy = admit.ErrBusy
	// ErrInterrupted reports an input that leaves an interrupt unanswered.
	ErrInterrupted = intake.ErrInterrupted
	// ErrKeyReused reports an idempotency key that came with another request.
	ErrKeyReused = intake.ErrKeyReused
	// ErrNotFound reports a thread or run that does not exist.
	ErrNotFound = journal.ErrNotFound

	// ErrFull reports a runtime or a queue that has no room for another run.
	ErrFull = admit.ErrFull
	// ErrTooManyRuns reports a user who may start no more runs.
	ErrTooManyRuns = admit.ErrTooManyRuns

	// ErrShutdown reports a runtime that is shutting down. A run that had
	// started is not over: the next runtime to recover it carries on.
	ErrShutdown = admit.ErrShutdown
	// ErrMoved reports a run that this process may no longer write.
	ErrMoved = live.ErrMoved
	// ErrTooSlow reports a listener that was dropped. The run goes on.
	ErrTooSlow = live.ErrTooSlow
)

// A RunError reports a run that ended without success.
type RunError struct {
	Reason  FinishReason
	Message string
}

func (e *RunError) Error() string { return e.Message }

// Reasons to end a run that come from outside it.
var (
	errCancelled  = &RunError{FinishCancelled, "the run was cancelled"}
	errSuperseded = &RunError{FinishCancelled, "the run was cancelled: its client had left, and a new message arrived"}
	errAbandoned  = &RunError{FinishCancelled, "the run was cancelled: its client left and did not come back"}
)

// waiting stops a loop that can go no further without its caller.
type waiting struct {
	calls      []llm.ToolCall
	interrupts []agui.Interrupt
}

func (*waiting) Error() string { return "waiting for the caller" }

// endFor says how a loop that stopped for cause has ended.
func endFor(cause error) *journal.End {
	if w, ok := errors.AsType[*waiting](cause); ok {
		end := &journal.End{Reason: string(FinishToolCalls), Pending: w.calls, Interrupts: w.interrupts}
		if len(w.interrupts) > 0 {
			end.Reason = string(FinishInterrupt)
		}
		return end
	}
	if failure, ok := errors.AsType[*RunError](cause); ok {
		return &journal.End{Reason: string(cmp.Or(failure.Reason, FinishError)), Error: failure.Message}
	}
	switch {
	case cause == nil:
		return &journal.End{Reason: string(FinishStop)}
	case errors.Is(cause, thread.ErrStore):
	case errors.Is(cause, context.Canceled):
		return endFor(errCancelled)
	case errors.Is(cause, context.DeadlineExceeded):
		return endFor(&RunError{FinishTimeout, "the run timed out: a deadline of its caller's passed"})
	}
	return &journal.End{Reason: string(FinishError), Error: cause.Error()}
}

// endingOf is why a loop stops after a turn without calls.
func endingOf(finish llm.Finish) error {
	switch finish {
	case llm.FinishStop:
		return nil
	case llm.FinishLength:
		return &RunError{FinishLength, "the model's answer was cut off at its output limit; raise maxOutputTokens"}
	case llm.FinishContentFilter:
		return &RunError{FinishContentFilter, "the model refused to answer, or its provider filtered the answer"}
	}
	return errors.New("the model's response has no finish reason that is known")
}

// errorOf returns a [*RunError] unless end is a success.
func errorOf(end *journal.End) error {
	if reason := FinishReason(end.Reason); reason != FinishStop && reason != FinishToolCalls && reason != FinishInterrupt {
		return &RunError{reason, end.Error}
	}
	return nil
}

func timedOut(what string, limit time.Duration) error {
	return &RunError{FinishTimeout, fmt.Sprintf("%s timed out after %v; raise timeout if the task needs longer", what, limit)}
}
