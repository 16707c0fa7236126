package freshet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// toolTokens is what a tool's definition takes besides its text.
const toolTokens = 16

// request builds an attempt's request from the log, compacting the context
// first if it has outgrown the agent's memory.
func (inv *invocation) request(a *attempt) (*llm.Request, error) {
	request, examples, err := inv.newRequest(a.model.Info())
	if err != nil {
		return nil, err
	}
	c, outside := inv.context()
	fixed := thread.TextTokens(request.System) + c.Tokens(examples, c.Request, a.correction)
	for _, t := range request.Tools {
		fixed += toolTokens + thread.TextTokens(t.Name) + thread.TextTokens(t.Description) + len(t.Parameters)/4
	}

	// Instructions, tools and the request are never cut. If they leave almost
	// nothing, the budget gives way rather than the agent's memory.
	budget := inv.contextBudget(a.model.Info())
	room, size := max(budget-fixed, budget/8), historyTokens(&c)
	if a.overflows > 0 {
		room = min(room, size*3/4)
	}
	switch {
	case size > room || len(outside) > 0 && inv.agent.Memory.Type == MemorySummary:
		if err := inv.compact(a, &c, outside, room, budget); err != nil {
			return nil, err
		}
		size = historyTokens(&c)
	case c.Tokens(outside...) > max(budget, UnknownContextTokens):
		// The model sees no change, but later runs stop reading the oldest turns.
		inv.add(thread.Record{Checkpoint: inv.checkpoint(c, outside, budget)})
	}
	request.Messages, a.estimate = c.Messages(), fixed+size
	if len(examples)+len(a.correction) > 0 {
		request.Messages = slices.Concat(examples, request.Messages, a.correction)
	}
	return request, nil
}

// context returns what the agent's memory lets the model see, and the past
// turns that lie outside its window.
func (inv *invocation) context() (c thread.Context, outside [][]llm.Message) {
	c = inv.conversation.Context()
	inv.agent.wordAll(&c)
	keep := len(c.Past)
	switch memory := inv.agent.Memory; {
	case memory.Type == MemoryNone:
		keep, c.Summary = 0, ""
	case memory.Window == 0 || keep <= memory.Window:
	case memory.Type == MemorySummary:
		keep = (memory.Window + 1) / 2 // several turns to a summary, not a summary each turn
	default:
		keep = memory.Window
	}
	outside, c.Past = c.Past[:len(c.Past)-keep], c.Past[len(c.Past)-keep:]
	return c, outside
}

func historyTokens(c *thread.Context) int {
	return c.SummaryTokens() + c.Tokens(c.Past...) + c.Tokens(c.Steps...)
}

// canShrink reports whether the context has anything left to compact.
func (inv *invocation) canShrink() bool {
	c, _ := inv.context()
	return historyTokens(&c) > 0
}

// contextBudget returns the context's limit in Freshet's own estimated tokens,
// corrected by what the provider last counted for such an estimate.
func (inv *invocation) contextBudget(model llm.Info) int {
	budget := cmp.Or(inv.agent.Memory.MaxContextTokens, UnknownContextTokens)
	if window := model.ContextWindow; window > 0 {
		budget = min(budget, window-min(max(inv.agent.MaxOutputTokens, window/8), window/2))
	}
	turn := inv.conversation.Measured
	if turn == nil || turn.Message.Origin != model.Origin {
		return budget
	}
	switch estimated, counted := turn.Estimate, turn.Usage.InputTokens; {
	case counted <= estimated:
		return budget // the safe side, and some servers count only what they had not cached
	case counted > budget:
		return max(budget*estimated/counted, 1)
	default:
		const overhead = 500 // keeps a chat template around a short request from passing for a ratio
		return estimated + (budget-counted)*(estimated+overhead)/(counted+overhead)
	}
}

// compact shrinks c to fit in room, and stores the outcome as a checkpoint.
func (inv *invocation) compact(a *attempt, c *thread.Context, outside [][]llm.Message, room, budget int) error {
	summarise := inv.agent.Memory.Type == MemorySummary
	before, summaryRoom := historyTokens(c), 0
	told := before
	if summarise {
		told += c.Tokens(outside...)
	}
	if summarise || c.Summary != "" {
		summaryRoom = room / 4
	}
	var dropped []llm.Message
	var shortened int
	if before-c.SummaryTokens() > room-summaryRoom || before > room {
		dropped, shortened = c.Compact(room - summaryRoom)
	}
	if summarise {
		dropped = append(slices.Concat(outside...), dropped...)
		var err error
		if c.Summary, err = inv.summarise(a, c.Summary, dropped, summaryRoom, budget); err != nil {
			return err
		}
	}
	c.FitSummary(summaryRoom)
	if summarise || len(dropped) > 0 && inv.agent.Memory.Type != MemoryNone {
		outside = nil
	}
	after := historyTokens(c)
	if len(dropped) == 0 && after == before {
		return nil
	}
	if err := inv.commit(thread.Record{Checkpoint: inv.checkpoint(*c, outside, budget)}); err != nil {
		return err
	}
	inv.publish(customEvent(agui.Compaction, map[string]any{
		"message":      fmt.Sprintf("compacted the history from about %d to %d tokens", told, after),
		"tokensBefore": told, "tokensAfter": after,
		"dropped": len(dropped), "shortened": shortened, "summarised": summarise && len(dropped) > 0,
	}))
	return nil
}

// checkpoint keeps, besides c, the newest of the turns that only this agent's
// memory leaves out: another agent on the thread may want them.
func (inv *invocation) checkpoint(c thread.Context, outside [][]llm.Message, budget int) *thread.Checkpoint {
	first := len(outside)
	for room := max(budget, UnknownContextTokens) * 3 / 4; first > 0; first-- {
		if room -= c.Tokens(outside[first-1]); room < 0 {
			break
		}
	}
	if c.Past = slices.Concat(outside[first:], c.Past); inv.agent.Memory.Type == MemoryNone {
		c.Summary = inv.conversation.Context().Summary
	}
	return c.Checkpoint()
}
