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
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// failed marks the result of a call that failed. It is metadata because the event
// TOOL_CALL_RESULT has no field for errors, and a snapshot must match the events.
var failed = jsontext.Value(`{"freshet.error":true}`)

// ReasoningID names the message that holds a model turn's reasoning.
func ReasoningID(turnID string) string { return turnID + "-reasoning" }

// FieldID names the message that holds a string field of a typed turn.
func FieldID(turnID, field string) string { return turnID + "." + field }

// FieldMetadata returns the metadata that marks a message as a string field.
func FieldMetadata(field string) jsontext.Value {
	return append(jsonx.AppendString([]byte(`{"`+agui.Field+`":`), field), '}')
}

// ToAGUI returns the messages that a client holds after seeing these streamed.
// The result is never nil.
func ToAGUI(items []journal.Item) []agui.Message {
	out := make([]agui.Message, 0, len(items))
	for _, item := range items {
		start := len(out)
		switch item.Role {
		case llm.User:
			out = append(out, agui.Message{ID: item.ID, Role: agui.RoleUser, Content: userContent(item.Message)})
		case llm.Tool:
			out = append(out, Result(item.Message))
		case llm.Assistant:
			out = appendTurn(out, item)
		}
		for i := range out[start:] {
			out[start+i].SubagentRunID = item.Invocation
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

func appendTurn(out []agui.Message, item journal.Item) []agui.Message {
	start := len(out)
	answer := agui.Message{ID: item.ID, Role: agui.RoleAssistant}
	if item.Turn != nil && item.Turn.Typed {
		out = appendFields(out, item.Turn)
	} else if text := item.Text(); text != "" {
		answer.Content = &agui.Content{Text: text}
	}
	for _, call := range item.Calls() {
		answer.ToolCalls = append(answer.ToolCalls, agui.ToolCall{ID: call.ID, Type: "function", Function: agui.Function{Name: call.Name, Arguments: call.Arguments}})
	}
	if answer.Content != nil || answer.ToolCalls != nil {
		out = append(out, answer)
	}
	if reasoning := item.Reasoning(); reasoning != "" {
		at := len(out)
		if first := slices.IndexFunc(item.Parts, func(p llm.Part) bool { return p.Text != "" || p.Call != nil }); item.Parts[first].Type == llm.ReasoningPart {
			at = start
		}
		out = slices.Insert(out, at, agui.Message{ID: ReasoningID(item.ID), Role: agui.RoleReasoning, Content: &agui.Content{Text: reasoning}})
	}
	return out
}

func appendFields(out []agui.Message, turn *journal.Turn) []agui.Message {
	var output map[string]any
	_ = jsonx.Unmarshal(turn.Output, &output) // a turn with calls has none
	for _, name := range turn.TextFields {
		text, _ := output[name].(string)
		out = append(out, agui.Message{ID: FieldID(turn.Message.ID, name), Role: agui.RoleAssistant, Content: &agui.Content{Text: text}, Metadata: FieldMetadata(name)})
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
