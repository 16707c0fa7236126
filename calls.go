package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/textcut"
	"github.com/freshet-run/freshet/tool"
)

// A job is a call that is fit to run.
type job struct {
	journal.OpenCall
	tool      *tool.Tool
	subagent  *Agent // if that is what the tool stands for
	arguments jsontext.Value
}

// interruptID covers the tool's definition, so that an approval is for the
// tool as it was when the caller was asked.
func (j job) interruptID() string { return journal.Digest(j.MessageID, j.ID, definitionOf(j.tool)) }

func (j job) needsApproval() bool {
	return j.tool.Approval && j.Started == nil && (j.Decision == nil || j.Decision.InterruptID != j.interruptID())
}

func (j job) interrupt(invocation string) agui.Interrupt {
	return agui.Interrupt{
		ID: j.interruptID(), Reason: "tool_call", Message: "Allow " + j.tool.Name + " to run?",
		ToolCallID: j.ID, SubagentRunID: invocation, ResponseSchema: intake.AnswerSchema,
		Metadata: agui.CallMetadata{ToolName: j.tool.Name, Arguments: j.arguments},
	}
}

// An outcome is how a job stopped. It has no result if the call stays open:
// a sub-agent is waiting for approvals, or a shutdown cut the call off.
type outcome struct {
	result     *journal.Result
	interrupts []agui.Interrupt
	// invocation and leave tell of a sub-agent that has ended.
	invocation string
	leave      *journal.Leave
}

// callTools answers the last turn's open calls. It stores each call before its
// tool starts and each result as it arrives, and returns [*waiting] if some
// need the caller.
func (inv *invocation) callTools(open []journal.OpenCall) error {
	queue, wait := inv.sortCalls(open)
	outcomes := make(chan outcome, len(queue))
	limit, running := cmp.Or(inv.Agent.MaxParallelTools, DefaultMaxParallelTools), 0
	for {
		starting, attended, err := inv.commitStarts(queue, limit-running)
		for _, j := range queue[:starting] {
			go func() { outcomes <- inv.execute(j) }()
		}
		queue, running = queue[starting:], running+starting

		// Whatever stops the invocation also stops its jobs, each of which reports.
		var stopped <-chan struct{}
		switch {
		case running > 0:
		case err != nil:
			return err
		case inv.work.Err() != nil:
			return context.Cause(inv.work)
		case len(queue) > 0:
			stopped = inv.work.Done()
		case len(wait.calls) > 0 || len(wait.interrupts) > 0:
			return &wait
		default:
			return nil
		}
		select {
		case o := <-outcomes:
			ready := []outcome{o} // all that are ready share a commit
			for len(outcomes) > 0 {
				ready = append(ready, <-outcomes)
			}
			running -= len(ready)
			wait.interrupts = append(wait.interrupts, inv.addOutcomes(ready)...)
		case <-attended:
		case <-stopped:
		}
	}
}

// sortCalls divides calls into jobs and those that need the caller. A call that
// is neither is answered with an error that the model can act on.
func (inv *invocation) sortCalls(open []journal.OpenCall) (jobs []job, wait waiting) {
	for _, call := range open {
		if inv.Agent.ManualTools {
			wait.calls = append(wait.calls, call.ToolCall)
			continue
		}
		switch j, err := inv.prepare(call); {
		case err != nil:
			inv.scope.Add(journal.Record{Result: call.Answer("", err)})
		case j.tool.Run == nil && j.subagent == nil:
			wait.calls = append(wait.calls, call.ToolCall)
		case j.needsApproval():
			wait.interrupts = append(wait.interrupts, j.interrupt(inv.SubagentRunID))
		default:
			jobs = append(jobs, j)
		}
	}
	return jobs, wait
}

func (inv *invocation) prepare(call journal.OpenCall) (job, error) {
	j := job{OpenCall: call, tool: findTool(inv.tools, call.Name)}
	if j.tool == nil || j.tool.Run == nil {
		j.subagent = inv.Agent.subagent(call.Name, j.tool != nil)
		if j.subagent != nil {
			j.tool = findTool(inv.tools, j.subagent.ToolName())
		}
	}
	if call.Started != nil && !j.mayRunAgain() {
		return j, errors.New("a restart cut this call off, and it was not run again. " + journal.OutcomeUnknown)
	}
	if j.tool == nil {
		return j, fmt.Errorf("there is no tool named %q. %s", call.Name, listTools(inv.tools))
	}
	var ok bool
	j.arguments, ok = call.Object()
	if !ok {
		return j, fmt.Errorf("the arguments are not a valid JSON object, so %s was not run. They were: %s", call.Name, textcut.End(call.Arguments, 1<<10))
	}
	if decision := call.Decision; decision != nil && !decision.Approved {
		return j, errors.New(strings.TrimSpace("the user did not approve this call, so it was not run. " + decision.Reason))
	} else if decision != nil && decision.Arguments != nil && !j.needsApproval() {
		j.arguments = decision.Arguments
	}
	if err := j.checkArguments(); err != nil {
		return j, fmt.Errorf("invalid arguments, so %s was not run: %s", call.Name, textcut.End(err.Error(), 2<<10))
	}
	return j, nil
}

// checkArguments holds a typed sub-agent's input to the same rules as any other
// input of that agent's.
func (j job) checkArguments() error {
	if j.subagent == nil || j.subagent.Signature == nil {
		return j.tool.CheckArguments(j.arguments)
	}
	_, err := j.subagent.taskMessage(j.arguments)
	return err
}

// mayRunAgain reports whether a call that was cut off can safely be repeated.
// A sub-agent can, because it goes on from its own records.
func (j job) mayRunAgain() bool {
	return j.subagent != nil || j.tool != nil && definitionOf(j.tool) == j.Started.Definition && (j.tool.Idempotent || j.Started.Note != "")
}

// commitStarts stores what is staged, along with the start of as many jobs as
// may start now. If none may for want of a client, it returns a channel that
// is closed when one is back.
func (inv *invocation) commitStarts(queue []job, free int) (starting int, attended <-chan struct{}, err error) {
	attended = inv.run.Detached()
	if attended == nil && inv.work.Err() == nil {
		starting = min(len(queue), free)
	}
	inv.run.Update(func(log *journal.Log) {
		for i := range queue[:starting] {
			j := &queue[i]
			if j.Started == nil {
				j.Started = &journal.Call{ID: j.ID, Definition: definitionOf(j.tool)}
				log.Add(journal.Record{Invocation: inv.SubagentRunID, Call: j.Started})
			}
			// A crash may have left the sub-agent at work.
			if j.subagent != nil && !log.Run().IsEntered(j.invocationID()) {
				log.Add(j.enter(inv.SubagentRunID))
			}
		}
	})
	if err := inv.run.Commit(); err != nil {
		return 0, nil, err
	}
	return starting, attended, nil
}

// addOutcomes stages results, and returns the interrupts of sub-agents.
func (inv *invocation) addOutcomes(outcomes []outcome) (interrupts []agui.Interrupt) {
	inv.run.Update(func(log *journal.Log) {
		for _, o := range outcomes {
			if o.leave != nil {
				log.WindUp(o.invocation, &o.leave.End)
				log.Add(journal.Record{Invocation: o.invocation, Leave: o.leave})
			}
			if o.result != nil {
				log.Add(journal.Record{Invocation: inv.SubagentRunID, Result: o.result})
			}
			interrupts = append(interrupts, o.interrupts...)
		}
	})
	return interrupts
}

func definitionOf(t *tool.Tool) string {
	return journal.Digest(t.Name, t.Description, string(t.Parameters), t.Revision)
}

func findTool(tools []tool.Tool, name string) *tool.Tool {
	if i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}

func listTools(tools []tool.Tool) string {
	if len(tools) == 0 {
		return "You have no tools."
	}
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	return "The tools are: " + strings.Join(names, ", ")
}

func callerTools(declared []agui.Tool) []tool.Tool {
	tools := make([]tool.Tool, len(declared))
	for i, t := range declared {
		tools[i] = tool.Tool{Name: t.Name, Description: t.Description}
		if t.Parameters.Kind() == '{' {
			tools[i].Parameters = t.Parameters
		}
	}
	return tools
}
