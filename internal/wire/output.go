package wire

import (
	"strings"

	"github.com/freshet-run/freshet/internal/wireschema"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

var supportLevels = map[string]llm.SchemaSupport{
	"never": llm.SchemasNever, "without tools": llm.SchemasWithoutTools, "always": llm.SchemasAlways,
}

// schemaSupport says when the model can be made to follow an output schema.
func (m *model) schemaSupport() llm.SchemaSupport {
	support := supportLevels[m.vendor.Profile.OutputSchema]
	switch {
	case m.isListed():
	case m.speaksOpenAI():
		// This is most often a local server, which cannot call tools while it enforces a schema.
		support = llm.SchemasWithoutTools
	case m.facts.Thinking != "":
		// This is a gateway to Claude or Gemini. Servers that only imitate their
		// wires, with other models, tend to ignore a schema.
		support = llm.SchemasAlways
	}
	if limit, ok := supportLevels[m.facts.OutputSchema]; ok {
		return min(support, limit)
	}
	return support
}

// isListed reports whether the catalog knows the model's vendor.
func (m *model) isListed() bool { return m.vendor.Wire != "" }

func (m *model) speaksOpenAI() bool {
	return m.format.Name == catalog.OpenAIChat || m.format.Name == catalog.OpenAIResponses
}

// mayBeLocal reports whether the server is, or may be, one like llama.cpp or Ollama.
func (m *model) mayBeLocal() bool { return m.vendor.Local || !m.isListed() && m.speaksOpenAI() }

// dialect returns the kind of JSON Schema that the model's server takes.
func (m *model) dialect() wireschema.Dialect {
	switch {
	case strings.Contains(m.origin.Model, "claude"): // on any wire, as gateways pass the schema on
		return wireschema.Anthropic
	case m.mayBeLocal():
		return wireschema.Grammar
	case m.format.Name == catalog.Anthropic:
		return wireschema.Anthropic
	case m.format.Name == catalog.Gemini:
		return wireschema.Gemini
	}
	return wireschema.OpenAI
}

// SentOutputSchema returns the output schema to send. Its Schema is nil if there is none.
func (req *FittedRequest) SentOutputSchema() wireschema.Output {
	if len(req.OutputSchema) == 0 {
		return wireschema.Output{}
	}
	switch support := req.model.schemaSupport(); {
	case support == llm.SchemasNever:
		req.Notice("the output schema was not enforced: %s cannot be held to one", req.Model)
	case !support.Enforces(len(req.Tools)):
		req.Notice("the output schema was not enforced: %s cannot be held to one while it has tools", req.Model)
	case req.Allows(outputSchemas):
		output := wireschema.ForOutput(req.OutputSchema, req.model.dialect())
		if output.Schema == nil {
			req.Notice("the output schema was not enforced: %s cannot be held to one that has %s", req.Model, output.Obstacle)
		}
		return output
	}
	return wireschema.Output{}
}
