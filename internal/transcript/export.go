// Package transcript translates between the messages that models and logs use
// and those that AG-UI clients hold.
package transcript

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// failed marks the result of a call that failed. It is metadata because
// TOOL_CALL_RESULT has no field for errors, and a snapshot must match it.
var failed = jsontext.Value(`{"freshet.error":true}`)

// ReasoningID names the message that holds a model turn's reasoning.
func ReasoningID(turnID string) string { return turnID + "-reasoning" }

// ToAGUI returns the messages that a client holds after seeing these streamed.
// The result is never nil.
func ToAGUI(messages []llm.Message) []agui.Message {
	out := make([]agui.Message, 0, len(messages))
	for _, m := range messages {
		switch m.Role {
		case llm.User:
			out = append(out, agui.Message{ID: m.ID, Role: agui.RoleUser, Content: userContent(m)})
		case llm.Tool:
			out = append(out, Result(m))
		case llm.Assistant:
			out = appendTurn(out, m)
		}
	}
	return out
}

// Result translates a tool message.
func Result(m llm.Message) agui.Message {
	result := agui.Message{ID: m.ID, Role: agui.RoleTool, ToolCallID: m.CallID, Content: &agui.Content{Text: m.Text()}}
	if m.IsError {
		result.Metadata = failed
	}
	return result
}

func appendTurn(out []agui.Message, m llm.Message) []agui.Message {
	start := len(out)
	answer := agui.Message{ID: m.ID, Role: agui.RoleAssistant}
	if text := m.Text(); text != "" {
		answer.Content = &agui.Content{Text: text}
	}
	for _, call := range m.Calls() {
		answer.ToolCalls = append(answer.ToolCalls, agui.ToolCall{ID: call.ID, Type: "function", Function: agui.Function{Name: call.Name, Arguments: call.Arguments}})
	}
	if answer.Content != nil || answer.ToolCalls != nil {
		out = append(out, answer)
	}
	if reasoning := m.Reasoning(); reasoning != "" {
		out = append(out, agui.Message{ID: ReasoningID(m.ID), Role: agui.RoleReasoning, Content: &agui.Content{Text: reasoning}})
		first := slices.IndexFunc(m.Parts, func(p llm.Part) bool { return p.Text != "" || p.Call != nil })
		if m.Parts[first].Type == llm.ReasoningPart {
			slices.Reverse(out[start:])
		}
	}
	return out
}

func userContent(m llm.Message) *agui.Content {
	if len(m.Parts) == 0 || len(m.Parts) == 1 && m.Parts[0].Type == llm.TextPart {
		return &agui.Content{Text: m.Text()}
	}
	parts := make([]agui.Part, len(m.Parts))
	for i, part := range m.Parts {
		if part.Type == llm.MediaPart {
			parts[i] = mediaPart(part.Media)
		} else {
			parts[i] = agui.Part{Type: "text", Text: &part.Text}
		}
	}
	return &agui.Content{Parts: parts}
}

func mediaPart(media *llm.Media) agui.Part {
	family, subtype, _ := strings.Cut(media.MIMEType, "/")
	part := agui.Part{Type: "document", Source: &agui.Source{}}
	if family == "image" || family == "audio" || family == "video" {
		part.Type = family
	}
	if subtype != "*" {
		part.Source.MIMEType = media.MIMEType
	}
	switch {
	case media.URL != "":
		part.Source.Type, part.Source.Value = "url", media.URL
	case media.FileID != "":
		part.Source.Type, part.Source.Value = "file", media.FileID
	default:
		part.Source = &agui.Source{Type: "data", Value: base64.StdEncoding.EncodeToString(media.Data), MIMEType: cmp.Or(media.MIMEType, "application/octet-stream")}
	}
	if media.Name != "" {
		part.Metadata = append(jsonx.AppendString([]byte(`{"filename":`), media.Name), '}')
	}
	return part
}
