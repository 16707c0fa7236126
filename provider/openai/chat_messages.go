package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

type chatMessage struct {
	Role    llm.Role          `json:"role"`
	Content content[chatPart] `json:"content"`
	*chatExtras
}

// chatExtras are behind a pointer to keep messages small, as most have none.
type chatExtras struct {
	ToolCallID       string            `json:"tool_call_id,omitzero"`
	ToolCalls        []chatCall        `json:"tool_calls,omitzero"`
	ReasoningContent *string           `json:"reasoning_content,omitzero"`
	Reasoning        string            `json:"reasoning,omitzero"`
	ReasoningDetails []reasoningDetail `json:"reasoning_details,omitzero"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content,omitzero"`
}

type chatPart struct {
	Type        string            `json:"type"`
	Text        string            `json:"text,omitzero"`
	ImageURL    map[string]string `json:"image_url,omitzero"`
	File        file              `json:"file,omitzero"`
	DocumentURL string            `json:"document_url,omitzero"`
	Thinking    []chatPart        `json:"thinking,omitzero"`
}

// chatOpaque is what the chat wire keeps with a part.
type chatOpaque struct {
	Field        string            `json:"field,omitzero"` // in which the reasoning came
	Tags         *enclosure        `json:"tags,omitzero"`  // if it came in the content
	Details      []reasoningDetail `json:"details,omitzero"`
	ExtraContent jsontext.Value    `json:"extraContent,omitzero"` // of a call; Gemini's signature
}

// thinkingChunks is the Field of reasoning that came as Mistral sends it, in
// elements of the content's list.
const thinkingChunks = "thinking"

var unsignedCall = jsontext.Value(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)

func chatRules(profile *catalog.Profile) wire.Rules {
	return wire.Rules{
		RepeatsIDs: true,
		TakesID: func(id string, own bool) bool {
			if profile.CallIDs == "nine" {
				return len(id) == 9 && wire.IsWord(id) && !strings.ContainsAny(id, "_-")
			}
			// A gateway may store a signature in its own ids, so those are kept however long.
			// It may pass other ids on to Claude, which accepts only short words.
			return own && profile.CallIDs == "" || len(id) <= 40 && wire.IsWord(id)
		},
		TakesMedia: func(media *llm.Media) bool {
			switch {
			case wire.IsImage(media):
				return media.FileID == ""
			case media.MIMEType != wire.PDF || profile.Documents == "none":
				return false
			case profile.Documents == "":
				return media.URL == ""
			}
			return media.FileID == ""
		},
	}
}

func chatMessages(req *wire.FittedRequest) []chatMessage {
	system, history := req.System, req.History(chatRules(req.Profile))
	if req.ToolsInPrompt {
		system, history = withToolsAsText(system, req.Tools), withCallsAsText(history)
	}
	if needsAlternating(history) && (req.Profile.StrictTurns || !req.Allows(wire.NonAlternating)) {
		history = alternate(history)
	}
	messages := make([]chatMessage, 0, 1+len(history))
	if !wire.Blank(system) {
		messages = append(messages, chatMessage{Role: "system", Content: content[chatPart]{text: system}})
	}
	convert := func(part llm.Part) chatPart { return newChatPart(part, req.Profile) }
	for i := range history {
		from := &history[i]
		message := chatMessage{Role: from.Role}
		switch from.Role {
		case llm.Assistant:
			message.Content, message.chatExtras = chatTurn(req, from)
		case llm.Tool:
			message.Content.text, message.chatExtras = from.Text(), &chatExtras{ToolCallID: from.CallID}
		default:
			message.Content = userContent(from.Parts, convert)
		}
		messages = append(messages, message)
	}
	return messages
}

// breaksAlternation reports whether a strict chat template refuses these roles in a row.
func breaksAlternation(before, after llm.Role) bool {
	return before == after && after != llm.Tool || before == llm.Tool && after == llm.User
}

func needsAlternating(history []llm.Message) bool {
	for i := 1; i < len(history); i++ {
		if breaksAlternation(history[i-1].Role, history[i].Role) {
			return true
		}
	}
	return false
}

// alternate returns a history in which the user and the assistant take turns,
// as Mistral and many chat templates demand.
func alternate(history []llm.Message) []llm.Message {
	strict := make([]llm.Message, 0, len(history))
	for _, message := range history {
		message.Parts = slices.Clip(message.Parts) // so that appending copies them
		switch last := len(strict) - 1; {
		case last < 0 || !breaksAlternation(strict[last].Role, message.Role):
			strict = append(strict, message)
		case strict[last].Role == llm.Tool:
			strict = append(strict, llm.Text(llm.Assistant, "(no reply)"), message)
		default:
			if message.Role == llm.Assistant {
				strict[last].Parts = append(strict[last].Parts, llm.Part{Text: "\n\n"})
			}
			if strict[last].Origin != message.Origin {
				strict[last].Origin = llm.Origin{}
			}
			strict[last].Parts = append(strict[last].Parts, message.Parts...)
		}
	}
	return strict
}

func newChatPart(part llm.Part, profile *catalog.Profile) chatPart {
	switch media := part.Media; {
	case part.Type == llm.TextPart:
		return chatPart{Type: "text", Text: part.Text}
	case wire.IsImage(media):
		return chatPart{Type: "image_url", ImageURL: map[string]string{"url": wire.Address(media)}}
	case profile.Documents == "document_url":
		return chatPart{Type: "document_url", DocumentURL: wire.Address(media)}
	case media.FileID != "":
		return chatPart{Type: "file", File: file{ID: media.FileID}}
	default:
		return chatPart{Type: "file", File: file{Name: fileName(media), Data: wire.Address(media)}}
	}
}

// chatTurn returns an assistant message's content, and what else it has, if
// anything. Reasoning goes back to its origin in the form in which it came.
func chatTurn(req *wire.FittedRequest, message *llm.Message) (content[chatPart], *chatExtras) {
	echo := req.Profile.ReasoningEcho
	if len(message.Parts) == 1 && message.Parts[0].Type == llm.TextPart && echo != "always" {
		return content[chatPart]{text: message.Parts[0].Text}, nil
	}
	extras := &chatExtras{}
	var field string
	var text strings.Builder
	for i := range message.Parts {
		part := &message.Parts[i]
		opaque, _ := wire.DecodeOpaque[chatOpaque](req, message, part)
		field = cmp.Or(field, opaque.Field)
		if echo != "never" {
			extras.ReasoningDetails = append(extras.ReasoningDetails, opaque.Details...)
		}
		switch {
		case part.Type == llm.TextPart:
			text.WriteString(part.Text)
		case opaque.Tags != nil:
			text.WriteString(opaque.Tags.Before + part.Text + opaque.Tags.After)
		case part.Type == llm.CallPart:
			call := chatCall{ID: part.Call.ID, Type: "function", ExtraContent: opaque.ExtraContent}
			call.Function.Name, call.Function.Arguments = part.Call.Name, part.Call.Arguments
			if req.Profile.SignedCalls && call.ExtraContent == nil && extras.ToolCalls == nil {
				call.ExtraContent = unsignedCall
			}
			extras.ToolCalls = append(extras.ToolCalls, call)
		}
	}
	switch {
	case echo == "never":
	case echo == "always" && !req.Wrote(message):
		extras.ReasoningContent = new("")
	case echo == "always", field == "reasoning_content":
		extras.ReasoningContent = new(message.Reasoning())
	case field == "reasoning":
		extras.Reasoning = message.Reasoning()
	}
	if field != thinkingChunks {
		return content[chatPart]{text: text.String()}, extras
	}
	chunks := []chatPart{{Type: "thinking", Thinking: []chatPart{{Type: "text", Text: message.Reasoning()}}}}
	if text.Len() > 0 {
		chunks = append(chunks, chatPart{Type: "text", Text: text.String()})
	}
	return content[chatPart]{parts: chunks}, extras
}
