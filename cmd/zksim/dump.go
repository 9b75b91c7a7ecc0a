package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/zkmem"
)

func newDumpCommand() *cobra.Command {
	var flags readerFlags
	cmd := &cobra.Command{
		Use:   "dump --servers SERVERS PATH",
		Short: "Write part of any ZooKeeper's tree as a fixture, reading only",
		Long: `Write PATH and all below it to standard output, as a fixture for serve --load and
zkmem.LoadFixture. It only reads, node by node, so a tree that is changing is not
caught at one moment. Containers and TTL nodes are saved as persistent, since no
client can tell them apart.

Standard error names all that is left out. Ephemeral nodes, and nodes deleted
meanwhile, are no failure. If anything else is missing, the fixture is still
written and the exit status is 1.`,
		Example: `  zksim dump --servers zk1:2181,zk2:2181 /app > tree.json
  ZKSIM_DIGEST=ann:secret zksim dump --servers zk1:2181/chroot / > tree.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !strings.HasPrefix(args[0], "/") {
				return errors.New("dump takes one PATH, such as / or /app")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return dump(cmd, &flags, args[0]) },
	}
	flags.register(cmd)
	return cmd
}

func dump(cmd *cobra.Command, cluster *readerFlags, top string) error {
	c, err := cluster.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	if top != "/" {
		top = strings.TrimSuffix(top, "/")
	}
	snapshot, omissions, err := zkmem.Capture(cmd.Context(), c, "", top)
	if err != nil {
		return err
	}
	if err := snapshot.WriteFixture(cmd.OutOrStdout()); err != nil {
		return err
	}
	for _, omission := range omissions {
		fmt.Fprintln(cmd.ErrOrStderr(), omission)
		if !omission.Expected {
			err = errors.New("the fixture was written, but is incomplete")
		}
	}
	return err
}
