package anthropic

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

type message struct {
	Role    llm.Role `json:"role"`
	Content []block  `json:"content"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitzero"`
	*details
}

// details are behind a pointer to keep text blocks small, as most blocks are text.
type details struct {
	Thinking *string `json:"thinking,omitzero"`
	thought

	ID    string         `json:"id,omitzero"`
	Name  string         `json:"name,omitzero"`
	Input jsontext.Value `json:"input,omitzero"`

	ToolUseID string `json:"tool_use_id,omitzero"`
	Content   string `json:"content,omitzero"`
	IsError   bool   `json:"is_error,omitzero"`

	Source       *source        `json:"source,omitzero"`
	CacheControl jsontext.Value `json:"cache_control,omitzero"`
}

// A thought is what is kept with a reasoning part.
type thought struct {
	Signature string `json:"signature,omitzero"`
	Data      string `json:"data,omitzero"` // of redacted thinking
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitzero"`
	Data      []byte `json:"data,omitzero"`
	URL       string `json:"url,omitzero"`
	FileID    string `json:"file_id,omitzero"`
}

var rules = wire.Rules{
	TakesID:    func(id string, _ bool) bool { return wire.IsWord(id) },
	TakesMedia: func(media *llm.Media) bool { return wire.IsImage(media) || media.MIMEType == wire.PDF },
}

// newMessages joins neighbours of one role, which puts all results of a step
// in one user message, ahead of any text.
func newMessages(req *wire.FittedRequest, history []llm.Message) []message {
	messages := make([]message, 0, len(history))
	blocks := make([]block, 0, len(history)) // one array that all the messages share
	start, usesFiles := 0, false
	for i := range history {
		from := &history[i]
		role := llm.User
		if from.Role == llm.Assistant {
			role = llm.Assistant
		}
		if i == 0 || messages[len(messages)-1].Role != role {
			messages, start = append(messages, message{Role: role}), len(blocks)
		}
		end := len(from.Parts)
		for from.Role == llm.Assistant && !wire.IsTextOrCall(from.Parts[end-1]) {
			end-- // the API refuses a turn that ends in thinking, as a cut-off turn may
		}
		for j := range end {
			if b, ok := newBlock(req, from, &from.Parts[j]); ok {
				blocks = append(blocks, b)
				usesFiles = usesFiles || from.Parts[j].Media != nil && from.Parts[j].Media.FileID != ""
			}
		}
		messages[len(messages)-1].Content = blocks[start:]
	}
	if usesFiles {
		req.AddHeader("Anthropic-Beta", filesBeta)
	}
	return messages
}

func newBlock(req *wire.FittedRequest, from *llm.Message, part *llm.Part) (block, bool) {
	if from.Role == llm.Tool {
		return block{Type: "tool_result", details: &details{ToolUseID: from.CallID, Content: part.Text, IsError: from.IsError}}, true
	}
	switch part.Type {
	case llm.CallPart:
		call := part.Call
		return block{Type: "tool_use", details: &details{ID: call.ID, Name: call.Name, Input: jsontext.Value(call.Arguments)}}, true
	case llm.MediaPart:
		return newMediaBlock(part.Media), true
	case llm.ReasoningPart:
		kept, ok := wire.DecodeOpaque[thought](req, from, part)
		if kept.Data != "" {
			return block{Type: "redacted_thinking", details: &details{thought: kept}}, ok
		}
		return block{Type: "thinking", details: &details{Thinking: &part.Text, thought: kept}}, ok
	}
	return block{Type: "text", Text: part.Text}, wire.IsTextOrCall(*part)
}

func newMediaBlock(media *llm.Media) block {
	from := &source{Type: "base64", MediaType: media.MIMEType, Data: media.Data}
	if media.URL != "" {
		from = &source{Type: "url", URL: media.URL}
	} else if media.FileID != "" {
		from = &source{Type: "file", FileID: media.FileID}
	}
	if wire.IsImage(media) {
		return block{Type: "image", details: &details{Source: from}}
	}
	return block{Type: "document", details: &details{Source: from}}
}

// markForCache asks for the prompt to be cached up to the end of blocks.
func markForCache(blocks []block) {
	last := &blocks[len(blocks)-1]
	if last.details == nil {
		last.details = &details{}
	}
	last.CacheControl = jsontext.Value(`{"type":"ephemeral"}`)
}
