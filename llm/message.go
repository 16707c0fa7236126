package llm

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// A Role says who wrote a message. There is no system role: instructions
// belong to the agent and travel in [Request.System].
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// A Message is one user message, one model turn or one tool result.
// Its JSON form is part of the stored format of a thread.
type Message struct {
	ID    string `json:"id,omitzero"`
	Role  Role   `json:"role"`
	Parts []Part `json:"parts,omitempty"`

	// Origin is the model that wrote an assistant message. It is zero for
	// history that a client brought.
	Origin Origin `json:"origin,omitzero"`

	// CallID names the call that a tool message answers, and IsError says
	// that the call failed.
	CallID  string `json:"callId,omitzero"`
	IsError bool   `json:"isError,omitzero"`
}

// An Origin identifies a model.
type Origin struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
}

// String returns "provider/model".
func (o Origin) String() string { return o.Provider + "/" + o.Model }

// A PartType says what a [Part] holds.
type PartType string

// The kinds of part. Text is the zero value.
const (
	TextPart      PartType = ""
	ReasoningPart PartType = "reasoning"
	MediaPart     PartType = "media"
	CallPart      PartType = "call"
)

// A Part is one piece of a message.
type Part struct {
	Type  PartType  `json:"type,omitzero"`
	Text  string    `json:"text,omitzero"` // of a text or reasoning part
	Media *Media    `json:"media,omitzero"`
	Call  *ToolCall `json:"call,omitzero"`
	// ProviderID is the id that the provider gave a call. It is set only if that id
	// was not unique, so that the thread gave the call another.
	ProviderID string `json:"providerId,omitzero"`

	// Opaque is what the provider wants back with this part: signatures,
	// encrypted reasoning, item ids. Only the wire that wrote it reads it,
	// and only to send it to the message's origin.
	Opaque jsontext.Value `json:"opaque,omitzero"`
}

// Media is an image, a document or another file. One of Data, URL and FileID
// is set.
type Media struct {
	MIMEType string `json:"mimeType,omitzero"` // may be just a family, such as "image/*", or empty
	Name     string `json:"name,omitzero"`
	Data     []byte `json:"data,omitzero"`
	URL      string `json:"url,omitzero"`    // fetched by the provider, never by Freshet
	FileID   string `json:"fileId,omitzero"` // a file uploaded to the provider
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is the text that the model wrote, which need not be JSON.
	Arguments string `json:"arguments"`
}

// Object returns the arguments as a JSON object. No arguments are an empty
// object. Anything else that is not an object gives an empty object and false.
func (c ToolCall) Object() (args jsontext.Value, ok bool) {
	text := strings.TrimSpace(c.Arguments)
	args = jsontext.Value(text)
	if args.Kind() == '{' && args.IsValid(jsonx.Lenient) {
		return args, true
	}
	return jsontext.Value("{}"), text == "" || text == "null"
}

// Text returns a message that holds just text.
func Text(role Role, text string) Message {
	return Message{Role: role, Parts: []Part{{Text: text}}}
}

// Text returns the message's text parts, joined.
func (m Message) Text() string { return m.join(TextPart) }

// Reasoning returns the message's readable reasoning, joined.
func (m Message) Reasoning() string { return m.join(ReasoningPart) }

func (m Message) join(kind PartType) string {
	if len(m.Parts) == 1 && m.Parts[0].Type == kind {
		return m.Parts[0].Text
	}
	var text strings.Builder
	for _, part := range m.Parts {
		if part.Type == kind {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

// Calls returns the message's tool calls, in order.
func (m Message) Calls() []ToolCall {
	var calls []ToolCall
	for _, part := range m.Parts {
		if part.Type == CallPart {
			calls = append(calls, *part.Call)
		}
	}
	return calls
}
