package prompt

import (
	"slices"

	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
)

// omitted is a part that was taken out of a context because the model refuses it.
type omitted struct {
	journal.Omission
	what string
}

// ReadTextFiles puts the text of each attached text file in its place, so that it
// is measured and shortened like any other text.
func (c *Context) ReadTextFiles() {
	for _, group := range c.groups() {
		for i := range group {
			m := &group[i]
			for j, part := range m.Parts {
				if part.Type != llm.MediaPart {
					continue
				}
				// A file with characters that cannot be read is left to the wire, which gives a notice.
				if text, ok := attachment.Text(part.Media); ok && attachment.Check(part.Media) == nil {
					m.Parts = slices.Clone(m.Parts)
					m.Parts[j] = llm.Part{Text: text}
					c.files[m.ID] = append(c.files[m.ID], attachment.Describe(part.Media))
				}
			}
		}
	}
}

// Omit puts a note in the place of a part that the model refuses. The text of the
// messages that are being answered always stays.
func (c *Context) Omit(omission journal.Omission) {
	if omission.Attachment == 0 && c.isBeingAnswered(omission.MessageID) {
		return
	}
	for _, group := range c.groups() {
		i := slices.IndexFunc(group, func(m llm.Message) bool { return m.ID == omission.MessageID })
		if i < 0 {
			continue
		}
		parts, what := slices.Clone(group[i].Parts), ""
		for j, part := range parts {
			switch {
			case omission.Attachment == 0 && part.Type == llm.TextPart:
				what, parts[j] = c.describe(group[i]), llm.Part{Text: refusedText[group[i].Role]}
			case omission.Attachment == j+1 && part.Type == llm.MediaPart:
				what = attachment.Describe(part.Media)
				parts[j] = llm.Part{Text: "[Left out because the provider refused it: " + what + ".]"}
			}
		}
		if what != "" {
			group[i].Parts, c.omitted = parts, append(c.omitted, omitted{omission, what})
		}
	}
}

var refusedText = map[llm.Role]string{
	llm.User:      "[A message was left out, because the provider refused it.]",
	llm.Assistant: "[An answer was left out, because the provider refused it.]",
	llm.Tool:      "[The call was made, but its result was left out, because the provider refused it.]",
}

// A Suspect is a part of a context that may be why a provider refused it.
type Suspect struct {
	journal.Omission // without its Origin and Reason
	Part             llm.Part
	// New says that the model has taken no turn since the part was added. Answered says
	// that it took one right after, or wrote the part itself.
	New, Answered bool
}

// Suspects returns, newest first, each attachment that the model is sent and the text of
// each message, except those that are being answered.
func (c *Context) Suspects() (suspects []Suspect) {
	isNew, answered := true, false
	for _, m := range slices.Backward(slices.Concat(c.groups()...)) {
		if m.Role == llm.Assistant {
			isNew, answered = false, true
		}
		m = c.shown(m)
		if text := m.Text(); text != "" && !c.isBeingAnswered(m.ID) && !c.omitsText(m.ID) {
			suspects = append(suspects, Suspect{journal.Omission{MessageID: m.ID}, llm.Part{Text: text}, isNew, answered})
		}
		for i, part := range m.Parts {
			if part.Type == llm.MediaPart {
				suspects = append(suspects, Suspect{journal.Omission{MessageID: m.ID, Attachment: i + 1}, part, isNew, answered})
			}
		}
		answered = answered && m.Role != llm.User
	}
	return suspects
}

func (c *Context) isBeingAnswered(messageID string) bool {
	return slices.ContainsFunc(c.Request, func(m llm.Message) bool { return m.ID == messageID })
}

func (c *Context) omitsText(messageID string) bool {
	return slices.ContainsFunc(c.omitted, func(o omitted) bool { return o.MessageID == messageID && o.Attachment == 0 })
}
