package freshet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// An answer is the payload that resolves an approval, by AG-UI's convention.
type answer struct {
	Approved   *bool          `json:"approved"`
	EditedArgs jsontext.Value `json:"editedArgs,omitzero"`
	Reason     string         `json:"reason,omitzero"`
}

var answerSchema = jsontext.Value(`{"type":"object","properties":{"approved":{"type":"boolean"},"editedArgs":{"type":"object"},"reason":{"type":"string"}},"required":["approved"]}`)

// Approve lets an interrupt's call run. arguments, unless nil, is a JSON object
// that replaces the model's.
func Approve(interruptID string, arguments jsontext.Value) agui.Resume {
	payload := jsontext.Value(`{"approved":true}`)
	if arguments != nil {
		payload = fmt.Appendf(nil, `{"approved":true,"editedArgs":%s}`, arguments)
	}
	return agui.Resume{InterruptID: interruptID, Status: agui.ResumeResolved, Payload: payload}
}

// Refuse keeps an interrupt's call from running. The model reads the reason,
// which may be empty.
func Refuse(interruptID, reason string) agui.Resume {
	payload := append(jsonx.AppendString([]byte(`{"approved":false,"reason":`), reason), '}')
	return agui.Resume{InterruptID: interruptID, Status: agui.ResumeResolved, Payload: payload}
}

// interruptID covers the tool's definition, so that an approval is for the
// tool as it was when the caller was asked.
func (j job) interruptID() string { return digest(j.MessageID, j.ID, definitionOf(j.tool)) }

func (j job) needsApproval() bool {
	return j.tool.Approval && j.Started == nil && (j.Decision == nil || j.Decision.InterruptID != j.interruptID())
}

func (j job) interrupt(invocation string) agui.Interrupt {
	return agui.Interrupt{
		ID: j.interruptID(), Reason: "tool_call", Message: "Allow " + j.tool.Name + " to run?",
		ToolCallID: j.ID, SubagentRunID: invocation, ResponseSchema: answerSchema,
		Metadata: agui.CallMetadata{ToolName: j.tool.Name, Arguments: j.arguments},
	}
}

func openInterrupts(log *thread.Log) []agui.Interrupt {
	if run := log.Run(); run != nil && run.End != nil {
		return run.End.Interrupts
	}
	return nil
}

// decide turns an input's answers to open interrupts into records.
func (c *change) decide(log *thread.Log, agent *Agent, in *Input) error {
	if len(in.Resume) == 0 {
		return nil
	}
	if last := log.Run(); len(openInterrupts(log)) > 0 && last.Agent != agent.Name {
		return invalidInput("the thread's interrupts are for agent %q to take up", last.Agent)
	}
	for _, interrupt := range openInterrupts(log) {
		i := slices.IndexFunc(in.Resume, func(r agui.Resume) bool { return r.InterruptID == interrupt.ID })
		if i < 0 {
			continue
		}
		decision, err := decisionFor(interrupt, in.Resume[i])
		if err != nil {
			return err
		}
		if t := agent.toolOf(agentNames(log.Run())[interrupt.SubagentRunID], interrupt.Metadata.ToolName); t != nil && decision.Arguments != nil {
			if err := t.CheckArguments(decision.Arguments); err != nil {
				return invalidInput("the edited arguments of %s are invalid: %v", t.Name, err)
			}
		}
		// A client that made up a tool message expects the result in its place.
		if i := slices.IndexFunc(in.Messages, func(m llm.Message) bool { return m.CallID == interrupt.ToolCallID && !knows(log, m) }); i >= 0 {
			decision.ResultID = in.Messages[i].ID
		}
		c.decisions = append(c.decisions, thread.Record{Invocation: interrupt.SubagentRunID, Decision: decision})
	}

	switch {
	case len(c.decisions) > 0 && c.rewind != nil:
		return invalidInput("the messages leave out the calls that resume answers")
	case len(c.decisions) > 0:
		c.repeat = false
	case len(c.messages) == 0 && wasRaised(log, in.Resume[0].InterruptID):
		c.repeat = true // though its messages end before what that answer led to
	case len(c.messages) > 0 || c.rewind != nil: // a stale answer is no reason to refuse a new message
	default:
		return invalidInput("the thread has no interrupt %q", in.Resume[0].InterruptID)
	}
	return nil
}

func decisionFor(interrupt agui.Interrupt, resume agui.Resume) (*thread.Decision, error) {
	decision := &thread.Decision{CallID: interrupt.ToolCallID, InterruptID: interrupt.ID}
	if resume.Status == agui.ResumeCancelled {
		return decision, nil
	}
	var a answer
	if err := jsonx.Unmarshal(resume.Payload, &a); err != nil || a.Approved == nil {
		return nil, invalidInput(`the payload for interrupt %s must be {"approved": true} or {"approved": false}`, interrupt.ID)
	}
	decision.Approved, decision.Reason = *a.Approved, thread.Cut(a.Reason, 4<<10)
	switch kind := a.EditedArgs.Kind(); {
	case !decision.Approved || len(a.EditedArgs) == 0 || kind == 'n':
	case kind == '{':
		decision.Arguments = a.EditedArgs
	default:
		return nil, invalidInput("editedArgs for interrupt %s must be a JSON object", interrupt.ID)
	}
	return decision, nil
}

func wasRaised(log *thread.Log, interruptID string) bool {
	return slices.ContainsFunc(log.Runs, func(run *thread.Run) bool {
		return run.End != nil && slices.ContainsFunc(run.End.Interrupts, func(i agui.Interrupt) bool { return i.ID == interruptID })
	})
}

// checkInterrupts refuses a change that would pass over an open interrupt.
func (c *change) checkInterrupts(log *thread.Log) error {
	var unanswered []string
	for _, interrupt := range openInterrupts(log) {
		if !slices.ContainsFunc(c.decisions, func(r thread.Record) bool { return r.Decision.InterruptID == interrupt.ID }) {
			unanswered = append(unanswered, fmt.Sprintf("%s (%s)", interrupt.ID, interrupt.Metadata.ToolName))
		}
	}
	if len(unanswered) == 0 || c.rewind != nil {
		return nil
	}
	return fmt.Errorf("%w; resume it with an answer to %s", ErrInterrupted, strings.Join(unanswered, ", "))
}
