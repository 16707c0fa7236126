package mockprovider

import (
	"cmp"
	"net/http"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/llm"
)

func geminiFailure(status int, code, message string) object {
	kind := "INVALID_ARGUMENT"
	if status >= 500 {
		kind = "UNAVAILABLE"
	}
	if code == "context_length_exceeded" {
		code = "" // Gemini has only the words
	}
	return object{"error": object{"code": status, "message": message, "status": cmp.Or(code, kind)}}
}

func readGemini(c *check, body object) {
	c.Model, _, _ = strings.Cut(path.Base(c.url.Path), ":")
	c.only(body, "systemInstruction contents tools toolConfig generationConfig safetySettings")
	c.require(c.Header.Get("X-Goog-Api-Key") != "", "x-goog-api-key is required")
	c.require(c.url.Query().Get("alt") == "sse", "this mock only streams SSE")
	for _, part := range body.object("systemInstruction").list("parts") {
		c.System += part.text("text")
	}
	for _, set := range body.list("tools") {
		for _, function := range set.list("functionDeclarations") {
			c.tool(function, "parametersJsonSchema")
		}
	}
	config, old := body.object("generationConfig"), strings.HasPrefix(c.Model, "gemini-2")
	c.MaxOutputTokens = config.number("maxOutputTokens")
	c.temperature(config, true, 2)
	c.require(!old || !config.object("thinkingConfig").has("thinkingLevel"), "thinking level is not supported for this model")
	alwaysThinks := strings.HasPrefix(c.Model, "gemini-2.5") && !strings.Contains(c.Model, "flash-lite")
	c.require(!alwaysThinks || config.object("thinkingConfig")["thinkingBudget"] != 0.0, "Budget 0 is invalid. This model only works in thinking mode.")
	if calling := body.object("toolConfig").object("functionCallingConfig"); calling != nil {
		choice := map[string]string{"AUTO": "auto", "NONE": "none", "ANY": "required"}[calling.text("mode")]
		if allowed := calling.texts("allowedFunctionNames"); len(allowed) == 1 {
			c.require(choice == "required", "allowed_function_names may be set only when the function calling mode is ANY")
			choice = allowed[0]
		}
		c.choose(choice)
	}
	if config.has("responseJsonSchema") {
		c.OutputSchema, c.Strict = c.raw("generationConfig", "responseJsonSchema"), true
		c.require(config.text("responseMimeType") == "application/json", "response_json_schema needs a response mime type of application/json")
		c.require(!old || len(c.declared) == 0, "Function calling with a response mime type: 'application/json' is unsupported")
		c.require(!c.forced(), "Forced function calling (ANY mode) with a response mime type: 'application/json' is unsupported")
	}

	var unsigned bool // a call since the last user message lacks a signature
	for _, content := range body.list("contents") {
		before := c.Last()
		m, results, signed := c.geminiContent(content, before.Calls)
		c.require(len(results) == len(before.Calls), "the number of function response parts must equal the number of function call parts")
		c.require(len(m.Calls) == 0 || before.Role != llm.Assistant, "a function call turn must follow a user turn or a function response turn")
		c.Messages = append(c.Messages, results...)
		if len(results) == 0 || m.Text != "" || m.Media != nil {
			c.Messages = append(c.Messages, m)
			unsigned = m.Role == llm.Assistant && (unsigned || !signed)
		}
	}
	c.require(old || !unsigned, "Function call is missing a thought_signature")
}

// geminiContent reads a turn that follows these calls. It also reports whether
// the turn's first call, if any, has a signature.
func (c *check) geminiContent(content object, calls []llm.ToolCall) (m Message, results []Message, signed bool) {
	m.Role = map[string]llm.Role{"user": llm.User, "model": llm.Assistant}[content.text("role")]
	c.require(m.Role != "", "invalid role %q", content.text("role"))
	signed = true
	for _, part := range content.list("parts") {
		signature, call, result := part.text("thoughtSignature"), part.object("functionCall"), part.object("functionResponse")
		if signature != "" && signature != "skip_thought_signature_validator" {
			m.Signed = true
			c.require(signature == sign(c.Model, part.has("functionCall")), "Corrupted thought signature")
		}
		switch {
		case call != nil:
			signed = signed && (signature != "" || len(m.Calls) > 0)
			m.Calls = append(m.Calls, llm.ToolCall{ID: call.text("id"), Name: call.text("name"), Arguments: encode(call["args"])})
		case result != nil:
			response := result.object("response")
			c.require(response != nil, "function_response.response must be an object")
			c.require(len(results) < len(calls) && calls[len(results)].Name == result.text("name"), "function_response.name must be that of its call")
			results = append(results, Message{
				Role: llm.Tool, CallID: result.text("id"), Text: response.text("output") + response.text("error"), IsError: response.has("error"),
			})
		case part.has("inlineData"):
			m.Media = append(m.Media, "inlineData")
		case part.has("fileData"):
			m.Media = append(m.Media, "fileData")
		case part["thought"] == true:
			m.Reasoning += part.text("text")
		default:
			c.require(part.text("text") != "" || signature != "", "a part must have data")
			m.Text += part.text("text")
		}
	}
	return m, results, signed
}

func writeGemini(s *script) {
	candidate := func(part object) object { return object{"content": object{"role": "model", "parts": []object{part}}} }
	send := func(part object) { s.send(object{"candidates": []object{candidate(part)}}) }
	for _, word := range words(s.Reasoning) {
		send(object{"text": word, "thought": true})
	}
	for _, word := range words(s.Text) {
		send(object{"text": word})
	}
	for i, call := range s.Calls {
		arguments := jsontext.Value("{}")
		if parseObject(call.Arguments) != nil {
			arguments = jsontext.Value(call.Arguments)
		}
		part := object{"functionCall": object{"id": call.ID, "name": call.Name, "args": arguments}}
		if i == 0 {
			part["thoughtSignature"] = sign(s.request.Model, true)
		}
		send(part)
	}
	if !s.endContent(geminiFailure(http.StatusServiceUnavailable, s.Code, s.Error)) {
		return
	}
	last := object{"text": ""}
	if s.Reasoning != "" && len(s.Calls) == 0 {
		last["thoughtSignature"] = sign(s.request.Model, false)
	}
	final := candidate(last)
	final["finishReason"] = s.finish("STOP", "STOP", "MAX_TOKENS", "SAFETY")
	s.send(object{
		"candidates":    []object{final},
		"usageMetadata": object{"promptTokenCount": s.Usage.InputTokens, "candidatesTokenCount": s.Usage.OutputTokens},
	})
}
