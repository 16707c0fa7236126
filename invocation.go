package freshet

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

// An invocation is one agent at work in a run: the one that was called, or a
// sub-agent answering a call. It has a goroutine of its own, which alone adds
// to its conversation and so reads it without a lock.
type invocation struct {
	RunInfo
	run    *runner
	parent *invocation // nil for the agent that was called

	tools        []tool.Tool // as of the last model step
	conversation *journal.Conversation
	scope        *live.Scope
	ctx, work    context.Context // as in runner

	model     int // the first of the agent's models that has not failed
	trialRoom int // passed from each step's prompt to the next
}

func (r *runner) newInvocation(ctx, work context.Context, parent *invocation, info RunInfo) *invocation {
	inv := &invocation{RunInfo: info, run: r, parent: parent, scope: r.NewScope(info.SubagentRunID), ctx: ctx, work: work}
	r.Update(func(log *journal.Log) { inv.conversation = log.Of(info.SubagentRunID) })
	return inv
}

// loop is the one loop: see where the log stands, take the next step, append.
// It cannot tell a fresh start from one after an approval or a crash. It
// returns why it stopped, which is nil for an answer.
func (inv *invocation) loop(prelude func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			inv.run.rt.logPanic(inv.RunInfo, "a run panicked", p)
			cause, _, _ := strings.Cut(fmt.Sprint(p), "\n") // a stack may follow
			err = fmt.Errorf("the run panicked: %s", cause)
		}
	}()
	if prelude != nil {
		err = prelude()
	}
	maxSteps := cmp.Or(inv.Agent.MaxSteps, DefaultMaxSteps)
	for err == nil {
		switch last, open := inv.conversation.Last, inv.conversation.OpenCalls(); {
		case last != nil && last.Finish != llm.FinishToolCalls:
			return endingOf(last.Finish)
		case inv.work.Err() != nil:
			return context.Cause(inv.work)
		case !time.Now().Before(inv.run.deadline()):
			return inv.run.timedOut()
		case len(open) > 0:
			if inv.tools == nil { // the calls are from before an approval or a crash
				inv.refreshTools()
			}
			err = inv.callTools(open)
		case inv.steps() >= maxSteps:
			return &RunError{FinishMaxSteps, fmt.Sprintf("agent %s reached its limit of %d steps without an answer; raise maxSteps if the task needs more", inv.Agent.Name, maxSteps)}
		default:
			err = inv.callModel()
		}
	}
	return err
}

// steps counts the model turns so far, with those that the caller says are spent.
func (inv *invocation) steps() int {
	if inv.parent != nil {
		return inv.conversation.Turns
	}
	return inv.conversation.Turns + inv.run.record.SpentSteps
}

// refreshTools sets the tools that the next model step is offered, and that
// answer its calls. A caller's tool gives way to the agent's of the same name.
func (inv *invocation) refreshTools() {
	sources := inv.Agent.toolSources()
	if inv.tools != nil && len(sources) == 0 {
		return
	}
	var refreshing sync.WaitGroup
	for _, source := range sources {
		refreshing.Go(func() { source.Refresh(inv.work) })
	}
	refreshing.Wait()

	own := inv.Agent.allTools()
	inv.tools = slices.Clip(own)
	if inv.parent == nil {
		for _, t := range callerTools(inv.run.record.Tools) {
			if findTool(own, t.Name) == nil {
				inv.tools = append(inv.tools, t)
			}
		}
	}
}

func (rt *Runtime) logPanic(info RunInfo, message string, p any) {
	rt.opts.Logger.Error(message, "thread", info.ThreadID, "run", info.RunID, "panic", p, "stack", string(debug.Stack()))
}
