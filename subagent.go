package freshet

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

var taskSchema = jsontext.Value(`{"type":"object","properties":{"task":{"type":"string","minLength":1,"description":"What to do, with all that is needed for it: the agent sees nothing of this conversation."}},"required":["task"]}`)

// Crew returns the agent and all its sub-agents, however deep, once each.
func (a *Agent) Crew() []*Agent {
	crew := []*Agent{a}
	for i := 0; i < len(crew); i++ {
		for _, sub := range crew[i].Agents {
			if !slices.Contains(crew, sub) {
				crew = append(crew, sub)
			}
		}
	}
	return crew
}

func (a *Agent) models() []llm.Model { return append([]llm.Model{a.Model}, a.Fallback...) }

// allTools returns the agent's tools as their sources last knew them, and one
// without Run for each sub-agent.
func (a *Agent) allTools() []tool.Tool {
	tools := slices.Clip(a.Tools)
	for _, sub := range a.Agents {
		tools = append(tools, tool.Tool{
			Name: sub.ToolName(), Description: cmp.Or(sub.Description, "Ask the agent "+sub.Name+"."), Parameters: sub.inputSchema(),
		})
	}
	for _, source := range a.toolSources() {
		tools = source.Update(tools)
	}
	return tools
}

// toolSources returns the sources of the agent's tools, once each.
func (a *Agent) toolSources() (sources []tool.Source) {
	for i := range a.Tools {
		if source := a.Tools[i].Source; source != nil && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return sources
}

// member returns the agent of that name in the crew of a, which may be nil.
func (a *Agent) member(name string) *Agent {
	if a != nil {
		for _, agent := range a.Crew() {
			if agent.Name == name {
				return agent
			}
		}
	}
	return nil
}

// toolOf returns a tool of the named member of the agent's crew, or nil.
func (a *Agent) toolOf(member, name string) *tool.Tool {
	if agent := a.member(member); agent != nil {
		return findTool(agent.allTools(), name)
	}
	return nil
}

var notInToolNames = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

// ToolName is what a parent's model calls the agent: its name, as every provider
// accepts it. "Math Tutor" becomes mathTutor.
func (a *Agent) ToolName() string {
	words := notInToolNames.Split(a.Name, -1)
	name := words[0]
	if len(words) > 1 {
		name = strings.ToLower(name)
		for _, word := range slices.DeleteFunc(words[1:], func(w string) bool { return w == "" }) {
			name += strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
		}
	}
	switch {
	case name == "" || len(name) > 58:
		return "agent_" + strings.ToLower(journal.Digest(a.Name)[:8])
	case name[0] <= '9':
		return "agent_" + name
	}
	return name
}

// subagent returns the sub-agent that a call names. Unless exact, it forgives
// case and punctuation, since instructions spell agents' names freely.
func (a *Agent) subagent(called string, exact bool) *Agent {
	bare := func(name string) string {
		return strings.NewReplacer("_", "", "-", "").Replace(notInToolNames.ReplaceAllString(name, ""))
	}
	for _, sub := range a.Agents {
		if name := sub.ToolName(); name == called || !exact && strings.EqualFold(bare(name), bare(called)) {
			return sub
		}
	}
	return nil
}

// invocationID is the same whenever the call is taken up again.
func (j job) invocationID() string { return journal.Digest(j.MessageID, j.ID) }

// enter returns the record with which a sub-agent starts its work in a run.
func (j job) enter(parent string) journal.Record {
	return journal.Record{Invocation: j.invocationID(), Enter: &journal.Enter{
		Agent: j.subagent.Name, Description: j.subagent.Description, Parent: parent, CallID: j.ID, MessageID: j.MessageID,
	}}
}

// delegate runs a sub-agent's loop. A sub-agent that fails is a tool that
// failed: its parent is told, and goes on.
func (inv *invocation) delegate(j job) outcome {
	rt, agent, info, span := inv.run.rt, j.subagent, inv.RunInfo, &Span{Kind: SubagentSpan}
	info.Agent, info.SubagentRunID = agent, j.invocationID()
	ctx, endSpan := rt.monitors().begin(inv.ctx, info, span)
	defer endSpan()
	// The child's work has the values of its span, and ends with its parent's.
	work, stopWork := context.WithCancelCause(ctx)
	defer stopWork(nil)
	defer context.AfterFunc(inv.work, func() { stopWork(context.Cause(inv.work)) })()
	child := inv.run.newInvocation(ctx, work, inv, info)
	if agent.Timeout > 0 {
		cause := timedOut("agent "+agent.Name, agent.Timeout)
		for _, ctx := range []*context.Context{&child.ctx, &child.work} {
			var cancel context.CancelFunc
			*ctx, cancel = context.WithTimeoutCause(*ctx, agent.Timeout, cause)
			defer cancel()
		}
	}

	cause := child.loop(func() error {
		if len(child.conversation.Messages) > 0 {
			return nil
		}
		task, err := agent.taskMessage(j.arguments)
		if err != nil {
			return err
		}
		messages, _, err := rt.handleInput(child.work, info, []llm.Message{task})
		if len(messages) > 0 && err == nil {
			child.scope.Add(journal.Record{Input: messages})
		}
		return err
	})
	span.Err = errorOf(endFor(cause))
	if errors.Is(cause, ErrShutdown) {
		return outcome{}
	}
	if wait, ok := errors.AsType[*waiting](cause); ok {
		return outcome{interrupts: wait.interrupts}
	}

	o := outcome{invocation: info.SubagentRunID, leave: &journal.Leave{End: *endFor(cause)}}
	if cause != nil {
		o.result = j.Answer("", errors.New(o.leave.Error))
	} else {
		report, err := agent.report(child.conversation.Last)
		o.result, o.leave.Output = j.Answer(report, err), child.conversation.Last.Output
	}
	o.result.Duration = time.Since(span.Began).Milliseconds()
	return o
}
