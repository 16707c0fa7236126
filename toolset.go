package freshet

import (
	"slices"
	"sync"

	"github.com/freshet-run/freshet/tool"
)

// toolSources returns the sources of the agent's tools, once each.
func (a *Agent) toolSources() (sources []tool.Source) {
	for i := range a.Tools {
		if source := a.Tools[i].Source; source != nil && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return sources
}

// refreshTools sets the tools that the next model step is offered, and that
// answer its calls. A caller's tool gives way to the agent's of the same name.
func (inv *invocation) refreshTools() {
	sources := inv.agent.toolSources()
	if inv.tools != nil && len(sources) == 0 {
		return
	}
	var refreshing sync.WaitGroup
	for _, source := range sources {
		refreshing.Go(func() { source.Refresh(inv.work) })
	}
	refreshing.Wait()

	own := inv.agent.allTools()
	inv.tools = slices.Clip(own)
	if inv.parent == nil {
		for _, t := range callerTools(inv.run.state.Tools) {
			if findTool(own, t.Name) == nil {
				inv.tools = append(inv.tools, t)
			}
		}
	}
}
