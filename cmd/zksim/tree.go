package main

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/describe"
	"github.com/zksim/zksim/internal/survey"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// surveyCommand completes a command that reads a cluster from one PATH down.
func surveyCommand(cmd *cobra.Command, show func(c zkclient.Client, top string) error) *cobra.Command {
	var cluster clusterFlags
	cluster.register(cmd)
	timeout := cmd.Flags().Duration("timeout", 5*time.Second, "how long to wait for a session")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && !path.IsAbs(args[0]) {
			return fmt.Errorf("%s takes at most one PATH, such as /app", cmd.Name())
		}
		return nil
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *timeout <= 0 {
			return fmt.Errorf("--timeout must be positive, not %v", *timeout)
		}
		c, err := cluster.connect(cmd.Context(), *timeout)
		if err != nil {
			return err
		}
		defer c.Close()
		return show(c, path.Clean(cmp.Or(strings.Join(args, ""), "/")))
	}
	return cmd
}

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

func newTable(out io.Writer, header string) *tabwriter.Writer {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	return table
}

func sessionOf(n survey.Node) string {
	if n.Stat == nil || n.Stat.EphemeralOwner == 0 {
		return "-"
	}
	return describe.Session(n.Stat.EphemeralOwner)
}

func ageOf(n survey.Node) string {
	const day = 24 * time.Hour
	if n.Stat == nil || n.Stat.Ctime == 0 { // The server's own nodes have none.
		return "-"
	}
	age := max(time.Since(time.UnixMilli(n.Stat.Ctime)), 0)
	if age >= 2*day {
		return fmt.Sprintf("%dd", age/day)
	}
	return age.Truncate(time.Second).String()
}

func dataOf(n survey.Node) string {
	const shown = 100
	switch {
	case n.Stat == nil:
		return "(no permission to read)"
	case len(n.Data) == 0:
		return "-"
	case len(n.Data) > shown:
		return fmt.Sprintf("%q... (%d bytes)", n.Data[:shown], max(len(n.Data), int(n.Stat.DataLength)))
	}
	return strconv.Quote(string(n.Data))
}
