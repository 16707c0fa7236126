package llm

import (
	"cmp"
	"time"
)

// Usage counts the tokens of a model call.
// Its JSON form is part of the stored format of a thread.
type Usage struct {
	InputTokens      int `json:"input"`  // cache reads and writes included
	OutputTokens     int `json:"output"` // reasoning included
	ReasoningTokens  int `json:"reasoning,omitzero"`
	CacheReadTokens  int `json:"cacheRead,omitzero"`
	CacheWriteTokens int `json:"cacheWrite,omitzero"`
	// CostUSD is nil when the cost is unknown. A Model sets it only if the
	// provider reported it.
	CostUSD *float64 `json:"costUSD,omitzero"`
}

// A Price is what a model costs, in US dollars per million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
	// CacheRead and CacheWrite are the same as Input when zero.
	CacheRead  float64 `json:"cacheRead,omitzero"`
	CacheWrite float64 `json:"cacheWrite,omitzero"`
	// Schedule, if set, prices each call in place of the rates above, which are
	// then the usual ones for a short prompt.
	Schedule Schedule `json:"-"`
}

// A Schedule gives a price that depends on a call's time or its input's length.
type Schedule interface {
	PriceAt(at time.Time, inputTokens int) Price
}

// Cost returns what one call that used u costs now, in US dollars.
func (p Price) Cost(u Usage) float64 {
	if p.Schedule != nil {
		p = p.Schedule.PriceAt(time.Now(), u.InputTokens)
	}
	uncached := u.InputTokens - u.CacheReadTokens - u.CacheWriteTokens
	return (float64(uncached)*p.Input +
		float64(u.CacheReadTokens)*cmp.Or(p.CacheRead, p.Input) +
		float64(u.CacheWriteTokens)*cmp.Or(p.CacheWrite, p.Input) +
		float64(u.OutputTokens)*p.Output) / 1e6
}

// Priced returns usage, which may be nil, with its cost if that is known.
func (i Info) Priced(usage *Usage) *Usage {
	if usage == nil || usage.CostUSD != nil || i.Price == nil {
		return usage
	}
	priced := *usage
	priced.CostUSD = new(i.Price.Cost(priced))
	return &priced
}
