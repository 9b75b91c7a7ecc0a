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

	"github.com/zksim/zksim/internal/cli/survey"
	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// surveyCommand completes a command that reads a cluster from one PATH down.
func surveyCommand(cmd *cobra.Command, show func(c zkclient.Client, top string) error) *cobra.Command {
	var cluster readerFlags
	cluster.register(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && !path.IsAbs(args[0]) {
			return fmt.Errorf("%s takes at most one PATH, such as /app", cmd.Name())
		}
		return nil
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c, err := cluster.connect(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		return show(c, path.Clean(cmp.Or(strings.Join(args, ""), "/")))
	}
	return cmd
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
