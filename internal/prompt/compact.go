package prompt

import (
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/freshet-run/freshet/llm"
)

// oldResultBytes is what is left of a result that the model has already used.
const oldResultBytes = 256

// Compact makes Past and Steps fit in room tokens, and returns the messages
// that it dropped and how many it shortened. Request is never touched.
//
// It frees about half the room, so that the start of the context stays the
// same, and cached by the provider, for many turns to come. Large groups are
// shortened first, then old results, and only then do the oldest groups go. The
// last step, which the model has yet to read, gets all that is left.
func (c *Context) Compact(room int) (dropped []llm.Message, shortened int) {
	var last []llm.Message
	older := slices.Concat(c.Past, c.Steps)
	if len(c.Steps) > 0 {
		older, last = older[:len(older)-1], c.Steps[len(c.Steps)-1]
	}
	lastSize := c.Tokens(last)
	target := max(room/2-lastSize, room/4)

	shortened = c.shortenLargest(older, target, min(room/4, target*3/4))
	size := c.Tokens(older...)
	for _, m := range slices.Concat(older...) {
		if size > target && m.Role == llm.Tool {
			saved := c.shorten(oldResultBytes, m)
			size, shortened = size-saved, shortened+min(saved, 1)
		}
	}
	for i, group := range older {
		// Keeping the newest group matters more than a warm cache.
		if size <= target || i == len(older)-1 && size+lastSize <= room {
			break
		}
		size -= c.Tokens(group)
		dropped = append(dropped, group...)
		c.dropped += len(group)
		if len(c.Past) > 0 {
			c.Past = c.Past[1:]
		} else {
			c.Steps = c.Steps[1:]
		}
	}
	if size+lastSize > room && last != nil {
		shortened += c.fit(last, room-size, 0)
	}
	return dropped, shortened
}

// shortenLargest cuts the largest groups down to one size, so that all of them
// together take target tokens. It cuts none below least tokens, and returns how
// many messages it has shortened.
func (c *Context) shortenLargest(groups [][]llm.Message, target, least int) (shortened int) {
	sizes := make([]int, len(groups))
	for i, group := range groups {
		sizes[i] = c.Tokens(group)
	}
	tooLarge := sort.Search(target+1, func(most int) bool {
		total := 0
		for _, size := range sizes {
			total += min(size, most)
		}
		return total > target
	})
	most := max(tooLarge-1, least)
	for i, group := range groups {
		if sizes[i] > most {
			shortened += c.fit(group, most, oldResultBytes)
		}
	}
	return shortened
}

// fit gives the messages of a group the largest common limit with which they take
// at most room tokens, but at least leastBytes. It returns how many that shortens.
func (c *Context) fit(group []llm.Message, room, leastBytes int) (shortened int) {
	trial := Context{limits: map[string]int{}, surcharge: c.surcharge}
	tooLarge := sort.Search(4*max(room, 0), func(limit int) bool {
		for _, m := range group {
			trial.limits[m.ID] = limit
			if earlier, ok := c.limits[m.ID]; ok {
				trial.limits[m.ID] = min(limit, earlier)
			}
		}
		return trial.Tokens(group) > room
	})
	for _, m := range group {
		shortened += min(c.shorten(max(tooLarge-1, leastBytes), m), 1)
	}
	return shortened
}

// shorten limits m if that saves tokens, and returns how many.
func (c *Context) shorten(limit int, m llm.Message) int {
	trial := Context{limits: map[string]int{m.ID: limit}, surcharge: c.surcharge}
	saved := c.Tokens([]llm.Message{m}) - trial.Tokens([]llm.Message{m})
	if saved <= 0 {
		return 0
	}
	c.limits[m.ID] = limit
	return saved
}

// FitSummary cuts the summary to at most room tokens.
func (c *Context) FitSummary(room int) {
	if over := c.SummaryTokens() - room; over > 0 {
		c.Summary = c.Summary[:prefixWithin(c.Summary, TextTokens(c.Summary)-over)]
	}
}

// SplitText cuts text into pieces of at most about that many tokens.
func SplitText(text string, tokens int) []string {
	var pieces []string
	for text != "" {
		n := prefixWithin(text, max(tokens, 2))
		pieces, text = append(pieces, text[:n]), text[n:]
	}
	return pieces
}

// prefixWithin returns the length of the longest prefix of text that takes at
// most that many tokens.
func prefixWithin(text string, tokens int) int {
	halves := 0 // of an ASCII character
	for i, r := range text {
		halves += 2 + 3*(max(utf8.RuneLen(r), 1)-1)
		if halves > 8*tokens {
			return i
		}
	}
	return len(text)
}
