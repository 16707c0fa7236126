package tool

import "context"

// HiddenSuffix ends the name of a hidden tool that a [Source] adds. A run stores
// the names of its hidden tools when it starts, so a tool that comes later is
// known to be hidden by its name alone.
const HiddenSuffix = "__hidden"

// A Source keeps some of an agent's tools up to date, as for an MCP server whose
// list changes. It must be comparable, and safe for concurrent use.
type Source interface {
	// Refresh looks for changes. It is called before each model step, and must
	// return soon even if it cannot find out.
	Refresh(ctx context.Context)
	// Update takes all of an agent's tools and returns them with the changes
	// that the source knows of. It does not block or modify its argument. The
	// name of a tool that it adds is unique, and ends in [HiddenSuffix] if the
	// tool is hidden.
	Update(tools []Tool) []Tool
}
