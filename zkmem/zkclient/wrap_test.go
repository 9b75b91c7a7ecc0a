package zkclient_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func dialStock(t *testing.T, servers []string, asked time.Duration, dial zk.Dialer) (*zk.Conn, <-chan zk.Event) {
	conn, events, err := zk.Connect(servers, asked, zk.WithDialer(dial), zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, 0)))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn, events
}

func stock(t *testing.T, srv *zkmem.Server) (*zk.Conn, <-chan zk.Event) {
	conn, events := dialStock(t, srv.Servers(), timeout, srv.Dial)
	synctest.Wait()
	return conn, events
}

func TestWrap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		conn, events := stock(t, srv)
		c := zkclient.Wrap(conn, events, timeout)
		status, lease := c.Status(), takeLease(t, c)
		time.Sleep(time.Minute)
		if now := c.Status(); now != status || now.State != zk.StateHasSession || lease.Err() != nil {
			t.Fatalf("with no fault, the status went from %+v to %+v; lease: %v", status, now, lease.Err())
		}

		srv.Expire(status.SessionID)
		synctest.Wait()
		if !errors.Is(context.Cause(lease), zk.ErrSessionExpired) {
			t.Errorf("after an expiry: %v", context.Cause(lease))
		}
		lease = takeLease(t, c)
		conn.Close()
		synctest.Wait()
		if _, err := zkclient.AwaitSession(t.Context(), c); !errors.Is(err, zk.ErrClosing) || lease.Err() == nil {
			t.Errorf("after the connection was closed: %v; lease: %v", err, lease.Err())
		}
	})
}

func TestWrapFindsAnExpiryThatWasDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		conn, _ := stock(t, srv)
		events := make(chan zk.Event, 1)
		defer close(events)
		c := zkclient.Wrap(conn, events, timeout)
		heard := c.SessionEvents(t.Context())
		synctest.Wait()
		srv.Expire(conn.SessionID())
		synctest.Wait()
		events <- zk.Event{Type: zk.EventSession, State: zk.StateDisconnected} // The rest did not fit.
		synctest.Wait()
		c.Close()

		var states []zk.State
		for event := range heard {
			states = append(states, event.State)
		}
		if !slices.Equal(states, []zk.State{zk.StateDisconnected, zk.StateExpired, zk.StateHasSession, zk.StateDisconnected}) {
			t.Error(states)
		}
	})
}

// It also pins the field of go-zookeeper that Wrap reads.
func TestWrapGoesByTheGrantedTimeoutWhateverItIsTold(t *testing.T) {
	for asked, granted := range map[time.Duration]time.Duration{90 * time.Second: 40 * time.Second, time.Second: 4 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			conn, events := dialStock(t, srv.Servers(), asked, srv.Dial)
			c := zkclient.Wrap(conn, events, asked)
			node, err := c.Create("/mine", nil, zk.FlagEphemeral, open)
			must(t, err)
			lease := takeLease(t, c)
			time.Sleep(time.Minute)
			must(t, lease.Err())
			srv.Partition(c.SessionID())
			must(t, srv.WaitForNoNode(t.Context(), node))
			if lease.Err() == nil || c.Status().Timeout != granted {
				t.Errorf("asked for %v: the timeout is %v, and after the expiry the lease says %v", asked, c.Status().Timeout, lease.Err())
			}
			srv.Heal(zkmem.AllSessions)
		})
	}
}

func TestWrapWaitsForProofOnlyIfItMissedTheHandshake(t *testing.T) {
	for early, want := range map[bool]time.Duration{true: 0, false: timeout * 27 / 100} {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			wrapped := make(chan struct{})
			conn, events := dialStock(t, srv.Servers(), timeout, func(network, address string, limit time.Duration) (net.Conn, error) {
				if early {
					<-wrapped
				}
				return srv.Dial(network, address, limit)
			})
			synctest.Wait()
			c, start := zkclient.Wrap(conn, events, timeout), time.Now()
			close(wrapped)
			synctest.Wait()
			takeLease(t, c)
			if took := time.Since(start); took != want {
				t.Errorf("wrapped before the handshake: %v; the first lease took %v", early, took)
			}
		})
	}
}

// overflow hands Wrap a channel that is as full of watch events as after a large multi.
func overflow(events chan<- zk.Event) {
	for range 100 {
		select {
		case events <- zk.Event{Type: zk.EventNodeDataChanged, State: zk.StateSyncConnected, Path: "/"}:
		default:
		}
	}
	synctest.Wait()
}

func TestWrapAnnouncesNothingForABurstOfWatchEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := stock(t, zkmem.Start(t))
		events := make(chan zk.Event, 2)
		defer close(events)
		c := zkclient.Wrap(conn, events, timeout)
		before := c.Status()
		overflow(events)
		if after := c.Status(); after != before {
			t.Errorf("the status went from %+v to %+v", before, after)
		}
	})
}

func TestWrapFindsAReconnectThatWasDroppedWhole(t *testing.T) {
	for name, servers := range map[string]func(*zkmem.Server) []string{
		"by its server":    (*zkmem.Server).Servers,
		"by a failed call": func(srv *zkmem.Server) []string { return slices.Repeat(srv.Servers()[:1], 3) },
	} {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			conn, _ := dialStock(t, servers(srv), timeout, srv.Dial)
			synctest.Wait()
			events := make(chan zk.Event, 2)
			defer close(events)
			c := zkclient.Wrap(conn, events, timeout)
			before := c.Status()
			if name == "by its server" {
				srv.Disconnect(c.SessionID())
			} else {
				srv.Inject(zkmem.Fault{Effect: zkmem.LoseReply})
				_, _, _ = c.Get("/")
			}
			synctest.Wait()
			overflow(events)
			if after := c.Status(); after.Changed == before.Changed || after.State != zk.StateHasSession {
				t.Errorf("%s: the status went from %+v to %+v", name, before, after)
			}
		})
	}
}
