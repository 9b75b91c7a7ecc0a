package main

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/zkmem"
)

// serverCommands are those that speak the wire protocol.
func serverCommands() []*cobra.Command {
	return []*cobra.Command{newServeCommand(), newDumpCommand(), newConformCommand()}
}

type serveFlags struct {
	listen, load string
	tick         time.Duration
	members      int
	logLevel     slog.Level
}

func newServeCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve an in-memory ZooKeeper over TCP",
		Long: `Serve an in-memory ZooKeeper to clients in any language, until SIGINT or SIGTERM.
Nothing is written to disk.

Once it is ready it prints its address, alone on a line of standard output. For
an ensemble that is a connect string with every member. It logs to standard error.`,
		Example: `  zksim serve
  zksim serve --listen 127.0.0.1:0 --tick 100ms --load tree.json
  zksim serve --members 3    # on ports 2181, 2182 and 2183`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.serve(cmd) },
	}
	cmd.Flags().StringVar(&flags.listen, "listen", "127.0.0.1:2181", "`host:port` to listen on; port 0 picks a free one, and further members take the next ports")
	cmd.Flags().DurationVar(&flags.tick, "tick", 2*time.Second, "ZooKeeper's tickTime; session timeouts are 2 to 20 ticks")
	cmd.Flags().StringVar(&flags.load, "load", "", "start with the tree of this fixture `file`")
	cmd.Flags().IntVar(&flags.members, "members", 1, "size of the ensemble")
	cmd.Flags().TextVar(&flags.logLevel, "log-level", slog.LevelInfo, "`level` of the log: debug shows every request, info sessions, warn rejected frames")
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) error {
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: f.logLevel}))
	opts, err := f.options()
	if err != nil {
		return err
	}
	srv := zkmem.New(append(opts, zkmem.Logger(log))...)
	defer srv.Close()
	addrs, err := listenOnAll(srv, f.listen)
	if err != nil {
		return fmt.Errorf("--listen %s: %w", f.listen, err)
	}
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(addrs, ",")); err != nil {
		return err
	}
	log.Info("serving", "addresses", addrs, "tick", f.tick)
	<-cmd.Context().Done()
	log.Info("stopping")
	return nil
}

func (f *serveFlags) options() ([]zkmem.Option, error) {
	if f.tick < time.Millisecond || f.tick > zkmem.MaxTick {
		return nil, fmt.Errorf("--tick must be from 1ms to %v, not %v", zkmem.MaxTick, f.tick)
	}
	if f.members < 1 || f.members > zkmem.MaxMembers {
		return nil, fmt.Errorf("--members must be from 1 to %d, not %d", zkmem.MaxMembers, f.members)
	}
	opts := []zkmem.Option{zkmem.Tick(f.tick), zkmem.Ensemble(f.members)}
	if f.load == "" {
		return opts, nil
	}
	snapshot, err := zkmem.LoadFixture(f.load)
	return append(opts, zkmem.From(snapshot)), err
}

func listenOnAll(srv *zkmem.Server, first string) (addrs []string, err error) {
	host, portText, _ := net.SplitHostPort(first)
	port, err := strconv.Atoi(portText)
	if highest := math.MaxUint16 + 1 - srv.Members(); err != nil || port < 0 || port > highest {
		return nil, fmt.Errorf("want host:port, with a port from 0 to %d", highest)
	}
	for i := range srv.Members() {
		addr, err := srv.Member(i).Listen(net.JoinHostPort(host, strconv.Itoa(port)))
		if err != nil {
			return nil, err
		}
		addrs = append(addrs, addr.String())
		if port != 0 {
			port++
		}
	}
	return addrs, nil
}
