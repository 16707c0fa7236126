package transcript

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// FromAGUI returns the conversation in a client's messages. It leaves out
// system and developer messages, since only the agent gives instructions;
// reasoning, which no provider takes back without its signature; and what
// sub-agents said, which their parent never saw.
func FromAGUI(messages []agui.Message) ([]llm.Message, error) {
	out := make([]llm.Message, 0, len(messages))
	for i, m := range messages {
		if m.SubagentRunID != "" {
			continue
		}
		message := llm.Message{ID: m.ID, Role: llm.Role(m.Role)}
		switch m.Role {
		case agui.RoleUser:
			var err error
			message.Parts, err = userParts(m.Content)
			if err != nil {
				return nil, fmt.Errorf("messages[%d]: %w", i, err)
			}
		case agui.RoleAssistant:
			if text := m.Content.String(); text != "" {
				message.Parts = []llm.Part{{Text: text}}
			}
			for _, call := range m.ToolCalls {
				message.Parts = append(message.Parts, llm.Part{Type: llm.CallPart, Call: &llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}})
			}
		case agui.RoleTool:
			text := m.Content.String()
			if !strings.Contains(text, m.Error) {
				text = strings.TrimSpace("Error: " + m.Error + "\n" + text)
			}
			message.CallID, message.IsError, message.Parts = m.ToolCallID, m.Error != "", []llm.Part{{Text: text}}
		default:
			continue
		}
		out = append(out, message)
	}
	return out, nil
}

func userParts(content *agui.Content) ([]llm.Part, error) {
	if content == nil || content.Parts == nil {
		return []llm.Part{{Text: content.String()}}, nil
	}
	var parts []llm.Part
	for i, part := range content.Parts {
		switch part.Type {
		case "text":
			if part.Text == nil {
				return nil, fmt.Errorf("content[%d]: text is required", i)
			}
			parts = append(parts, llm.Part{Text: *part.Text})
		case "image", "audio", "video", "document", "binary":
			media, err := readMedia(part)
			if err != nil {
				return nil, fmt.Errorf("content[%d]: %w", i, err)
			}
			if media != nil {
				parts = append(parts, llm.Part{Type: llm.MediaPart, Media: media})
			}
		}
	}
	return parts, nil
}

// readMedia returns nil for a kind of source that it does not know.
func readMedia(part agui.Part) (*llm.Media, error) {
	source := part.Source
	if part.Type == "binary" {
		source = legacySource(part)
	}
	if source == nil || source.Value == "" {
		return nil, errors.New("source.value is required")
	}
	var metadata struct {
		Filename string `json:"filename"`
	}
	_ = jsonx.Unmarshal(part.Metadata, &metadata) // metadata may be any value
	media := &llm.Media{MIMEType: source.MIMEType, Name: cmp.Or(metadata.Filename, part.Filename)}

	encoded := source.Value
	switch header, data, _ := strings.Cut(source.Value, ";base64,"); {
	case strings.HasPrefix(header, "data:") && data != "": // what a browser's FileReader gives
		media.MIMEType, encoded = attachment.Type(media.MIMEType, header[len("data:"):]), data
		fallthrough
	case source.Type == "data":
		var err error
		media.Data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
		if err != nil {
			return nil, fmt.Errorf("source.value is not base64: %w", err)
		}
	case source.Type == "url":
		media.URL = source.Value
	case source.Type == "file":
		media.FileID = source.Value
	default:
		return nil, nil
	}
	if media.MIMEType == "" && part.Type != "document" && part.Type != "binary" {
		media.MIMEType = part.Type + "/*"
	}
	return media, nil
}

func legacySource(part agui.Part) *agui.Source {
	switch {
	case part.Data != "":
		return &agui.Source{Type: "data", Value: part.Data, MIMEType: part.MIMEType}
	case part.URL != "":
		return &agui.Source{Type: "url", Value: part.URL, MIMEType: part.MIMEType}
	}
	return &agui.Source{Type: "file", Value: part.ID, MIMEType: part.MIMEType}
}
