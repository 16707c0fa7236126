package intake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/textcut"
	"github.com/freshet-run/freshet/llm"
)

// An answer is the payload that resolves an approval, by AG-UI's convention.
type answer struct {
	Approved   *bool          `json:"approved"`
	EditedArgs jsontext.Value `json:"editedArgs,omitzero"`
	Reason     string         `json:"reason,omitzero"`
}

// AnswerSchema describes an answer to clients.
var AnswerSchema = jsontext.Value(`{"type":"object","properties":{"approved":{"type":"boolean"},"editedArgs":{"type":"object"},"reason":{"type":"string"}},"required":["approved"]}`)

// decide turns an input's answers to open interrupts into records.
func (c *Change) decide(log *journal.Log) error {
	in := c.input
	if len(in.Resume) == 0 {
		return nil
	}
	if last := log.Run(); len(log.LastEnd().Interrupts) > 0 && last.Agent != in.Agent {
		return Invalidf("the thread's interrupts are for agent %q to take up", last.Agent)
	}
	for _, interrupt := range log.LastEnd().Interrupts {
		i := slices.IndexFunc(in.Resume, func(r agui.Resume) bool { return r.InterruptID == interrupt.ID })
		if i < 0 {
			continue
		}
		decision, err := decisionFor(interrupt, in.Resume[i])
		if err != nil {
			return err
		}
		if tool := interrupt.Metadata.ToolName; decision.Arguments != nil {
			if err := in.CheckEdit(log.Run().AgentNames()[interrupt.SubagentRunID], tool, decision.Arguments); err != nil {
				return Invalidf("the edited arguments of %s are invalid: %v", tool, err)
			}
		}
		// A client that made up a tool message expects the result in its place.
		if i := slices.IndexFunc(in.Messages, func(m llm.Message) bool { return m.CallID == interrupt.ToolCallID && !knows(log, m) }); i >= 0 {
			decision.ResultID = in.Messages[i].ID
		}
		c.decisions = append(c.decisions, journal.Record{Invocation: interrupt.SubagentRunID, Decision: decision})
	}

	switch {
	case len(c.decisions) > 0 && c.rewind != nil:
		return Invalidf("the messages leave out the calls that resume answers")
	case len(c.decisions) > 0:
		c.Repeat = false
	case len(c.Messages) == 0 && wasRaised(log, in.Resume[0].InterruptID):
		c.Repeat = true // though its messages end before what that answer led to
	case len(c.Messages) > 0 || c.rewind != nil: // a stale answer is no reason to refuse a new message
	default:
		return Invalidf("the thread has no interrupt %q", in.Resume[0].InterruptID)
	}
	return nil
}

func decisionFor(interrupt agui.Interrupt, resume agui.Resume) (*journal.Decision, error) {
	decision := &journal.Decision{CallID: interrupt.ToolCallID, InterruptID: interrupt.ID}
	if resume.Status == agui.ResumeCancelled {
		return decision, nil
	}
	var a answer
	if err := jsonx.Unmarshal(resume.Payload, &a); err != nil || a.Approved == nil {
		return nil, Invalidf(`the payload for interrupt %s must be {"approved": true} or {"approved": false}`, interrupt.ID)
	}
	decision.Approved, decision.Reason = *a.Approved, textcut.End(a.Reason, 4<<10)
	switch kind := a.EditedArgs.Kind(); {
	case !decision.Approved || len(a.EditedArgs) == 0 || kind == 'n':
	case kind == '{':
		decision.Arguments = a.EditedArgs
	default:
		return nil, Invalidf("editedArgs for interrupt %s must be a JSON object", interrupt.ID)
	}
	return decision, nil
}

func wasRaised(log *journal.Log, interruptID string) bool {
	return slices.ContainsFunc(log.Runs, func(run *journal.Run) bool {
		return run.End != nil && slices.ContainsFunc(run.End.Interrupts, func(i agui.Interrupt) bool { return i.ID == interruptID })
	})
}

// checkInterrupts refuses a change that would pass over an open interrupt.
func (c *Change) checkInterrupts(log *journal.Log) error {
	var unanswered []string
	for _, interrupt := range log.LastEnd().Interrupts {
		if !slices.ContainsFunc(c.decisions, func(r journal.Record) bool { return r.Decision.InterruptID == interrupt.ID }) {
			unanswered = append(unanswered, fmt.Sprintf("%s (%s)", interrupt.ID, interrupt.Metadata.ToolName))
		}
	}
	if len(unanswered) == 0 || c.rewind != nil {
		return nil
	}
	return fmt.Errorf("%w; resume it with an answer to %s", ErrInterrupted, strings.Join(unanswered, ", "))
}
