package zksteer

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/fake"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/rules"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// maxRefusals is how many requests may follow a crash before a process can no longer dial.
const maxRefusals = 1000

// clients is machine.Clients. They are steered.
type clients struct {
	c            *Cluster
	user         *user
	ctx          context.Context
	pastSessions int // those of its machine before it was born

	stock   zkclient.Client
	fake    *fake.Client // it is not steered, and costs no moves, until it is adopted
	adopted sync.Once

	// Guarded by the loop's lock.
	isSteered  bool // the fake is
	hasDialled bool
	crashed    bool
	refused    int // requests since then
}

// NewClients is for machine.ZooKeeper. Machines start on the members in turn.
func (c *Cluster) NewClients(ctx context.Context, host *network.Host) machine.Clients {
	c.loop.Hold()
	defer c.loop.Release()
	if host.Index() == len(c.users) {
		c.users = append(c.users, &user{User: User{Timeout: c.template.SessionTimeout()}, host: host, nextMember: host.Index() % c.srv.Members()})
	}
	u := c.users[host.Index()]
	u.latest = &clients{c: c, user: u, ctx: ctx, pastSessions: len(u.Sessions)}
	c.record(rules.Event{Kind: rules.Started, Process: host.Index()})
	return u.latest
}

// has reports whether the process lives, and the session is not one of an earlier life.
func (cs *clients) has(session int64) bool {
	return !cs.crashed && slices.Contains(cs.user.Sessions[cs.pastSessions:], session)
}

func (cs *clients) ConnectStock(dial zk.Dialer) (err error) {
	if err := cs.checkRoom(); err != nil {
		return err
	}
	cs.stock, err = zkclient.Connect(cs.ctx, cs.c.Servers(), fake.DefaultSessionTimeout, zkclient.WithDialer(dial))
	return err
}

func (cs *clients) CloseStock() {
	if cs.stock != nil {
		go cs.stock.Close()
	}
}

// ConnectFake leaves it to the first use if the server could turn a client away: the process may never want this one.
func (cs *clients) ConnectFake() {
	if !cs.c.template.refusesClients() {
		cs.connectFake()
	}
}

func (cs *clients) connectFake() {
	c := cs.c
	c.loop.Lock()
	defer c.loop.Unlock()
	cs.fake = fake.ConnectFor(cs.user.host, c.srv, cs.user.host.Index()%c.srv.Members(), fake.DefaultSessionTimeout)
}

func (cs *clients) Client() zkclient.Client {
	if cs.stock != nil {
		return cs.stock
	}
	cs.adopted.Do(cs.adopt)
	return cs.fake
}

// adopt moves the fake onto the machine.
func (cs *clients) adopt() {
	if cs.fake == nil {
		cs.connectFake()
	}
	cs.c.loop.Lock()
	defer cs.c.loop.Unlock()
	if cs.crashed {
		cs.fake.Crash()
		return
	}
	cs.isSteered = true
	cs.fake.MoveTo(fake.Home{Host: cs.user.host, LosesDials: true, Context: cs.ctx, Identify: cs.c.calls.Identify, Submitted: cs.noteCall})
	if conn := cs.fake.Conn(); conn != nil {
		cs.c.noteSessionOf(cs.user, conn)
	}
	cs.user.host.ReviewLinks()
}

func (cs *clients) DiscardIfUnused() {
	if cs.fake != nil {
		cs.adopted.Do(cs.discard)
	}
}

func (cs *clients) discard() {
	session := cs.fake.SessionID()
	cs.c.loop.Lock()
	defer cs.c.loop.Unlock()
	cs.fake.Crash()
	cs.c.srv.ExpireLocked(session)
}

func (cs *clients) Crash() {
	cs.crashed = true
	if cs.isSteered {
		cs.fake.Crash()
	}
}

func (cs *clients) Dial(member int, callsRace bool) (net.Conn, error) {
	u, c := cs.user, cs.c
	c.loop.Lock()
	defer c.loop.Unlock()
	if cs.refused > maxRefusals {
		return nil, server.ErrClosed
	}
	if member == machine.NextMember {
		member = u.nextMember
		u.nextMember = c.srv.MemberAfter(member)
	}
	c.hasStock, cs.hasDialled = true, true
	host := u.host
	if cs.crashed {
		host = &c.limbo
	}
	frames, err := c.srv.OpenFrames(host, member)
	if err != nil {
		return nil, err
	}
	frames.OnRequest = func(request *server.Message) {
		markStockRequest(frames, request, callsRace)
		cs.noteCall(request)
	}
	if cs.crashed {
		frames.Conn.Divert = cs.turnAway
	}
	return frames.Pipe(), nil
}

// turnAway answers for the server to a stock client that could not be killed:
// its session has expired, and on the next every call fails.
func (cs *clients) turnAway(request *server.Message) (hangUp bool) {
	req := &request.Req
	request.Reply = proto.Reply{Xid: req.Xid, Op: req.Op, Err: proto.Closing}
	last := req.Op == proto.OpClose
	if req.Op == proto.OpConnect {
		last = req.Hello.SessionID != 0
		request.Reply.Hello = &proto.Handshake{HasReadOnly: req.Hello.HasReadOnly}
	}
	if req.Op == proto.OpConnect && !last {
		request.Reply.Hello.SessionID, request.Reply.Hello.Timeout = 1, req.Hello.Timeout
	}
	cs.refused++
	return last || cs.refused > maxRefusals // Without a connection its calls take time, so a retry loop cannot spin.
}
