package gemini

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

const (
	maxTemperature = 2
	// unsigned is Google's stand-in for the signature of a call that another
	// model made.
	unsigned = "skip_thought_signature_validator"
)

var (
	levels  = []llm.Effort{llm.EffortLow, llm.EffortMedium, llm.EffortHigh}
	budgets = map[llm.Effort]int{
		llm.EffortMinimal: 512, llm.EffortLow: 2048, llm.EffortMedium: 8192, llm.EffortHigh: 16384, llm.EffortMax: 24576,
	}
)

type request struct {
	SystemInstruction *content  `json:"systemInstruction,omitzero"`
	Contents          []content `json:"contents"`
	Tools             []toolSet `json:"tools,omitzero"`
	ToolConfig        struct {
		Calling callingConfig `json:"functionCallingConfig"`
	} `json:"toolConfig,omitzero"`
	GenerationConfig struct {
		Temperature      *float64       `json:"temperature,omitzero"`
		MaxOutputTokens  int            `json:"maxOutputTokens,omitzero"`
		ThinkingConfig   thinkingConfig `json:"thinkingConfig,omitzero"`
		ResponseMIMEType string         `json:"responseMimeType,omitzero"`
		ResponseSchema   jsontext.Value `json:"responseJsonSchema,omitzero"`
	} `json:"generationConfig,omitzero"`
}

type callingConfig struct {
	Mode    string   `json:"mode"`
	Allowed []string `json:"allowedFunctionNames,omitzero"`
}

type thinkingConfig struct {
	IncludeThoughts bool       `json:"includeThoughts,omitzero"`
	Level           llm.Effort `json:"thinkingLevel,omitzero"`
	Budget          *int       `json:"thinkingBudget,omitzero"`
}

type toolSet struct {
	Functions []function `json:"functionDeclarations"`
}

type function struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parametersJsonSchema"`
}

type content struct {
	Role  string `json:"role,omitzero"`
	Parts []part `json:"parts"`
}

type part struct {
	Text             *string           `json:"text,omitzero"`
	Thought          bool              `json:"thought,omitzero"`
	Signature        string            `json:"thoughtSignature,omitzero"`
	FunctionCall     *functionCall     `json:"functionCall,omitzero"`
	FunctionResponse *functionResponse `json:"functionResponse,omitzero"`
	InlineData       *blob             `json:"inlineData,omitzero"`
	FileData         *blob             `json:"fileData,omitzero"`
}

type functionCall struct {
	ID   string         `json:"id,omitzero"`
	Name string         `json:"name"`
	Args jsontext.Value `json:"args"`
}

type functionResponse struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Response struct {
		Output string `json:"output,omitzero"`
		Error  string `json:"error,omitzero"`
	} `json:"response"`
}

type blob struct {
	MIMEType string `json:"mimeType,omitzero"`
	Data     []byte `json:"data,omitzero"`
	FileURI  string `json:"fileUri,omitzero"`
}

var rules = wire.Rules{
	TakesID: func(string, bool) bool { return true },
	TakesMedia: func(media *llm.Media) bool {
		family, _, _ := strings.Cut(media.MIMEType, "/")
		return media.MIMEType == wire.PDF || slices.Contains([]string{"image", "audio", "video", "text"}, family)
	},
}

func newRequest(req *wire.FittedRequest) any {
	r := &request{Contents: newContents(req)}
	if !wire.Blank(req.System) {
		r.SystemInstruction = &content{Parts: []part{{Text: &req.System}}}
	}
	if len(req.Tools) > 0 {
		r.Tools = make([]toolSet, 1)
		for _, tool := range req.Tools {
			r.Tools[0].Functions = append(r.Tools[0].Functions, function{tool.Name, tool.Description, tool.Parameters})
		}
	}
	r.ToolConfig.Calling = newCallingConfig(req.ToolChoice)
	config := &r.GenerationConfig
	// Gemini refuses a schema beside a forced call, and such a reply has no answer anyway.
	if !wire.Forces(req.ToolChoice) {
		config.ResponseSchema = req.SentOutputSchema().Schema
	}
	if config.ResponseSchema != nil {
		config.ResponseMIMEType = "application/json"
	}
	effort := req.Effort(levels)
	config.MaxOutputTokens = req.MaxOutputTokens
	config.Temperature = req.SentTemperature(effort != llm.EffortNone, maxTemperature)
	config.ThinkingConfig.IncludeThoughts = effort != llm.EffortNone && (effort != "" || req.Facts.Efforts != nil) && req.Allows(wire.Summaries)
	if effort != "" && req.Facts.Thinking == "budget" {
		config.ThinkingConfig.Budget = new(budgets[effort])
	} else {
		config.ThinkingConfig.Level = effort
	}
	return r
}

func newCallingConfig(choice llm.ToolChoice) callingConfig {
	switch choice {
	case "":
		return callingConfig{}
	case llm.ToolChoiceNone:
		return callingConfig{Mode: "NONE"}
	case llm.ToolChoiceRequired:
		return callingConfig{Mode: "ANY"}
	}
	return callingConfig{Mode: "ANY", Allowed: []string{string(choice)}}
}

// newContents joins neighbouring messages of one role, so that all results of a step
// are in one content. A user message after them gets a content of its own.
func newContents(req *wire.FittedRequest) []content {
	history := req.History(rules)
	contents := make([]content, 0, len(history))
	parts := make([]part, 0, len(history)) // one array that all the contents share
	names := map[string]string{}           // of the tools called, by call id
	start := 0
	for i := range history {
		message := &history[i]
		if i == 0 || history[i-1].Role != message.Role {
			contents, start = append(contents, content{Role: "user"}), len(parts)
		}
		turn := &contents[len(contents)-1]
		switch message.Role {
		case llm.Assistant:
			turn.Role, parts = "model", appendTurn(parts, req, message, names)
		case llm.Tool:
			result := &functionResponse{ID: message.CallID, Name: names[message.CallID]}
			if message.IsError {
				result.Response.Error = message.Text()
			} else {
				result.Response.Output = message.Text()
			}
			parts = append(parts, part{FunctionResponse: result})
		default:
			for j := range message.Parts {
				parts = append(parts, newInput(&message.Parts[j]))
			}
		}
		turn.Parts = parts[start:]
	}
	return contents
}

func appendTurn(parts []part, req *wire.FittedRequest, message *llm.Message, names map[string]string) []part {
	firstCall := true
	for i := range message.Parts {
		from := &message.Parts[i]
		signature, _ := wire.DecodeOpaque[string](req, message, from)
		switch {
		case from.Type == llm.CallPart:
			// Models that think on a budget came before signatures were required.
			if firstCall && signature == "" && req.Facts.Thinking != "budget" {
				signature = unsigned
			}
			call := from.Call
			firstCall, names[call.ID] = false, call.Name
			parts = append(parts, part{FunctionCall: &functionCall{call.ID, call.Name, jsontext.Value(call.Arguments)}, Signature: signature})
		case signature != "" || from.Type == llm.TextPart && from.Text != "":
			parts = append(parts, part{Text: &from.Text, Thought: from.Type == llm.ReasoningPart, Signature: signature})
		}
	}
	return parts
}

func newInput(from *llm.Part) part {
	media := from.Media
	switch {
	case from.Type == llm.TextPart:
		return part{Text: &from.Text}
	case len(media.Data) > 0:
		return part{InlineData: &blob{MIMEType: media.MIMEType, Data: media.Data}}
	}
	file := &blob{FileURI: media.URL + media.FileID}
	if strings.HasPrefix(media.FileID, "files/") {
		file.FileURI = "https://generativelanguage.googleapis.com/v1beta/" + media.FileID
	}
	if !strings.HasSuffix(media.MIMEType, "/*") {
		file.MIMEType = media.MIMEType
	}
	return part{FileData: file}
}
