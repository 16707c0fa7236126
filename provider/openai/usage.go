package openai

import (
	"cmp"
	"strconv"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

// usage has the counts under the names of both wires, which servers mix.
type usage struct {
	Prompt            int          `json:"prompt_tokens"`
	Completion        int          `json:"completion_tokens"`
	Input             int          `json:"input_tokens"`
	Output            int          `json:"output_tokens"`
	Total             int          `json:"total_tokens"`
	PromptDetails     usageDetails `json:"prompt_tokens_details"`
	CompletionDetails usageDetails `json:"completion_tokens_details"`
	InputDetails      usageDetails `json:"input_tokens_details"`
	OutputDetails     usageDetails `json:"output_tokens_details"`
	CacheHits         int          `json:"prompt_cache_hit_tokens"`
	Cost              wire.Text    `json:"cost"`
	usageDetails
}

type usageDetails struct {
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	Reasoning  int `json:"reasoning_tokens"`
}

// report replaces the reply's usage, as counts are running totals.
func (u *usage) report(reply *wire.Reply) {
	if u == nil {
		return
	}
	input, output := cmp.Or(u.Prompt, u.Input), cmp.Or(u.Completion, u.Output)
	if input == 0 && output == 0 {
		return
	}
	reply.Usage = llm.Usage{
		InputTokens: input,
		// xAI and Gemini leave reasoning out of the output count, but not out of the total.
		OutputTokens:     max(output, u.Total-input),
		ReasoningTokens:  cmp.Or(u.CompletionDetails.Reasoning, u.OutputDetails.Reasoning, u.Reasoning),
		CacheReadTokens:  cmp.Or(u.PromptDetails.Cached, u.InputDetails.Cached, u.CacheHits, u.Cached),
		CacheWriteTokens: cmp.Or(u.PromptDetails.CacheWrite, u.InputDetails.CacheWrite),
	}
	if cost, err := strconv.ParseFloat(u.Cost.Value, 64); err == nil && u.Cost.IsJSON && cost >= 0 {
		reply.Usage.CostUSD = &cost
	}
}
