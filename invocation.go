package freshet

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// An invocation is one agent at work in a run: the one that was called, or a
// sub-agent answering a call. It has a goroutine of its own, which alone adds
// to its conversation and so reads it without a lock.
type invocation struct {
	run    *runner
	id     string // empty for the agent that was called
	parent *invocation

	agent        *Agent
	tools        []tool.Tool // as of the last model step
	conversation *thread.Conversation
	scope        *scope
	ctx, work    context.Context // as in runner
	model        int             // the first of the agent's models that has not failed
	// trialRoom, if not zero, is how many tokens of history the model took after
	// it had refused more for no reason that is known.
	trialRoom int
}

func (r *runner) rootInvocation() *invocation {
	return &invocation{
		run: r, agent: r.agent,
		conversation: &r.log.Conversation, scope: r.feed.newScope(""), ctx: r.ctx, work: r.work,
	}
}

// loop is the one loop: see where the log stands, take the next step, append.
// It cannot tell a fresh start from one after an approval or a crash. It
// returns why it stopped, which is nil for an answer.
func (inv *invocation) loop(prelude func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			inv.logPanic("a run panicked", p)
			cause, _, _ := strings.Cut(fmt.Sprint(p), "\n") // a stack may follow
			err = fmt.Errorf("the run panicked: %s", cause)
		}
	}()
	if prelude != nil {
		err = prelude()
	}
	maxSteps := cmp.Or(inv.agent.MaxSteps, DefaultMaxSteps)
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
			return &RunError{FinishMaxSteps, fmt.Sprintf("agent %s reached its limit of %d steps without an answer; raise maxSteps if the task needs more", inv.agent.Name, maxSteps)}
		default:
			if err = inv.checkBudget(); err == nil {
				inv.refreshTools()
				err = inv.callModel()
			}
		}
	}
	return err
}

// steps counts the model turns so far, with those that the caller says are spent.
func (inv *invocation) steps() int {
	if inv.parent != nil {
		return inv.conversation.Turns
	}
	return inv.conversation.Turns + inv.run.state.SpentSteps
}

// add stages records. They are stored by the next commit, so that a step
// which is followed at once by another costs no write of its own.
func (inv *invocation) add(records ...thread.Record) {
	inv.run.mu.Lock()
	defer inv.run.mu.Unlock()
	inv.addLocked(records...)
}

func (inv *invocation) addLocked(records ...thread.Record) {
	for _, record := range records {
		record.Invocation = inv.id
		inv.run.log.Add(record)
	}
}

// commit stores what is staged, and then records.
func (inv *invocation) commit(records ...thread.Record) error {
	inv.run.mu.Lock()
	defer inv.run.mu.Unlock()
	inv.addLocked(records...)
	return inv.run.commitLocked()
}

func (inv *invocation) publish(event *agui.Event) {
	event.SubagentRunID = inv.id
	inv.run.feed.publish(event)
}

func (inv *invocation) logPanic(message string, p any) {
	inv.run.rt.opts.Logger.Error(message, "thread", inv.run.key.id, "run", inv.run.state.RunID, "panic", p, "stack", string(debug.Stack()))
}
