package prompt

import (
	"errors"
	"fmt"
	"strings"

	"github.com/freshet-run/freshet/internal/textcut"
	"github.com/freshet-run/freshet/llm"
)

const (
	summaryPrompt = "You keep the memory of a long conversation between a user and an assistant. " +
		"Write a summary of what you are given, folding in the earlier summary if there is one. " +
		"Keep the facts, names, numbers, ids, decisions and open tasks that may matter later, and what tools found or did. " +
		"Write plain prose of at most %d words, in the conversation's language. Do not answer or continue the conversation."

	// maxSummaryCalls bounds the work when a thread arrives with far more
	// history than fits.
	maxSummaryCalls = 16
	// summaryResultBytes is how much of each tool result a summary reads.
	summaryResultBytes = 4 << 10
)

// summarise folds messages into a summary of about room tokens, reading them
// in pieces that fit the budget. A failure that may pass is returned as the
// attempt's own. One that would recur on every turn costs the summary instead.
func (b *Builder) summarise(summary string, messages []llm.Message, room int) (string, error) {
	pieces := SplitText(describe(messages), max((b.budget/2)>>b.overflows, 100))
	if len(pieces) > maxSummaryCalls {
		pieces = pieces[len(pieces)-maxSummaryCalls:]
		b.notices = append(b.notices, "the oldest part of the history was too long to summarise, and was left out")
	}
	for _, piece := range pieces {
		if summary != "" {
			piece = "Earlier summary:\n" + summary + "\n\nWhat followed:\n" + piece
		}
		request := &llm.Request{System: fmt.Sprintf(summaryPrompt, min(max(room/2, 20), 1000)), Messages: []llm.Message{llm.Text(llm.User, piece)}}
		response, err := b.Ask(request)
		if failure, ok := errors.AsType[*llm.Error](err); err != nil && (!ok || !failure.Refused) {
			return "", err
		}
		text := strings.TrimSpace(llm.Message{Parts: response.Parts}.Text())
		if err != nil || text == "" || response.Finish == llm.FinishContentFilter {
			b.notices = append(b.notices, "the model would not summarise a part of the history, which was left out")
			continue
		}
		fitted := Context{Summary: text}
		fitted.FitSummary(room)
		summary = fitted.Summary
	}
	return summary, nil
}

// describe writes messages as prose. Nothing in it looks like a call, since
// models that read such notes start to write them in place of real calls.
func describe(messages []llm.Message) string {
	var text strings.Builder
	for _, m := range messages {
		switch said := m.Text(); {
		case m.Role == llm.Tool:
			fmt.Fprintf(&text, "The tool answered: %s\n\n", textcut.End(said, summaryResultBytes))
		case said != "":
			fmt.Fprintf(&text, "The %s said: %s\n\n", m.Role, said)
		}
		for _, call := range m.Calls() {
			fmt.Fprintf(&text, "The assistant used the tool %s on %s\n\n", call.Name, textcut.End(call.Arguments, summaryResultBytes))
		}
	}
	return text.String()
}
