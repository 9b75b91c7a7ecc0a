package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/zkmem"
)

// serverCommands are those that speak the wire protocol.
func serverCommands() []*cobra.Command { return []*cobra.Command{newServeCommand()} }

func newServeCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve an in-memory ZooKeeper over TCP",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			srv := zkmem.New()
			defer srv.Close()
			addr, err := srv.Listen(listen)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), addr)
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:2181", "address to listen on; port 0 picks a free one")
	return cmd
}
