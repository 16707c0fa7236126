package mockprovider

import (
	"cmp"
	"slices"

	"github.com/freshet-run/freshet/llm"
)

// choose reads a tool choice, once the tools are known.
func (c *check) choose(choice string) {
	c.ToolChoice = llm.ToolChoice(choice)
	c.require(len(c.declared) > 0, "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified.")
	c.require(slices.Contains([]string{"auto", "none", "required"}, choice) || slices.Contains(c.declared, choice),
		"Invalid value for 'tool_choice': no function named '%s' was specified in the 'tools' parameter.", choice)
	if c.ToolChoice == llm.ToolChoiceNone {
		c.Tools = nil
	}
}

func (c *check) forced() bool {
	return c.ToolChoice != "" && c.ToolChoice != llm.ToolChoiceAuto && c.ToolChoice != llm.ToolChoiceNone
}

// openAIChoice reads tool_choice on OpenAI's wires. Named is the tool that it names, if any.
func (c *check) openAIChoice(body object, named string) {
	ignored := c.vendor == "ollama" || c.vendor == "llamacpp" && named != ""
	if body.has("tool_choice") && !ignored {
		c.choose(cmp.Or(named, body.text("tool_choice")))
	}
}
