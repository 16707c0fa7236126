package freshet

import (
	"cmp"
	"errors"
	"slices"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

const (
	// maxSuspects bounds the parts that are tried alone after one refusal.
	maxSuspects = 32
	// smallText is the most bytes of a text that fit every model's window, so that
	// its size cannot be why it is refused.
	smallText = 4 << 10
	// probeTokens is the output limit of a request whose answer nobody reads.
	probeTokens = 64
)

// An inquiry finds out by experiment what a provider objects to in a step's request.
// Providers word their refusals in countless ways, and most of those have nothing
// to do with the conversation. So nothing is left out unless the provider takes a
// small request at the same time as it refuses the real one.
type inquiry struct {
	controlled bool // the small request has been sent
	blameless  bool // it failed too, so the conversation is not the cause
	repeated   bool // since then, the whole request has been sent again
	rounds     int  // of trying parts alone: first the new ones, then older attachments
	trials     int  // of sending less history
}

// omitOffenders leaves out the parts that the provider refuses on their own, and
// reports whether there were any.
func (q *inquiry) omitOffenders(inv *invocation, a *attempt, failure *llm.Error) (found bool) {
	suspects := a.recall.sent.Suspects()
	tooLong := !failure.Refused && !failure.Unexplained
	for ; !found && q.rounds < 2 && (q.rounds == 0 || !tooLong); q.rounds++ {
		round := slices.DeleteFunc(slices.Clone(suspects), func(s thread.Suspect) bool {
			mayBeTooLong := s.Attachment == 0 && (tooLong || !failure.Refused && len(s.Part.Text) > smallText)
			return s.New != (q.rounds == 0) || mayBeTooLong
		})
		for _, s := range round[:min(len(round), maxSuspects)] {
			if !q.mayBlameConversation(inv, a) {
				return false
			}
			refusal, ok := errors.AsType[*llm.Error](inv.probe(a, s.Part))
			if ok && !refusal.Retryable && (refusal.Refused || refusal.Unexplained || refusal.Overflow) {
				s.Origin, s.Reason, found = a.recall.model.Origin, refusal.Message, true
				a.recall.context.Omit(s.Omission)
				a.recall.omissions = append(a.recall.omissions, thread.Record{Omission: &s.Omission})
			}
		}
	}
	return found
}

// tryLess reports whether the step is worth another attempt, after a failure that
// may be an overflow in unknown words. It first has the request repeated, and then
// sent with less and less history. That lasts for this run only.
func (q *inquiry) tryLess(inv *invocation, a *attempt) bool {
	room := a.recall.smallerRoom()
	switch {
	case room == 0 || q.trials == maxOverflows:
		return false
	case !q.mayBlameConversation(inv, a):
		return false
	case !q.repeated:
		q.repeated = true
		return true
	}
	if q.trials == 0 {
		a.recall.notices = append(a.recall.notices, "the provider refused the whole conversation and took less of it, so less was sent in this run; "+
			"if it was too long, set the model's contextWindow")
	}
	q.trials, inv.trialRoom = q.trials+1, room
	return true
}

// mayBlameConversation reports whether the provider takes a small request.
func (q *inquiry) mayBlameConversation(inv *invocation, a *attempt) bool {
	if !q.controlled {
		q.controlled, q.blameless = true, inv.probe(a) != nil
	}
	return !q.blameless
}

// probe sends the step's instructions and tools with the start of the user's
// message and the given parts, and returns the provider's objection, if any.
func (inv *invocation) probe(a *attempt, parts ...llm.Part) error {
	if err := inv.checkBudget(); err != nil {
		return err
	}
	request, _, err := inv.newRequest(a.recall.model)
	if err != nil {
		return err
	}
	asked := "Hello."
	if messages := a.recall.context.Request; len(messages) > 0 {
		asked = cmp.Or(thread.Cut(messages[len(messages)-1].Text(), smallText/4), asked)
	}
	request.Messages = []llm.Message{{Role: llm.User, Parts: append([]llm.Part{{Text: asked}}, parts...)}}
	request.MaxOutputTokens, request.Reasoning, request.ToolChoice, request.OutputSchema = probeTokens, llm.EffortNone, "", nil
	_, err = inv.askUnseen(a.model, request)
	return err
}
