package prompt

import (
	"cmp"
	"math/bits"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
)

// setBudget works out how many estimated tokens a request may have. measured is the
// latest turn whose request a provider counted, and may be nil.
func (b *Builder) setBudget(measured *journal.Turn) {
	if measured != nil && measured.Message.Origin != b.Model.Origin {
		measured = nil
	}
	b.measured = measured
	if b.ServerWindow > 0 {
		b.window = min(b.ServerWindow, cmp.Or(b.window, b.ServerWindow))
	}
	if b.window == 0 && measured != nil {
		b.window, b.learntWindow = measured.Window, measured.Window
	}

	b.budget = cmp.Or(b.Memory.Limit, UnknownLimit)
	if b.window > 0 {
		forOutput := min(max(b.Request.MaxOutputTokens, b.window/8), b.window/2)
		b.budget = min(cmp.Or(b.Memory.Limit, DefaultLimit), b.window-forOutput)
	}
	if measured != nil && b.context.ChargeDocuments(measured) == 0 {
		b.budget = inEstimatedTokens(b.budget, measured)
	}
}

// inEstimatedTokens converts a limit to Freshet's own estimated tokens, by what the
// provider counted for the estimate of an earlier turn.
func inEstimatedTokens(limit int, turn *journal.Turn) int {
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

// cutWindow returns the window to which a local server has cut the latest request, judging
// by its count of the tokens, or zero if nothing shows a cut. An estimate can be twice too
// high, so only a wide gap or a count that has stopped growing makes a cut certain.
func (b *Builder) cutWindow(usage *llm.Usage) (window int, certain bool) {
	const smallest, slack, telling = 2048, 4, 200
	if !b.Model.Local || usage == nil {
		return 0, false
	}
	counted, expected, stuck := usage.InputTokens, b.estimate, false
	if last := b.measured; last != nil {
		stuck = counted-last.Usage.InputTokens <= slack && b.estimate > last.Estimate
		if last.Estimate >= telling && last.Usage.InputTokens < last.Estimate && last.Window == 0 && !stuck {
			expected = b.estimate * last.Usage.InputTokens / last.Estimate
		}
	}
	// The count must also point to a window: a usual size that it stands at, or a known
	// one that the request exceeds.
	usual := 1 << bits.Len(uint(max(counted-slack-1, 0)))
	switch {
	case expected < counted*21/20:
	case usual >= smallest && usual-counted <= slack:
		return usual, stuck || b.estimate > 3*counted
	case b.window > 0 && expected > b.window && counted <= b.window && counted >= b.window/4:
		return b.window, false
	}
	return 0, false
}
