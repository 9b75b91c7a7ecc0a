package zkclient_test

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// zkclient.Connect among servers that move, freeze and drop their connections.

func connectVia(t *testing.T, servers []string, dial zk.Dialer, opts ...zkclient.Option) zkclient.Client {
	t.Helper()
	c, err := zkclient.Connect(t.Context(), servers, timeout, append(opts, zkclient.WithDialer(dial))...)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func wantSession(t *testing.T, c zkclient.Client, session int64) {
	t.Helper()
	if status := c.Status(); status.SessionID != session || status.State != zk.StateHasSession {
		t.Fatalf("want the session %#x; got %+v", session, status)
	}
}

// answering is a peer that sends the given bytes, and then only listens.
func answering(text string) net.Conn {
	ours, theirs := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, theirs) }()
	go func() { _, _ = io.WriteString(theirs, text) }()
	return ours
}

func TestAServerThatCannotBeHadIsOneThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		var live atomic.Value
		live.Store("a.invalid:2181")
		c := connectVia(t, []string{"a.invalid,b.invalid", "c.invalid", "web.invalid", "half.invalid"}, func(network, name string, limit time.Duration) (net.Conn, error) {
			switch name {
			case live.Load():
				return srv.Dial(network, name, limit)
			case "web.invalid:2181":
				return answering("HTTP/1.1 400 Bad Request\r\n\r\n"), nil
			case "half.invalid:2181":
				return answering("\x00\x00\x00\x24\x00"), nil
			}
			return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
		})
		session := c.SessionID()
		for _, name := range []string{"b.invalid:2181", "c.invalid:2181", "a.invalid:2181"} {
			live.Store(name)
			srv.Disconnect(session)
			time.Sleep(timeout)
			wantSession(t, c, session)
		}
	})
}

func TestAFrozenMemberIsLeftInTimeToKeepALease(t *testing.T) {
	for _, ownFreezes := range []bool{false, true} {
		for phase := range time.Duration(27) {
			synctest.Test(t, func(t *testing.T) {
				srv := zkmem.Start(t)
				var dials atomic.Int32
				mute := new(atomic.Bool)
				c := connectVia(t, srv.Servers(), func(network, address string, limit time.Duration) (net.Conn, error) {
					switch n := dials.Add(1); {
					case n == 1:
						conn, err := srv.Dial(network, address, limit)
						return faulty{conn, mute, new(atomic.Bool)}, err
					case n == 2 && !ownFreezes:
						return answering(""), nil
					}
					return srv.Dial(network, address, limit)
				})
				session, lease := c.SessionID(), takeLease(t, c)
				time.Sleep(timeout + phase*timeout/100)
				mute.Store(true)
				if !ownFreezes {
					srv.Disconnect(session)
				}
				time.Sleep(2 * timeout)
				wantSession(t, c, session)
				must(t, context.Cause(lease))
			})
		}
	}
}

// slowReader takes 100 ms over each 10 kB.
type slowReader struct{ net.Conn }

func (c slowReader) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:min(len(p), 10_000)])
	time.Sleep(time.Duration(n) * 10 * time.Microsecond)
	return n, err
}

func TestAMemberThatIsStillAnsweringIsNotLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, zkmem.Start(t), timeout, func(conn net.Conn) net.Conn { return slowReader{conn} })
		_, err := c.Set("/", make([]byte, 900_000), -1)
		must(t, err)
		_, _, err = c.Get("/") // A heartbeat waits behind it for six seconds.
		must(t, err)
	})
}

func TestOneAddressReconnectsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		c := connectVia(t, srv.Servers()[:1], srv.Dial)
		session := c.SessionID()
		srv.Disconnect(session)
		synctest.Wait()
		wantSession(t, c, session)
	})
}

// failsSecondWrite breaks just after its handshake.
type failsSecondWrite struct {
	net.Conn
	writes int
}

func (c *failsSecondWrite) Write(p []byte) (int, error) {
	c.writes++
	if c.writes == 2 {
		return 0, &net.OpError{Op: "write", Err: syscall.EPIPE}
	}
	return c.Conn.Write(p)
}

func TestCredentialsAreInForceOnEveryConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.RecordCalls())
		_, err := srv.Connect().Create("/secret", nil, 0, zk.DigestACL(zk.PermAll, "ann", "pass"))
		must(t, err)
		dials := 0
		c := connectVia(t, srv.Servers(), func(network, address string, limit time.Duration) (net.Conn, error) {
			conn, err := srv.Dial(network, address, limit)
			dials++
			if dials%2 == 1 {
				return &failsSecondWrite{Conn: conn}, err
			}
			return conn, err
		}, zkclient.WithAuth("digest", []byte("bob:other")), zkclient.WithAuth("digest", []byte("ann:pass")))

		for _, fault := range []func(int64) bool{srv.Disconnect, srv.Expire, srv.Disconnect} {
			_, _, err = c.Get("/secret")
			must(t, err)
			must(t, c.AddAuth("digest", []byte("ann:pass")))
			fault(c.SessionID())
			time.Sleep(time.Second)
		}
		before := len(srv.Calls())
		srv.Disconnect(c.SessionID())
		time.Sleep(time.Second)
		if sent := srv.Calls()[before:]; len(sent) != 2 {
			t.Errorf("two credentials were sent again as %v", sent)
		}
	})
}

func TestConnectReportsCredentialsThatAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		_, err := zkclient.Connect(t.Context(), srv.Servers(), timeout, zkclient.WithDialer(srv.Dial), zkclient.WithAuth("digset", []byte("ann:pass")))
		if !errors.Is(err, zk.ErrAuthFailed) || !strings.Contains(err.Error(), "digset") || strings.Contains(err.Error(), "pass") {
			t.Error(err)
		}
		time.Sleep(2 * timeout)
	})
}

func TestNoEventIsLostOverTwoReconnects(t *testing.T) {
	const watches = 600 // With these paths they take three requests.
	for _, door := range []string{"fake", "adapter"} {
		for accepted := range 3 {
			synctest.Test(t, func(t *testing.T) {
				srv := zkmem.Start(t)
				var c zkclient.Client = srv.Connect()
				if door == "adapter" {
					c = connectVia(t, srv.Servers(), srv.Dial)
				}
				writer, session := srv.Connect(), c.SessionID()
				events := map[string]<-chan zk.Event{}
				for range watches {
					node, err := writer.Create("/"+strings.Repeat("n", 500), nil, zk.FlagSequence, open)
					must(t, err)
					_, _, events[node], err = c.GetW(node)
					must(t, err)
				}
				srv.Partition(session)
				srv.Disconnect(session)
				for node := range events {
					_, err := writer.Set(node, nil, -1)
					must(t, err)
				}
				time.Sleep(timeout * 2 / 3)
				for range accepted {
					srv.Hold(zkmem.Fault{Op: zkmem.OpSetWatches}).Release()
				}
				srv.Inject(zkmem.Fault{Op: zkmem.OpSetWatches, Effect: zkmem.Delay, Delay: time.Hour})
				go c.Exists("/") //nolint:errcheck // Its reply would raise the last zxid.
				synctest.Wait()
				srv.Heal(session)
				synctest.Wait()
				srv.Disconnect(session)
				time.Sleep(time.Second)
				for node, fired := range events {
					if len(fired) == 0 {
						t.Fatalf("%s, after %d requests: no event for %s", door, accepted, node[490:])
					}
				}
			})
		}
	}
}

// counted is a socket that is counted while it is open.
type counted struct {
	net.Conn
	close func()
}

func (c counted) Close() error {
	c.close()
	return c.Conn.Close()
}

func TestNothingGrowsWithReconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		var sockets atomic.Int32
		c := connect(t, srv, timeout, func(conn net.Conn) net.Conn {
			sockets.Add(1)
			return counted{conn, sync.OnceFunc(func() { sockets.Add(-1) })}
		})
		goroutines := 0
		for i := range 60 {
			_, _, _, err := c.GetW("/")
			must(t, err)
			[]func(int64) bool{srv.Expire, srv.Disconnect}[min(i%20, 1)](c.SessionID())
			synctest.Wait()
			if i == 1 {
				goroutines = runtime.NumGoroutine()
			}
		}
		if sockets.Load() != 1 || runtime.NumGoroutine() > goroutines+5 {
			t.Errorf("%d sockets are open; the goroutines went from %d to %d", sockets.Load(), goroutines, runtime.NumGoroutine())
		}
	})
}

func TestLostDataIsNoticedPastAServerThatOnlyHangsUp(t *testing.T) {
	for broken := range 3 {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			var order []string
			c := connectVia(t, srv.Servers(), func(network, address string, limit time.Duration) (net.Conn, error) {
				if len(order) < 3 {
					order = append(order, address)
				}
				conn, err := srv.Dial(network, address, limit)
				if len(order) == 3 && address == order[broken] {
					conn.Close()
					return hangingUp(), nil
				}
				return conn, err
			})
			for range 10 {
				_, err := c.Set("/", nil, -1)
				must(t, err)
			}
			old := c.SessionID()
			must(t, srv.RestartEmpty())
			time.Sleep(timeout)
			if status := c.Status(); status.SessionID == old || status.State != zk.StateHasSession {
				t.Errorf("with server %d broken: %+v", broken, status)
			}
		})
	}
}

// hangingUp is a peer that takes a handshake and closes.
func hangingUp() net.Conn {
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		_, _ = theirs.Read(make([]byte, 256))
	}()
	return ours
}
