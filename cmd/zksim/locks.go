package main

import (
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/cli/survey"
	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func newLocksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "locks --servers SERVERS [PATH]",
		Short: "Show who holds and who waits for each lock on any ZooKeeper, reading only",
		Long: `Show the holders and waiters of every lock, semaphore, election, shard and claimed
queue item at or below PATH, by default /. It also knows the locks of go-zookeeper,
kazoo and Curator, and Curator's LeaderLatch.

AGE is the time since a contender asked, which for a holder includes its wait. One
that has died is shown until its session expires. Standard error names the nodes
that may not be read.`,
		Example: `  zksim locks --servers zk1:2181,zk2:2181 /app`,
	}
	return surveyCommand(cmd, func(c zkclient.Client, top string) error {
		locks, err := survey.ReadLocks(cmd.Context(), c, top)
		if err != nil {
			return err
		}
		for _, node := range locks.Unread {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: no permission to read it, or to look for locks below it\n", describe.Path(node))
		}
		table := newTable(cmd.OutOrStdout(), "LOCK\tSTATE\tAGE\tSESSION\tWHO\tNODE")
		for _, c := range locks.Contenders {
			lock, name := describe.Path(path.Dir(c.Path)), describe.Path(path.Base(c.Path))
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", lock, c.State, ageOf(c.Node), sessionOf(c.Node), dataOf(c.Node), name)
		}
		return table.Flush()
	})
}
