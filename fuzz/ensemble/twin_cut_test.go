package ensemble

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

// gatedClient is a stock connection, with go-zookeeper's own choice of members, and a gateway to each.
type gatedClient struct {
	*zk.Conn
	gateways   map[string]*gateway // by address
	hasExpired atomic.Bool
}

func (s *stage) connectGated(members []string, timeout time.Duration) *gatedClient {
	c := &gatedClient{gateways: make(map[string]*gateway)}
	for _, member := range members {
		g := newGateway(s.t, member)
		c.gateways[g.address] = g
	}
	noteExpiry := func(event zk.Event) {
		if event.State == zk.StateExpired {
			c.hasExpired.Store(true)
		}
	}
	var err error
	c.Conn, _, err = zk.Connect(slices.Collect(maps.Keys(c.gateways)), timeout, zk.WithEventCallback(noteExpiry), zk.WithLogger(noLog{}))
	check(s.t, err)
	s.t.Cleanup(c.Close)
	s.await("a session", func() bool { return c.State() == zk.StateHasSession })
	return c
}

func (s *stage) lead(conn *zk.Conn) {
	s.do("taking the lead", func() error {
		_, err := conn.Create(s.root+"/leader", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
		return err
	})
}

// database counts the lines that come over one TCP connection.
func database(t *testing.T) (conn net.Conn, writes *atomic.Int32) {
	listener := listen(t)
	conn, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	accepted, err := listener.Accept()
	check(t, err)
	writes = new(atomic.Int32)
	go func() {
		defer accepted.Close()
		for lines := bufio.NewScanner(accepted); lines.Scan(); {
			writes.Add(1)
		}
	}()
	return conn, writes
}

func TestTwinLeaderCutFromZooKeeperAloneWritesBesideItsSuccessor(t *testing.T) {
	members := twinCluster.Get(t).Addrs()
	onRealServers(t, func(s *stage) {
		old, successor := s.connectGated(members, shortSession), s.connect(s.leader, longSession)
		s.lead(old.Conn)
		db, writes := database(t)
		go func() {
			for err := error(nil); err == nil && !old.hasExpired.Load(); time.Sleep(pollInterval) {
				_, err = fmt.Fprintln(db, "a write of the old leader")
			}
		}()

		for _, g := range old.gateways {
			g.cut()
		}
		s.wantSuccess(s.sync(successor))
		s.awaitDeletion(successor, s.root+"/leader")
		s.lead(successor.Conn)
		time.Sleep(shortSession) // It is no matter of a moment.
		before := writes.Load()
		s.await("writes of the old leader", func() bool { return writes.Load() > before+10 || old.hasExpired.Load() })
		s.want(!old.hasExpired.Load(), "the old leader heard of its expiry while it was cut off")

		for _, g := range old.gateways {
			g.heal()
		}
		s.await("the news of the expiry", old.hasExpired.Load)
	})
}

func TestTwinClientCutFromOneMemberMovesToAnother(t *testing.T) {
	members := twinCluster.Get(t).Addrs()
	onRealServers(t, func(s *stage) {
		c := s.connectGated(members, 8*twinTick)
		session, first := c.SessionID(), c.Server()
		c.gateways[first].cut()
		s.await("another member", func() bool { return c.Server() != first && c.State() == zk.StateHasSession })
		s.lead(c.Conn)
		s.want(c.SessionID() == session, "the move cost the session")
	})
}
