package prompt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/internal/textcut"
	"github.com/freshet-run/freshet/llm"
)

// maxNamed is how many shortened parts a notice names before it counts the rest.
const maxNamed = 8

// Notices names all that the context keeps from the model. outside are the turns
// that the caller has set aside, and why is the reason for which old messages go.
func (c *Context) Notices(outside [][]llm.Message, why string) (notices []string) {
	gone := c.dropped
	for _, turn := range outside {
		gone += len(turn)
	}
	oldest := fmt.Sprintf("the %d oldest messages", gone)
	switch {
	case c.uncounted:
		oldest = "the oldest messages"
	case gone == 1:
		oldest = "the oldest message"
	}
	switch {
	case gone == 0 && !c.uncounted:
	case c.Summary != "":
		notices = append(notices, fmt.Sprintf("the model was sent a summary, and %s were left out: %s", oldest, why))
	default:
		notices = append(notices, fmt.Sprintf("the model was not sent %s of the conversation: %s", oldest, why))
	}

	var shortened, removed, cut []string
	for _, group := range c.groups() {
		for _, m := range group {
			if m.Role == llm.Tool && len(m.Parts) > 0 && textcut.WasCut(m.Parts[0].Text) {
				cut = append(cut, c.describe(m))
			}
			for _, o := range c.omitted {
				if o.MessageID == m.ID {
					notices = append(notices, o.what+" was left out, because the provider refused it"+redact.CauseMark+o.Reason)
				}
			}
			if _, limited := c.limits[m.ID]; !limited {
				continue
			}
			for i, shown := range c.shown(m).Parts {
				switch part := m.Parts[i]; {
				case part.Type != shown.Type:
					removed = append(removed, attachment.Describe(part.Media))
				case part.Call != shown.Call:
					shortened = append(shortened, "the arguments of "+part.Call.Name)
				case part.Text != shown.Text:
					shortened = append(shortened, c.describe(m))
				}
			}
		}
	}
	notices = appendList(notices, "left out to make room in the model's context: ", removed)
	notices = appendList(notices, "shortened to make room in the model's context: ", shortened)
	return appendList(notices, "cut to its tool's maxResultBytes: ", cut)
}

// appendList adds a notice that names each of the things once, if there are any.
func appendList(notices []string, intro string, things []string) []string {
	slices.Sort(things)
	things = slices.Compact(things)
	switch {
	case len(things) == 0:
		return notices
	case len(things) > maxNamed:
		things = append(things[:maxNamed], fmt.Sprintf("and %d more", len(things)-maxNamed))
	}
	return append(notices, intro+strings.Join(things, ", "))
}

// describe names a message without quoting it, since notices are shown to
// callers from whom a tool's data may be hidden.
func (c *Context) describe(m llm.Message) string {
	switch files := c.files[m.ID]; {
	case m.Role == llm.Assistant:
		return "an earlier answer"
	case m.Role == llm.Tool:
		return "a result of " + c.toolOf(m.CallID)
	case len(files) > 0:
		return "an earlier message with " + strings.Join(files, " and ")
	}
	return "an earlier message of the user's"
}

// toolOf returns the name of the tool that a call went to.
func (c *Context) toolOf(callID string) string {
	if c.tools == nil {
		c.tools = map[string]string{}
		for _, m := range slices.Concat(c.groups()...) {
			for _, call := range m.Calls() {
				c.tools[call.ID] = call.Name
			}
		}
	}
	return cmp.Or(c.tools[callID], "a tool")
}
