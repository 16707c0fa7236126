package wire

import (
	"crypto/sha256"
	"math/big"

	"github.com/freshet-run/freshet/llm"
)

// callIDs chooses the ids under which a request's calls are sent.
type callIDs struct {
	fitted *FittedRequest
	rules  Rules
	// renamed maps the ids of the latest turn's calls to the ids that are sent instead.
	renamed map[string]string
	// taken holds the ids that a call cannot be given. It is nil until needed.
	taken map[string]bool
}

func (c *callIDs) beginTurn() {
	clear(c.renamed)
	if c.rules.RepeatsIDs {
		c.taken = nil
	}
}

// choose returns the id to send for a call. It prefers the id that this model gave
// the call, then the id in the thread, and then one that every provider accepts.
func (c *callIDs) choose(turn *llm.Message, part *llm.Part) string {
	id, own := part.Call.ID, c.fitted.Wrote(turn)
	switch {
	case own && part.ProviderID != "" && c.rules.TakesID(part.ProviderID, own) && !c.isTaken(part.ProviderID, turn):
		id = part.ProviderID
		c.taken[id] = true
	case id == "" || !c.rules.TakesID(id, own):
		id = portableID(id)
	default:
		return id
	}
	c.renamed[part.Call.ID] = id
	return id
}

// isTaken reports whether another call already has this id. If the wire lets ids
// repeat between turns, only the calls of this turn count.
func (c *callIDs) isTaken(id string, turn *llm.Message) bool {
	if c.taken == nil {
		c.taken = map[string]bool{}
		messages := c.fitted.Messages
		if c.rules.RepeatsIDs {
			messages = []llm.Message{*turn}
		}
		for i := range messages {
			for _, call := range messages[i].Calls() {
				c.taken[call.ID] = true
			}
		}
	}
	return c.taken[id]
}

// portableID returns nine letters and digits, which every provider takes. They
// depend on id alone, so that the provider's prompt cache still matches.
func portableID(id string) string {
	sum := sha256.Sum256([]byte(id))
	digits := new(big.Int).SetBytes(sum[:]).Text(62)
	return digits[len(digits)-9:]
}
