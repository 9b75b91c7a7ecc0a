package overlaid

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/twohosts"
	"github.com/zksim/zksim/sim"
)

// These twins show that what a simulation does to a connection can happen on Linux.

const tcpUserTimeout = 18

func withDescriptor(raw syscall.RawConn, f func(fd int) error) {
	check(raw.Control(func(fd uintptr) { check(f(int(fd))) }))
}

func setOption(raw syscall.RawConn, level, option, value int) {
	withDescriptor(raw, func(fd int) error { return syscall.SetsockoptInt(fd, level, option, value) })
}

// deafen has the kernel drop every packet for c, with no answer.
func deafen(c *net.TCPConn) {
	dropAll := []syscall.SockFilter{{Code: syscall.BPF_RET | syscall.BPF_K}}
	withDescriptor(must(c.SyscallConn()), func(fd int) error {
		return syscall.AttachLsf(fd, dropAll) //nolint:staticcheck // Its successor is in another module.
	})
}

// narrow gives the accepted end Ethernet's segments, and room for few of them.
var narrow = net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
	setOption(raw, syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1460)
	setOption(raw, syscall.SOL_SOCKET, syscall.SO_RCVBUF, 2048)
	return nil
}}

const longMessage = 12_000

func outcome(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return fmt.Sprint(err)
}

func readOnce(c net.Conn, sent int) string {
	size, err := c.Read(make([]byte, 2*longMessage))
	return fmt.Sprintf("some: %v, all: %v, %s", size > 0, size == sent, outcome(err))
}

func readToEnd(c net.Conn, sent int) string {
	got, err := io.ReadAll(c)
	_, writeErr := c.Write([]byte{1})
	return fmt.Sprintf("some: %v, all: %v, %s, then %s", len(got) > 0, len(got) == sent, outcome(err), outcome(writeErr))
}

var briefKeepAlive = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 1}

func TestLinuxSplitsJoinsTearsAndForgets(t *testing.T) {
	for name, twin := range map[string]struct {
		onLinux   func(near, far *net.TCPConn) string
		simulated func(*twohosts.Rig) string
	}{
		"a short read": {func(near, far *net.TCPConn) string {
			must(near.Write(make([]byte, longMessage)))
			return readOnce(far, longMessage)
		}, func(r *twohosts.Rig) string {
			r.RecutIf("in pieces", 0)
			must(r.Dialled.Write(make([]byte, longMessage)))
			r.Deliver()
			return readOnce(r.Accepted, longMessage)
		}},
		"a joined read": {func(near, far *net.TCPConn) string {
			must(near.Write([]byte{1}))
			must(near.Write([]byte{2}))
			check(must(far.SyscallConn()).Read(func(fd uintptr) bool {
				size, _, _ := syscall.Recvfrom(int(fd), make([]byte, 2), syscall.MSG_PEEK)
				return size == 2
			}))
			return readOnce(far, 2)
		}, func(r *twohosts.Rig) string {
			r.RecutIf("joined", 0)
			must(r.Dialled.Write([]byte{1}))
			r.EndStep()
			must(r.Dialled.Write([]byte{2}))
			r.Deliver()
			return readOnce(r.Accepted, 2)
		}},
		"a torn stream": {func(near, far *net.TCPConn) string {
			must(near.Write(make([]byte, longMessage)))
			abort(near)
			return readToEnd(far, longMessage)
		}, func(r *twohosts.Rig) string {
			r.RecutIf("in pieces", 0)
			must(r.Dialled.Write(make([]byte, longMessage)))
			r.Deliver()
			r.Do(func() { r.Near.CloseEnds(true) })
			r.DeliverAll()
			return readToEnd(r.Accepted, longMessage)
		}},
		"a peer that vanishes": {func(near, far *net.TCPConn) string {
			deafen(far)
			check(near.SetKeepAliveConfig(briefKeepAlive))
			return readToEnd(near, 0)
		}, func(r *twohosts.Rig) string {
			r.Do(r.Far.Vanish)
			r.Pass(time.Hour)
			return readToEnd(r.Dialled, 0)
		}},
		"a peer that returns": {func(near, far *net.TCPConn) string {
			deafen(near) // It misses the reset, so the far end is gone with no word.
			abort(far)
			setOption(must(near.SyscallConn()), syscall.SOL_SOCKET, syscall.SO_DETACH_FILTER, 0)
			check(near.SetKeepAliveConfig(briefKeepAlive))
			return readToEnd(near, 0)
		}, func(r *twohosts.Rig) string {
			r.Do(r.Far.Vanish)
			r.Do(r.Far.Return)
			r.Pass(time.Hour)
			return readToEnd(r.Dialled, 0)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			near, far := connectLocally(narrow)
			defer near.Close()
			defer far.Close()
			want := twin.onLinux(near, far)
			twohosts.Run(t, func(t *testing.T, r *twohosts.Rig) {
				if got := twin.simulated(r); got != want {
					t.Errorf("on Linux:  %s\nsimulated: %s", want, got)
				}
			})
		})
	}
}

// silenceProbe waits on a connection whose far end never writes.
type silenceProbe struct {
	dialer net.Dialer
	listen *net.ListenConfig // if set, the accepted end is the one that waits
	begin  func(*net.TCPConn)
}

// observe gives up after a time that is longer than any of the probes' timeouts.
func (s silenceProbe) observe(c *net.TCPConn) string {
	var seen notes
	start := time.Now()
	check(c.SetReadDeadline(start.Add(4 * time.Second)))
	if s.begin != nil {
		s.begin(c)
	}
	seen.read(c)
	seen.add("sooner than it may: %v", time.Since(start) < 900*time.Millisecond)
	seen.write(c, "x")
	return seen.String()
}

func (s silenceProbe) listenOn(address string) net.Listener {
	config := new(net.ListenConfig)
	if s.listen != nil {
		config = s.listen
	}
	return must(config.Listen(context.Background(), "tcp", address))
}

func (s silenceProbe) onLinux() string {
	listener := s.listenOn("127.0.0.1:0")
	defer listener.Close()
	waiting := must(s.dialer.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	silent := must(listener.Accept()).(*net.TCPConn)
	if s.listen != nil {
		waiting, silent = silent, waiting
	}
	defer waiting.Close()
	defer silent.Close()
	deafen(silent)
	return s.observe(waiting)
}

// scenario fails with errBug in a run that notes what is wanted.
func (s silenceProbe) scenario(want string) sim.Scenario {
	return func(w *sim.World) {
		use := func(p *sim.Process, conn net.Conn, waits bool) error {
			call(p) // A step at which a partition can begin.
			if waits {
				return bugIf(s.observe(conn.(*net.TCPConn)) == want)
			}
			p.Sleep(10 * time.Second)
			return nil
		}
		w.Service("far", func(p *sim.Process) error {
			listener := s.listenOn(":7")
			for {
				if err := use(p, must(listener.Accept()), s.listen != nil); err != nil {
					return err
				}
			}
		})
		w.Go("near", func(p *sim.Process) error {
			p.Sleep(time.Second)
			conn, err := s.dialer.Dial("tcp", "far:7")
			if err != nil {
				return nil
			}
			return use(p, conn, s.listen == nil)
		})
	}
}

func TestAPartitionTimesOutAsSilenceDoesOnLinux(t *testing.T) {
	for name, probe := range map[string]silenceProbe{
		"Dialer":             {dialer: net.Dialer{KeepAliveConfig: briefKeepAlive}},
		"ListenConfig":       {listen: &net.ListenConfig{KeepAliveConfig: briefKeepAlive}},
		"SetKeepAliveConfig": {begin: func(c *net.TCPConn) { check(c.SetKeepAliveConfig(briefKeepAlive)) }},
		"unacknowledged data": {
			dialer: net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
				setOption(raw, syscall.IPPROTO_TCP, tcpUserTimeout, 1000) // In place of a quarter of an hour.
				return nil
			}},
			begin: func(c *net.TCPConn) { _, _ = c.Write([]byte{1}) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := probe.onLinux()
			wantText(t, want, "read: connection timed out")
			sim.Check(t, probe.scenario(want), noFaults, sim.Runs(3))
			f := mustFail(t, probe.scenario(want), sim.Faults(1, sim.Partition))
			wantIs(t, f, errBug)
			wantText(t, f.String(), "gives up a connection")
		})
	}
}
