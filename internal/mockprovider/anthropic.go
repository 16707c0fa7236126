package mockprovider

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

var (
	oldClaude   = regexp.MustCompile(`-4-[0-6]`)
	boundClaude = regexp.MustCompile(`(opus|sonnet)-5-[56]|fable-5-[12]`)
)

func anthropicFailure(status int, code, message string) object {
	kind := "invalid_request_error"
	if status >= 500 {
		kind = "overloaded_error"
	}
	if code == "context_length_exceeded" {
		code = "" // Anthropic has only the words
	}
	return object{"type": "error", "error": object{"type": cmp.Or(code, kind), "message": message}}
}

// binding returns a hash of the conversation that a thinking block is valid after.
func (r Request) binding() string {
	return sign(r.System, strings.Join(slices.Sorted(maps.Keys(r.ToolSchemas)), " "), r.Transcript())
}

func readAnthropic(c *check, body object) {
	c.Model, c.System, c.MaxOutputTokens = body.text("model"), body.text("system"), body.number("max_tokens")
	c.only(body, "model max_tokens system messages tools tool_choice stream temperature thinking output_config cache_control top_k metadata service_tier")
	c.require(c.Header.Get("X-Api-Key") != "" && c.Header.Get("Anthropic-Version") != "", "x-api-key and anthropic-version are required")
	c.require(body["stream"] == true, "this mock only streams")
	c.require(strings.Count(string(c.Body), `"cache_control":`) <= 4, "at most 4 blocks may have cache_control")
	for _, block := range body.list("system") {
		c.System += c.anthropicText(block)
	}
	for _, tool := range body.list("tools") {
		c.tool(tool, "input_schema")
	}

	thinking := body.object("thinking")
	mode, old := thinking.text("type"), oldClaude.MatchString(c.Model)
	ceiling := 128000
	if strings.Contains(c.Model, "-4-5") {
		ceiling = 64000
		c.require(mode != "adaptive", "adaptive thinking is not supported on this model")
	}
	c.require(c.MaxOutputTokens > 0 && c.MaxOutputTokens <= ceiling, "max_tokens must be from 1 to %d", ceiling)
	c.temperature(body, old && mode != "enabled" && mode != "adaptive", 1)
	c.require(mode != "disabled" || !boundClaude.MatchString(c.Model), "thinking cannot be disabled on this model")
	c.require(!thinking.has("block_binding") || strings.Contains(c.Header.Get("Anthropic-Beta"), "thinking-binding-controls-2026-08-01"),
		"extra inputs are not permitted: block_binding")
	strictBinding := boundClaude.MatchString(c.Model) && thinking.object("block_binding").text("prefix_mismatch_behavior") != "drop_block"

	ids := map[string]bool{}
	for _, from := range body.list("messages") {
		c.anthropicMessage(from, ids, strictBinding)
	}
	c.require(len(ids) == 0 || len(c.Tools) > 0, "requests with tool_use blocks must define tools")
	if choice := body.object("tool_choice"); choice != nil {
		c.choose(map[string]string{"auto": "auto", "none": "none", "any": "required", "tool": choice.text("name")}[choice.text("type")])
	}
	c.require(!c.forced() || !boundClaude.MatchString(c.Model), `tool_choice: type "tool" and "any" are not supported for this model.`)
	c.require(!c.forced() || mode != "enabled", "Thinking may not be enabled when tool_choice forces tool use.")
	if format := body.object("output_config").object("format"); format != nil {
		c.require(format.text("type") == "json_schema", "output_config.format.type: Input should be 'json_schema'")
		c.OutputSchema, c.Strict = c.raw("output_config", "format", "schema"), true
		c.anthropicOutput(format.object("schema"))
	}
	if mode == "enabled" {
		budget, turn := thinking.number("budget_tokens"), c.currentTurn()
		c.require(old, "thinking.type.enabled is not supported on this model")
		c.require(budget >= 1024 && budget < c.MaxOutputTokens, "budget_tokens must be at least 1024 and less than max_tokens")
		c.require(len(turn) == 0 || turn[0].Signed, "with thinking enabled, the assistant's turn must start with a thinking block")
	}
}

func (c *check) anthropicText(block object) string {
	c.require(strings.TrimSpace(block.text("text")) != "", "text content blocks must contain non-whitespace text")
	return block.text("text")
}

func (c *check) anthropicMessage(from object, ids map[string]bool, strictBinding bool) {
	m := Message{Role: llm.Role(from.text("role")), Text: from.text("content")}
	c.require(m.Role == llm.User || m.Role == llm.Assistant, "invalid role %q", m.Role)
	blocks, results := from.list("content"), 0
	for i, block := range blocks {
		switch kind := block.text("type"); kind {
		case "text":
			m.Text += c.anthropicText(block)
		case "image", "document":
			source := block.object("source")
			c.require(m.Role == llm.User && source != nil && !strings.Contains(source.text("media_type"), "*"), "invalid %s block", kind)
			m.Media = append(m.Media, kind)
		case "thinking":
			signature, binding, _ := strings.Cut(block.text("signature"), ".")
			m.Reasoning, m.Signed = m.Reasoning+block.text("thinking"), true
			c.require(block.has("thinking") && signature == sign(c.Model, block.text("thinking")), "Invalid `signature` in `thinking` block")
			c.require(!strictBinding || binding == c.binding(), "a `thinking` block is bound to a different conversation")
			c.require(i+1 < len(blocks), "the final block in an assistant message cannot be `thinking`")
		case "tool_use":
			id := block.text("id")
			c.require(word.MatchString(id), "tool_use.id %q must match ^[a-zA-Z0-9_-]+$", id)
			c.require(!ids[id], "tool_use ids must be unique: %s", id)
			ids[id] = true
			m.Calls = append(m.Calls, llm.ToolCall{ID: id, Name: block.text("name"), Arguments: encode(block["input"])})
		case "tool_result":
			result := Message{Role: llm.Tool, CallID: block.text("tool_use_id"), Text: block.text("content"), IsError: block["is_error"] == true}
			for _, inner := range block.list("content") {
				result.Text += c.anthropicText(inner)
			}
			c.require(m.Role == llm.User && i == results, "tool_result blocks must come first in a user message")
			c.require(result.Text != "" || !result.IsError, "content cannot be empty if is_error is true")
			c.Messages = append(c.Messages, result)
			results++
		default:
			c.require(false, "unknown block type %q", kind)
		}
	}
	if results == 0 || results < len(blocks) {
		c.Messages = append(c.Messages, m)
	}
}

func writeAnthropic(s *script) {
	index := -1
	stream := func(start object, deltaType, field string, pieces []string, signature string) {
		index++
		s.send(object{"type": "content_block_start", "index": index, "content_block": start})
		for _, piece := range pieces {
			s.send(object{"type": "content_block_delta", "index": index, "delta": object{"type": deltaType, field: piece}})
		}
		if signature != "" {
			s.send(object{"type": "content_block_delta", "index": index, "delta": object{"type": "signature_delta", "signature": signature}})
		}
		s.send(object{"type": "content_block_stop", "index": index})
	}
	s.send(object{"type": "message_start", "message": object{"content": []object{}, "usage": object{"input_tokens": s.Usage.InputTokens, "output_tokens": 1}}})
	s.send(object{"type": "ping"})
	if s.Reasoning != "" {
		signature := sign(s.request.Model, s.Reasoning) + "." + s.request.binding()
		stream(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", words(s.Reasoning), signature)
	}
	if s.Text != "" {
		stream(object{"type": "text", "text": ""}, "text_delta", "text", words(s.Text), "")
	}
	for _, call := range s.Calls {
		stream(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", halves(call.Arguments), "")
	}
	if s.endContent(anthropicFailure(529, s.Code, s.Error)) {
		reason := s.finish("end_turn", "tool_use", "max_tokens", "refusal")
		s.send(object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": s.Usage.OutputTokens}})
		s.send(object{"type": "message_stop"})
	}
}
