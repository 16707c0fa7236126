package prompt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/textcut"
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

	limits  map[string]int // by message id
	dropped int            // how many messages are no longer there
	// uncounted says that dropped lacks those that format 1 left out.
	uncounted bool
	omitted   []omitted
	files     map[string][]string // the names of the text files in each message, by its id
	tools     map[string]string   // the tool of each call, by its id, once a notice has needed one
	surcharge map[*llm.Media]int  // tokens that a document is known to take beyond the estimate
}

// contextOf returns what the last checkpoint keeps and all that came after it.
func contextOf(conversation *journal.Conversation) *Context {
	context := &Context{limits: map[string]int{}, files: map[string][]string{}}
	checkpoint, messages, request := conversation.Kept()
	if checkpoint != nil {
		maps.Copy(context.limits, checkpoint.Limits)
		context.Summary, context.dropped, context.uncounted = checkpoint.Summary, *cmp.Or(checkpoint.Dropped, new(0)), checkpoint.Dropped == nil
	}
	steps := request
	for steps < len(messages) && messages[steps].Role == llm.User {
		steps++
	}
	context.Past, context.Request, context.Steps = groups(messages[:request], llm.User), messages[request:steps], groups(messages[steps:], llm.Assistant)
	return context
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

// Clone returns a copy that can be compacted without changing c.
func (c *Context) Clone() *Context {
	clone := *c
	clone.limits = maps.Clone(c.limits)
	return &clone
}

// groups returns all of the context's messages, in order.
func (c *Context) groups() [][]llm.Message {
	return slices.Concat(c.Past, [][]llm.Message{c.Request}, c.Steps)
}

// Drop counts messages that the caller has taken out of the context for good.
func (c *Context) Drop(groups [][]llm.Message) {
	for _, group := range groups {
		c.dropped += len(group)
	}
}

// Messages returns the context as a request that every provider accepts: see
// [llm.Request.Messages].
func (c *Context) Messages() []llm.Message {
	all := slices.Concat(c.groups()...)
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
func (c *Context) Checkpoint() *journal.Checkpoint {
	checkpoint := &journal.Checkpoint{Summary: c.Summary, Limits: map[string]int{}}
	if !c.uncounted {
		checkpoint.Dropped = new(c.dropped)
	}
	for _, group := range c.groups() {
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
		case part.Type == llm.TextPart && m.Role == llm.Tool:
			m.Parts[i].Text = textcut.End(part.Text, limit)
		case part.Type == llm.TextPart:
			m.Parts[i].Text = textcut.Middle(part.Text, limit)
		case part.Type == llm.MediaPart && 4*c.mediaTokens(part.Media) > limit:
			m.Parts[i] = llm.Part{Text: "[Left out to make room: " + attachment.Describe(part.Media) + ".]"}
		case part.Type == llm.CallPart && len(part.Call.Arguments) > max(limit, len(cutArguments)):
			m.Parts[i].Call = &llm.ToolCall{ID: part.Call.ID, Name: part.Call.Name, Arguments: cutArguments}
		}
	}
	return m
}

const cutArguments = `{"note":"too long to repeat here"}`
