package agui

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// A Role says what kind of message a [Message] is.
type Role string

// The roles.
const (
	RoleSystem    Role = "system"
	RoleDeveloper Role = "developer"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
	RoleReasoning Role = "reasoning"
	RoleActivity  Role = "activity"
)

// A Message is one item of a conversation, as a client holds it.
type Message struct {
	ID            string         `json:"id"`
	Role          Role           `json:"role"`
	SubagentRunID string         `json:"subagentRunId,omitzero"`
	Content       *Content       `json:"content,omitzero"`
	ToolCalls     []ToolCall     `json:"toolCalls,omitempty"`
	ToolCallID    string         `json:"toolCallId,omitzero"`
	Error         string         `json:"error,omitzero"`
	Metadata      jsontext.Value `json:"metadata,omitzero"`
}

// A ToolCall is a call within an assistant message.
type ToolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"` // always "function"
	Function Function `json:"function"`
}

// A Function is what a [ToolCall] calls.
type Function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Content is what a message says: text, a list of parts or, in an activity
// message, an object. One field is set.
type Content struct {
	Text   string
	Parts  []Part
	Object jsontext.Value
}

// A Part is text or media within a message.
type Part struct {
	Type     string         `json:"type"` // text, image, audio, video or document
	Text     *string        `json:"text,omitzero"`
	Source   *Source        `json:"source,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`

	// Before 1.0, media was a part of type "binary" with these fields.
	MIMEType string `json:"mimeType,omitzero"`
	Data     string `json:"data,omitzero"`
	URL      string `json:"url,omitzero"`
	ID       string `json:"id,omitzero"`
	Filename string `json:"filename,omitzero"`
}

// A Source says where the bytes of a media [Part] are.
type Source struct {
	Type     string `json:"type"` // data (in base64), url or file
	Value    string `json:"value"`
	MIMEType string `json:"mimeType,omitzero"`
}

// String returns the content's text. It is empty for nil.
func (c *Content) String() string {
	if c == nil {
		return ""
	}
	if c.Parts == nil {
		return c.Text
	}
	var text strings.Builder
	for _, part := range c.Parts {
		if part.Text != nil {
			text.WriteString(*part.Text)
		}
	}
	return text.String()
}

// MarshalJSONTo writes whichever field is set.
func (c *Content) MarshalJSONTo(enc *jsontext.Encoder) error {
	switch {
	case c.Parts != nil:
		return json.MarshalEncode(enc, c.Parts)
	case c.Object != nil:
		return enc.WriteValue(c.Object)
	}
	return enc.WriteToken(jsontext.String(c.Text))
}

// UnmarshalJSONFrom reads a string, a list of parts or an object.
func (c *Content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '[':
		return json.UnmarshalDecode(dec, &c.Parts)
	case '{':
		return json.UnmarshalDecode(dec, &c.Object)
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != '"' {
		return errors.New("content must be a string or a list of parts")
	}
	c.Text = token.String()
	return nil
}

// MarshalJSON is [Content.MarshalJSONTo] for encoding/json.
func (c *Content) MarshalJSON() ([]byte, error) { return jsonx.Marshal(c) }

// UnmarshalJSON is [Content.UnmarshalJSONFrom] for encoding/json.
func (c *Content) UnmarshalJSON(data []byte) error { return jsonx.Unmarshal(data, c) }
