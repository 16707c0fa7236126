package freshet

import (
	"cmp"
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/tool"
)

// Hidden names the calls in a thread whose arguments and results are not for
// end users. The runtime itself hides nothing: package server does.
type Hidden struct {
	// Tools are those that are hidden now, or were in any run of the thread.
	Tools []string
	// Shown is set once the thread has had a source of hidden tools, which may add more
	// in the middle of a run. All tools are then hidden except these.
	Shown []string
	// Calls are the ids of such tools' calls that a run may answer although an
	// earlier one made them.
	Calls []string
}

// Has reports whether the named tool is hidden.
func (h Hidden) Has(name string) bool {
	return slices.Contains(h.Tools, name) || h.Shown != nil && !slices.Contains(h.Shown, name)
}

// hiddenIn returns what a thread hides once agent, which may be nil, has run on it
// with the given tools of its caller's.
func hiddenIn(log *journal.Log, agent *Agent, declared []agui.Tool) Hidden {
	last := cmp.Or(log.Run(), &journal.Run{})
	hidden, tools := Hidden{Tools: slices.Clip(last.Hidden), Shown: slices.Clip(last.Shown)}, callerTools(declared)
	if agent != nil {
		for _, member := range agent.Crew() {
			tools = slices.Concat(tools, member.Tools, member.allTools())
		}
	}
	if hidden.Shown == nil && slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Hidden && t.Source != nil }) {
		hidden.Shown = []string{}
	}
	for _, t := range tools {
		switch {
		case t.Hidden && !slices.Contains(hidden.Tools, t.Name):
			hidden.Tools = append(hidden.Tools, t.Name)
		case !t.Hidden && hidden.Shown != nil && !slices.Contains(hidden.Shown, t.Name):
			hidden.Shown = append(hidden.Shown, t.Name)
		}
	}
	for _, call := range log.LastEnd().Pending {
		if hidden.Has(call.Name) {
			hidden.Calls = append(hidden.Calls, call.ID)
		}
	}
	for _, interrupt := range log.LastEnd().Interrupts {
		if hidden.Has(interrupt.Metadata.ToolName) {
			hidden.Calls = append(hidden.Calls, interrupt.ToolCallID)
		}
	}
	return hidden
}
