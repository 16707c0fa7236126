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

func newChatRequest(req *wire.FittedRequest) any {
	request := &chatRequest{Model: req.Model, Messages: chatMessages(req), Stream: true, MaxTokens: req.MaxOutputTokens}
	for _, tool := range req.Tools {
		request.Tools = append(request.Tools, chatTool{"function", function{tool.Name, tool.Description, tool.Parameters}})
	}
	request.ToolChoice = toolChoice(req.ToolChoice, func(name string) any { return chatTool{"function", function{Name: name}} })
	if req.ToolsInPrompt {
		request.Tools = nil
	}
	if format := newSchemaFormat(req); format != nil {
		request.ResponseFormat = responseFormat{"json_schema", format}
	}
	if !req.Profile.UsageUnasked && req.Allows(wire.UsageOption) {
		request.StreamOptions = includeUsage
	}
	// OpenAI's reasoning models refuse max_tokens behind a proxy too.
	if req.Profile.MaxCompletionTokens || req.Facts.Temperature != "" && req.Facts.Thinking == "" && req.Facts.Efforts != nil {
		request.MaxTokens, request.MaxCompletionTokens = 0, req.MaxOutputTokens
	}
	if prefix := req.Profile.CacheControlFor; prefix != "" && strings.HasPrefix(req.Model, prefix) {
		request.CacheControl = ephemeral
	}
	effort := req.Effort(wire.UsualEfforts)
	if req.Facts.ChatToolsBarReasoning && len(req.Tools) > 0 && effort != llm.EffortNone {
		effort = llm.EffortNone
		req.Notice("reasoning was turned off: %s takes tools together with it only on the openai-responses wire", req.Model)
	}
	if effort != "" {
		request.setEffort(req, effort)
	}
	// Claude reasons only when asked to, and OpenAI's models unless told not to.
	reasoning := effort != llm.EffortNone && (effort != "" || req.Facts.Thinking == "")
	request.Temperature = req.SentTemperature(reasoning, maxTemperature)
	return request
}

func (r *chatRequest) setEffort(req *wire.FittedRequest, effort llm.Effort) {
	on := effort != llm.EffortNone
	switch req.Profile.ReasoningSwitch {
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
		r.ChatTemplateKwargs = map[string]bool{"enable_thinking": on}
		if on {
			r.ReasoningEffort = effort
		}
	default:
		r.ReasoningEffort = effort
	}
}
