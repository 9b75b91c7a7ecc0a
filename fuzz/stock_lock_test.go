package fuzz_test

import (
	"bytes"
	"io"
	"log"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
)

// stallingConn stalls after a lock node's create: the reply is held until a
// ping is stuck in its write, and that write then times out.
type stallingConn struct {
	net.Conn
	created   atomic.Bool
	pingStuck chan struct{}
	deadline  time.Time
}

func (c *stallingConn) SetWriteDeadline(t time.Time) error {
	c.deadline = t
	return nil
}

func (c *stallingConn) Write(p []byte) (int, error) {
	if !c.created.Swap(c.created.Load() || bytes.Contains(p, []byte("-lock-"))) {
		return c.Conn.Write(p)
	}
	close(c.pingStuck)
	<-time.After(time.Until(c.deadline))
	return 0, os.ErrDeadlineExceeded
}

func (c *stallingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if bytes.Contains(p[:n], []byte("-lock-")) {
		<-c.pingStuck
	}
	return n, err
}

// This stages, on a real server, what the scenario go-zookeeper-lock finds by search.
func TestStockLockIsGrantedTwiceOnARealServer(t *testing.T) {
	servers := realzk.Start(t, realzk.Tick(200*time.Millisecond)).Addrs()
	acl := zk.WorldACL(zk.PermAll)
	connect := func(timeout time.Duration, dial zk.Dialer) *zk.Conn {
		conn, _, err := zk.Connect([]string{servers[0], servers[0], servers[0]}, timeout, zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		return conn
	}
	b := connect(time.Minute, net.DialTimeout)
	if _, err := b.Create("/lock", nil, 0, acl); err != nil {
		t.Fatal(err)
	}

	stalling, bHolds := &stallingConn{pingStuck: make(chan struct{})}, make(chan struct{})
	a := connect(2*time.Second, func(network, address string, timeout time.Duration) (conn net.Conn, err error) {
		if stalling.Conn == nil {
			stalling.Conn, err = net.DialTimeout(network, address, timeout)
			return stalling, err
		}
		<-bHolds // The next connection is slow.
		return net.DialTimeout(network, address, timeout)
	})
	aLocked := make(chan error)
	go func() { aLocked <- zk.NewLock(a, "/lock", acl).Lock() }()
	<-stalling.pingStuck
	err := zk.NewLock(b, "/lock", acl).Lock()
	close(bHolds)
	if err != nil {
		t.Fatal(err)
	}

	if err := <-aLocked; err != nil {
		t.Fatalf("go-zookeeper no longer grants the lock twice: %v", err)
	}
	nodes, _, err := b.Children("/lock")
	if err != nil || len(nodes) != 1 {
		t.Fatal(nodes, err)
	}
	if _, stat, _ := b.Exists("/lock/" + nodes[0]); stat.EphemeralOwner != b.SessionID() {
		t.Fatal("the only node is not b's")
	}
}
