package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freshet-run/freshet/internal/terminal"
	"github.com/freshet-run/freshet/signature"
)

func checkCommand(s *settings) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the configuration, with no network, key or child process",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.loadFile()
			if err != nil {
				return err
			}
			for _, warning := range cfg.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", terminal.Clean(warning))
			}
			if !asJSON {
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s is valid. Agents: %s\n", s.path(), terminal.Clean(strings.Join(cfg.AgentNames(), ", ")))
				return err
			}
			type agent struct {
				Name    string            `json:"name"`
				Inputs  []signature.Field `json:"inputs"`
				Outputs []signature.Field `json:"outputs"`
			}
			var report struct {
				Agents   []agent  `json:"agents"`
				Warnings []string `json:"warnings,omitempty"`
			}
			report.Warnings = cfg.Warnings
			for _, name := range cfg.AgentNames() {
				fields := cmp.Or(cfg.Signature(name), &signature.Signature{})
				report.Agents = append(report.Agents, agent{name, fields.Inputs, fields.Outputs})
			}
			return printJSON(cmd.OutOrStdout(), report)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the agents and their fields as JSON")
	return cmd
}
