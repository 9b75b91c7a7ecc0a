package main

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/control"
	"github.com/zksim/zksim/internal/logqueue"
	"github.com/zksim/zksim/zkmem"
)

// serverFlags shape the server of serve, exec and sweep.
type serverFlags struct {
	settingFlags
	securityFlags
	listen, plainListen string
	control             string
	controlHosts        []string
	logLevel            slog.Level
}

// registerShape adds the flags that several servers at once can share.
func (f *serverFlags) registerShape(cmd *cobra.Command) {
	f.settingFlags.register(cmd)
	f.securityFlags.register(cmd)
}

func (f *serverFlags) registerPorts(cmd *cobra.Command, listen, control string, level slog.Level) {
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", listen, "`host:port` to listen on; port 0 picks a free one, and further members take the next ports")
	flags.StringVar(&f.plainListen, "plain-listen", "", "with TLS on, a further `host:port` that does without")
	flags.StringVar(&f.control, "control", control, "serve the control interface and its page on `host:port`; no host means loopback")
	flags.StringArrayVar(&f.controlHosts, "control-host", nil, "a further host `name` under which the control interface answers; repeatable")
	flags.TextVar(&f.logLevel, "log-level", level, "`level` of the log: debug shows every request, info sessions, warn refused connections and ignored keys")
}

// openLog returns a log whose reader can neither hold the server up nor, by leaving, end it.
func (f *serverFlags) openLog(cmd *cobra.Command) (log *slog.Logger, closeLog func()) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A child would inherit Ignore.
	queue := logqueue.New(cmd.ErrOrStderr())
	return slog.New(slog.NewTextHandler(queue, &slog.HandlerOptions{Level: f.logLevel})), queue.Close
}

// served is a server on its ports.
type served struct {
	*zkmem.Server
	addrs   []string
	control *control.Interface // nil unless asked for
}

func (f *serverFlags) startOne(cmd *cobra.Command, log *slog.Logger) (*served, error) {
	opts, err := f.options(cmd, log)
	if err != nil {
		return nil, err
	}
	return f.start(opts, log)
}

func (f *serverFlags) start(opts []zkmem.Option, log *slog.Logger) (*served, error) {
	srv := &served{Server: zkmem.New(append(slices.Clip(opts), zkmem.Logger(log))...)}
	if err := f.openPorts(srv, log); err != nil {
		srv.close()
		return nil, err
	}
	return srv, nil
}

func (f *serverFlags) openPorts(srv *served, log *slog.Logger) (err error) {
	if srv.addrs, err = listenOnAll(srv.Server, f.listen, zkmem.Member.Listen); err != nil {
		return fmt.Errorf("--listen %s: %w", f.listen, err)
	}
	if f.plainListen != "" {
		plain, err := listenOnAll(srv.Server, f.plainListen, zkmem.Member.ListenPlain)
		if err != nil {
			return fmt.Errorf("--plain-listen %s: %w", f.plainListen, err)
		}
		log.Info("serving without TLS", "addresses", plain)
	}
	if f.control == "" {
		return nil
	}
	srv.control, err = control.Serve(srv.Server, control.Config{Address: f.control, Hosts: f.controlHosts, Servers: srv.addrs, Log: log})
	if err != nil {
		return fmt.Errorf("--control %s: %w", f.control, err)
	}
	return nil
}

func (srv *served) close() {
	if srv.control != nil {
		srv.control.Close()
	}
	srv.Close()
}

// options lets the flags that were given override a zoo.cfg.
func (f *serverFlags) options(cmd *cobra.Command, log *slog.Logger) ([]zkmem.Option, error) {
	if f.plainListen != "" && !f.speaksTLS() {
		return nil, fmt.Errorf("--plain-listen %w", errNeedsTLS)
	}
	if f.controlHosts != nil && f.control == "" {
		return nil, errors.New("--control-host needs --control")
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
func (f *serverFlags) adopt(cfg *zkmem.Config, given func(flag string) bool) error {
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
	if given("listen") || f.listen == anyPort {
		return nil
	}
	if port != 0 && plainPort != 0 { // Further members take the ports after each.
		if port > plainPort {
			port = max(port, plainPort+f.members)
		} else {
			plainPort = max(plainPort, port+f.members)
		}
	}
	if port != 0 {
		f.listen = loopbackPort(port)
	}
	if plainPort != 0 && !given("plain-listen") {
		f.plainListen = loopbackPort(plainPort)
	}
	return nil
}

// anyPort is where exec and sweep listen, whatever a zoo.cfg says.
const anyPort = "127.0.0.1:0"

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
