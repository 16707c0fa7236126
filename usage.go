package freshet

import (
	"iter"
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// Usage adds up every model call of a run, summaries and failed attempts too.
type Usage struct {
	InputTokens           int `json:"inputTokens"`
	OutputTokens          int `json:"outputTokens"`
	TotalTokens           int `json:"totalTokens"`
	ReasoningTokens       int `json:"reasoningTokens,omitzero"`
	CachedInputTokens     int `json:"cachedInputTokens,omitzero"`
	CacheWriteInputTokens int `json:"cacheWriteInputTokens,omitzero"`
	// Incomplete says that a provider reported no counts for some call.
	Incomplete bool `json:"incomplete,omitzero"`
	// CostUSD is nil unless the cost of every call is known.
	CostUSD *float64 `json:"costUSD,omitzero"`
}

// modelCalls yields the usage, which may be nil, of each call of a run that
// may have cost something.
func modelCalls(run *thread.Run) iter.Seq2[llm.Origin, *llm.Usage] {
	return func(yield func(llm.Origin, *llm.Usage) bool) {
		for _, record := range run.Records {
			if turn := record.Turn; turn != nil && !yield(turn.Message.Origin, turn.Usage) {
				return
			}
			if spend := record.Spend; spend != nil && !spend.Free && !yield(spend.Origin, spend.Usage) {
				return
			}
		}
	}
}

func usageByModel(run *thread.Run) []agui.Usage {
	var all []agui.Usage
	for origin, usage := range modelCalls(run) {
		if usage == nil {
			continue
		}
		i := slices.IndexFunc(all, func(u agui.Usage) bool { return u.Provider == origin.Provider && u.Model == origin.Model })
		if i < 0 {
			i, all = len(all), append(all, agui.Usage{Provider: origin.Provider, Model: origin.Model})
		}
		// Some vendors report details that exceed the counts they are part of.
		cached := min(usage.CacheReadTokens, usage.InputTokens)
		sum := &all[i]
		sum.InputTokens += usage.InputTokens
		sum.OutputTokens += usage.OutputTokens
		sum.TotalTokens += usage.InputTokens + usage.OutputTokens
		sum.ReasoningTokens += min(usage.ReasoningTokens, usage.OutputTokens)
		sum.CachedInputTokens += cached
		sum.CacheWriteInputTokens += min(usage.CacheWriteTokens, usage.InputTokens-cached)
	}
	return all
}

func totalUsage(run *thread.Run) Usage {
	var total Usage
	for _, u := range usageByModel(run) {
		total.InputTokens += u.InputTokens
		total.OutputTokens += u.OutputTokens
		total.TotalTokens += u.TotalTokens
		total.ReasoningTokens += u.ReasoningTokens
		total.CachedInputTokens += u.CachedInputTokens
		total.CacheWriteInputTokens += u.CacheWriteInputTokens
	}
	cost, known := 0.0, total.TotalTokens > 0
	for _, usage := range modelCalls(run) {
		total.Incomplete = total.Incomplete || usage == nil
		if known = known && usage != nil && usage.CostUSD != nil; known {
			cost += *usage.CostUSD
		}
	}
	if known {
		total.CostUSD = &cost
	}
	return total
}
