package main

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/zkmem"
)

// serverCommands are those that speak the wire protocol.
func serverCommands() []*cobra.Command {
	return []*cobra.Command{newServeCommand(), newDumpCommand(), newConformCommand()}
}

type serveFlags struct {
	settingFlags
	securityFlags
	listen, plainListen string
	logLevel            slog.Level
}

func newServeCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve an in-memory ZooKeeper over TCP",
		Long: `Serve an in-memory ZooKeeper to clients in any language, until SIGINT or SIGTERM.
The tree is never written to disk.

Once it is ready it prints its address, alone on a line of standard output. For
an ensemble that is a connect string with every member. It logs to standard error.`,
		Example: `  zksim serve
  zksim serve --listen 127.0.0.1:0 --tick 100ms --load tree.json
  zksim serve --members 3    # on ports 2181, 2182 and 2183
  zksim serve --config conf/zoo.cfg
  zksim serve --tls-dir certs    # clients trust certs/ca.pem and offer certs/client.pem
  zksim serve --sasl-user ann:secret --require-auth sasl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.serve(cmd) },
	}
	cmd.Flags().StringVar(&flags.listen, "listen", "127.0.0.1:2181", "`host:port` to listen on; port 0 picks a free one, and further members take the next ports")
	cmd.Flags().StringVar(&flags.plainListen, "plain-listen", "", "with TLS on, a further `host:port` that does without")
	cmd.Flags().TextVar(&flags.logLevel, "log-level", slog.LevelInfo, "`level` of the log: debug shows every request, info sessions, warn refused connections and ignored keys")
	flags.settingFlags.register(cmd)
	flags.securityFlags.register(cmd)
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) error {
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: f.logLevel}))
	opts, err := f.options(cmd, log)
	if err != nil {
		return err
	}
	srv := zkmem.New(append(opts, zkmem.Logger(log))...)
	defer srv.Close()
	addrs, err := listenOnAll(srv, f.listen, zkmem.Member.Listen)
	if err != nil {
		return fmt.Errorf("--listen %s: %w", f.listen, err)
	}
	if f.plainListen != "" {
		plain, err := listenOnAll(srv, f.plainListen, zkmem.Member.ListenPlain)
		if err != nil {
			return fmt.Errorf("--plain-listen %s: %w", f.plainListen, err)
		}
		log.Info("serving without TLS", "addresses", plain)
	}
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(addrs, ",")); err != nil {
		return err
	}
	log.Info("serving", "addresses", addrs, "tick", f.tick, "tls", f.speaksTLS())
	<-cmd.Context().Done()
	log.Info("stopping")
	return nil
}

// options lets the flags that were given override a zoo.cfg.
func (f *serveFlags) options(cmd *cobra.Command, log *slog.Logger) ([]zkmem.Option, error) {
	if f.plainListen != "" && !f.speaksTLS() {
		return nil, fmt.Errorf("--plain-listen %w", errNeedsTLS)
	}
	var opts []zkmem.Option
	if f.config != "" {
		cfg, err := zkmem.LoadConfig(f.config)
		if err != nil {
			return nil, err
		}
		if err := f.adopt(cfg, cmd.Flags().Changed); err != nil {
			return nil, fmt.Errorf("%s: %w", f.config, err)
		}
		if len(cfg.Ignored) > 0 {
			log.Warn("ignoring keys that do not apply", "file", f.config, "keys", cfg.Ignored)
		}
		opts = append(opts, zkmem.FromConfig(cfg))
	}
	settings, err := f.settingFlags.options()
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(f.listen) // listenOnAll reports a bad address.
	security, err := f.securityFlags.options(host)
	return append(append(opts, settings...), security...), err
}

// adopt takes from cfg the value of each flag that was not given. Its ports are always on loopback.
func (f *serveFlags) adopt(cfg *zkmem.Config, given func(flag string) bool) error {
	if !given("tick") {
		f.tick = cfg.Tick
	}
	if !given("members") {
		f.members = cfg.Members
	}
	if !given("max-client-cnxns") {
		f.maxClientCnxns = cfg.MaxClientCnxns
	}
	if !given("require-auth") {
		f.requiredAuth = cfg.RequiredAuth
	}
	port, plainPort := cfg.ClientPort, 0
	switch {
	case cfg.SecureClientPort == 0:
	case f.speaksTLS():
		port, plainPort = cfg.SecureClientPort, cfg.ClientPort
	case cfg.ClientPort == 0:
		return fmt.Errorf("secureClientPort, its only port, %w", errNeedsTLS)
	default:
		cfg.Ignored = append(cfg.Ignored, "secureClientPort")
	}
	if given("listen") {
		return nil
	}
	if port != 0 {
		f.listen = loopbackPort(port)
	}
	if plainPort != 0 && !given("plain-listen") {
		f.plainListen = loopbackPort(plainPort)
	}
	return nil
}

func loopbackPort(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func listenOnAll(srv *zkmem.Server, first string, listen func(zkmem.Member, string) (net.Addr, error)) (addrs []string, err error) {
	host, portText, _ := net.SplitHostPort(first)
	port, err := strconv.Atoi(portText)
	if highest := math.MaxUint16 + 1 - srv.Members(); err != nil || port < 0 || port > highest {
		return nil, fmt.Errorf("want host:port, with a port from 0 to %d", highest)
	}
	for i := range srv.Members() {
		addr, err := listen(srv.Member(i), net.JoinHostPort(host, strconv.Itoa(port)))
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
