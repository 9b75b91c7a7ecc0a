package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/sim/scenarios"
)

func newListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the built-in scenarios",
		Example: "  zksim list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, s := range scenarios.All() {
				design := "correct"
				if s.Flawed {
					design = "flawed"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, design, s.About)
			}
			return table.Flush()
		},
	}
}

func findScenario(name string) (scenarios.Scenario, error) {
	s, ok := scenarios.Find(name)
	if !ok {
		return s, fmt.Errorf(`there is no scenario %q; "zksim list" shows them all`, name)
	}
	return s, nil
}

func completeScenario(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	for _, s := range scenarios.All() {
		names = append(names, cobra.CompletionWithDesc(s.Name, s.About))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
