package freshet

import (
	"errors"
	"fmt"
)

// Errors that callers may want to tell apart, with [errors.Is].
var (
	// ErrInvalidInput is wrapped by every error that an [Input] causes.
	ErrInvalidInput = errors.New("invalid input")
	// ErrBusy reports a thread that another run is writing.
	ErrBusy = errors.New("the thread is busy with another run")
	// ErrInterrupted reports an input that leaves an interrupt unanswered.
	ErrInterrupted = errors.New("the thread is waiting for an approval")
	// ErrKeyReused reports an idempotency key that came with another request.
	ErrKeyReused = errors.New("the idempotency key was already used for a different request")
	// ErrNotFound reports a thread or run that does not exist.
	ErrNotFound = errors.New("not found")

	// ErrFull reports a runtime or a queue that has no room for another run.
	ErrFull = errors.New("there is no room for another run; try again later")
	// ErrTooManyRuns reports an owner who may queue no more runs.
	ErrTooManyRuns = errors.New("you have as many runs waiting or going on as you may; try again later")

	// ErrShutdown reports a runtime that is shutting down. A run that had
	// started is not over: the next runtime to recover it carries on.
	ErrShutdown = errors.New("shutting down; a run that has started carries on after the restart")
	// ErrMoved reports a run that this process may no longer write.
	ErrMoved = errors.New("another process took over the run or deleted its thread")
	// ErrTooSlow reports a listener that was dropped. The run goes on.
	ErrTooSlow = errors.New("the listener fell too far behind; rejoin the run")
)

// A RunError reports a run that ended without success.
type RunError struct {
	Reason  FinishReason
	Message string
}

func (e *RunError) Error() string { return e.Message }

type inputError string

func (e inputError) Error() string { return string(e) }
func (e inputError) Unwrap() error { return ErrInvalidInput }

func invalidInput(format string, args ...any) error {
	return inputError(fmt.Sprintf(format, args...))
}
