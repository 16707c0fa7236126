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
	Strict bool `json:"strict"` // left out, it would be on, and refuse most schemas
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

// An echo is what the Responses wire keeps with a part. For reasoning, it is
// also the item to send back.
type echo struct {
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

func newResponsesRequest(d *wire.Draft) any {
	history := d.History(responsesRules)
	request := &responsesRequest{Model: d.Model, Input: make([]any, 0, 1+len(history)), Stream: true}
	if d.Facts.DeveloperMessage && !wire.Blank(d.System) {
		request.Input = append(request.Input, &messageItem{Type: "message", Role: "developer", Content: content[responsesPart]{text: d.System}})
	} else {
		request.Instructions = d.System
	}
	for i := range history {
		switch message := &history[i]; message.Role {
		case llm.Assistant:
			request.Input = appendTurn(request.Input, d, message)
		case llm.Tool:
			request.Input = append(request.Input, &callItem{Type: "function_call_output", CallID: message.CallID, Output: message.Text()})
		default:
			request.Input = append(request.Input, &messageItem{Type: "message", Role: llm.User, Content: userContent(message.Parts, newResponsesPart)})
		}
	}
	for _, tool := range d.Tools {
		request.Tools = append(request.Tools, responsesTool{Type: "function", function: function{tool.Name, tool.Description, tool.Parameters}})
	}
	request.ToolChoice = toolChoice(d.ToolChoice, func(name string) any { return namedFunction{"function", name} })
	if format := newSchemaFormat(d); format != nil {
		format.Type = "json_schema"
		request.Text.Format = format
	}
	if d.MaxOutputTokens > 0 {
		request.MaxOutputTokens = max(d.MaxOutputTokens, minOutputTokens)
	}
	if request.MaxOutputTokens > d.MaxOutputTokens {
		d.Notice("maxOutputTokens was raised to %d, the lowest that %s takes", minOutputTokens, d.Model)
	}

	effort := d.Effort(wire.UsualEfforts)
	request.Reasoning.Effort = effort
	request.Temperature = d.SentTemperature(effort != llm.EffortNone, maxTemperature)
	if !d.Facts.NoReasoning && d.Allows(wire.EncryptedReasoning) {
		request.Include = []string{"reasoning.encrypted_content"}
	}
	if effort != llm.EffortNone && (effort != "" || d.Facts.Efforts != nil) && d.Allows(wire.Summaries) {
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
func appendTurn(input []any, d *wire.Draft, message *llm.Message) []any {
	echoes, linked := turnEchoes(d, message)
	end := len(input) // of the items that are not reasoning
	for i, part := range message.Parts {
		var kept echo
		if echoes != nil {
			kept = echoes[i]
		}
		if !linked {
			kept.ID = ""
		}
		switch {
		case part.Type == llm.ReasoningPart && kept.Phase != commentary:
			if linked && kept.Type == "reasoning" {
				input = append(input, &echoes[i])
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

// turnEchoes returns what was kept with each part, or nil if nothing was.
// Item ids tie items to their reasoning, so a turn is sent with all of both
// (linked) or with neither. Nothing is stored at the provider, so reasoning can
// be sent only if it came with its content.
func turnEchoes(d *wire.Draft, message *llm.Message) (echoes []echo, linked bool) {
	linked = true
	for i := range message.Parts {
		part := &message.Parts[i]
		kept, ok := wire.Unseal[echo](d, message, part)
		if ok {
			if echoes == nil {
				echoes = make([]echo, len(message.Parts))
			}
			echoes[i] = kept
		}
		isMessage := part.Type == llm.TextPart || kept.Phase == commentary
		hollow := part.Type == llm.ReasoningPart && !isMessage && kept.EncryptedContent == "" && len(kept.Content) == 0
		emptied := isMessage && part.Text == ""
		if !ok || hollow || emptied || len(kept.ID) > maxItemID {
			linked = false
		}
	}
	return echoes, linked
}
