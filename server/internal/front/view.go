package front

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/redact"
)

// End users get these in place of what they may not see. The cause of a failure can
// name any address behind the server, so none is passed on.
const (
	hiddenArguments = "{}"
	hiddenResult    = "[hidden]"
	failedCall      = "Error: the call did not succeed"
	failedRun       = "the run failed; the server's operator can see why"
	failedAttempt   = "the model call failed, and is tried again"
	brokenStream    = "the stream was broken off, but the run may go on; rejoin it"
)

// A view removes from one response what an end user may not see. An admin's view is
// nil, and changes nothing.
type view struct {
	hidden freshet.Hidden
	// calls has the id of each call to a hidden tool. The value is true until the stream
	// has sent hiddenArguments for that call.
	calls map[string]bool
}

func (r *Request) view(hidden freshet.Hidden) *view {
	if r.caller.Admin {
		return nil
	}
	v := &view{hidden: hidden, calls: map[string]bool{}}
	for _, id := range hidden.Calls {
		v.calls[id] = false
	}
	return v
}

// event screens e and reports whether it may be sent. It is short so that it is inlined
// for a token. The values that e points to are shared with other listeners, so they are
// replaced and never changed.
func (v *view) event(e *agui.Event) bool {
	return v == nil || len(v.calls) == 0 && e.Delta != "" || v.screen(e)
}

func (v *view) screen(e *agui.Event) bool {
	switch e.Type {
	case agui.ToolCallStart:
		if v.hidden.Has(e.ToolCallName) {
			v.calls[e.ToolCallID] = true
		}
	case agui.ToolCallArgs:
		if due, hidden := v.calls[e.ToolCallID]; hidden {
			e.Delta, v.calls[e.ToolCallID] = hiddenArguments, false
			return due
		}
	case agui.ToolCallResult:
		e.Content = v.toolResult(e.ToolCallID, e.Content, e.Metadata)
	case agui.ActivitySnapshot:
		var progress struct {
			ToolName string `json:"toolName"`
		}
		return jsonx.Unmarshal(e.Content.Object, &progress) == nil && !v.hidden.Has(progress.ToolName)
	case agui.MessagesSnapshot:
		e.Messages = v.messages(e.Messages)
	case agui.RunFinished:
		if len(e.Outcome.Interrupts) > 0 {
			outcome := *e.Outcome
			outcome.Interrupts, e.Outcome = v.interrupts(outcome.Interrupts), &outcome
		}
	case agui.RunError, agui.SubagentError:
		e.Message = publicError(e.Code, e.Message)
	case agui.Custom:
		switch e.Name {
		case agui.Retry:
			e.Value = replaceMessage(e.Value, func(string) string { return failedAttempt })
		case agui.Notice:
			e.Value = replaceMessage(e.Value, publicNotice)
		}
	}
	return true
}

// publicError keeps the messages that Freshet words itself, such as a timeout's.
func publicError(code, message string) string {
	switch code {
	case string(freshet.FinishError):
		return failedRun
	case "unavailable":
		return brokenStream
	}
	return message
}

// publicNotice removes the provider's own words from a notice.
func publicNotice(notice string) string {
	public, _, _ := strings.Cut(notice, redact.CauseMark)
	if before, _, quotes := strings.Cut(public, " refused it: "); quotes { // as release 0.1 stored it
		return before + " refused it"
	}
	return public
}

// replaceMessage returns a custom event's value with its "message" replaced.
func replaceMessage(value jsontext.Value, replace func(string) string) jsontext.Value {
	members := map[string]any{}
	_ = jsonx.Unmarshal(value, &members) // the runtime wrote it
	message, _ := members["message"].(string)
	members["message"] = replace(message)
	value, _ = jsonx.Marshal(members)
	return value
}

// toolResult screens a call's result. Only a failed one has metadata.
func (v *view) toolResult(callID string, content *agui.Content, metadata jsontext.Value) *agui.Content {
	if metadata != nil {
		return &agui.Content{Text: failedCall}
	}
	if _, hidden := v.calls[callID]; hidden {
		return &agui.Content{Text: hiddenResult}
	}
	return content
}

func (v *view) messages(messages []agui.Message) []agui.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		m := &messages[i]
		if m.Role == agui.RoleTool {
			m.Content = v.toolResult(m.ToolCallID, m.Content, m.Metadata)
		}
		m.ToolCalls = slices.Clone(m.ToolCalls)
		for j, call := range m.ToolCalls {
			if v.hidden.Has(call.Function.Name) {
				m.ToolCalls[j].Function.Arguments, v.calls[call.ID] = hiddenArguments, false
			}
		}
	}
	return messages
}

func (v *view) interrupts(interrupts []agui.Interrupt) []agui.Interrupt {
	interrupts = slices.Clone(interrupts)
	for i, interrupt := range interrupts {
		if v.hidden.Has(interrupt.Metadata.ToolName) {
			interrupts[i].Metadata.Arguments = jsontext.Value(hiddenArguments)
		}
	}
	return interrupts
}

// result screens a result in place, and returns it. The runtime makes a new one for
// each call, so nobody else has it.
func (v *view) result(result *freshet.Result) *freshet.Result {
	if v == nil {
		return result
	}
	result.Error = publicError(string(result.FinishReason), result.Error)
	result.Interrupts, result.Configuration.SystemPrompt = v.interrupts(result.Interrupts), ""
	for i, notice := range result.Notices {
		result.Notices[i] = publicNotice(notice)
	}
	if result.Streaming != nil {
		streaming := *result.Streaming
		streaming.Status, _, _ = strings.Cut(streaming.Status, ":") // the reason may name the host
		streaming.WebhookURL, result.Streaming = "", &streaming
	}
	for i, call := range result.PendingToolCalls {
		if v.hidden.Has(call.Name) {
			result.PendingToolCalls[i] = freshet.PendingCall{ID: call.ID, Name: call.Name, Arguments: jsontext.Value(hiddenArguments)}
		}
	}
	for i := range result.IntermediateSteps {
		step := &result.IntermediateSteps[i]
		if step.Type != "tool" {
			continue
		}
		if v.hidden.Has(step.ToolName) {
			step.ToolArgs, step.ToolResult = jsontext.Value(hiddenArguments), hiddenResult
		}
		if step.IsError {
			step.ToolResult = failedCall
		}
	}
	return result
}

// thread screens a thread in place, and returns it.
func (v *view) thread(whole *freshet.Thread) *freshet.Thread {
	if v != nil {
		whole.Messages = v.messages(whole.Messages)
		for _, result := range whole.Runs {
			v.result(result)
		}
	}
	return whole
}
