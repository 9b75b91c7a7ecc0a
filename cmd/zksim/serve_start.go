package main

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/cli/control"
	"github.com/zksim/zksim/zkmem"
)

// openLog returns a log whose reader can neither hold the server up nor, by leaving, end it.
func (f *serverFlags) openLog(cmd *cobra.Command) (log *slog.Logger, closeLog func()) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Not signal.Ignore, which a command would inherit.
	queue := newLogQueue(cmd.ErrOrStderr())
	return slog.New(slog.NewTextHandler(queue, &slog.HandlerOptions{Level: f.logLevel})), queue.Close
}

// served is a server on its ports.
type served struct {
	*zkmem.Server
	addrs   []string
	control *control.Interface // nil unless asked for
}

// startOne is for a command that needs one server.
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

// environment is what a command is told of srv.
func (srv *served) environment() []string {
	return []string{"ZKSIM_SERVERS=" + strings.Join(srv.addrs, ","), "ZKSIM_CONTROL=" + srv.control.URL}
}

func listenOnAll(srv *zkmem.Server, first string, listen func(zkmem.Member, string) (net.Addr, error)) (addrs []string, err error) {
	host, portText, _ := net.SplitHostPort(first)
	port, err := strconv.Atoi(portText)
	highest := math.MaxUint16 + 1 - srv.Members()
	if err != nil || port < 0 || port > highest {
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
