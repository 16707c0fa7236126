package archive

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
)

// document has the fields of a checkpoint as the SDK stores it in Kodo and
// Redis, of a row of its PostgreSQL table, and of that row's state alone.
type document struct {
	Metadata struct {
		ThreadID  string `json:"threadId"`
		CreatedAt int64  `json:"createdAt"`
	} `json:"metadata"`
	ThreadID  string `json:"thread_id"`
	CreatedAt int64  `json:"created_at"`
	State     struct {
		Messages []message `json:"messages"`
	} `json:"state"`
	Messages []message `json:"messages"`
}

type message struct {
	Role       agui.Role       `json:"role"`
	Content    jsontext.Value  `json:"content"`
	ToolCalls  []agui.ToolCall `json:"tool_calls"`
	ToolCallID string          `json:"tool_call_id"`
}

// fromCheckpoint makes a checkpoint of the Qiniu AI SDK, which holds OpenAI chat messages,
// into a thread of one run that brought them all. System messages are left out, since
// instructions belong to an agent.
func fromCheckpoint(data []byte) (*export, error) {
	var doc document
	if err := jsonx.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("this is neither a Freshet export nor a Qiniu checkpoint: %w", jsonx.Explain("it", data, err))
	}
	var held []agui.Message
	for i, m := range append(doc.State.Messages, doc.Messages...) {
		content, err := readContent(m.Content)
		if err != nil && m.Role == agui.RoleTool { // a result that is a list of its own
			content, err = &agui.Content{Text: string(m.Content)}, nil
		}
		if err != nil {
			return nil, fmt.Errorf("message %d of the checkpoint: %w", i, err)
		}
		held = append(held, agui.Message{ID: "imported-" + strconv.Itoa(i), Role: m.Role, Content: content, ToolCalls: m.ToolCalls, ToolCallID: m.ToolCallID})
	}
	if held == nil {
		return nil, errors.New("this is neither a Freshet export nor a Qiniu checkpoint: it has no state.messages")
	}
	if err := (&agui.Input{Messages: held}).Validate(); err != nil {
		return nil, fmt.Errorf("the checkpoint's %w", err)
	}
	messages, err := transcript.FromAGUI(held)
	if err != nil {
		return nil, fmt.Errorf("the checkpoint's %w", err)
	}
	if len(messages) == 0 {
		return nil, errors.New("the checkpoint has only system messages")
	}
	at := cmp.Or(doc.Metadata.CreatedAt, doc.CreatedAt, time.Now().UnixMilli())
	return &export{ID: cmp.Or(doc.Metadata.ThreadID, doc.ThreadID), Records: []journal.Record{
		{Time: at, Start: &journal.Start{RunID: rand.Text(), Agent: "import"}},
		{Time: at, Input: messages},
		{Time: at, End: &journal.End{Reason: journal.EndStop}},
	}}, nil
}

func readContent(value jsontext.Value) (*agui.Content, error) {
	content := &agui.Content{}
	if value.Kind() != '[' {
		if len(value) > 0 && jsonx.Unmarshal(value, &content.Text) != nil {
			content.Text = string(value) // a tool's result, stored as an object
		}
		return content, nil
	}
	var parts []struct {
		Type     string `json:"type"`
		Text     string `json:"text"`
		ImageURL struct {
			URL string `json:"url"`
		} `json:"image_url"`
	}
	if err := jsonx.Unmarshal(value, &parts); err != nil {
		return nil, fmt.Errorf("in its content, %w", jsonx.Explain("the list", value, err))
	}
	for _, part := range parts {
		switch part.Type {
		case "text":
			content.Parts = append(content.Parts, agui.Part{Type: "text", Text: &part.Text})
		case "image_url":
			content.Parts = append(content.Parts, agui.Part{Type: "image", Source: &agui.Source{Type: "url", Value: part.ImageURL.URL}})
		default:
			return nil, fmt.Errorf("a part of type %q cannot be imported", part.Type)
		}
	}
	return content, nil
}
