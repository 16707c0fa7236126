package freshet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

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
func endFor(cause error) *thread.End {
	if w, ok := errors.AsType[*waiting](cause); ok {
		end := &thread.End{Reason: string(FinishToolCalls), Pending: w.calls, Interrupts: w.interrupts}
		if len(w.interrupts) > 0 {
			end.Reason = string(FinishInterrupt)
		}
		return end
	}
	if failure, ok := errors.AsType[*RunError](cause); ok {
		return &thread.End{Reason: string(failure.Reason), Error: failure.Message}
	}
	switch {
	case cause == nil:
		return &thread.End{Reason: string(FinishStop)}
	case errors.Is(cause, thread.ErrStore):
	case errors.Is(cause, context.Canceled):
		return endFor(errCancelled)
	case errors.Is(cause, context.DeadlineExceeded):
		return endFor(&RunError{FinishTimeout, "the run timed out: a deadline of its caller's passed"})
	}
	return &thread.End{Reason: string(FinishError), Error: cause.Error()}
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
	return errors.New("the model's turn did not end properly")
}

// addEnd stages the end of the open run.
func addEnd(log *thread.Log, end *thread.End) {
	windUp(log, "", end)
	log.Add(thread.Record{End: end})
}

// windUp stages what an invocation's end means for its sub-agents and its open
// calls. After a failure those get results, or they would poison the thread.
func windUp(log *thread.Log, invocation string, end *thread.End) {
	for _, entered := range slices.Clone(log.Run().Entered) {
		if entered.Enter.Parent != invocation {
			continue
		}
		windUp(log, entered.Invocation, end)
		leave := &thread.Leave{End: thread.End{Reason: end.Reason, Error: end.Error}}
		for _, interrupt := range end.Interrupts {
			if interrupt.SubagentRunID == entered.Invocation {
				leave.Interrupts = append(leave.Interrupts, agui.Interrupt{ID: interrupt.ID})
			}
		}
		log.Add(thread.Record{Invocation: entered.Invocation, Leave: leave})
	}
	if end.Error != "" {
		closeCalls(log, invocation, end.Error)
	}
}

// closeCalls gives each open call of an invocation an error result.
func closeCalls(log *thread.Log, invocation, why string) {
	for _, call := range log.Of(invocation).OpenCalls() {
		err := errors.New("this call was not run: " + why)
		if call.Started != nil {
			err = fmt.Errorf("this call was cut off: %s. %s", why, outcomeUnknown)
		}
		log.Add(thread.Record{Invocation: invocation, Result: newToolResult(call, "", err)})
	}
}
