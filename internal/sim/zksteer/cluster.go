// Package zksteer is ZooKeeper as a scheduler sees it: a server whose links
// deliver, whose members apply writes and whose timers fire only when told to,
// and what each of its messages means. Its methods take the loop's lock.
package zksteer

import (
	"net/netip"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/fake"
	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Cluster is a steered server.
type Cluster struct {
	srv    *server.Server
	loop   *loop.Loop
	timers *loop.Manual
	net    *network.Scheduler
	calls  Callbacks
	limbo  network.Host // where the clients of processes that have crashed are turned away

	history  history
	template Template
	changes  *treeChanges // nil unless the run starts from a large tree
	log      *callLog     // nil unless the run is to be reported

	users        []*user // by the index of the host
	admin        *fake.Client
	adminWatches bool
	hasStock     bool // a client that speaks the wire protocol has dialled
	fired        []Timeout
	leader       int                     // as last reported
	servesAlone  [server.MaxMembers]bool // likewise
}

// Callbacks are called with the lock held, and must not block.
type Callbacks struct {
	// Wake says that there may be a new move, or an earlier timer.
	Wake func()
	// Identify, if not nil, is called within each call of a fake.
	Identify func() *network.Caller
	// Unscheduled precedes a call of a client that is neither a machine's nor Admin.
	Unscheduled func()
	// Harmed is told of what a client has done that a real cluster would not survive.
	Harmed func(error)
	// Scripted is told of a fault that comes from package zkmem, and not from the scheduler. It is called without the lock.
	Scripted func(method string)
}

// Layouts is how many ways there are to begin with so many members: who leads, and
// in which order clients try them.
func Layouts(members int) int { return 2 * members }

// New makes a steered server.
func New(template Template, members, layout int, calls Callbacks) *Cluster {
	srv := server.New(template.configFor(members, layout))
	c := &Cluster{srv: srv, template: template, loop: srv.Loop(), calls: calls}
	c.timers = loop.Drive(c.loop, calls.Wake)
	c.net = network.NewScheduler(c.loop, protocol{c}, calls.Wake)
	c.limbo.Init(c.loop)
	c.leader = layout % members
	srv.SetHooks(server.Hooks{Upkeep: c.noteUpkeep, Greeted: c.noteSession, Asked: c.noteRequest, Harmed: calls.Harmed, Scripted: calls.Scripted})
	for i := range members {
		srv.Cluster().SetLag(i, members > 1)
	}
	srv.Cluster().Wrote, srv.Cluster().Ended = c.recordWrite, c.recordEnd
	c.restoreSnapshot()
	return c
}

// Server is the server that c steers.
func (c *Cluster) Server() *server.Server { return c.srv }

// Network has the links of c's machines.
func (c *Cluster) Network() *network.Scheduler { return c.net }

// Admin is a client that no fault or ACL stops, and whose calls apply at once on every member.
func (c *Cluster) Admin() zkclient.Client {
	c.loop.Lock()
	defer c.loop.Unlock()
	if c.admin == nil {
		c.admin = fake.Connect(c.srv, core.SideDoor, fake.DefaultSessionTimeout)
	}
	return c.admin
}

// AdminCalls counts the requests that Admin has made.
func (c *Cluster) AdminCalls() int64 {
	c.loop.Hold()
	defer c.loop.Release()
	if c.admin == nil || c.admin.Conn() == nil {
		return 0
	}
	return c.admin.Conn().Requests()
}

// AdminWatches is true once Admin has asked for a watch, whose event takes no step.
func (c *Cluster) AdminWatches() bool {
	c.loop.Hold()
	defer c.loop.Release()
	return c.adminWatches
}

// Settled reports whether every session has its connection, and every fake its session. A client that speaks
// the wire protocol may be pausing unseen, so with one it must stay true for the time that is returned.
func (c *Cluster) Settled() (bool, time.Duration) {
	if slices.ContainsFunc(c.srv.Inspect().Sessions(), func(s server.Session) bool { return !s.Connected }) {
		return false, 0
	}
	c.loop.Hold()
	defer c.loop.Release()
	settled := c.srv.Cluster().Quorum().IsWhole() && fake.AllAttached(c.srv)
	if c.hasStock {
		return settled, 3 * time.Second // go-zookeeper may pause for one before it hears of an expiry, and for one after.
	}
	return settled, 0
}

// Deliver makes a move. It is network.Scheduler.Take, mindful of those who wait on the server itself.
func (c *Cluster) Deliver(m network.Move) (touched network.Access, quiet bool) {
	c.noteArrival(&m)
	c.recordMove(&m)
	awaited := c.srv.Waits().Any()
	touched, quiet = c.net.Take(m)
	return touched, quiet && !awaited
}

// Commits counts the writes that have succeeded.
func (c *Cluster) Commits() int {
	c.loop.Hold()
	defer c.loop.Release()
	return c.srv.Cluster().Commits()
}

// MemberOf is the member at the far end of a move's link, if one is.
func MemberOf(m *network.Move) (member int, ok bool) {
	conn, ok := m.Link.Server().(*server.Conn)
	if !ok {
		return 0, false
	}
	return conn.Member(), true
}

// DescribeWait says what a move's request will have to wait for, if anything.
func (c *Cluster) DescribeWait(m *network.Move) string {
	c.loop.Hold()
	defer c.loop.Release()
	conn, ok := m.Link.Server().(*server.Conn)
	switch {
	case !ok || m.Direction != network.Up:
	case conn.Stalls(m.Message()):
		return ", which waits for a quorum"
	case conn.IsSlow(m.Message()):
		return ", which finds the server slow"
	}
	return ""
}

// MemberAt says which member an address leads to: any, by machine.NextMember, on ZooKeeper's usual port.
func (c *Cluster) MemberAt(address netip.AddrPort) (member int, ok bool) {
	const usualPort = 2181
	if address.Port() == usualPort {
		return machine.NextMember, true
	}
	i := c.indexOf(address)
	return i % c.srv.Members(), i >= 0
}

// IsBehind reports whether a member has a write to apply. Call it while every other goroutine is blocked.
func (c *Cluster) IsBehind(member int) bool {
	c.loop.Hold()
	defer c.loop.Release()
	writes, _ := c.srv.Cluster().Backlog(member)
	return writes > 0
}

// ApplyNext has a member that is behind apply one write.
func (c *Cluster) ApplyNext(member int) {
	c.loop.Hold()
	defer c.loop.Unlock()
	c.srv.Cluster().ApplyNext(member)
}

// DescribeNext says what ApplyNext would do.
func (c *Cluster) DescribeNext(member int) string {
	c.loop.Hold()
	defer c.loop.Release()
	if _, path := c.srv.Cluster().Backlog(member); path != "" {
		return "applies the write to " + describe.Path(path)
	}
	return "applies a write"
}

func (c *Cluster) noteSession(conn *server.Conn) {
	if index := conn.ClientHost().Index(); index >= 0 {
		c.noteSessionOf(c.users[index], conn)
	}
}

func (c *Cluster) noteRequest(conn *server.Conn, m *server.Message) {
	c.adminWatches = c.adminWatches || conn.Member() == core.SideDoor && m.Req.Watch
	if conn.ClientHost().Index() >= 0 || conn.Member() == core.SideDoor || conn.Divert != nil {
		return
	}
	if op := m.Req.Op; op != proto.OpClose && op != proto.OpPing && (protocol{}).Traits(network.Up, m).IsCall {
		c.calls.Unscheduled()
	}
}
