package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"

	"github.com/spf13/cobra"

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

// adopt takes from cfg the value of each flag that was not given.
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
	return f.adoptPorts(cfg, given)
}

// adoptPorts listens on loopback, whatever address cfg has.
func (f *serverFlags) adoptPorts(cfg *zkmem.Config, given func(flag string) bool) error {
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
