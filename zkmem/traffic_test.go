package zkmem_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func connectThrough(t *testing.T, servers []string, dial zk.Dialer) zkclient.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 6*sessionTimeout)
	defer cancel()
	c, err := zkclient.Connect(ctx, servers, sessionTimeout, zkclient.WithDialer(dial))
	noError(t, err)
	t.Cleanup(func() {
		c.Close()
		pause(time.Minute) // go-zookeeper's goroutines end.
	})
	return c
}

// setAtOnce makes that many concurrent writes of 10 kB, and returns how long they took.
func setAtOnce(t *testing.T, c zkclient.Client, calls int, want error) time.Duration {
	began := time.Now()
	var calling sync.WaitGroup
	for range calls {
		calling.Go(func() {
			if _, err := c.Set("/", make([]byte, 10_000), -1); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
	calling.Wait()
	return time.Since(began)
}

func TestSlowWritesStillOverlap(t *testing.T) {
	const slow = sessionTimeout / 10
	oneDoor(t, true, func(t *testing.T, r *rig) {
		c := r.client()
		r.SetOverload(zkmem.Overload{CommitTime: slow})
		took := setAtOnce(t, c, 200, nil)
		wantEqual(t, fmt.Sprint(took, " with no lease is at most two writes' time"), took <= 2*slow, true)
		lease := takeLease(t, c)
		pause(sessionTimeout)
		took = setAtOnce(t, c, 200, nil)
		wantEqual(t, fmt.Sprint(took, " with a lease is at most ten writes' time"), took <= 10*slow, true)
		noError(t, context.Cause(lease))
	})
}

func TestCallsThatWaitForRoomFailWithTheRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		var isDown atomic.Bool
		c := connectThrough(t, srv.Servers(), func(network, address string, timeout time.Duration) (net.Conn, error) {
			if isDown.Load() {
				return nil, errors.New("refused")
			}
			return srv.Dial(network, address, timeout)
		})
		takeLease(t, c)
		isDown.Store(true)
		srv.Disconnect(c.SessionID())
		pause(time.Second / 10)
		took := setAtOnce(t, c, 300, zk.ErrNoServer)
		wantEqual(t, fmt.Sprint(took, " is at most two rounds"), took <= 2*time.Second, true)
	})
}

func TestConnectWorksOnSlowDisksWhenMostAddressesAreDead(t *testing.T) {
	for _, servers := range []string{"up,dead1,dead2", "up1,up2,dead1,dead2"} {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			srv.SetOverload(zkmem.Overload{CommitTime: 3900 * time.Millisecond})
			c := connectThrough(t, []string{servers}, func(network, address string, timeout time.Duration) (net.Conn, error) {
				if strings.HasPrefix(address, "dead") {
					return nil, errors.New("refused")
				}
				return srv.Dial(network, srv.Servers()[0], timeout)
			})
			setData(t, c, "/", "")
		})
	}
}

// clogged is a connection whose long writes block until it is closed.
type clogged struct {
	net.Conn
	ctx    context.Context
	cancel context.CancelFunc
}

func (c clogged) Write(frame []byte) (int, error) {
	if len(frame) > 1000 {
		<-c.ctx.Done()
	}
	return c.Conn.Write(frame)
}

func (c clogged) Close() error {
	defer c.cancel()
	return c.Conn.Close()
}

func TestClosingAClientThatIsSendingLeavesNoGoroutine(t *testing.T) {
	for range 20 { // go-zookeeper's selects are random.
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			c := connectThrough(t, srv.Servers(), func(network, address string, timeout time.Duration) (net.Conn, error) {
				conn, err := srv.Dial(network, address, timeout)
				ctx, cancel := context.WithCancel(context.Background())
				return clogged{conn, ctx, cancel}, err
			})
			srv.Partition(c.SessionID())
			go c.Close()
			synctest.Wait()
			setAtOnce(t, c, 1, zk.ErrConnectionClosed)
		})
	}
}
