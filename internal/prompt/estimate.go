package prompt

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
)

// What an estimate allows for things other than text, in tokens.
const (
	messageTokens = 8
	callTokens    = 16
	mediaTokens   = 1500
)

// TextTokens estimates the tokens in text: four ASCII characters, or one
// Chinese character, to a token.
func TextTokens(text string) int {
	extra := continuationBytes(text)
	return (len(text) + extra/2 + 3) / 4
}

// continuationBytes counts the bytes that do not start a character. It takes
// sixteen at a time, because every request is measured whole.
func continuationBytes(text string) (n int) {
	const ones = 0x0101010101010101
	for ; len(text) >= 16; text = text[16:] {
		a, b := binary.LittleEndian.Uint64([]byte(text[:8])), binary.LittleEndian.Uint64([]byte(text[8:16]))
		marks := a>>7&^(a>>6)&ones + b>>7&^(b>>6)&ones // a one for each byte that starts with the bits 10
		n += int(marks * ones >> 56)
	}
	for i := range len(text) {
		if !utf8.RuneStart(text[i]) {
			n++
		}
	}
	return n
}

// Tokens estimates the tokens that groups of the context's messages take.
func (c *Context) Tokens(groups ...[]llm.Message) int {
	n := 0
	for _, group := range groups {
		for _, m := range group {
			n += messageTokens
			for _, part := range c.shown(m).Parts {
				switch part.Type {
				case llm.CallPart:
					n += callTokens + TextTokens(part.Call.Name) + TextTokens(part.Call.Arguments)
				case llm.MediaPart:
					n += c.mediaTokens(part.Media)
				default:
					n += TextTokens(part.Text)
				}
			}
		}
	}
	return n
}

func (c *Context) mediaTokens(media *llm.Media) int { return mediaTokens + c.surcharge[media] }

// ChargeDocuments shares the tokens by which a turn's request exceeded its estimate
// among the documents that were in it. Their size tells little of what they take,
// while images take about the same each. It returns how many tokens it has shared.
func (c *Context) ChargeDocuments(turn *journal.Turn) int {
	var documents []*llm.Media
	excess := turn.Usage.InputTokens - turn.Estimate
	for _, group := range c.groups() {
		for _, m := range group {
			if m.ID == turn.Message.ID && excess > 0 {
				c.surcharge = map[*llm.Media]int{}
				for _, document := range documents {
					c.surcharge[document] = excess / len(documents)
				}
				return c.Surcharge()
			}
			for _, part := range c.shown(m).Parts {
				if part.Type == llm.MediaPart && !strings.HasPrefix(part.Media.MIMEType, "image/") {
					documents = append(documents, part.Media)
				}
			}
		}
	}
	return 0
}

// Surcharge returns how much of the context's size comes from [Context.ChargeDocuments].
func (c *Context) Surcharge() int {
	if len(c.surcharge) == 0 {
		return 0
	}
	total := 0
	for _, m := range slices.Concat(c.groups()...) {
		for _, part := range c.shown(m).Parts {
			if part.Type == llm.MediaPart {
				total += c.surcharge[part.Media]
			}
		}
	}
	return total
}

// SummaryTokens estimates the tokens that the summary takes.
func (c *Context) SummaryTokens() int {
	if c.Summary == "" {
		return 0
	}
	return messageTokens + TextTokens(summaryIntro) + TextTokens(c.Summary)
}

func (c *Context) historyTokens() int {
	return c.SummaryTokens() + c.Tokens(c.Past...) + c.Tokens(c.Steps...)
}
