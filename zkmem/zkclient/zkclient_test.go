package zkclient_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Package zkmem tests what the adapter has in common with the fake.

const timeout = 10 * time.Second

var open = zk.WorldACL(zk.PermAll)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t testing.TB, srv *zkmem.Server, asked time.Duration, wrap func(net.Conn) net.Conn) zkclient.Client {
	t.Helper()
	c, err := zkclient.Connect(t.Context(), srv.Servers(), asked,
		zkclient.WithDialer(func(network, address string, timeout time.Duration) (net.Conn, error) {
			conn, err := srv.Dial(network, address, timeout)
			return wrap(conn), err
		}))
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func asItIs(conn net.Conn) net.Conn { return conn }

// takeLease follows the documented steps.
func takeLease(t *testing.T, c zkclient.Client) context.Context {
	t.Helper()
	lease, release := c.Lease(c.SessionID())
	if lease.Err() != nil {
		_, err := c.Sync("/")
		must(t, err)
		lease, release = c.Lease(c.SessionID())
	}
	t.Cleanup(func() { release(nil) })
	must(t, context.Cause(lease))
	return lease
}

type trickle struct{ net.Conn }

func (c trickle) Read(p []byte) (int, error) { return iotest.OneByteReader(c.Conn).Read(p) }

func TestLeaseGoesByTheGrantedTimeout(t *testing.T) {
	for asked, granted := range map[time.Duration]time.Duration{
		time.Second: 4 * time.Second, timeout: timeout, time.Hour: 40 * time.Second, 1000 * time.Hour: 40 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			c := connect(t, srv, asked, func(conn net.Conn) net.Conn { return trickle{conn} })
			lease, start := takeLease(t, c), time.Now()
			srv.Partition(c.SessionID())
			<-lease.Done()
			if got := c.Status().Timeout; got != granted || time.Since(start) != granted*95/100 {
				t.Errorf("asked for %v: granted %v, and the lease lasted %v", asked, got, time.Since(start))
			}
		})
	}
}

// faulty loses or refuses writes once told to.
type faulty struct {
	net.Conn
	mute, broken *atomic.Bool
}

func (c faulty) Write(p []byte) (int, error) {
	if c.broken.Swap(false) {
		return 0, &net.OpError{Op: "write", Err: syscall.EPIPE}
	}
	if c.mute.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func connectFaulty(t *testing.T, srv *zkmem.Server) (c zkclient.Client, mute, broken *atomic.Bool) {
	mute, broken = new(atomic.Bool), new(atomic.Bool)
	return connect(t, srv, timeout, func(conn net.Conn) net.Conn { return faulty{conn, mute, broken} }), mute, broken
}

// Events keep go-zookeeper's own read deadline fresh, so it would see nothing wrong.
func TestEventsDoNotHideAOneWayPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		c, mute, _ := connectFaulty(t, srv)
		_, _, _, err := c.GetW("/")
		must(t, err)
		lease, status, start := takeLease(t, c), c.Status(), time.Now()
		mute.Store(true)
		time.Sleep(timeout / 2)
		_, err = srv.Connect().Set("/", nil, -1)
		must(t, err)
		<-status.Changed
		if took := time.Since(start); took > timeout*2/3 {
			t.Errorf("it left after %v", took)
		}
		<-lease.Done()
		if len(srv.Sessions()) != 2 {
			t.Errorf("when the lease ended: %v", srv.Sessions())
		}
	})
}

func TestFailedWriteIsAClosedConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, broken := connectFaulty(t, zkmem.Start(t))
		for _, view := range []zkclient.Conn{c, c.WithContext(t.Context())} {
			broken.Store(true)
			if _, _, err := view.Get("/"); !errors.Is(err, zk.ErrConnectionClosed) {
				t.Error(err)
			}
			synctest.Wait()
		}
	})
}

func TestCallThatGaveUpInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		c := connect(t, srv, timeout, asItIs)
		srv.Partition(c.SessionID())
		time.Sleep(timeout * 3 / 4)
		setBriefly := func(data string) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			buffer := []byte(data)
			defer clear(buffer)
			if _, err := c.WithContext(ctx).Set("/", buffer, -1); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
		}
		setBriefly("first")
		setBriefly("second") // It waits behind the first, and so is never sent.
		srv.Heal(c.SessionID())
		if data, _, err := c.Get("/"); string(data) != "first" {
			t.Errorf("%q, %v", data, err)
		}
	})
}

func TestNoCallOvertakesOneThatGaveUp(t *testing.T) {
	for _, others := range []int{0, 100} { // Among many, no call looks at the others' contexts.
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t, zkmem.RecordCalls())
			c := connect(t, srv, timeout, asItIs)
			srv.Partition(c.SessionID())
			for range others {
				go callFor(time.Minute, c, "/other") //nolint:errcheck // Only its being under way matters.
			}
			synctest.Wait()
			for _, path := range []string{"/first", "/second"} {
				if err := callFor(time.Millisecond, c, path); !errors.Is(err, context.DeadlineExceeded) {
					t.Fatal(err)
				}
			}
			srv.Heal(c.SessionID())
			must(t, callFor(time.Second, c, "/third"))
			if calls := srv.Calls(); len(calls) != others+2 {
				t.Errorf("/second should have waited for /first, and so never been sent: %v", calls[others:])
			}
		})
	}
}

func callFor(patience time.Duration, c zkclient.Client, path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, _, err := c.WithContext(ctx).Exists(path)
	return err
}

func TestConnectWaitsForTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		srv.Stop()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		var log bytes.Buffer
		_, err := zkclient.Connect(ctx, srv.Servers(), timeout,
			zkclient.WithDialer(srv.Dial), zkclient.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "connection refused") {
			t.Errorf("with no server: %v", err)
		}

		time.AfterFunc(time.Minute, func() { _ = srv.Restart() })
		ctx, cancel = context.WithCancel(t.Context())
		c, err := zkclient.Connect(ctx, srv.Servers(), timeout, zkclient.WithDialer(srv.Dial))
		must(t, err)
		defer c.Close()
		cancel()
		takeLease(t, c)
		synctest.Wait()
		if len(srv.Sessions()) != 1 || !strings.Contains(log.String(), "connection refused") {
			t.Errorf("sessions: %v; log: %s", srv.Sessions(), &log)
		}
	})
}

func TestConnectRefusesNonsense(t *testing.T) {
	if _, err := zkclient.Connect(t.Context(), nil, timeout); err == nil {
		t.Error("connected to no servers")
	}
	if _, err := zkclient.Connect(t.Context(), []string{"127.0.0.1:1/a", "127.0.0.1:2/b"}, timeout); err == nil || !strings.Contains(err.Error(), "two chroots") {
		t.Errorf("two chroots: %v", err)
	}
	if _, err := zkclient.Connect(t.Context(), zkmem.Start(t).Addrs(), 10); err == nil || !strings.Contains(err.Error(), "10ns") {
		t.Errorf("a timeout without its unit: %v", err)
	}
}

func TestSlowListenerMissesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		c := connect(t, srv, timeout, asItIs)
		events := c.SessionEvents(t.Context())
		for range 20 {
			srv.Expire(c.SessionID())
			synctest.Wait()
		}
		c.Close()
		expiries := 0
		for event := range events {
			if event.State == zk.StateExpired {
				expiries++
			}
		}
		if expiries != 20 {
			t.Errorf("heard of %d expiries", expiries)
		}
	})
}

func TestParseServers(t *testing.T) {
	for connect, want := range map[string]string{
		"a:1,b:2":      "a:1 b:2 ",
		"a , b:2/x/y/": "a:2181 b:2 /x/y",
		"[::1]:2181/":  "[::1]:2181 ",
		"[::1]":        "[::1]:2181 ",
	} {
		servers, chroot, err := zkclient.ParseServers(connect)
		if got := strings.Join(append(servers, chroot), " "); got != want || err != nil {
			t.Errorf("%q: got %q, %v", connect, got, err)
		}
	}
	for _, connect := range []string{"", "/x", "a:1,", "a:0", "a:x", "a:70000", ":1", "a:1/x,b:2/x", "a:1/x/../y", "a:1//", "zk://a:1", "a:1/\x00", "a:1/" + strings.Repeat("x", 5000)} {
		if servers, chroot, err := zkclient.ParseServers(connect); err == nil {
			t.Errorf("%q was read as %q, %q", connect, servers, chroot)
		}
	}
}

func TestRetryRidesOutEveryFailedLink(t *testing.T) {
	for _, failure := range []error{zk.ErrSessionMoved, zk.ErrSessionExpired, zk.ErrClosing} {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			c := srv.Connect()
			read := func(c zkclient.Conn) error { _, _, err := c.Get("/"); return err }
			srv.Inject(zkmem.Fault{Effect: zkmem.ReturnError, Err: failure})
			must(t, zkclient.Retry(t.Context(), c, read))
			c.Close()
			if err := zkclient.Retry(t.Context(), c, read); !errors.Is(err, zk.ErrClosing) {
				t.Errorf("on a closed client: %v", err)
			}
		})
	}
}
