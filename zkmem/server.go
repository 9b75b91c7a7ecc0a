// Package zkmem is an in-process ZooKeeper for tests.
//
//	srv := zkmem.Start(t)
//	c := srv.Connect()
//	if _, err := c.Create("/leader", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
//		t.Fatal(err)
//	}
//	srv.Expire(c.SessionID())
//	if tree := srv.Tree(); tree != "" {
//		t.Errorf("left behind:\n%s", tree)
//	}
//
// There are three ways to connect. [Server.Connect] returns a fake client that
// passes plain Go values; [Server.Dial] takes a stock client in memory; and
// [Server.Addr] takes any client, in any language, over TCP. Faults
// ([Server.Partition], [Server.Inject] and others) act on all three alike.
//
// The server runs on Go's clock. Inside testing/synctest that clock is virtual,
// so a session expires in microseconds. A server made in a bubble must be used
// only there, and not over TCP.
package zkmem

import (
	"cmp"
	"net"
	"time"

	"github.com/zksim/zksim/internal/server/fake"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Server is a ZooKeeper server, or an ensemble. It is safe for concurrent use.
type Server server.Server

func (s *Server) inner() *server.Server { return (*server.Server)(s) }

// faulty is inner for a method that causes or ends a fault, which a simulation does not allow.
func (s *Server) faulty(method string) *server.Server {
	s.inner().Scripted(method)
	return s.inner()
}

// New returns a running server. It opens no socket and starts no goroutine.
func New(opts ...Option) *Server {
	var cfg config
	cfg.Start, cfg.Tick, cfg.Members = time.Now(), server.DefaultTick, 1
	cfg.apply(opts)
	cfg.secure()
	cfg.Origin = cmp.Or(cfg.snapshot, &emptySnapshot).copy
	s := (*Server)(server.New(cfg.Config))
	if cfg.snapshot != nil {
		s.Restore(cfg.snapshot)
	}
	return s
}

// TB is the part of *testing.T and *testing.B that [Start] needs.
type TB interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
}

// Start is [New] for a test. When the test ends the server is closed, and the
// test fails if a fault that it injected never fired, or on [Server.Harm].
func Start(t TB, opts ...Option) *Server {
	s := New(opts...)
	t.Cleanup(func() {
		t.Helper()
		s.Close()
		for _, unfired := range s.inner().Injector().Unfired() {
			t.Errorf("zkmem: no request matched %s", unfired)
		}
		if err := s.Harm(); err != nil {
			t.Errorf("zkmem: %v", err)
		}
	})
	return s
}

// Close closes every connection and every fake that s made, wakes every
// blocked call, and returns once s has no goroutine left.
func (s *Server) Close() { s.faulty("Close").Close() }

// Client is the fake: a [zkclient.Client] that behaves as one from
// [zkclient.Connect] does, with no bytes or goroutine between it and the server.
// Its methods are described on [zkclient.Client] and *zk.Conn.
type Client struct{ zkclient.Client }

// Connect returns a fake client with a live session. If the server is stopped
// or cut off, the client keeps trying as a real one would.
func (s *Server) Connect(opts ...ClientOption) *Client {
	cfg := clientConfig{timeout: DefaultSessionTimeout}
	for _, opt := range opts {
		opt(&cfg)
	}
	if cfg.placed {
		s.Member(cfg.member) // It panics if there is none.
	}
	srv := s.inner()
	srv.Loop().Lock()
	defer srv.Loop().Unlock()
	next := srv.NextMember()
	if !cfg.placed {
		cfg.member = next
	}
	return &Client{fake.Connect(srv, cfg.member, cfg.timeout)}
}

// Servers returns the addresses to give zk.Connect along with [Server.Dial]:
// one for each member, in order. There are at least three, since with fewer
// go-zookeeper sleeps a second before it reconnects.
func (s *Server) Servers() []string { return s.inner().Servers() }

// Dial is a zk.Dialer that connects in memory, and works inside
// testing/synctest. An address that is not from Servers leads to any member.
func (s *Server) Dial(_, address string, _ time.Duration) (net.Conn, error) {
	return s.inner().Dial(address)
}

// Listen serves TCP on address, until Close. On an ensemble it leads to the first member.
func (s *Server) Listen(address string) (net.Addr, error) { return s.Member(0).Listen(address) }

// Addr returns a loopback "host:port" of the server, and listens there on first
// use. It panics if it cannot. On an ensemble it leads to the first member.
func (s *Server) Addr() string { return s.Member(0).Addr() }

// Addrs returns the Addr of each member.
func (s *Server) Addrs() []string {
	addrs := make([]string, s.Members())
	for i := range addrs {
		addrs[i] = s.Member(i).Addr()
	}
	return addrs
}
