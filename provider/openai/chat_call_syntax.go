package openai

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

const functionTag = "<function="

// The markers that open models write around tool calls.
var (
	callOpeners = []string{
		"<tool_call>", "<tool_calls>", "<|tool_call|>", "<function_call>", "<TOOLCALL>", "<seed:tool_call>",
		"[TOOL_CALLS]", "<|python_tag|>", functionTag,
		"<|tool_calls_section_begin|>", "<|tool_call_begin|>", "<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>",
	}
	callClosers = []string{
		"</tool_call>", "</tool_calls>", "<|/tool_call|>", "</function_call>", "</TOOLCALL>", "</seed:tool_call>",
		"[/TOOL_CALLS]", "<|eom_id|>", "<|eot_id|>", "<|im_end|>", "</function>",
		"<|tool_calls_section_end|>", "<|tool_call_end|>", "<｜tool▁calls▁end｜>", "<｜tool▁call▁end｜>",
	}
	// argumentMarkers come between a tool's name and its arguments.
	argumentMarkers = []string{">", "[ARGS]", "<|tool_call_argument_begin|>", "<｜tool▁sep｜>"}
)

// callHead matches a tool's name, which Kimi writes within an id, and after
// which Mistral may write one.
var callHead = regexp.MustCompile(`^(?:(functions\.([\w-]{1,64}):\d{1,9})|([\w-]{1,64})(?:\[CALL_ID\](\w{1,64}))?)`)

// A callParser reads tool calls that are written in text.
type callParser struct {
	rest    string
	scanned int // bytes examined for arguments, also by attempts that failed
}

// parseCalls returns the calls in a text that holds only calls inside markers.
func parseCalls(text string) (calls []llm.ToolCall, ok bool) {
	p := callParser{rest: strings.TrimSpace(text)}
	for inside := false; p.rest != ""; {
		switch {
		case p.skip(callClosers...):
			inside = false
		case p.skip(functionTag):
			call, ok := p.namedCall()
			if !ok {
				return nil, false
			}
			calls = append(calls, call)
		case p.skip(callOpeners...):
			inside = true
		case !inside:
			return nil, false
		default:
			found := p.calls()
			if found == nil {
				return nil, false
			}
			calls = append(calls, found...)
			p.skip(";", ",")
		}
	}
	return calls, calls != nil
}

// skip passes white space, and then one of the markers if it comes next.
func (p *callParser) skip(markers ...string) bool {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	for _, marker := range markers {
		if rest, ok := strings.CutPrefix(p.rest, marker); ok {
			p.rest = rest
			return true
		}
	}
	return false
}

// comes reports whether one of the markers comes next, after white space.
func (p *callParser) comes(markers ...string) bool {
	p.skip()
	return slices.ContainsFunc(markers, func(marker string) bool { return strings.HasPrefix(p.rest, marker) })
}

// calls reads one call or a JSON list of them. It returns nil if neither comes.
func (p *callParser) calls() (calls []llm.ToolCall) {
	if !p.comes("{", "[") {
		if call, ok := p.namedCall(); ok {
			return []llm.ToolCall{call}
		}
		return nil
	}
	value := p.value()
	objects := []jsontext.Value{value}
	if value.Kind() == '[' && jsonx.Unmarshal(value, &objects) != nil {
		return nil
	}
	for _, object := range objects {
		call, ok := objectCall(object)
		if !ok {
			return nil
		}
		calls = append(calls, call)
	}
	return calls
}

// objectCall reads a call that is a JSON object with a name and arguments.
func objectCall(object jsontext.Value) (llm.ToolCall, bool) {
	var members map[string]jsontext.Value
	if jsonx.Unmarshal(object, &members) != nil {
		return llm.ToolCall{}, false
	}
	var inner map[string]jsontext.Value
	if function := members["function"]; function.Kind() == '{' && jsonx.Unmarshal(function, &inner) == nil {
		members = inner
	}
	if members["name"].Kind() != '"' {
		return llm.ToolCall{}, false
	}
	call := llm.ToolCall{Name: jsonx.Unquote(members["name"]), Arguments: "{}"}
	for _, key := range []string{"arguments", "parameters"} {
		if arguments := members[key]; arguments != nil {
			call.Arguments = string(arguments)
			if arguments.Kind() == '"' {
				call.Arguments = jsonx.Unquote(arguments)
			}
			return call, true
		}
	}
	// Other members may be arguments in a form that is not known here.
	return call, len(members) == 1
}

// namedCall reads a tool's name and then its arguments, as JSON or in tags.
func (p *callParser) namedCall() (call llm.ToolCall, ok bool) {
	p.skip()
	head := callHead.FindStringSubmatch(p.rest)
	if head == nil {
		return call, false
	}
	p.rest = p.rest[len(head[0]):]
	call.ID, call.Name = head[1]+head[4], head[2]+head[3]
	p.skip(argumentMarkers...)
	if p.comes("{") {
		call.Arguments = string(p.value())
	} else {
		call.Arguments = p.taggedArguments()
	}
	return call, call.Arguments != ""
}

// taggedArguments reads arguments as Qwen or GLM writes them, and returns them
// as a JSON object, or else "". Tags give no types, so every value is a string,
// to be converted by the tool's schema like any other argument.
func (p *callParser) taggedArguments() string {
	var members []string
	for {
		var name, value string
		var named, closed bool
		switch {
		case p.skip("<parameter="):
			name, named = p.until(">")
			value, closed = p.until("</parameter>")
			value = strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")
		case p.skip("<arg_key>"):
			name, named = p.until("</arg_key>")
			named = named && p.skip("<arg_value>")
			value, closed = p.until("</arg_value>")
		case members != nil || p.comes(callClosers...):
			return "{" + strings.Join(members, ",") + "}"
		}
		if !named || !closed {
			return ""
		}
		member := append(jsonx.AppendString(nil, name), ':')
		members = append(members, string(jsonx.AppendString(member, value)))
	}
}

// until returns the text before a marker, and passes both.
func (p *callParser) until(marker string) (text string, found bool) {
	text, p.rest, found = strings.Cut(p.rest, marker)
	p.scanned += len(text)
	return text, found
}

// value reads a JSON value. It returns nil if none comes.
func (p *callParser) value() jsontext.Value {
	source := strings.NewReader(p.rest)
	decoder := jsontext.NewDecoder(source, jsonx.Lenient)
	value, err := decoder.ReadValue()
	p.scanned += len(p.rest) - source.Len()
	if err != nil {
		return nil
	}
	p.rest = p.rest[decoder.InputOffset():]
	return value
}
