package mockprovider

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/llm"
)

// A Request is what a mock was asked, in the same form for every wire.
type Request struct {
	Model    string
	System   string
	Messages []Message
	Tools    []string // the names of those that may be called
	// ToolSchemas has the schema of each declared tool, by its name.
	ToolSchemas map[string]jsontext.Value
	// ToolChoice is empty if the request has none.
	ToolChoice llm.ToolChoice
	// OutputSchema is nil if the request has none, and Strict says that the wire
	// promises to enforce it.
	OutputSchema    jsontext.Value
	Strict          bool
	Temperature     *float64
	MaxOutputTokens int

	// Tokens is a quarter of the bytes of text, arguments and tool definitions.
	Tokens int
	// Refusal says why the request was invalid, if it was, and Overflowed that
	// it was over the context limit.
	Refusal    string
	Overflowed bool

	Header http.Header
	Body   []byte
}

// A Message is a user message, a model turn or one tool result. Some wires
// join neighbours of one role.
type Message struct {
	Role      llm.Role
	Text      string
	Media     []string // the wire's name for each attachment's kind
	Reasoning string
	Signed    bool // a genuine signature came back with the turn
	Calls     []llm.ToolCall
	CallID    string
	IsError   bool // on the wires that can say so
}

// Last returns the last message.
func (r Request) Last() Message {
	if len(r.Messages) == 0 {
		return Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

// Transcript returns a line for each message, for tests to compare:
//
//	user: Umbrella in Oslo?
//	assistant: weather({"city":"Oslo"})
//	tool: rain
func (r Request) Transcript() string {
	lines := make([]string, len(r.Messages))
	for i, m := range r.Messages {
		lines[i] = strings.TrimSuffix(string(m.Role)+": "+m.Text, " ")
		for _, call := range m.Calls {
			lines[i] += " " + call.Name + "(" + call.Arguments + ")"
		}
	}
	return strings.Join(lines, "\n")
}

// An object is a decoded JSON object. Its getters return zero for a member that is
// missing or of another type.
type object map[string]any

func (o object) has(name string) bool { return o[name] != nil }

func (o object) text(name string) string {
	text, _ := o[name].(string)
	return text
}

func (o object) number(name string) int {
	n, _ := o[name].(float64)
	return int(n)
}

func (o object) object(name string) object {
	inner, _ := o[name].(map[string]any)
	return inner
}

func (o object) list(name string) []object {
	items, _ := o[name].([]any)
	list := make([]object, len(items))
	for i, item := range items {
		list[i], _ = item.(map[string]any)
	}
	return list
}

func (o object) texts(name string) (texts []string) {
	items, _ := o[name].([]any)
	for _, item := range append(items, o[name]) {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

func parseObject(text string) object {
	var o object
	if json.Unmarshal([]byte(text), &o) != nil {
		return nil
	}
	return o
}

var (
	word     = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	toolName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)
)

// A check reads a request and notes the first reason to refuse it.
type check struct {
	Request
	wire      string
	vendor    string
	url       *url.URL
	toolBytes int
	declared  []string
}

func (c *check) require(ok bool, format string, args ...any) {
	if !ok && c.Refusal == "" {
		c.Refusal = fmt.Sprintf(format, args...)
	}
}

func (c *check) only(o object, names string) {
	for name := range o {
		c.require(slices.Contains(strings.Fields(names), name), "extra inputs are not permitted: %s", name)
	}
}

func (c *check) tool(definition object, schemaField string) {
	name, schema := definition.text("name"), definition.object(schemaField)
	c.require(toolName.MatchString(name), "invalid tool name %q", name)
	c.require(!slices.Contains(c.declared, name), "tool names must be unique: %s", name)
	c.require(schema.text("type") == "object" && schema.object("properties") != nil, "the schema of %s must be an object with properties", name)
	c.toolSchema(name, schema)
	c.declared = append(c.declared, name)
	c.Tools = c.declared
	c.toolBytes += len(name) + len(definition.text("description")) + len(encode(schema))
}

func (c *check) temperature(o object, taken bool, highest float64) {
	if value, ok := o["temperature"].(float64); ok {
		c.Temperature = &value
		c.require(taken, "temperature is not supported with this model")
		c.require(value >= 0 && value <= highest, "temperature must be from 0 to %v", highest)
	}
}

// conversation checks what every wire demands of the order of messages.
func (c *check) conversation() {
	c.require(c.Model != "", "model is required")
	c.require(len(c.Messages) > 0 && c.Messages[0].Role == llm.User, "the first message must be the user's")
	c.require(c.Last().Role != llm.Assistant, "the last message must not be the assistant's: prefill is not supported")
	var open []string
	for i, m := range c.Messages {
		if m.Role == llm.Tool {
			at := slices.Index(open, m.CallID)
			c.require(at >= 0, "message %d is a result for %q, which is no open call of the turn before it", i, m.CallID)
			if at >= 0 {
				open = slices.Delete(open, at, at+1)
			}
			continue
		}
		c.require(len(open) == 0, "calls %q have no results before message %d", open, i)
		c.require(m.Text != "" || len(m.Calls)+len(m.Media) > 0, "message %d is empty", i)
		for _, call := range m.Calls {
			c.require(call.ID != "" && !slices.Contains(open, call.ID), "call id %q is empty or repeated", call.ID)
			c.require(toolName.MatchString(call.Name), "invalid name %q in a call", call.Name)
			c.require(parseObject(call.Arguments) != nil, "the arguments of call %s must be an object", call.ID)
			open = append(open, call.ID)
		}
	}
	c.require(len(open) == 0, "calls %q have no results", open)
}

// currentTurn returns the assistant's messages since the user last spoke.
func (c *check) currentTurn() []Message {
	var turn []Message
	for _, m := range c.Messages {
		switch m.Role {
		case llm.User:
			turn = nil
		case llm.Assistant:
			turn = append(turn, m)
		}
	}
	return turn
}

func (c *check) countTokens() int {
	size := len(c.System) + c.toolBytes
	for _, m := range c.Messages {
		size += len(m.Text)
		for _, call := range m.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	return 1 + size/4
}
