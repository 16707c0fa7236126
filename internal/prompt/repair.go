package prompt

import (
	"slices"
	"strconv"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
)

// repair makes any list of messages into one that meets the contract of
// [llm.Request.Messages]. The loop writes valid history, but a client's copy
// or an imported one can hold anything, and one bad turn would fail every
// later request.
func repair(messages []llm.Message) []llm.Message {
	if isPlainChat(messages) {
		return messages
	}
	out := make([]llm.Message, 0, len(messages)+1)
	results := matchResults(messages)
	callIDs := map[string]bool{}
	for i, m := range messages {
		if m.Role == llm.Tool || journal.IsEmpty(m) {
			continue
		}
		if m.Role == llm.User {
			out = append(out, m)
			continue
		}
		if len(out) == 0 {
			out = append(out, llm.Text(llm.User, "(The conversation begins.)"))
		}
		turn := len(out)
		out = append(out, m)
		for j, part := range m.Parts {
			if part.Type != llm.CallPart {
				continue
			}
			result, ok := results[callAt{i, j}]
			if !ok {
				result = llm.Text(llm.Tool, "Error: this call got no result; its outcome is unknown.")
				result.IsError = true
			}
			result.CallID = part.Call.ID
			for n := len(callIDs); result.CallID == "" || callIDs[result.CallID]; n++ {
				result.CallID = "call_" + strconv.Itoa(n)
			}
			callIDs[result.CallID] = true
			if result.CallID != part.Call.ID {
				out[turn].Parts = slices.Clone(out[turn].Parts)
				out[turn].Parts[j].Call = &llm.ToolCall{ID: result.CallID, Name: part.Call.Name, Arguments: part.Call.Arguments}
			}
			out = append(out, result)
		}
	}
	if len(out) == 0 || out[len(out)-1].Role == llm.Assistant {
		out = append(out, llm.Text(llm.User, "(Please go on.)"))
	}
	return out
}

// isPlainChat reports whether messages are only talk, of which the user has the
// first word and the last.
func isPlainChat(messages []llm.Message) bool {
	for i := range messages {
		if m := &messages[i]; m.Role == llm.Tool || len(m.Parts) != 1 || m.Parts[0].Type != llm.TextPart || journal.IsEmpty(*m) {
			return false
		}
	}
	return len(messages) > 0 && messages[0].Role == llm.User && messages[len(messages)-1].Role == llm.User
}

type callAt struct{ message, part int }

// matchResults gives each result to the latest unanswered call with its id.
func matchResults(messages []llm.Message) map[callAt]llm.Message {
	results := map[callAt]llm.Message{}
	open := map[string]callAt{}
	for i, m := range messages {
		if at, ok := open[m.CallID]; ok && m.Role == llm.Tool {
			results[at] = m
			delete(open, m.CallID)
		}
		for j, part := range m.Parts {
			if part.Type == llm.CallPart {
				open[part.Call.ID] = callAt{i, j}
			}
		}
	}
	return results
}
