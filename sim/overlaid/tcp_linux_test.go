package overlaid

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// Each probe runs on the real loopback and in a simulation, and must note the same.

// patience ends a probe that would hang.
const patience = 20 * time.Second

// notes is what a probe has seen.
type notes []string

var addressPattern = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+:\d+`)

func (n *notes) add(format string, args ...any) {
	*n = append(*n, addressPattern.ReplaceAllString(fmt.Sprintf(format, args...), "ADDRESS"))
}

// result notes an error's text, and the type of each in its chain.
func (n *notes) result(err error) {
	parts := []string{fmt.Sprint(err)}
	for ; err != nil; err = errors.Unwrap(err) {
		parts = append(parts, fmt.Sprintf("%T", err))
	}
	n.add("%s", strings.Join(parts, " "))
}

func (n *notes) read(c net.Conn) {
	buffer := make([]byte, 100)
	size, err := c.Read(buffer)
	n.add("read %q", buffer[:size])
	n.result(err)
}

func (n *notes) write(c net.Conn, text string) {
	size, err := c.Write([]byte(text))
	n.add("wrote %d", size)
	n.result(err)
}

func (n *notes) rawRead(c *net.TCPConn) {
	n.result(must(c.SyscallConn()).Read(func(fd uintptr) bool {
		size, err := syscall.Read(int(fd), make([]byte, 100))
		n.add("raw read %d, %v", size, err)
		return true
	}))
}

func (n notes) String() string { return strings.Join(n, "\n") }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func listenLocally(config net.ListenConfig) *net.TCPListener {
	return must(config.Listen(context.Background(), "tcp", "127.0.0.1:0")).(*net.TCPListener)
}

func dialTo(listener net.Listener) *net.TCPConn {
	conn := must(net.Dial("tcp", listener.Addr().String()))
	check(conn.SetDeadline(time.Now().Add(patience)))
	return conn.(*net.TCPConn)
}

func connectLocally(config net.ListenConfig) (near, far *net.TCPConn) {
	listener := listenLocally(config)
	defer listener.Close()
	near, far = dialTo(listener), must(listener.AcceptTCP())
	check(far.SetDeadline(time.Now().Add(patience)))
	return near, far
}

// leaveUnread returns once there is the text, which arrives in one piece, for to to read.
func leaveUnread(from, to net.Conn, text string) {
	must(from.Write([]byte("." + text)))
	must(to.Read(make([]byte, 1)))
}

// awaitEnd returns once c's connection has ended. Unlike a Read, it leaves the error for the next call.
func awaitEnd(c *net.TCPConn) {
	for start := time.Now(); c.CloseRead() == nil && time.Since(start) < patience; {
		time.Sleep(10 * time.Millisecond)
	}
}

func abort(c *net.TCPConn) {
	check(c.SetLinger(0))
	check(c.Close())
}

// runsOf counts the runs of equal bytes.
func runsOf(data []byte) int { return len(slices.Compact(data)) }

func writeAtOnce(n *notes, near, far *net.TCPConn, write func(data []byte)) {
	var writers sync.WaitGroup
	for letter := range byte(3) {
		writers.Go(func() { write(bytes.Repeat([]byte{letter}, 4<<20)) })
	}
	go func() {
		writers.Wait()
		near.Close()
	}()
	all := must(io.ReadAll(far))
	n.add("%d bytes", len(all))
	n.add("%d runs", runsOf(all))
}

var tcpProbes = map[string]func(n *notes, near, far *net.TCPConn){
	"a read is told of a reset once": func(n *notes, near, far *net.TCPConn) {
		abort(far)
		n.read(near)
		n.read(near)
		n.write(near, "x")
		n.result(near.CloseWrite())
		n.result(near.Close())
	},
	"a write is told of a reset once": func(n *notes, near, far *net.TCPConn) {
		abort(far)
		awaitEnd(near)
		n.write(near, "")
		n.write(near, "x")
		n.read(near)
	},
	"data before a reset is read": func(n *notes, near, far *net.TCPConn) {
		n.write(far, "last words")
		abort(far)
		awaitEnd(near)
		n.read(near)
		n.read(near)
	},
	"a reset after a FIN": func(n *notes, near, far *net.TCPConn) {
		far.Close()
		n.read(near)
		n.write(near, "x")
		awaitEnd(near)
		n.read(near)
		n.write(near, "x")
		n.write(near, "x")
	},
	"a reset after a half close": func(n *notes, near, far *net.TCPConn) {
		n.result(near.CloseWrite())
		n.read(far)
		abort(far)
		n.read(near)
		n.write(near, "x")
	},
	"a reset ends a blocked write": func(n *notes, near, far *net.TCPConn) {
		go func() {
			must(far.Read(make([]byte, 1)))
			far.Close()
		}()
		size, err := near.Write(make([]byte, 64<<20))
		n.add("wrote some: %v", size > 0)
		n.result(err)
	},
	"a close with unread data": func(n *notes, near, far *net.TCPConn) {
		leaveUnread(near, far, "x")
		far.Close()
		n.read(near)
	},
	"a reset loses what had no room": func(n *notes, near, far *net.TCPConn) {
		check(far.SetWriteDeadline(time.Now().Add(300 * time.Millisecond)))
		sent, _ := far.Write(make([]byte, 64<<20))
		abort(far)
		awaitEnd(near)
		got, err := io.ReadAll(near)
		n.add("some but not all: %v", len(got) > 0 && len(got) < sent)
		n.result(err)
	},
	"a linger that is turned off again": func(n *notes, near, far *net.TCPConn) {
		n.result(errors.Join(far.SetLinger(0), far.SetLinger(-1), far.Close()))
		n.read(near)
	},
	"both half closes": func(n *notes, near, far *net.TCPConn) {
		n.result(near.CloseWrite())
		n.write(near, "x")
		n.read(far)
		n.result(far.CloseWrite())
		n.read(near)
		n.result(near.CloseWrite())
	},
	"CloseRead keeps what has come": func(n *notes, near, far *net.TCPConn) {
		leaveUnread(far, near, "early")
		n.result(near.CloseRead())
		n.read(near)
		n.read(near)
		n.write(near, "still open")
		n.read(far)
	},
	"CloseRead wakes a reader": func(n *notes, near, _ *net.TCPConn) {
		time.AfterFunc(time.Millisecond, func() { _ = near.CloseRead() })
		n.read(near)
	},
	"data for an end that is shut both ways": func(n *notes, near, far *net.TCPConn) {
		n.result(errors.Join(near.CloseRead(), near.CloseWrite()))
		n.read(far)
		n.write(far, "x")
		awaitEnd(far)
		n.write(far, "x")
		n.read(near)
	},
	"writes at once stay whole": func(n *notes, near, far *net.TCPConn) {
		writeAtOnce(n, near, far, func(data []byte) { must(near.Write(data)) })
	},
	"net.Buffers at once stay whole": func(n *notes, near, far *net.TCPConn) {
		writeAtOnce(n, near, far, func(data []byte) {
			buffers := net.Buffers(slices.Collect(slices.Chunk(data, 1<<20)))
			must(buffers.WriteTo(near))
		})
	},
	"small buffers block a write": func(n *notes, near, far *net.TCPConn) {
		n.result(errors.Join(near.SetWriteBuffer(4<<10), far.SetReadBuffer(4<<10)))
		check(near.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)))
		_, err := near.Write(make([]byte, 512<<10))
		n.result(err)
	},
	"a deadline that passes between calls": func(n *notes, near, far *net.TCPConn) {
		leaveUnread(far, near, "x")
		check(near.SetDeadline(time.Now().Add(time.Millisecond)))
		time.Sleep(200 * time.Millisecond)
		n.read(near)
		n.write(near, "x")
		_, err := near.Read(nil)
		n.result(err)
		check(near.SetDeadline(time.Now().AddDate(500, 0, 0)))
		n.read(near)
	},
	"calls after Close": func(n *notes, near, _ *net.TCPConn) {
		near.Close()
		n.read(near)
		n.write(near, "x")
		n.rawRead(near)
		_, writev := (&net.Buffers{{1}}).WriteTo(near)
		for _, err := range []error{
			writev, near.Close(), near.CloseRead(), near.CloseWrite(), near.SetReadDeadline(time.Time{}), near.SetLinger(0),
			near.SetNoDelay(true), near.SetKeepAlivePeriod(time.Second), must(near.SyscallConn()).Control(func(uintptr) {}),
		} {
			n.result(err)
		}
	},
	"raw reads": func(n *notes, near, far *net.TCPConn) {
		n.rawRead(near)
		leaveUnread(far, near, "abc")
		n.rawRead(near)
		abort(far)
		awaitEnd(near)
		n.rawRead(near)
		n.rawRead(near)
	},
	"a listener closes before it accepts": func(n *notes, _, _ *net.TCPConn) {
		listener := listenLocally(net.ListenConfig{})
		conn := dialTo(listener)
		defer conn.Close()
		listener.Close()
		n.read(conn)
		n.result(listener.SetDeadline(time.Time{}))
		_, err := net.Dial("tcp", listener.Addr().String())
		n.result(err)
	},
	"a dialler closes before it is accepted": func(n *notes, _, _ *net.TCPConn) {
		listener := listenLocally(net.ListenConfig{})
		defer listener.Close()
		conn := dialTo(listener)
		n.write(conn, "gone")
		conn.Close()
		accepted := must(listener.Accept())
		defer accepted.Close()
		n.read(accepted)
		n.read(accepted)
	},
	"a listener's deadline moves": func(n *notes, _, _ *net.TCPConn) {
		listener := listenLocally(net.ListenConfig{})
		defer listener.Close()
		check(listener.SetDeadline(time.Now().Add(time.Millisecond)))
		_, err := listener.Accept()
		n.result(err)
		check(listener.SetDeadline(time.Time{}))
		defer dialTo(listener).Close()
		n.result(must(listener.Accept()).Close())
	},
	"addresses to listen on": func(n *notes, _, _ *net.TCPConn) {
		first := listenLocally(net.ListenConfig{})
		defer first.Close()
		for _, ip := range []net.IP{{127, 0, 0, 1}, {127, 0, 0, 2}} {
			second, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip, Port: first.Addr().(*net.TCPAddr).Port})
			n.result(err)
			if err == nil {
				second.Close()
			}
		}
	},
	"Control": func(n *notes, _, _ *net.TCPConn) {
		var verdict error
		control := func(network, address string, raw syscall.RawConn) error {
			n.add("control %s %s", network, address)
			n.result(raw.Control(func(fd uintptr) {
				n.result(syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
			}))
			return verdict
		}
		config, dialer := net.ListenConfig{Control: control}, net.Dialer{Control: control}
		listener := listenLocally(config)
		defer listener.Close()
		must(dialer.Dial("tcp", listener.Addr().String())).Close()
		verdict = os.ErrPermission
		_, err := dialer.Dial("tcp", listener.Addr().String())
		n.result(err)
		_, err = config.Listen(context.Background(), "tcp", "127.0.0.1:0")
		n.result(err)
	},
}

func TestTCPAnswersAsOnLinux(t *testing.T) {
	for name, probe := range tcpProbes {
		observe := func() string {
			var seen notes
			near, far := connectLocally(net.ListenConfig{})
			defer near.Close()
			defer far.Close()
			probe(&seen, near, far)
			return seen.String()
		}
		t.Run(name, func(t *testing.T) {
			want := observe()
			sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
				call(p)
				if got := observe(); got != want {
					return fmt.Errorf("on Linux:\n%s\nsimulated:\n%s", want, got)
				}
				return nil
			}), noFaults, sim.Runs(5))
		})
	}
}
