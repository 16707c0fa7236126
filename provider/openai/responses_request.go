package openai

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

const (
	maxItemID = 64
	// minOutputTokens is the lowest limit that the API takes.
	minOutputTokens = 16
)

type responsesRequest struct {
	Model           string          `json:"model"`
	Instructions    string          `json:"instructions,omitzero"`
	Input           []any           `json:"input"`
	Tools           []responsesTool `json:"tools,omitzero"`
	ToolChoice      any             `json:"tool_choice,omitzero"`
	Stream          bool            `json:"stream"`
	Store           bool            `json:"store"`
	Include         []string        `json:"include,omitzero"`
	Temperature     *float64        `json:"temperature,omitzero"`
	MaxOutputTokens int             `json:"max_output_tokens,omitzero"`
	Reasoning       struct {
		Effort  llm.Effort `json:"effort,omitzero"`
		Summary string     `json:"summary,omitzero"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Format *schemaFormat `json:"format"`
	} `json:"text,omitzero"`
}

type responsesTool struct {
	Type string `json:"type"`
	function
	Strict bool `json:"strict"` // always sent, as the default is true, which refuses most schemas
}

type namedFunction struct {
	Type string `json:"type"`
	Name string `json:"name"`
}

type messageItem struct {
	Type    string                 `json:"type"` // Azure refuses a message without it
	ID      string                 `json:"id,omitzero"`
	Role    llm.Role               `json:"role"`
	Status  string                 `json:"status,omitzero"`
	Phase   string                 `json:"phase,omitzero"`
	Content content[responsesPart] `json:"content"`
}

type responsesPart struct {
	Type        string `json:"type"`
	Text        string `json:"text,omitzero"`
	Annotations []any  `json:"annotations,omitzero"`
	ImageURL    string `json:"image_url,omitzero"`
	Detail      string `json:"detail,omitzero"`
	FileURL     string `json:"file_url,omitzero"`
	file
}

type callItem struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitzero"`
	CallID    string `json:"call_id"`
	Name      string `json:"name,omitzero"`
	Arguments string `json:"arguments,omitzero"`
	Output    string `json:"output,omitzero"`
}

// A savedItem is the opaque data that the Responses wire stores with a part. For
// reasoning, it is also the item to send back.
type savedItem struct {
	Type             string         `json:"type,omitzero"`
	ID               string         `json:"id,omitzero"`
	Phase            string         `json:"phase,omitzero"`
	Summary          jsontext.Value `json:"summary,omitzero"`
	Content          jsontext.Value `json:"content,omitempty"`
	EncryptedContent string         `json:"encrypted_content,omitzero"`
}

var responsesRules = wire.Rules{
	TakesID:    func(id string, own bool) bool { return len(id) <= maxItemID && (own || wire.IsWord(id)) },
	TakesMedia: func(media *llm.Media) bool { return wire.IsImage(media) || media.MIMEType == wire.PDF },
}

func newResponsesRequest(req *wire.FittedRequest) any {
	history := req.History(responsesRules)
	request := &responsesRequest{Model: req.Model, Input: make([]any, 0, 1+len(history)), Stream: true}
	if req.Facts.DeveloperMessage && !wire.Blank(req.System) {
		request.Input = append(request.Input, &messageItem{Type: "message", Role: "developer", Content: content[responsesPart]{text: req.System}})
	} else {
		request.Instructions = req.System
	}
	for i := range history {
		switch message := &history[i]; message.Role {
		case llm.Assistant:
			request.Input = appendTurn(request.Input, req, message)
		case llm.Tool:
			request.Input = append(request.Input, &callItem{Type: "function_call_output", CallID: message.CallID, Output: message.Text()})
		default:
			request.Input = append(request.Input, &messageItem{Type: "message", Role: llm.User, Content: userContent(message.Parts, newResponsesPart)})
		}
	}
	for _, tool := range req.Tools {
		request.Tools = append(request.Tools, responsesTool{Type: "function", function: function{tool.Name, tool.Description, tool.Parameters}})
	}
	request.ToolChoice = toolChoice(req.ToolChoice, func(name string) any { return namedFunction{"function", name} })
	if format := newSchemaFormat(req); format != nil {
		format.Type = "json_schema"
		request.Text.Format = format
	}
	if req.MaxOutputTokens > 0 {
		request.MaxOutputTokens = max(req.MaxOutputTokens, minOutputTokens)
	}
	if request.MaxOutputTokens > req.MaxOutputTokens {
		req.Notice("maxOutputTokens was raised to %d, the lowest that %s takes", minOutputTokens, req.Model)
	}

	effort := req.Effort(wire.UsualEfforts)
	request.Reasoning.Effort = effort
	request.Temperature = req.SentTemperature(effort != llm.EffortNone, maxTemperature)
	if !req.Facts.NoReasoning && req.Allows(wire.EncryptedReasoning) {
		request.Include = []string{"reasoning.encrypted_content"}
	}
	if effort != llm.EffortNone && (effort != "" || req.Facts.Efforts != nil) && req.Allows(wire.Summaries) {
		request.Reasoning.Summary = "auto"
	}
	return request
}

func newResponsesPart(part llm.Part) responsesPart {
	switch media := part.Media; {
	case part.Type == llm.TextPart:
		return responsesPart{Type: "input_text", Text: part.Text}
	case wire.IsImage(media):
		return responsesPart{Type: "input_image", Detail: "auto", ImageURL: wire.Address(media), file: file{ID: media.FileID}}
	case len(media.Data) > 0:
		return responsesPart{Type: "input_file", file: file{Name: fileName(media), Data: wire.Address(media)}}
	default:
		return responsesPart{Type: "input_file", FileURL: media.URL, file: file{ID: media.FileID}}
	}
}

// appendTurn appends an assistant message's items.
func appendTurn(input []any, req *wire.FittedRequest, message *llm.Message) []any {
	saved, linked := savedItems(req, message)
	end := len(input) // just after the last item that is not reasoning
	for i, part := range message.Parts {
		var kept savedItem
		if saved != nil {
			kept = saved[i]
		}
		if !linked {
			kept.ID = ""
		}
		switch {
		case part.Type == llm.ReasoningPart && kept.Phase != commentary:
			if linked && kept.Type == "reasoning" {
				input = append(input, &saved[i])
			}
			continue
		case part.Type == llm.CallPart:
			call := part.Call
			input = append(input, &callItem{Type: "function_call", ID: kept.ID, CallID: call.ID, Name: call.Name, Arguments: call.Arguments})
		case part.Text == "":
			continue
		case kept.ID == "":
			input = append(input, &messageItem{Type: "message", Role: llm.Assistant, Phase: kept.Phase, Content: content[responsesPart]{text: part.Text}})
		default:
			input = append(input, &messageItem{
				Type: "message", ID: kept.ID, Role: llm.Assistant, Status: "completed", Phase: kept.Phase,
				Content: content[responsesPart]{parts: []responsesPart{{Type: "output_text", Text: part.Text, Annotations: []any{}}}},
			})
		}
		end = len(input)
	}
	return input[:end] // reasoning is refused without the item that followed it
}

// savedItems returns the opaque data of each part, or nil if no part has any.
//
// The API refuses an item id without the reasoning that came with it, so a turn is
// sent either with all its ids and reasoning (linked) or with none. The provider
// stores nothing, so reasoning can be sent only if its content was saved.
func savedItems(req *wire.FittedRequest, message *llm.Message) (saved []savedItem, linked bool) {
	linked = true
	for i := range message.Parts {
		part := &message.Parts[i]
		kept, ok := wire.DecodeOpaque[savedItem](req, message, part)
		if ok {
			if saved == nil {
				saved = make([]savedItem, len(message.Parts))
			}
			saved[i] = kept
		}
		isMessage := part.Type == llm.TextPart || kept.Phase == commentary
		lacksContent := part.Type == llm.ReasoningPart && !isMessage && kept.EncryptedContent == "" && len(kept.Content) == 0
		emptied := isMessage && part.Text == ""
		if !ok || lacksContent || emptied || len(kept.ID) > maxItemID {
			linked = false
		}
	}
	return saved, linked
}
