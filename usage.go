package freshet

import (
	"fmt"
	"math"
	"time"

	"github.com/freshet-run/freshet/internal/journal"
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

func modelCalls(run *journal.Run) []ModelCall {
	var calls []ModelCall
	agents := run.AgentNames()
	for i := range run.Records {
		record := &run.Records[i]
		origin, u, ok := record.ModelCall()
		if !ok {
			continue
		}
		call := ModelCall{agents[record.Invocation], record.Invocation, origin.Provider, origin.Model, time.UnixMilli(record.Time).UTC(), Usage{Incomplete: true}}
		if u != nil {
			call.Usage = Usage{
				InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, TotalTokens: u.InputTokens + u.OutputTokens,
				ReasoningTokens: u.ReasoningTokens, CachedInputTokens: u.CacheReadTokens, CacheWriteInputTokens: u.CacheWriteTokens, CostUSD: u.CostUSD,
			}
		}
		calls = append(calls, call)
	}
	return calls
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
	knownCost = math.Round(knownCost*1e12) / 1e12
	if priced > 0 && unpriced == 0 {
		sum.CostUSD = &knownCost
	}
	return sum, knownCost
}

func (r *Result) addUsage(run *journal.Run) {
	r.ModelCalls, r.UsageByAgent = modelCalls(run), map[string]Usage{}
	r.Usage, _ = sumUsage(r.ModelCalls, func(ModelCall) bool { return true })
	for _, call := range r.ModelCalls {
		if _, done := r.UsageByAgent[call.Agent]; !done {
			r.UsageByAgent[call.Agent], _ = sumUsage(r.ModelCalls, func(c ModelCall) bool { return c.Agent == call.Agent })
		}
	}
}

// checkBudget fails if this agent, or one that it works for, has spent its budget.
func (inv *invocation) checkBudget() error {
	for payer := inv; payer != nil; payer = payer.parent {
		budget := payer.Agent.Budget
		if budget == (Budget{}) {
			continue
		}
		switch usage, cost := payer.spent(); {
		case inv.conversation.Last != nil && inv.conversation.Last.Usage == nil:
			return &RunError{FinishBudget, fmt.Sprintf("the budget of agent %s cannot be kept, because %s reports no usage", payer.Agent.Name, inv.conversation.Last.Message.Origin)}
		case budget.Tokens > 0 && usage.TotalTokens >= budget.Tokens:
			return &RunError{FinishBudget, fmt.Sprintf("agent %s has used %d tokens of its budget of %d", payer.Agent.Name, usage.TotalTokens, budget.Tokens)}
		case budget.USD > 0 && cost >= budget.USD:
			return &RunError{FinishBudget, fmt.Sprintf("agent %s has spent $%g of its budget of $%g", payer.Agent.Name, cost, budget.USD)}
		}
	}
	return nil
}

// spent returns what the invocation and those below it have used in this run.
func (inv *invocation) spent() (usage Usage, cost float64) {
	inv.run.Update(func(log *journal.Log) {
		within := map[string]bool{inv.SubagentRunID: true}
		for _, record := range log.Run().Records {
			if record.Enter != nil && within[record.Enter.Parent] {
				within[record.Invocation] = true
			}
		}
		usage, cost = sumUsage(modelCalls(log.Run()), func(call ModelCall) bool { return within[call.SubagentRunID] })
	})
	return usage, cost
}
