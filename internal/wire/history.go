package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

// Providers refuse empty messages and results, so these texts are sent instead.
const (
	noResult  = "(no output)"
	noMessage = "(empty message)"
	seeMedia  = "(see the attachment that follows)"
)

// Rules say what a wire takes in a conversation.
type Rules struct {
	// TakesID reports whether a call id may be sent as it is. own says that
	// this model made the call.
	TakesID func(id string, own bool) bool
	// RepeatsIDs says that calls in different turns may be sent with the same id.
	RepeatsIDs bool
	// TakesMedia reports whether an attachment may be sent. Its type is known
	// as far as can be told, and it is not plain text.
	TakesMedia func(media *llm.Media) bool
}

// History returns the request's messages as a wire with these rules takes them:
//
//   - every message has text, a call or an attachment;
//   - attachments are only in user messages, and only those that can be sent;
//   - calls have ids and names that are taken, and an object as arguments.
//
// Messages that need no change are shared with the request.
func (req *FittedRequest) History(rules Rules) []llm.Message {
	if !slices.ContainsFunc(req.Messages, needsFitting) {
		return req.Messages
	}
	history := make([]llm.Message, 0, len(req.Messages))
	var (
		ids      = callIDs{fitted: req, rules: rules, renamed: map[string]string{}}
		attached []llm.Part // the attachments of the latest results
	)
	for i, message := range req.Messages {
		switch {
		case !needsFitting(message):
		case message.Role == llm.Assistant:
			ids.beginTurn()
			message.Parts = req.fitTurn(&req.Messages[i], &ids)
			if !slices.ContainsFunc(message.Parts, IsTextOrCall) {
				continue
			}
		case message.Role == llm.Tool:
			message.CallID = cmp.Or(ids.renamed[message.CallID], message.CallID)
			message.Parts, attached = req.fitResult(message.Parts, rules, attached)
		default:
			message.Parts = req.fitInput(message.Parts, rules, noMessage)
		}
		history = append(history, message)
		// Few providers take attachments in results, and all take them from the user.
		if len(attached) > 0 && (i+1 == len(req.Messages) || req.Messages[i+1].Role != llm.Tool) {
			history = append(history, llm.Message{Role: llm.User, Parts: attached})
			attached = nil
		}
	}
	return history
}

// needsFitting reports whether a message is more than one text from a user or a model.
func needsFitting(message llm.Message) bool {
	return message.Role == llm.Tool || !isJustText(message.Parts)
}

func isJustText(parts []llm.Part) bool {
	return len(parts) == 1 && parts[0].Type == llm.TextPart && !Blank(parts[0].Text)
}

// Blank reports whether text is empty as providers judge it.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// IsTextOrCall reports whether a part is a call, or text that is not blank.
func IsTextOrCall(part llm.Part) bool {
	return part.Type == llm.CallPart || part.Type == llm.TextPart && !Blank(part.Text)
}

// fitInput keeps the text and the usable attachments of a user or a tool.
func (req *FittedRequest) fitInput(parts []llm.Part, rules Rules, ifEmpty string) []llm.Part {
	var kept []llm.Part
	for _, part := range parts {
		if part.Type == llm.TextPart && !Blank(part.Text) {
			kept = append(kept, part)
		} else if part.Type == llm.MediaPart && part.Media != nil {
			kept = append(kept, req.fitMedia(*part.Media, rules))
		}
	}
	if kept == nil {
		return []llm.Part{{Text: ifEmpty}}
	}
	return kept
}

// fitResult returns a result as one text, and adds its attachments to a list.
func (req *FittedRequest) fitResult(parts []llm.Part, rules Rules, attached []llm.Part) (result, allAttached []llm.Part) {
	if isJustText(parts) {
		return parts, attached
	}
	var texts []string
	for _, part := range req.fitInput(parts, rules, noResult) {
		if part.Type == llm.MediaPart {
			attached = append(attached, part)
		} else {
			texts = append(texts, part.Text)
		}
	}
	return []llm.Part{{Text: cmp.Or(strings.Join(texts, "\n"), seeMedia)}}, attached
}

func (req *FittedRequest) fitTurn(message *llm.Message, ids *callIDs) []llm.Part {
	parts := make([]llm.Part, 0, len(message.Parts))
	for _, part := range message.Parts {
		switch part.Type {
		case llm.MediaPart:
			req.Notice("an attachment in an assistant message was left out: only users and tools can attach files")
			continue
		case llm.CallPart:
			call := *part.Call
			call.ID = ids.choose(message, &part)
			if !HasTool(req.Tools, call.Name) {
				call.Name = portableName(call.Name)
			}
			arguments, _ := call.Object() // if they were malformed, the call's result has said so
			call.Arguments = string(arguments)
			part.Call = &call
		}
		parts = append(parts, part)
	}
	return parts
}

// portableName returns a tool's name in the form that every provider takes.
func portableName(name string) string {
	name = strings.Map(func(r rune) rune {
		if isWordRune(r) {
			return r
		}
		return '_'
	}, name)
	if name == "" || name[0] <= '9' { // a digit or a hyphen
		name = "_" + name
	}
	return name[:min(len(name), 64)]
}

func isWordRune(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' || r == '-'
}

// IsWord reports whether text has only ASCII letters, digits, "_" and "-".
func IsWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !isWordRune(r) })
}
