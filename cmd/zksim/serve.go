package main

import (
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
)

func newServeCommand() *cobra.Command {
	var flags serverFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve an in-memory ZooKeeper over TCP",
		Long: `Serve an in-memory ZooKeeper to clients in any language, until SIGINT or SIGTERM.
The tree is never written to disk.

Once it is ready it prints its address, alone on a line of standard output. For
an ensemble that is a connect string with every member. With --control, a second
line has the URL of the control interface and its page. It logs to standard error.`,
		Example: `  zksim serve
  zksim serve --control :2180    # faults over HTTP, and a live page
  zksim serve --listen 127.0.0.1:0 --tick 100ms --load tree.json
  zksim serve --members 3    # on ports 2181, 2182 and 2183
  zksim serve --config conf/zoo.cfg
  zksim serve --tls-dir certs    # clients trust certs/ca.pem and offer certs/client.pem
  zksim serve --sasl-user ann:secret --require-auth sasl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.serve(cmd) },
	}
	flags.registerShape(cmd)
	flags.registerPorts(cmd, "127.0.0.1:2181", "", slog.LevelInfo)
	return cmd
}

func (f *serverFlags) serve(cmd *cobra.Command) error {
	log, closeLog := f.openLog(cmd)
	defer closeLog()
	srv, err := f.startOne(cmd, log)
	if err != nil {
		return err
	}
	defer srv.close()
	lines := strings.Join(srv.addrs, ",") + "\n"
	if srv.control != nil {
		lines += srv.control.URL + "\n"
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), lines); err != nil {
		return err
	}
	log.Info("serving", "addresses", srv.addrs, "tick", f.tick, "tls", f.speaksTLS())
	<-cmd.Context().Done()
	log.Info("stopping")
	return nil
}
