package main

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
)

// addCompletions tells shells what the flags of root and its commands take.
// Only what names a file completes to one.
func addCompletions(root *cobra.Command, s *settings) {
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	byFlag := map[string]cobra.CompletionFunc{
		"config": cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
		"format": cobra.FixedCompletions(slices.Sorted(maps.Keys(formats)), cobra.ShellCompDirectiveNoFileComp),
		"attach": files,
		"agent": func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			cfg, err := s.loadFile()
			if err != nil {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return cfg.AgentNames(), cobra.ShellCompDirectiveNoFileComp
		},
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	for commands := []*cobra.Command{root}; len(commands) > 0; commands = commands[1:] {
		cmd := commands[0]
		commands = append(commands, cmd.Commands()...)
		if cmd.Name() == "import" {
			cmd.ValidArgsFunction = files
		}
		for name, complete := range byFlag {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // refused where the flag is absent or inherited
		}
	}
}
