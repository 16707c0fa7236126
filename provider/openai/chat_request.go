package openai

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

type chatRequest struct {
	Model               string         `json:"model"`
	Messages            []chatMessage  `json:"messages"`
	Tools               []chatTool     `json:"tools,omitzero"`
	ToolChoice          any            `json:"tool_choice,omitzero"`
	ResponseFormat      responseFormat `json:"response_format,omitzero"`
	Stream              bool           `json:"stream"`
	StreamOptions       jsontext.Value `json:"stream_options,omitzero"`
	Temperature         *float64       `json:"temperature,omitzero"`
	MaxTokens           int            `json:"max_tokens,omitzero"`
	MaxCompletionTokens int            `json:"max_completion_tokens,omitzero"`
	CacheControl        jsontext.Value `json:"cache_control,omitzero"`

	// Each vendor has its own way to ask for reasoning.
	ReasoningEffort    llm.Effort            `json:"reasoning_effort,omitzero"`
	Reasoning          map[string]llm.Effort `json:"reasoning,omitzero"`
	Thinking           map[string]string     `json:"thinking,omitzero"`
	EnableThinking     *bool                 `json:"enable_thinking,omitzero"`
	ChatTemplateKwargs map[string]bool       `json:"chat_template_kwargs,omitzero"`
}

type responseFormat struct {
	Type       string        `json:"type"`
	JSONSchema *schemaFormat `json:"json_schema"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

var (
	includeUsage = jsontext.Value(`{"include_usage":true}`)
	ephemeral    = jsontext.Value(`{"type":"ephemeral"}`)
)

func newChatRequest(d *wire.Draft) any {
	request := &chatRequest{Model: d.Model, Messages: chatMessages(d), Stream: true, MaxTokens: d.MaxOutputTokens}
	for _, tool := range d.Tools {
		request.Tools = append(request.Tools, chatTool{"function", function{tool.Name, tool.Description, tool.Parameters}})
	}
	request.ToolChoice = toolChoice(d.ToolChoice, func(name string) any { return chatTool{"function", function{Name: name}} })
	if d.ToolsInPrompt {
		request.Tools = nil
	}
	if format := newSchemaFormat(d); format != nil {
		request.ResponseFormat = responseFormat{"json_schema", format}
	}
	if !d.Profile.UsageUnasked && d.Allows(wire.UsageOption) {
		request.StreamOptions = includeUsage
	}
	// OpenAI's reasoning models refuse max_tokens behind a proxy too.
	if d.Profile.MaxCompletionTokens || d.Facts.Temperature != "" && d.Facts.Thinking == "" && d.Facts.Efforts != nil {
		request.MaxTokens, request.MaxCompletionTokens = 0, d.MaxOutputTokens
	}
	if prefix := d.Profile.CacheControlFor; prefix != "" && strings.HasPrefix(d.Model, prefix) {
		request.CacheControl = ephemeral
	}
	effort := d.Effort(wire.UsualEfforts)
	if d.Facts.ChatToolsBarReasoning && len(d.Tools) > 0 && effort != llm.EffortNone {
		effort = llm.EffortNone
		d.Notice("reasoning was turned off: %s takes tools together with it only on the openai-responses wire", d.Model)
	}
	if effort != "" {
		request.setEffort(d, effort)
	}
	// Claude reasons only when asked to, and OpenAI's models unless told not to.
	reasoning := effort != llm.EffortNone && (effort != "" || d.Facts.Thinking == "")
	request.Temperature = d.SentTemperature(reasoning, maxTemperature)
	return request
}

func (r *chatRequest) setEffort(d *wire.Draft, effort llm.Effort) {
	on := effort != llm.EffortNone
	switch d.Profile.ReasoningSwitch {
	case "reasoning":
		r.Reasoning = map[string]llm.Effort{"effort": effort}
	case "enable_thinking":
		r.EnableThinking = &on
	case "thinking":
		r.Thinking = map[string]string{"type": "disabled"}
		if on {
			r.Thinking["type"], r.ReasoningEffort = "enabled", effort
		}
	case "chat_template_kwargs":
		if r.ChatTemplateKwargs = map[string]bool{"enable_thinking": on}; on {
			r.ReasoningEffort = effort
		}
	default:
		r.ReasoningEffort = effort
	}
}
