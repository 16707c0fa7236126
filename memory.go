package freshet

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// toolTokens is what a tool's definition takes besides its text.
const toolTokens = 16

// A recall is what one model is sent of the conversation in one step. It lasts
// through the step's attempts. What it leaves out is stored only once the model
// has taken the request, so that a step which fails costs the thread nothing.
type recall struct {
	model   llm.Info // with the window that is in force
	context *thread.Context
	outside [][]llm.Message // the past turns that the agent's memory does not show
	budget  int

	// learntWindow is the window that the server's counts have shown, if no other is known.
	learntWindow int
	overflows    int             // how often the request has been too long
	ceiling      int             // after an overflow, the most tokens that the history may take
	sent         *thread.Context // as it was in the latest attempt

	omissions  []thread.Record
	checkpoint thread.Record
	notices    []string
}

// newRecall reads the conversation as a model may see it.
func (inv *invocation) newRecall(model llm.Model) *recall {
	r := &recall{model: model.Info()}
	measured := inv.conversation.Measured
	if measured != nil && measured.Message.Origin != r.model.Origin {
		measured = nil
	}
	if reporter, ok := model.(llm.WindowReporter); ok {
		if window := reporter.Window(inv.work); window > 0 {
			r.model.ContextWindow = min(window, cmp.Or(r.model.ContextWindow, window))
		}
	}
	if r.model.ContextWindow == 0 && measured != nil {
		r.model.ContextWindow, r.learntWindow = measured.Window, measured.Window
	}

	c := inv.conversation.Context()
	inv.agent.wordAll(&c)
	c.ReadTextFiles()
	for _, omission := range inv.conversation.Omissions {
		if omission.Origin == r.model.Origin {
			c.Omit(omission)
		}
	}
	r.budget = inv.agent.contextLimit(r.model.ContextWindow)
	if measured != nil && c.ChargeDocuments(measured) == 0 {
		r.budget = inEstimatedTokens(r.budget, measured)
	}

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
	r.outside, c.Past = c.Past[:len(c.Past)-keep], c.Past[len(c.Past)-keep:]
	r.context, r.sent = &c, &c
	return r
}

// contextLimit returns how many tokens a request may have, given the model's window.
func (a *Agent) contextLimit(window int) int {
	if window == 0 {
		return cmp.Or(a.Memory.MaxContextTokens, UnknownContextTokens)
	}
	forOutput := min(max(a.MaxOutputTokens, window/8), window/2)
	return min(cmp.Or(a.Memory.MaxContextTokens, DefaultMaxContextTokens), window-forOutput)
}

// inEstimatedTokens converts a limit to Freshet's own estimated tokens, by what the
// provider counted for the estimate of an earlier turn.
func inEstimatedTokens(limit int, turn *thread.Turn) int {
	switch estimated, counted := turn.Estimate, turn.Usage.InputTokens; {
	case counted <= estimated:
		return limit // the safe side, and some servers count only what they had not cached
	case counted > limit:
		return max(limit*estimated/counted, 1)
	default:
		const overhead = 500 // keeps a chat template around a short request from passing for a ratio
		return estimated + (limit-counted)*(estimated+overhead)/(counted+overhead)
	}
}

// request builds an attempt's request from the log, compacting the context
// first if it has outgrown the agent's memory.
func (inv *invocation) request(a *attempt) (*llm.Request, error) {
	r, c := a.recall, a.recall.context
	request, examples, err := inv.newRequest(r.model)
	if err != nil {
		return nil, err
	}
	fixed := thread.TextTokens(request.System) + len(request.OutputSchema)/4 + c.Tokens(examples, c.Request, a.correction)
	for _, t := range request.Tools {
		fixed += toolTokens + thread.TextTokens(t.Name) + thread.TextTokens(t.Description) + len(t.Parameters)/4
	}

	// Instructions, tools and the request are never cut. If they leave almost
	// nothing, the budget gives way rather than the agent's memory.
	room, size := max(r.budget-fixed, r.budget/8), historyTokens(c)
	if r.overflows > 0 {
		room = min(room, r.ceiling)
	}
	switch {
	case inv.trialRoom > 0:
		if room = min(room, inv.trialRoom); size > room {
			c = c.Clone()
			c.FitSummary(room / 4)
			c.Compact(room - c.SummaryTokens())
			size = historyTokens(c)
		}
	case size > room || len(r.outside) > 0 && inv.agent.Memory.Type == MemorySummary:
		if err := inv.compact(a, room); err != nil {
			return nil, err
		}
		c = r.context
		size = historyTokens(c)
	case c.Tokens(r.outside...) > r.outsideLimit():
		// The model sees no change, but later runs stop reading the oldest turns.
		inv.setCheckpoint(r)
	}
	r.sent, request.Messages, a.estimate = c, c.Messages(), fixed+size-c.Surcharge()
	if len(examples)+len(a.correction) > 0 {
		request.Messages = slices.Concat(examples, request.Messages, a.correction)
	}
	return request, nil
}

func historyTokens(c *thread.Context) int {
	return c.SummaryTokens() + c.Tokens(c.Past...) + c.Tokens(c.Steps...)
}

// smallerRoom returns a room for the history that is clearly less than the latest
// attempt took, or zero if that had no history.
func (r *recall) smallerRoom() int { return historyTokens(r.sent) * 3 / 4 }

// outsideLimit is how many tokens of the turns outside an agent's memory stay at
// hand for other agents on the thread.
func (r *recall) outsideLimit() int { return max(r.budget, UnknownContextTokens) }

// compact shrinks the attempt's context to fit in room.
func (inv *invocation) compact(a *attempt, room int) error {
	r, c := a.recall, a.recall.context.Clone()
	summarise := inv.agent.Memory.Type == MemorySummary
	before, summaryRoom := historyTokens(c), 0
	told := before
	if summarise {
		told += c.Tokens(r.outside...)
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
		dropped = append(slices.Concat(r.outside...), dropped...)
		var err error
		if c.Summary, err = inv.summarise(a, c.Summary, dropped, summaryRoom); err != nil {
			return err
		}
	}
	c.FitSummary(summaryRoom)
	after := historyTokens(c)
	if len(dropped) == 0 && after == before {
		return nil
	}
	if summarise || len(dropped) > 0 && inv.agent.Memory.Type != MemoryNone {
		c.Drop(r.outside)
		r.outside = nil
	}
	r.context = c
	inv.setCheckpoint(r)
	inv.publish(customEvent(agui.Compaction, map[string]any{
		"message":      fmt.Sprintf("compacted the history from about %d to %d tokens", told, after),
		"tokensBefore": told, "tokensAfter": after,
		"dropped": len(dropped), "shortened": shortened, "summarised": summarise && len(dropped) > 0,
	}))
	return nil
}

// setCheckpoint notes the checkpoint to store for a context. It also keeps the newest
// of the turns that only this agent's memory leaves out, for other agents on the thread.
func (inv *invocation) setCheckpoint(r *recall) {
	c, first := *r.context, len(r.outside)
	for room := r.outsideLimit() * 3 / 4; first > 0; first-- {
		room -= c.Tokens(r.outside[first-1])
		if room < 0 {
			break
		}
	}
	c.Drop(r.outside[:first])
	c.Past = slices.Concat(r.outside[first:], c.Past)
	if inv.agent.Memory.Type == MemoryNone {
		c.Summary = inv.conversation.Context().Summary
	}
	r.checkpoint = thread.Record{Time: time.Now().UnixMilli(), Checkpoint: c.Checkpoint()}
}

// records returns what to store once the model has taken the request.
func (r *recall) records() []thread.Record {
	if r.checkpoint.Checkpoint == nil {
		return r.omissions
	}
	return append(r.omissions, r.checkpoint)
}

// leftOut returns the notices that name what the latest attempt was not sent.
func (inv *invocation) leftOut(r *recall) []string {
	why := "there was no room in its context"
	switch memory := inv.agent.Memory; {
	case memory.Type == MemoryNone && inv.parent == nil:
		why = "memory.type is none"
	case memory.Window > 0 && (len(r.outside) > 0 || memory.Type == MemorySummary):
		why = fmt.Sprintf("memory.window is %d", memory.Window)
	}
	return slices.Concat(inv.run.state.Notices, r.sent.Notices(r.outside, why), r.notices)
}

// cutWindow returns the window to which a local server has cut a request, judging
// by its count of the tokens, or zero if nothing shows a cut.
func (r *recall) cutWindow(estimate int, usage *llm.Usage) int {
	const smallest, slack = 1024, 8
	if !r.model.Local || usage == nil || estimate < usage.InputTokens*5/4 {
		return 0
	}
	// Estimates can be twice too high, so the count must also point to a window: one
	// that the request exceeds, or a usual size that the count stands at.
	counted, known := usage.InputTokens, r.model.ContextWindow
	usual := 1 << bits.Len(uint(max(counted-slack-1, 0)))
	switch {
	case known > 0 && estimate > known && counted <= known && counted >= known/4:
		return known
	case usual >= smallest && usual-counted <= slack:
		return usual
	}
	return 0
}
