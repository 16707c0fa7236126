package wire

import (
	"crypto/sha256"
	"math/big"

	"github.com/freshet-run/freshet/llm"
)

// callIDs chooses the ids under which a request's calls are sent.
type callIDs struct {
	draft *Draft
	rules Rules
	// renamed maps the thread's ids of the latest turn's calls to those sent.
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

// choose prefers the id that this model gave a call, then the thread's id, and
// then one that every provider takes.
func (c *callIDs) choose(turn *llm.Message, part *llm.Part) string {
	id, own := part.Call.ID, c.draft.Wrote(turn)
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

// isTaken reports whether another call has an id, among those that must differ
// from the calls of this turn.
func (c *callIDs) isTaken(id string, turn *llm.Message) bool {
	if c.taken == nil {
		c.taken = map[string]bool{}
		messages := c.draft.Messages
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
// depend on id alone, so that prompt caches stay warm.
func portableID(id string) string {
	sum := sha256.Sum256([]byte(id))
	digits := new(big.Int).SetBytes(sum[:]).Text(62)
	return digits[len(digits)-9:]
}
