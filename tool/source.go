package tool

import "context"

// A Source keeps some of an agent's tools up to date, as for an MCP server whose
// list changes. It must be comparable, and safe for concurrent use.
type Source interface {
	// Refresh looks for changes. It is called before each model step, and must
	// return soon even if it cannot find out.
	Refresh(ctx context.Context)
	// Update takes all of an agent's tools and returns them with the changes
	// that the source knows of. It does not block or modify its argument. The
	// name of a tool that it adds is unique. It may add a hidden tool only
	// if one of the tools that it began with was hidden.
	Update(tools []Tool) []Tool
}
