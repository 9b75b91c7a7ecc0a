package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/cli/survey"
	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func newTreeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree --servers SERVERS [PATH]",
		Short: "Show any ZooKeeper's nodes with their owners, reading only",
		Long: `Show PATH, by default /, and the nodes below it: each one's age, the session
that owns it if it is ephemeral, and the start of its data. A session is named by
its host and process if one of the nodes shown tells them.

A node that may not be read is marked, and the rest are still shown.`,
		Example: `  zksim tree --servers zk1:2181,zk2:2181 /app
  zksim tree --servers zk1:2181 --depth 2`,
	}
	depth := cmd.Flags().Int("depth", -1, "show only this many `levels` below PATH; negative for all")
	return surveyCommand(cmd, func(c zkclient.Client, top string) error {
		tree, err := survey.ReadTree(cmd.Context(), c, top, *depth)
		if err != nil {
			return err
		}
		table := newTable(cmd.OutOrStdout(), "PATH\tAGE\tOWNER\tDATA")
		for _, n := range tree.Nodes {
			owner := sessionOf(n)
			if n.Stat != nil && tree.Processes[n.Stat.EphemeralOwner] != "" {
				owner += " (" + tree.Processes[n.Stat.EphemeralOwner] + ")"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", describe.Path(n.Path), ageOf(n), owner, dataOf(n))
		}
		return table.Flush()
	})
}
