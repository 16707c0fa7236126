package freshet

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// Usage adds up model calls, summaries and failed attempts too.
type Usage struct {
	InputTokens           int `json:"inputTokens"`
	OutputTokens          int `json:"outputTokens"`
	TotalTokens           int `json:"totalTokens"`
	ReasoningTokens       int `json:"reasoningTokens,omitzero"`
	CachedInputTokens     int `json:"cachedInputTokens,omitzero"`
	CacheWriteInputTokens int `json:"cacheWriteInputTokens,omitzero"`
	// Incomplete says that some call has no counts: its provider gave none, or a
	// crash cut it off.
	Incomplete bool `json:"incomplete,omitzero"`
	// CostUSD is nil unless the cost of every call is known.
	CostUSD *float64 `json:"costUSD,omitzero"`
}

// A ModelCall is one request that may have cost something.
type ModelCall struct {
	Agent         string    `json:"agent"`
	SubagentRunID string    `json:"subagentRunId,omitzero"`
	Provider      string    `json:"provider"`
	Model         string    `json:"model"`
	Ended         time.Time `json:"ended"`
	Usage         Usage     `json:"usage"`
}

func modelCalls(run *thread.Run) []ModelCall {
	var calls []ModelCall
	agents := agentNames(run)
	add := func(record thread.Record, origin llm.Origin, u *llm.Usage) {
		call := ModelCall{agents[record.Invocation], record.Invocation, origin.Provider, origin.Model, time.UnixMilli(record.Time).UTC(), Usage{Incomplete: true}}
		if u != nil {
			// Some vendors report details that exceed the counts they are part of.
			cached := min(u.CacheReadTokens, u.InputTokens)
			call.Usage = Usage{
				InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, TotalTokens: u.InputTokens + u.OutputTokens,
				ReasoningTokens: min(u.ReasoningTokens, u.OutputTokens), CostUSD: u.CostUSD,
				CachedInputTokens: cached, CacheWriteInputTokens: min(u.CacheWriteTokens, u.InputTokens-cached),
			}
		}
		calls = append(calls, call)
	}
	for _, record := range run.Records {
		if turn := record.Turn; turn != nil {
			add(record, turn.Message.Origin, turn.Usage)
		} else if spend := record.Spend; spend != nil && !spend.Free {
			add(record, spend.Origin, spend.Usage)
		}
	}
	return calls
}

// addLostCalls stages a call of unknown usage for each agent that was due to call
// its model when the run's owner vanished. agent is nil if it is not known here.
func addLostCalls(log *thread.Log, agent *Agent) {
	run := log.Run()
	if run.Lease.Owner == "" {
		return // it was released in good order, or never begun
	}
	names, invocations := agentNames(run), []string{""}
	for _, entered := range run.Entered {
		invocations = append(invocations, entered.Invocation)
	}
	for _, id := range invocations {
		if c := log.Of(id); len(c.OpenCalls()) > 0 || c.Last != nil && c.Last.Finish != llm.FinishToolCalls {
			continue
		}
		spend := &thread.Spend{}
		if member := agent.member(names[id]); member != nil {
			spend.Origin = member.Model.Info().Origin
		}
		log.Add(thread.Record{Invocation: id, Spend: spend})
	}
}

// sumUsage adds up the calls that match. knownCost is what those with a known
// cost come to.
func sumUsage(calls []ModelCall, match func(ModelCall) bool) (sum Usage, knownCost float64) {
	priced, unpriced := 0, 0
	for _, call := range calls {
		if !match(call) {
			continue
		}
		u := call.Usage
		sum.InputTokens += u.InputTokens
		sum.OutputTokens += u.OutputTokens
		sum.TotalTokens += u.TotalTokens
		sum.ReasoningTokens += u.ReasoningTokens
		sum.CachedInputTokens += u.CachedInputTokens
		sum.CacheWriteInputTokens += u.CacheWriteInputTokens
		sum.Incomplete = sum.Incomplete || u.Incomplete
		if u.CostUSD == nil {
			unpriced++
		} else {
			priced, knownCost = priced+1, knownCost+*u.CostUSD
		}
	}
	// Prices are decimal, so what lies beyond twelve places is binary noise.
	if knownCost = math.Round(knownCost*1e12) / 1e12; priced > 0 && unpriced == 0 {
		sum.CostUSD = &knownCost
	}
	return sum, knownCost
}

func (r *Result) addUsage(run *thread.Run) {
	r.ModelCalls, r.UsageByAgent = modelCalls(run), map[string]Usage{}
	r.Usage, _ = sumUsage(r.ModelCalls, func(ModelCall) bool { return true })
	for _, call := range r.ModelCalls {
		if _, done := r.UsageByAgent[call.Agent]; !done {
			r.UsageByAgent[call.Agent], _ = sumUsage(r.ModelCalls, func(c ModelCall) bool { return c.Agent == call.Agent })
		}
	}
}

func usageByModel(run *thread.Run) []agui.Usage {
	var all []agui.Usage
	calls := modelCalls(run)
	for _, call := range calls {
		if call.Usage.Incomplete || slices.ContainsFunc(all, func(u agui.Usage) bool { return u.Provider == call.Provider && u.Model == call.Model }) {
			continue
		}
		u, _ := sumUsage(calls, func(c ModelCall) bool { return c.Provider == call.Provider && c.Model == call.Model })
		all = append(all, agui.Usage{
			Provider: call.Provider, Model: call.Model, InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, TotalTokens: u.TotalTokens,
			ReasoningTokens: u.ReasoningTokens, CachedInputTokens: u.CachedInputTokens, CacheWriteInputTokens: u.CacheWriteInputTokens,
		})
	}
	return all
}

// checkBudget fails if this agent, or one that it works for, has spent its budget.
func (inv *invocation) checkBudget() error {
	for owner := inv; owner != nil; owner = owner.parent {
		budget := owner.agent.Budget
		if budget == (Budget{}) {
			continue
		}
		switch usage, cost := owner.spent(); {
		case inv.conversation.Last != nil && inv.conversation.Last.Usage == nil:
			return &RunError{FinishBudget, fmt.Sprintf("the budget of agent %s cannot be kept, because %s reports no usage", owner.agent.Name, inv.conversation.Last.Message.Origin)}
		case budget.Tokens > 0 && usage.TotalTokens >= budget.Tokens:
			return &RunError{FinishBudget, fmt.Sprintf("agent %s has used %d tokens of its budget of %d", owner.agent.Name, usage.TotalTokens, budget.Tokens)}
		case budget.USD > 0 && cost >= budget.USD:
			return &RunError{FinishBudget, fmt.Sprintf("agent %s has spent $%g of its budget of $%g", owner.agent.Name, cost, budget.USD)}
		}
	}
	return nil
}

// spent returns what the invocation and those below it have used in this run.
func (inv *invocation) spent() (Usage, float64) {
	inv.run.mu.Lock()
	defer inv.run.mu.Unlock()
	within := map[string]bool{inv.id: true}
	for _, record := range inv.run.state.Records {
		if record.Enter != nil && within[record.Enter.Parent] {
			within[record.Invocation] = true
		}
	}
	return sumUsage(modelCalls(inv.run.state), func(call ModelCall) bool { return within[call.SubagentRunID] })
}
