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
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// outcomeUnknown is what the model must know of a call that was cut off.
const outcomeUnknown = "Its outcome is unknown: it may or may not have taken effect"

// A job is a call that is fit to run.
type job struct {
	thread.OpenCall
	tool      *tool.Tool
	subagent  *Agent // if that is what the tool stands for
	arguments jsontext.Value
}

// An outcome is how a job stopped. It has no result if the call stays open:
// a sub-agent is waiting for approvals, or a shutdown cut the call off.
type outcome struct {
	result     *thread.Result
	interrupts []agui.Interrupt
	// invocation and leave tell of a sub-agent that has ended.
	invocation string
	leave      *thread.Leave
}

// callTools answers the last turn's open calls. It stores each call before its
// tool starts and each result as it arrives, and returns [*waiting] if some
// need the caller.
func (inv *invocation) callTools(open []thread.OpenCall) error {
	queue, wait := inv.sortCalls(open)
	outcomes := make(chan outcome, len(queue))
	limit, running := cmp.Or(inv.agent.MaxParallelTools, DefaultMaxParallelTools), 0
	for {
		starting, attended, err := inv.commitStarts(queue, limit-running)
		for _, j := range queue[:starting] {
			go inv.execute(j, outcomes)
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
			ready := []outcome{o} // all that are share a commit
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
func (inv *invocation) sortCalls(open []thread.OpenCall) (jobs []job, wait waiting) {
	for _, call := range open {
		if inv.agent.ManualTools {
			wait.calls = append(wait.calls, call.ToolCall)
			continue
		}
		switch j, err := inv.prepare(call); {
		case err != nil:
			inv.add(thread.Record{Result: newToolResult(call, "", err)})
		case j.tool.Run == nil && j.subagent == nil:
			wait.calls = append(wait.calls, call.ToolCall)
		case j.needsApproval():
			wait.interrupts = append(wait.interrupts, j.interrupt(inv.id))
		default:
			jobs = append(jobs, j)
		}
	}
	return jobs, wait
}

func (inv *invocation) prepare(call thread.OpenCall) (job, error) {
	j := job{OpenCall: call, tool: findTool(inv.tools, call.Name)}
	if j.tool == nil || j.tool.Run == nil {
		if j.subagent = inv.agent.subagent(call.Name, j.tool != nil); j.subagent != nil {
			j.tool = findTool(inv.tools, j.subagent.ToolName())
		}
	}
	if call.Started != nil && !j.mayRunAgain() {
		return j, errors.New("a restart cut this call off, and it was not run again. " + outcomeUnknown)
	}
	if j.tool == nil {
		return j, fmt.Errorf("there is no tool named %q. %s", call.Name, listTools(inv.tools))
	}
	var ok bool
	if j.arguments, ok = call.Object(); !ok {
		return j, fmt.Errorf("the arguments are not a valid JSON object, so %s was not run. They were: %s", call.Name, thread.Cut(call.Arguments, 1<<10))
	}
	if decision := call.Decision; decision != nil && !decision.Approved {
		return j, errors.New(strings.TrimSpace("the user did not approve this call, so it was not run. " + decision.Reason))
	} else if decision != nil && decision.Arguments != nil && !j.needsApproval() {
		j.arguments = decision.Arguments
	}
	if err := j.checkArguments(); err != nil {
		return j, fmt.Errorf("invalid arguments, so %s was not run: %s", call.Name, thread.Cut(err.Error(), 2<<10))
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
	r := inv.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if attended = r.attendance.back; attended == nil && inv.work.Err() == nil {
		starting = min(len(queue), free)
	}
	for i := range queue[:starting] {
		j := &queue[i]
		if j.Started == nil {
			j.Started = &thread.Call{ID: j.ID, Definition: definitionOf(j.tool)}
			inv.addLocked(thread.Record{Call: j.Started})
		}
		if j.subagent != nil {
			inv.enterLocked(*j)
		}
	}
	if err := r.commitLocked(); err != nil {
		return 0, nil, err
	}
	return starting, attended, nil
}

// addOutcomes stages results, and returns the interrupts of sub-agents.
func (inv *invocation) addOutcomes(outcomes []outcome) (interrupts []agui.Interrupt) {
	inv.run.mu.Lock()
	defer inv.run.mu.Unlock()
	for _, o := range outcomes {
		if o.leave != nil {
			windUp(inv.run.log, o.invocation, &o.leave.End)
			inv.run.log.Add(thread.Record{Invocation: o.invocation, Leave: o.leave})
		}
		if o.result != nil {
			inv.addLocked(thread.Record{Result: o.result})
		}
		interrupts = append(interrupts, o.interrupts...)
	}
	return interrupts
}

// newToolResult answers a call with text, or with err if that is not nil.
func newToolResult(call thread.OpenCall, text string, err error) *thread.Result {
	if err != nil {
		text = "Error: " + err.Error() // in words, because not every wire has a flag for it
	}
	result := &thread.Result{Ran: call.Started != nil}
	result.Message = llm.Message{ID: newID(), Role: llm.Tool, CallID: call.ID, IsError: err != nil}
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

func definitionOf(t *tool.Tool) string {
	return digest(t.Name, t.Description, string(t.Parameters), t.Revision)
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
