package mockprovider

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

var (
	mistralID       = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
	openAIReasoning = regexp.MustCompile(`^(gpt-[5-9]|o[1-9])`)
	effortNone      = regexp.MustCompile(`^gpt-(5\.[1-6]|6-sol|6-luna|6\.1-terra)`)
)

func openAIFailure(status int, code, message string) object {
	kind := "invalid_request_error"
	if status >= 500 {
		kind = "server_error"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": code}}
}

// openAISampling checks what both of OpenAI's wires demand of the model's settings.
func (c *check) openAISampling(body object, effort string) {
	reasons := openAIReasoning.MatchString(c.Model)
	c.require(body["stream"] == true, "this mock only streams")
	c.require(c.vendor == "local" || c.vendor == "llamacpp" || c.vendor == "ollama" || c.Header.Get("Authorization")+c.Header.Get("Api-Key") != "", "no API key")
	c.require(effort != "none" || !reasons || effortNone.MatchString(c.Model), "reasoning effort none is not supported with this model")
	c.require(effort == "" || !strings.HasPrefix(c.Model, "gpt-4"), "reasoning effort is not supported with this model")
	c.require(!body.has("tools") || len(body.list("tools")) > 0, "tools must not be an empty array")
	c.temperature(body, !reasons || effort == "none", 2)
}

func readChat(c *check, body object) {
	c.Model = body.text("model")
	c.MaxOutputTokens = body.number("max_tokens") + body.number("max_completion_tokens")
	c.openAISampling(body, body.text("reasoning_effort"))
	c.require(!body.has("max_tokens") || !openAIReasoning.MatchString(c.Model), "use max_completion_tokens with this model")
	switch c.vendor {
	case "mistral":
		c.only(body, "model messages tools tool_choice response_format stream temperature max_tokens reasoning_effort")
		c.temperature(body, true, 1.5)
	case "openai", "groq":
		c.only(body, "model messages tools tool_choice response_format stream stream_options temperature max_tokens max_completion_tokens reasoning_effort "+
			"top_p seed user service_tier parallel_tool_calls")
	}
	for _, tool := range body.list("tools") {
		c.require(tool.text("type") == "function", "a tool's type must be function")
		c.tool(tool.object("function"), "parameters")
	}
	thinking := c.vendor == "deepseek" && body.object("thinking").text("type") != "disabled"
	c.openAIChoice(body, body.object("tool_choice").object("function").text("name"))
	c.require(!c.forced() || !thinking, "Thinking mode does not support this tool_choice")
	if format := body.object("response_format"); format.text("type") == "json_schema" {
		c.openAIFormat(format.object("json_schema"), "response_format", "json_schema", "schema")
	}
	for i, from := range body.list("messages") {
		if from.text("role") == "system" && i == 0 {
			c.System = from.text("content")
			continue
		}
		m, before := c.chatMessage(from), c.Last().Role
		c.require(!thinking || m.Role != llm.Assistant || from.has("reasoning_content"), "reasoning_content must be passed back in thinking mode")
		if c.vendor == "mistral" || c.vendor == "llamacpp" {
			c.require(before != llm.Tool || m.Role != llm.User, "Unexpected role 'user' after role 'tool'")
		}
		c.require(c.vendor != "llamacpp" || before != m.Role || m.Role == llm.Tool, "Conversation roles must alternate")
		c.Messages = append(c.Messages, m)
	}
}

func (c *check) chatMessage(from object) Message {
	m := Message{
		Role: llm.Role(from.text("role")), Text: from.text("content"), CallID: from.text("tool_call_id"),
		Reasoning: cmp.Or(from.text("reasoning_content"), from.text("reasoning")),
	}
	c.require(m.Role == llm.User || m.Role == llm.Assistant || m.Role == llm.Tool, "invalid role %q", m.Role)
	c.require(m.Role != llm.Tool || from.has("content"), "a tool message needs content")
	if c.vendor == "mistral" || c.vendor == "groq" || c.vendor == "openai" {
		c.only(from, "role content tool_calls tool_call_id")
	}
	if _, isList := from["content"].([]any); isList {
		c.require(len(from.list("content")) > 0, "content must not be an empty array")
	}
	for _, part := range from.list("content") {
		if part.text("type") == "thinking" && c.vendor == "mistral" && m.Role == llm.Assistant {
			for _, chunk := range part.list("thinking") {
				m.Reasoning += chunk.text("text")
			}
			continue
		}
		m.Text += part.text("text")
		if part.text("type") != "text" {
			c.require(m.Role == llm.User && part.has(part.text("type")), "invalid content part %q", part.text("type"))
			c.require(part.text("type") == "image_url" || c.vendor != "groq" && c.vendor != "deepseek", "unknown variant %q", part.text("type"))
			m.Media = append(m.Media, part.text("type"))
		}
	}
	for _, detail := range from.list("reasoning_details") {
		m.Signed = detail.text("signature") == sign(c.Model, detail.text("text"))
		c.require(m.Signed, "Invalid `signature` in `thinking` block")
	}
	c.require(!from.has("tool_calls") || len(from.list("tool_calls")) > 0, "tool_calls must not be an empty array")
	for _, call := range from.list("tool_calls") {
		id, function := call.text("id"), call.object("function")
		c.require(call.text("type") == "function", "a call's type must be function")
		c.require(len(id) <= 40 || c.vendor != "openai", "call id %q is longer than 40 characters", id)
		c.require(c.vendor != "mistral" || mistralID.MatchString(id), "call id %q must be 9 letters or digits", id)
		m.Calls = append(m.Calls, llm.ToolCall{ID: id, Name: function.text("name"), Arguments: function.text("arguments")})
	}
	return m
}

func writeChat(s *script) {
	delta := func(delta object) {
		s.send(object{"object": "chat.completion.chunk", "choices": []object{{"index": 0, "delta": delta, "finish_reason": nil}}})
	}
	delta(object{"role": "assistant", "content": ""})
	for _, word := range words(s.Reasoning) {
		switch s.vendor {
		case "openrouter":
			delta(object{"reasoning": word, "reasoning_details": []object{{"type": "reasoning.text", "index": 0, "text": word}}})
		case "mistral":
			delta(object{"content": []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": word}}}}})
		case "groq":
			delta(object{"reasoning": word})
		default:
			delta(object{"reasoning_content": word})
		}
	}
	if s.Reasoning != "" && s.vendor == "openrouter" {
		delta(object{"reasoning_details": []object{{"type": "reasoning.text", "index": 0, "signature": sign(s.request.Model, s.Reasoning)}}})
	}
	for _, word := range words(s.Text) {
		delta(object{"content": word})
	}
	for i, call := range s.Calls {
		delta(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}}})
		for _, half := range halves(call.Arguments) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}})
		}
	}
	if !s.endContent(openAIFailure(http.StatusInternalServerError, s.Code, s.Error)) {
		return
	}
	s.send(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": s.finish("stop", "tool_calls", "length", "content_filter")}}})
	if s.vendor == "mistral" || parseObject(string(s.request.Body)).object("stream_options")["include_usage"] == true {
		s.send(object{"choices": []object{}, "usage": object{"prompt_tokens": s.Usage.InputTokens, "completion_tokens": s.Usage.OutputTokens}})
	}
	s.events = append(s.events, "data: [DONE]\n\n")
}
