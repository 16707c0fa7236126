package mockprovider

import (
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

func readResponses(c *check, body object) {
	c.Model, c.System, c.MaxOutputTokens = body.text("model"), body.text("instructions"), body.number("max_output_tokens")
	c.only(body, "model instructions input tools tool_choice stream store include temperature max_output_tokens reasoning text "+
		"top_p user metadata service_tier parallel_tool_calls prompt_cache_key")
	c.openAISampling(body, body.object("reasoning").text("effort"))
	c.require(c.MaxOutputTokens == 0 || c.MaxOutputTokens >= 16, "max_output_tokens must be at least 16")
	for _, tool := range body.list("tools") {
		c.tool(tool, "parameters")
		c.require(tool["strict"] == false || tool.object("parameters")["additionalProperties"] == false, "a strict schema needs additionalProperties: false")
	}
	c.openAIChoice(body, body.object("tool_choice").text("name"))
	if format := body.object("text").object("format"); format.text("type") == "json_schema" {
		c.openAIFormat(format, "text", "format", "schema")
	}

	// The mock's item ids name the reasoning that they came with, after a dot.
	var reasoning string
	items := body.list("input")
	for i, item := range items {
		id := item.text("id")
		_, cameWith, _ := strings.Cut(id, ".")
		c.require(len(id) <= 64 && len(item.text("call_id")) <= 64, "an id of item %d is longer than 64 characters", i)
		c.require(c.vendor != "azure" || item.has("type"), "Invalid value: ''. Supported values are: 'message', 'function_call' and others (input[%d])", i)
		switch kind := item.text("type"); {
		case item.text("role") == "developer" && i == 0:
			c.System += item.text("content")
			continue
		case kind == "function_call_output":
			c.require(item.has("output"), "item %d needs output", i)
			c.Messages = append(c.Messages, Message{Role: llm.Tool, CallID: item.text("call_id"), Text: item.text("output")})
			continue
		case item.text("role") == "user":
			m := Message{Role: llm.User}
			c.responsesContent(&m, item, "input_text")
			c.Messages = append(c.Messages, m)
			continue
		case c.Last().Role != llm.Assistant:
			c.Messages = append(c.Messages, Message{Role: llm.Assistant})
		}
		turn := &c.Messages[len(c.Messages)-1]
		switch item.text("type") {
		case "reasoning":
			reasoning = cameWith
			c.require(item.has("summary"), "item %s needs a summary", id)
			for _, summary := range item.list("summary") {
				turn.Reasoning += summary.text("text")
			}
			turn.Signed = item.text("encrypted_content") == sign(c.Model, id)
			c.require(turn.Signed, "The encrypted content for item %s could not be verified", id)
			c.require(i+1 < len(items) && strings.HasSuffix(items[i+1].text("id"), "."+reasoning),
				"Item %s of type 'reasoning' was provided without its required following item", id)
		case "function_call":
			turn.Calls = append(turn.Calls, llm.ToolCall{ID: item.text("call_id"), Name: item.text("name"), Arguments: item.text("arguments")})
		default:
			c.require(item.text("role") == "assistant", "item %d has an unknown type or role", i)
			c.responsesContent(turn, item, "output_text")
		}
		c.require(cameWith == "" || cameWith == reasoning, "Item %s was provided without its required 'reasoning' item", id)
	}
}

func (c *check) responsesContent(m *Message, item object, textType string) {
	m.Text += item.text("content")
	for _, part := range item.list("content") {
		switch kind := part.text("type"); {
		case kind == textType:
			m.Text += part.text("text")
		case m.Role == llm.User && (kind == "input_image" || kind == "input_file"):
			c.require(part.has("file_data") == part.has("filename"), "file_data needs a filename")
			m.Media = append(m.Media, kind)
		default:
			c.require(false, "invalid content type %q for role %s", kind, m.Role)
		}
	}
}

func writeResponses(s *script) {
	var (
		output []object
		tie    string
	)
	if s.Reasoning != "" {
		tie = "." + sign(s.number, s.Reasoning)
	}
	stream := func(prefix string, added, done object, deltaType string, pieces []string) {
		id, index := fmt.Sprintf("%s_%d_%d%s", prefix, s.number, len(output), tie), len(output)
		added["id"] = id
		s.send(object{"type": "response.output_item.added", "output_index": index, "item": added})
		for _, piece := range pieces {
			s.send(object{"type": "response." + deltaType + ".delta", "output_index": index, "item_id": id, "delta": piece})
		}
		maps.Copy(added, done)
		if prefix == "rs" {
			added["encrypted_content"] = sign(s.request.Model, id)
		}
		s.send(object{"type": "response.output_item.done", "output_index": index, "item": added})
		output = append(output, added)
	}
	s.send(object{"type": "response.created", "response": object{"status": "in_progress"}})
	if s.Reasoning != "" {
		stream("rs", object{"type": "reasoning", "summary": []object{}, "encrypted_content": "incomplete"},
			object{"summary": []object{{"type": "summary_text", "text": s.Reasoning}}}, "reasoning_summary_text", words(s.Reasoning))
	}
	if s.Text != "" {
		stream("msg", object{"type": "message", "role": "assistant", "content": []object{}},
			object{"content": []object{{"type": "output_text", "text": s.Text}}}, "output_text", words(s.Text))
	}
	for _, call := range s.Calls {
		stream("fc", object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": ""},
			object{"arguments": call.Arguments}, "function_call_arguments", halves(call.Arguments))
	}
	failure := openAIFailure(http.StatusInternalServerError, s.Code, s.Error)
	failure["type"] = "error"
	if !s.endContent(failure) {
		return
	}
	final := object{"status": "completed", "output": output, "usage": object{"input_tokens": s.Usage.InputTokens, "output_tokens": s.Usage.OutputTokens}}
	if reason := s.finish("", "", "max_output_tokens", "content_filter"); reason != "" {
		final["status"], final["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	s.send(object{"type": "response." + final.text("status"), "response": final})
}
