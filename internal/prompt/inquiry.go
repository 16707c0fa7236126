package prompt

import (
	"cmp"
	"errors"
	"slices"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/textcut"
	"github.com/freshet-run/freshet/llm"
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

const trialNotice = "the provider refused the whole conversation and took less of it, so less was sent in this run. " +
	"The cause is not known; if it is the length, set the model's contextWindow"

// An inquiry finds out by experiment what a provider objects to in a step's request.
// Providers word their refusals in countless ways, and most of those have nothing
// to do with the conversation. So nothing is left out unless the provider takes a
// small request at the same time as it refuses the real one.
type inquiry struct {
	controlled bool // the small request has been sent
	blameless  bool // it failed too, so the conversation is not the cause
	repeated   bool // since then, the whole request has been sent again
	rounds     int  // of trying parts alone: first the new ones, then older ones
	trials     int  // of sending less history
}

// Exceeds reports whether the latest request is larger than a whole limit on tokens per
// minute. A limit that the model has let an earlier request exceed does not count.
func (b *Builder) Exceeds(tokenLimit int) bool {
	return tokenLimit > 0 && b.estimate > tokenLimit && (b.measured == nil || b.measured.Usage.InputTokens <= tokenLimit)
}

// MayHaveCaused reports whether the conversation may be the cause of a failure that has
// outlasted its retries. What looks like an outage or a rate limit is doubted only if the
// user's previous message got no answer either, or got one only with less history.
func (b *Builder) MayHaveCaused(failure *llm.Error) bool {
	past := slices.Concat(b.context.Past...)
	failedBefore := len(past) > 0 && past[len(past)-1].Role != llm.Assistant || b.measured != nil && slices.Contains(b.measured.Notices, trialNotice)
	return failure.Refused || failure.Unexplained || failure.Retryable && failure.Status != 0 && failure.TokenLimit == 0 && failedBefore
}

// Shrink makes the next request shorter after an overflow, and reports whether it could.
func (b *Builder) Shrink() bool {
	b.ceiling = b.smallerRoom()
	b.overflows++
	return b.ceiling > 0 && b.overflows <= maxShrinks
}

// smallerRoom returns a room for the history that is clearly less than the latest
// request took, or zero if that had no history.
func (b *Builder) smallerRoom() int { return b.sent.historyTokens() * 3 / 4 }

// OmitOffenders leaves out the parts that the provider refuses on their own, and
// reports whether there were any.
func (b *Builder) OmitOffenders(failure *llm.Error) (found bool) {
	if failure.Retryable {
		return false // a probe could fail by chance
	}
	rounds := 2
	if failure.Overflow {
		rounds = 1 // what the model has taken before is not too long on its own
	}
	for ; !found && b.inquiry.rounds < rounds; b.inquiry.rounds++ {
		for _, s := range b.suspects(failure, b.inquiry.rounds == 0) {
			if !b.mayBlameConversation() {
				return false
			}
			// A refusal counts only if it comes again after a small request has passed again.
			if b.refusalOf(s.Part) == nil || b.probe() != nil {
				continue
			}
			if refusal := b.refusalOf(s.Part); refusal != nil {
				s.Origin, s.Reason, found = b.Model.Origin, refusal.Message, true
				b.context.Omit(s.Omission)
				b.omissions = append(b.omissions, journal.Record{Omission: &s.Omission})
			}
		}
	}
	return found
}

// suspects returns the parts that are worth trying alone, either new ones or older ones.
func (b *Builder) suspects(failure *llm.Error, isNew bool) []Suspect {
	suspects := slices.DeleteFunc(b.sent.Suspects(), func(s Suspect) bool {
		switch {
		case s.New != isNew:
			return true
		case s.Attachment > 0 || failure.Refused:
			return false
		}
		// A text that may just be too long is shortened instead.
		return failure.Overflow || s.Answered || len(s.Part.Text) > smallText
	})
	return suspects[:min(len(suspects), maxSuspects)]
}

// refusalOf returns the provider's lasting objection to a part on its own, or nil.
func (b *Builder) refusalOf(part llm.Part) *llm.Error {
	refusal, ok := errors.AsType[*llm.Error](b.probe(part))
	if ok && !refusal.Retryable && (refusal.Refused || refusal.Unexplained || refusal.Overflow) {
		return refusal
	}
	return nil
}

// TryLess reports whether the step is worth another attempt, after a failure that
// may be an overflow in unknown words. It first has the request repeated, and then
// sent with less and less history. That lasts for this run only.
func (b *Builder) TryLess() bool {
	q, room := &b.inquiry, b.smallerRoom()
	switch {
	case (room > 0 || q.controlled) && !q.repeated:
		q.repeated = true
		return b.mayBlameConversation()
	case room == 0 || q.trials == maxShrinks || q.blameless:
		return false
	case q.trials == 0:
		b.notices = append(b.notices, trialNotice)
	}
	q.trials, b.TrialRoom = q.trials+1, room
	return true
}

// mayBlameConversation reports whether the provider takes a small request.
func (b *Builder) mayBlameConversation() bool {
	q := &b.inquiry
	if !q.controlled {
		q.controlled, q.blameless = true, b.probe() != nil
	}
	return !q.blameless
}

// probe sends the step's instructions and tools with the start of the user's
// message and the given parts, and returns the provider's objection, if any.
func (b *Builder) probe(parts ...llm.Part) error {
	request, asked := b.Request, "Hello."
	if messages := b.context.Request; len(messages) > 0 {
		asked = cmp.Or(textcut.End(messages[len(messages)-1].Text(), smallText/4), asked)
	}
	request.Messages = []llm.Message{{Role: llm.User, Parts: append([]llm.Part{{Text: asked}}, parts...)}}
	request.MaxOutputTokens, request.Reasoning, request.ToolChoice, request.OutputSchema = probeTokens, llm.EffortNone, "", nil
	_, err := b.Ask(&request)
	return err
}
