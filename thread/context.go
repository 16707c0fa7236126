package thread

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/freshet-run/freshet/llm"
)

// A Context is what a model may still see of a thread.
type Context struct {
	Summary string // of what is no longer there

	// Past holds earlier turns, each a user message and all that answered
	// it. Request holds the messages that are being answered now, and Steps
	// the model's turns since, each with its results. A group stays or goes
	// as a whole, which is what keeps calls with their results.
	Past    [][]llm.Message
	Request []llm.Message
	Steps   [][]llm.Message

	limits map[string]int // by message id
}

// Context returns what the last checkpoint keeps and all that came after it.
func (c *Conversation) Context() Context {
	var context Context
	messages := make([]llm.Message, 0, len(c.Messages))
	request, lastRun := 0, (*Run)(nil)
	take := func(i int) {
		m, run := c.Messages[i], c.sources[i].run
		// What a provider refused once it would refuse for ever, so the likely
		// causes stay out: attachments up to then, and whatever was new in it.
		if c.refused != nil && run.Seq <= c.refused.Seq {
			if m = withoutMedia(m); run.End.Refused && c.wasPassedOver(i) {
				return
			}
			if run.End.Refused && c.isLastResult(i) {
				m.Parts = []llm.Part{{Text: "[The call was made, but its result was left out.]"}}
			}
		}
		if m.Role == llm.User && (run != lastRun || messages[len(messages)-1].Role != llm.User) {
			request = len(messages)
		}
		messages, lastRun = append(messages, m), run
	}
	after := 0
	if n := len(c.checkpoints); n > 0 {
		checkpoint := c.checkpoints[n-1]
		context.Summary, context.limits, after = checkpoint.Summary, maps.Clone(checkpoint.Limits), checkpoint.messages
		for _, id := range checkpoint.Keep {
			if i, ok := c.index[id]; ok {
				take(i)
			}
		}
	}
	for i := after; i < len(c.Messages); i++ {
		take(i)
	}

	steps := request
	for steps < len(messages) && messages[steps].Role == llm.User {
		steps++
	}
	context.Past, context.Request, context.Steps = groups(messages[:request], llm.User), messages[request:steps], groups(messages[steps:], llm.Assistant)
	return context
}

// wasPassedOver reports whether message i is a user's that nothing answered
// before a later run brought another.
func (c *Conversation) wasPassedOver(i int) bool {
	for j := i; j < len(c.Messages) && c.Messages[j].Role == llm.User; j++ {
		if c.sources[j].run != c.sources[i].run {
			return true
		}
	}
	return false
}

// isLastResult reports whether only results follow message i in its run, it
// being one.
func (c *Conversation) isLastResult(i int) bool {
	for j := i; j < len(c.Messages) && c.sources[j].run == c.sources[i].run; j++ {
		if c.Messages[j].Role != llm.Tool {
			return false
		}
	}
	return true
}

func withoutMedia(m llm.Message) llm.Message {
	if !slices.ContainsFunc(m.Parts, func(p llm.Part) bool { return p.Type == llm.MediaPart }) {
		return m
	}
	m.Parts = slices.Clone(m.Parts)
	for i, part := range m.Parts {
		if part.Type == llm.MediaPart {
			m.Parts[i] = llm.Part{Text: "[An attachment was left out.]"}
		}
	}
	return m
}

// groups cuts messages before each one with the given role.
func groups(messages []llm.Message, opener llm.Role) [][]llm.Message {
	all := make([][]llm.Message, 0, (len(messages)+1)/2)
	start := 0
	for i := 1; i <= len(messages); i++ {
		if i == len(messages) || messages[i].Role == opener {
			all, start = append(all, messages[start:i]), i
		}
	}
	return all
}

// Messages returns the context as a request that every provider accepts: see
// [llm.Request.Messages].
func (c *Context) Messages() []llm.Message {
	all := slices.Concat(slices.Concat(c.Past, [][]llm.Message{c.Request}, c.Steps)...)
	if len(c.limits) > 0 {
		for i, m := range all {
			all[i] = c.shown(m)
		}
	}
	if c.Summary != "" {
		// In the user's voice: a model imitates what it seems to have written,
		// and obeys what is in the system prompt.
		all = slices.Insert(all, 0, llm.Text(llm.User, summaryIntro+c.Summary))
	}
	return repair(all)
}

const summaryIntro = "Summary of the earlier part of this conversation:\n"

// Checkpoint returns the record that makes c the thread's context.
func (c *Context) Checkpoint() *Checkpoint {
	checkpoint := &Checkpoint{Summary: c.Summary, Limits: map[string]int{}}
	for _, group := range slices.Concat(c.Past, [][]llm.Message{c.Request}, c.Steps) {
		for _, m := range group {
			checkpoint.Keep = append(checkpoint.Keep, m.ID)
			if limit, ok := c.limits[m.ID]; ok {
				checkpoint.Limits[m.ID] = limit
			}
		}
	}
	return checkpoint
}

// shown returns m within its limit. Reasoning is never cut, since providers
// refuse it once changed.
func (c *Context) shown(m llm.Message) llm.Message {
	limit, ok := c.limits[m.ID]
	if !ok {
		return m
	}
	m.Parts = slices.Clone(m.Parts)
	for i, part := range m.Parts {
		switch {
		case part.Type == llm.TextPart:
			m.Parts[i].Text = Cut(part.Text, limit)
		case part.Type == llm.CallPart && len(part.Call.Arguments) > max(limit, len(cutArguments)):
			m.Parts[i].Call = &llm.ToolCall{ID: part.Call.ID, Name: part.Call.Name, Arguments: cutArguments}
		}
	}
	return m
}

const cutArguments = `{"note":"too long to repeat here"}`

// Cut shortens text to about limit bytes, and says so at its end.
func Cut(text string, limit int) string {
	const noteBytes = 48
	if len(text) <= max(limit, noteBytes) {
		return text
	}
	kept := prefix(text, max(limit-noteBytes, 0))
	return fmt.Sprintf("%s\n[Truncated: %d more bytes were cut.]", kept, len(text)-len(kept))
}

// prefix returns at most n bytes of text, ending between characters.
func prefix(text string, n int) string {
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return strings.Clone(text[:n])
}
