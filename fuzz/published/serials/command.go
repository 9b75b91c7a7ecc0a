// Package serials is a daemon that hands out serial numbers, each at most once. It has two
// releases, and all that real ones have: flags, a configuration, metrics, signals and a data directory.
package serials

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"github.com/spf13/viper"

	"github.com/zksim/zksim/fuzz/published/tickets"
)

// Release is what differs between the two.
type Release struct {
	// Numbers gives those of the n-th block.
	Numbers func(n int64) (first, end int64)
}

// Main does not return.
func Main(release Release) {
	cmd := &cobra.Command{Use: "serials", SilenceUsage: true, RunE: release.serve}
	cmd.Flags().String("data-dir", "/var/lib/serials", "where the present block is kept")
	cmd.Flags().StringSlice("zookeeper", nil, "its servers")
	cmd.Flags().Bool("keep-saved-block", false, "the flaw that needs a crash")
	viper.SetEnvPrefix("serials")
	viper.AutomaticEnv()
	if err := errors.Join(viper.BindPFlags(cmd.Flags()), cmd.Execute()); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func (r Release) serve(*cobra.Command, []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	conn, _, err := zk.Connect(viper.GetStringSlice("zookeeper"), 10*time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	a := &allocator{Release: r, conn: conn, dir: viper.GetString("data-dir")}
	if err := a.load(viper.GetBool("keep-saved-block")); err != nil {
		return err
	}
	defer a.save()

	listener, err := net.Listen("tcp", tickets.Port)
	if err != nil {
		return err
	}
	server, failed := tickets.NewServer(a.take), make(chan error, 2)
	defer server.Stop()
	http.Handle("/metrics", promhttp.Handler())
	go func() { failed <- server.Serve(listener) }()
	go func() { failed <- http.ListenAndServe(":2112", nil) }()
	slog.Info("serving", "next", a.block.Next)
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}
