package wire

import "github.com/freshet-run/freshet/llm"

// schemaSupport says when the model can be held to an output schema.
func (m *model) schemaSupport() llm.SchemaSupport { return llm.SchemasNever }
