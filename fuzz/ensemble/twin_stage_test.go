package ensemble

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
)

const (
	twinTick  = 500 * time.Millisecond
	syncLimit = realzk.SampleSyncLimit * twinTick

	// The least and the most that a server grants.
	shortSession = 2 * twinTick
	longSession  = 20 * twinTick

	// electionTime is how long real members wait for a better vote, so none elects sooner.
	electionTime = 200 * time.Millisecond

	// realAttempts bounds the retries of a script that a race or a stall has spoiled.
	realAttempts = 5
	stepTimeout  = 15 * time.Second
	pollInterval = 10 * time.Millisecond
)

var twinCluster = realzk.NewShared(threeMembers(twinTick)...)

// servers is three members, real or modelled.
type servers interface {
	dial(member int) (net.Conn, error)
	isolate(member int)
	freeze(member int)
	depose()
	// heal ends every fault.
	heal()
	// settle waits until all three serve, and returns the leader.
	settle() int
}

// twin runs one script on zkmem, and on real servers.
func twin(t *testing.T, script func(*stage)) {
	t.Run("zkmem", func(t *testing.T) { check(t, onModel(t, script)) })
	t.Run("real", func(t *testing.T) { onRealServers(t, script) })
}

// onRealServers needs the script to pass once: the claim is that ZooKeeper can do this.
func onRealServers(t *testing.T, script func(*stage)) {
	cluster := realServers{twinCluster.Get(t)}
	for attempt := 1; attempt <= realAttempts; attempt++ {
		err := perform(t, cluster, script)
		if err == nil {
			return
		}
		t.Logf("attempt %d: %v", attempt, err)
	}
	t.Errorf("real servers did not show it in %d attempts", realAttempts)
}

type realServers struct{ *realzk.Cluster }

func (r realServers) dial(member int) (net.Conn, error) {
	return net.DialTimeout("tcp", r.Addrs()[member], time.Second)
}

func (r realServers) isolate(member int) { r.Isolate(member) }
func (r realServers) freeze(member int)  { r.Freeze(member) }
func (r realServers) depose()            { r.Depose() }
func (r realServers) settle() int        { return r.Leader() }

func (r realServers) heal() {
	for member := range r.Addrs() {
		r.Thaw(member)
	}
	r.Heal()
}

// stage is one attempt at a script. The members are named by their roles at its start.
type stage struct {
	servers
	t                       *testing.T
	leader, follower, other int
	root                    string // a node that starts with the data "old"
	clients                 []*client
}

// mismatch unwinds an attempt. Unlike t.Fatal, it leaves room for another.
type mismatch struct{ error }

func perform(t *testing.T, ensemble servers, script func(*stage)) (err error) {
	leader := ensemble.settle()
	s := &stage{servers: ensemble, t: t, leader: leader, follower: (leader + 1) % 3, other: (leader + 2) % 3}
	defer func() {
		s.heal()
		s.closeClients()
		switch cause := recover().(type) {
		case nil:
		case mismatch:
			err = cause
		default:
			panic(cause)
		}
	}()
	founder := s.connect(leader, longSession)
	s.do("creating the root", func() (err error) {
		s.root, err = founder.Create("/twin-", []byte("old"), zk.FlagSequence, zk.WorldACL(zk.PermAll))
		return err
	})
	founder.Close()
	script(s)
	return nil
}

func (s *stage) closeClients() {
	var closing sync.WaitGroup
	for _, c := range s.clients {
		closing.Go(c.stop)
	}
	closing.Wait()
}

func (s *stage) want(holds bool, format string, args ...any) {
	if !holds {
		panic(mismatch{fmt.Errorf(format, args...)})
	}
}

// await polls until holds, and returns when that was.
func (s *stage) await(what string, holds func() bool) time.Time {
	deadline := time.Now().Add(stepTimeout)
	for !holds() {
		s.want(time.Now().Before(deadline), "gave up waiting for %s", what)
		time.Sleep(pollInterval)
	}
	return time.Now()
}

// call is a request that may be waiting for its answer.
type call struct {
	name string
	done chan struct{}
	err  error
}

func begin(name string, request func() error) *call {
	c := &call{name: name, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.err = request()
	}()
	return c
}

func (s *stage) result(c *call) error {
	select {
	case <-c.done:
	case <-time.After(stepTimeout):
		s.want(false, "%s got no answer", c.name)
	}
	return c.err
}

func (s *stage) wantWaiting(calls ...*call) {
	for _, c := range calls {
		select {
		case <-c.done:
			s.want(false, "%s did not wait, and returned %v", c.name, c.err)
		default:
		}
	}
}

func (s *stage) wantSuccess(calls ...*call) {
	for _, c := range calls {
		err := s.result(c)
		s.want(err == nil, "%s: %v", c.name, err)
	}
}

func (s *stage) wantConnectionLoss(calls ...*call) {
	for _, c := range calls {
		err := s.result(c)
		s.want(errors.Is(err, zk.ErrConnectionClosed), "%s returned %v, not the loss of its connection", c.name, err)
	}
}

func (s *stage) do(name string, request func() error) { s.wantSuccess(begin(name, request)) }

func (s *stage) write(c *client, data string) *call {
	return begin(fmt.Sprintf("the write of %q", data), func() error {
		_, err := c.Set(s.root, []byte(data), -1)
		return err
	})
}

func (s *stage) sync(c *client) *call {
	return begin("Sync", func() error {
		_, err := c.Sync(s.root)
		return err
	})
}

// read fails unless the root has the given data.
func (s *stage) read(c *client, want string) *call {
	return begin("a read", func() error {
		data, _, err := c.Get(s.root)
		if err == nil && string(data) != want {
			return fmt.Errorf("got %q, want %q", data, want)
		}
		return err
	})
}

// wantCommitted checks the root's data once everything on its way has arrived.
func (s *stage) wantCommitted(data string) {
	time.Sleep(twinTick)
	s.wantSuccess(s.read(s.connect(s.settle(), longSession), data))
}

// ephemeral creates a node for c's session, and returns its path.
func (s *stage) ephemeral(c *client) (path string) {
	s.do("creating an ephemeral node", func() (err error) {
		path, err = c.Create(s.root+"/owned-", nil, zk.FlagEphemeral|zk.FlagSequence, zk.WorldACL(zk.PermAll))
		return err
	})
	return path
}

func (s *stage) exists(c *client, path string) (found bool) {
	s.do("Exists", func() (err error) {
		found, _, err = c.Exists(path)
		return err
	})
	return found
}

func (s *stage) awaitDeletion(c *client, path string) time.Time {
	return s.await("the deletion of an ephemeral node", func() bool { return !s.exists(c, path) })
}

// nowhere is the member of a client that is not to reconnect.
const nowhere = -1

// client is a stock connection that dials only the member that the script names.
type client struct {
	*zk.Conn
	servers servers
	events  <-chan zk.Event

	dials, handshakes, drops, expiries atomic.Int32
	stopped                            atomic.Bool

	mu     sync.Mutex
	member int
	link   net.Conn
}

// open returns a client that may have no session yet.
func (s *stage) open(member int, timeout time.Duration) *client {
	c := &client{servers: s.servers, member: member}
	var err error
	c.Conn, c.events, err = zk.Connect([]string{"unused"}, timeout,
		zk.WithHostProvider(eagerHosts{&c.stopped}), zk.WithDialer(c.dial), zk.WithEventCallback(c.count), zk.WithLogger(noLog{}))
	check(s.t, err)
	s.clients = append(s.clients, c)
	return c
}

func (s *stage) connect(member int, timeout time.Duration) *client {
	c := s.open(member, timeout)
	s.awaitHandshakes(c, 1)
	return c
}

func (s *stage) awaitHandshakes(c *client, count int32) time.Time {
	return s.await("the answer to a handshake", func() bool { return c.handshakes.Load() >= count })
}

func (s *stage) awaitDrop(c *client) time.Time {
	return s.await("the end of a connection", func() bool { return c.drops.Load() > 0 })
}

func (c *client) count(event zk.Event) {
	if event.Type != zk.EventSession {
		return
	}
	switch event.State {
	case zk.StateHasSession:
		c.handshakes.Add(1)
	case zk.StateDisconnected:
		c.drops.Add(1)
	case zk.StateExpired:
		c.expiries.Add(1)
	}
}

func (c *client) dial(string, string, time.Duration) (net.Conn, error) {
	if c.dials.Add(1) > 1 {
		time.Sleep(2 * pollInterval)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.member == nowhere {
		return nil, errors.New("the client stays away")
	}
	link, err := c.servers.dial(c.member)
	if err != nil {
		return nil, err
	}
	c.link = link
	return link, nil
}

// moveTo hangs up, and takes the session to a member.
func (c *client) moveTo(member int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.member = member
	if c.link != nil {
		c.link.Close()
	}
}

// stop returns once the connection's goroutines have ended, as a bubble demands.
func (c *client) stop() {
	c.stopped.Store(true)
	c.Close()
	c.moveTo(nowhere)
	for open := true; open; {
		_, open = <-c.events
	}
}

// eagerHosts spares a client its second of sleep between rounds of dialing. That
// sleep is also where it notices Close, so a stopped client gets it back.
type eagerHosts struct{ stopped *atomic.Bool }

func (eagerHosts) Init([]string) error    { return nil }
func (eagerHosts) Len() int               { return 1 }
func (eagerHosts) Connected()             {}
func (h eagerHosts) Next() (string, bool) { return "unused", h.stopped.Load() }

type noLog struct{}

func (noLog) Printf(string, ...any) {}
