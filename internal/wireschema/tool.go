package wireschema

import "github.com/go-json-experiment/json/jsontext"

// A Tool is the schema of a tool's arguments, as providers take it. It is
// shared and must not be changed.
type Tool struct {
	Schema jsontext.Value

	// These are set only if members were renamed.
	root                     *node
	sentNames, originalNames map[string]string // original to sent, and sent to original
}

// ForTool adapts the schema of a tool's arguments. Gateways pass requests on to
// any vendor, so the result avoids what any vendor refuses. A schema that needs
// no change stays as it was written.
func ForTool(schema jsontext.Value, dialect Dialect) *Tool { return cachedTool(schema, dialect) }

var cachedTool = cached(adaptTool)

func adaptTool(schema jsontext.Value, dialect Dialect) *Tool {
	root := parse(schema)
	switch {
	case len(schema) == 0 || root.is('t') || root.is('n'):
		root = newObject()
	case !root.is('{') || root.depth() > maxDepth:
		return &Tool{Schema: schema} // for the encoder or the provider to report
	}
	gatherDefinitions(root)
	before := root.String()

	newFlattener(root).flattenRoot()
	gatherDefinitions(root) // drops those that were inlined
	walk(root, func(schema *node) {
		fixRefusedKeywords(schema, dialect)
		// OpenAI refuses a list without items, and llama.cpp takes {} for an object.
		if hasType(schema, "array") && !schema.has("items") && dialect != Grammar {
			schema.set("items", newObject())
		}
	})
	tool := &Tool{Schema: schema}
	tool.renameMembers(root)
	if after := root.String(); after != before {
		tool.Schema = jsontext.Value(after)
	}
	return tool
}
