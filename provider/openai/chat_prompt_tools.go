package openai

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// Some chat templates do not support tools, and their server drops them silently. For
// those, tools, calls and results are written as text, in the form that most open models
// have been trained on. The decoder turns such text back into calls.

// withToolsAsText returns a system prompt that describes the tools.
func withToolsAsText(system string, tools []llm.ToolSpec) string {
	if len(tools) == 0 {
		return system
	}
	var prompt strings.Builder
	prompt.WriteString(system + "\n\nYou have access to the following tools:\n<tools>\n")
	for _, tool := range tools {
		definition, _ := jsonx.Marshal(function{tool.Name, tool.Description, tool.Parameters}) // the schema has been checked
		prompt.WriteString(string(definition) + "\n")
	}
	prompt.WriteString("</tools>\n\nTo use a tool, reply with only this:\n" + callAsText("tool_name", `{"argument": "value"}`))
	prompt.WriteString("\nOnce you have its result, answer the user in plain words.")
	return strings.TrimSpace(prompt.String())
}

func callAsText(name, arguments string) string {
	return fmt.Sprintf(`<tool_call>{"name": %q, "arguments": %s}</tool_call>`, name, arguments)
}

// withCallsAsText returns a history in which the assistant writes its calls, and the user their results.
func withCallsAsText(history []llm.Message) []llm.Message {
	history = slices.Clone(history)
	for i, message := range history {
		if message.Role == llm.Tool {
			history[i] = llm.Text(llm.User, "The tool returned: "+message.Text()+"\nUse this to answer my question.")
			continue
		}
		history[i].Parts = slices.Clone(message.Parts)
		for j, part := range message.Parts {
			if part.Type == llm.CallPart {
				history[i].Parts[j] = llm.Part{Text: callAsText(part.Call.Name, part.Call.Arguments)}
			}
		}
	}
	return history
}
