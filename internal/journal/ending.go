package journal

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
)

// The reasons for an [End] that packages below the root need to tell apart. The root
// has them all, as its FinishReason.
const (
	EndStop      = "stop"
	EndToolCalls = "tool_calls"
	EndInterrupt = "interrupt"
	EndCancelled = "cancelled"
	EndError     = "error"
)

// OutcomeUnknown is what the model must know of a call that was cut off.
const OutcomeUnknown = "Its outcome is unknown: it may or may not have taken effect"

// LastEnd returns the end of the latest run. It is empty if there is none, or that run is open.
func (v *View) LastEnd() *End {
	if run := v.Run(); run != nil && run.End != nil {
		return run.End
	}
	return &End{}
}

// AddEnd stages the end of the open run.
func (l *Log) AddEnd(end *End) {
	l.WindUp("", end)
	l.Add(Record{End: end})
}

// WindUp stages what an invocation's end means for its sub-agents and its open
// calls. After a failure those get results, since providers refuse a call without one.
func (l *Log) WindUp(invocation string, end *End) {
	for _, entered := range slices.Clone(l.Run().Entered) {
		if entered.Enter.Parent != invocation {
			continue
		}
		l.WindUp(entered.Invocation, end)
		leave := &Leave{End: End{Reason: end.Reason, Error: end.Error}}
		for _, interrupt := range end.Interrupts {
			if interrupt.SubagentRunID == entered.Invocation {
				leave.Interrupts = append(leave.Interrupts, agui.Interrupt{ID: interrupt.ID})
			}
		}
		l.Add(Record{Invocation: entered.Invocation, Leave: leave})
	}
	if end.Error != "" {
		l.CloseCalls(invocation, end.Error)
	}
}

// CloseCalls gives each open call of an invocation an error result.
func (l *Log) CloseCalls(invocation, why string) {
	for _, call := range l.Of(invocation).OpenCalls() {
		err := errors.New("this call was not run: " + why)
		if call.Started != nil {
			err = fmt.Errorf("this call was cut off: %s. %s", why, OutcomeUnknown)
		}
		l.Add(Record{Invocation: invocation, Result: call.Answer("", err)})
	}
}

// Answer returns a result for the call: text, or err if that is not nil.
func (call OpenCall) Answer(text string, err error) *Result {
	if err != nil {
		text = "Error: " + err.Error() // in words, because not every wire has a flag for it
	}
	result := &Result{Ran: call.Started != nil}
	result.Message = llm.Message{ID: rand.Text(), Role: llm.Tool, CallID: call.ID, IsError: err != nil}
	if call.Decision != nil || call.Earlier && result.Ran {
		result.Call = &call.ToolCall
	}
	if decision := call.Decision; decision != nil {
		result.Message.ID = cmp.Or(decision.ResultID, result.Message.ID)
		if decision.Arguments != nil {
			result.Call.Arguments = string(decision.Arguments)
			text = fmt.Sprintf("(The user changed the arguments to %s.)\n%s", decision.Arguments, text)
		}
	}
	result.Message.Parts = []llm.Part{{Text: strings.ToValidUTF8(text, "\uFFFD")}}
	return result
}
