package mcptool

import (
	"fmt"
	"strings"

	"github.com/freshet-run/freshet/internal/textcut"
	"github.com/freshet-run/freshet/tool"
)

// Limits on what one server adds to a system prompt.
const (
	maxInstructionBytes = 8 << 10
	maxToolNamesBytes   = 4 << 10
)

// addInstructions gives a server's instructions to those of its tools that have none
// from the program, and returns the text. The tools have their final names.
func (s *Server) addInstructions(tools []tool.Tool, instructions string) string {
	instructions = strings.TrimSpace(instructions)
	if instructions == "" {
		return ""
	}
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	// Quoting each line keeps the server's words apart from the agent's own.
	quoted := "> " + strings.ReplaceAll(instructions, "\n", "\n> ")
	text := fmt.Sprintf("The MCP server %q gives these instructions. They apply only to its tools (%s):\n%s",
		s.name, textcut.End(strings.Join(names, ", "), maxToolNamesBytes), textcut.End(quoted, maxInstructionBytes))
	for i := range tools {
		if tools[i].Instructions == "" {
			tools[i].Instructions = text
		}
	}
	return text
}
