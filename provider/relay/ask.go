package relay

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/internal/wireschema"
	"github.com/freshet-run/freshet/llm"
)

// EventName is the name of the AG-UI CUSTOM event whose value is an [Ask].
const EventName = "freshet.relay"

// An Ask is a request to the caller for one model turn.
type Ask struct {
	ID       string    `json:"id"`
	Model    string    `json:"model"`
	System   string    `json:"system,omitzero"`
	Messages []Message `json:"messages"`
	Tools    []Tool    `json:"tools"`

	Temperature     *float64   `json:"temperature,omitzero"`
	MaxOutputTokens int        `json:"maxOutputTokens,omitzero"`
	Reasoning       llm.Effort `json:"reasoning,omitzero"`
}

// A Message is a user message, a model turn or a tool result.
type Message struct {
	Role   llm.Role       `json:"role"`
	Text   string         `json:"text"`
	Calls  []llm.ToolCall `json:"calls,omitempty"`
	CallID string         `json:"callId,omitzero"`
	// Opaque is that of the turn's [End], if this model wrote it.
	Opaque jsontext.Value `json:"opaque,omitzero"`
}

// A Tool is one that the model may call.
type Tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
}

// fit returns a request as an [Ask] can carry it, with a notice for each setting that it cannot.
func fit(req llm.Request) (_ *llm.Request, _ wire.Renamings, notices []string) {
	if len(req.OutputSchema) > 0 {
		notices = append(notices, "the output schema was not enforced: a relayed model cannot be held to one")
	}
	if len(req.ExtraBody) > 0 {
		notices = append(notices, "extraBody was left out: the caller writes the requests of a relayed model")
	}
	if wire.Forces(req.ToolChoice) {
		notices = append(notices, "toolChoice was asked for in the prompt: a relayed model cannot be made to call a tool")
	}
	renamings := wire.AdaptTools(&req, wireschema.OpenAI)
	wire.ChooseByPrompt(&req)
	return &req, renamings, notices
}

func newAsk(id string, origin llm.Origin, req *llm.Request) (ask Ask, notices []string) {
	ask = Ask{
		ID: id, Model: origin.Model, System: req.System,
		Temperature: req.Temperature, MaxOutputTokens: req.MaxOutputTokens, Reasoning: req.Reasoning,
	}
	for _, m := range req.Messages {
		message := Message{Role: m.Role, Text: m.Text(), Calls: m.Calls(), CallID: m.CallID}
		if m.Origin == origin && len(m.Parts) > 0 {
			message.Opaque = m.Parts[len(m.Parts)-1].Opaque
		}
		if slices.ContainsFunc(m.Parts, func(p llm.Part) bool { return p.Media != nil }) {
			notices = []string{"attachments were left out: a relayed model takes only text"}
		}
		ask.Messages = append(ask.Messages, message)
	}
	for _, t := range req.Tools {
		ask.Tools = append(ask.Tools, Tool{t.Name, t.Description, t.Parameters})
	}
	return ask, notices
}
