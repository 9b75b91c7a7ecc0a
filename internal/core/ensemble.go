package core

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const noLeader = -1

// member is one server. It answers reads and fires watches from its own state,
// which is the cluster's less its backlog.
type member struct {
	stopped bool
	lags    bool
	backlog []*commit
	conns   map[int64]*Conn // by session

	watchers     map[watchKey][]*Conn
	hasRecursive bool
	fired        uint64 // counts changes, so that each notifies a connection once
}

// commit is a write that some member has yet to apply.
type commit struct {
	before  *Tree
	zxid    int64
	changes []change
	ended   *Session
}

func (cl *Cluster) view(m *member) (*Tree, int64) {
	if len(m.backlog) == 0 {
		return cl.tree, cl.zxid
	}
	return m.backlog[0].before, m.backlog[0].zxid - 1
}

func (cl *Cluster) anyLags() bool {
	for i := range cl.members {
		if cl.members[i].lags {
			return true
		}
	}
	return false
}

func (cl *Cluster) leading() *member {
	if cl.leader == noLeader {
		return nil
	}
	return &cl.members[cl.leader]
}

// commit hands the write in progress to every member.
func (cl *Cluster) commit(before *Tree, ended *Session) {
	cl.planReaping(cl.tx.millis)
	cl.apply(&cl.side, cl.tx.changes, ended)
	var kept *commit
	for i := range cl.members {
		switch m := &cl.members[i]; {
		case m.stopped:
		case m.lags:
			if kept == nil {
				kept = &commit{before, cl.zxid, slices.Clone(cl.tx.changes), ended}
			}
			m.backlog = append(m.backlog, kept)
		default:
			cl.apply(m, cl.tx.changes, ended)
		}
	}
}

func (cl *Cluster) apply(m *member, changes []change, ended *Session) {
	if ended != nil {
		cl.hangUp(m.conns[ended.ID]) // First, so that it hears nothing of its own nodes.
	}
	for _, ch := range changes {
		m.fire(ch)
	}
}

func (cl *Cluster) applyNext(m *member) {
	next := m.backlog[0]
	m.backlog[0] = nil
	m.backlog = m.backlog[1:]
	cl.apply(m, next.changes, next.ended)
}

func (cl *Cluster) catchUp(m *member) {
	for len(m.backlog) > 0 {
		cl.applyNext(m)
	}
}

// SetLag makes a member apply writes only when it must or is told to, or, if
// lags is false, catch up and keep up.
func (cl *Cluster) SetLag(member int, lags bool) {
	cl.members[member].lags = lags
	if !lags {
		cl.catchUp(&cl.members[member])
	}
}

// Backlog is how many writes a member is behind, and the path that the first
// of them changed, if any.
func (cl *Cluster) Backlog(member int) (writes int, path string) {
	backlog := cl.members[member].backlog
	if len(backlog) > 0 && len(backlog[0].changes) > 0 {
		path = backlog[0].changes[0].path
	}
	return len(backlog), path
}

// ApplyNext makes a member that is behind apply one write.
func (cl *Cluster) ApplyNext(member int) { cl.applyNext(&cl.members[member]) }

// View is a member's own tree and latest zxid.
func (cl *Cluster) View(member int) (*Tree, int64) { return cl.view(&cl.members[member]) }

// Leader is the leading member, or -1 if there is no quorum.
func (cl *Cluster) Leader() int { return cl.leader }

// Running reports whether a member accepts connections.
func (cl *Cluster) Running(member int) bool { return member == SideDoor || !cl.members[member].stopped }

// Stop halts a member. If it led, or the quorum goes with it, every connection drops.
func (cl *Cluster) Stop(member int, now time.Duration) {
	m := &cl.members[member]
	if m.stopped {
		return
	}
	m.stopped = true
	cl.dropClients(m)
	if cl.leader != noLeader && (member == cl.leader || !cl.hasQuorum()) {
		cl.Elect(now)
	}
}

// Start brings a member back, up to date.
func (cl *Cluster) Start(member int, now time.Duration) {
	cl.members[member].stopped = false
	if cl.leader == noLeader && cl.hasQuorum() {
		cl.Elect(now)
	}
}

// Elect drops every connection and, given a quorum, makes the next running
// member lead a new epoch in which every session's timer starts afresh.
func (cl *Cluster) Elect(now time.Duration) {
	for i := range cl.members {
		cl.dropClients(&cl.members[i])
	}
	if !cl.hasQuorum() {
		cl.leader = noLeader
		return
	}
	for cl.leader = (cl.leader + 1) % len(cl.members); cl.members[cl.leader].stopped; {
		cl.leader = (cl.leader + 1) % len(cl.members)
	}
	if len(cl.members) > 1 {
		cl.zxid = (cl.zxid>>32 + 1) << 32
	}
	for _, s := range cl.sessions {
		s.Deadline = max(s.Deadline, cl.nextTick(now+s.Timeout))
	}
}

func (cl *Cluster) hasQuorum() bool {
	running := 0
	for i := range cl.members {
		if !cl.members[i].stopped {
			running++
		}
	}
	return running > len(cl.members)/2
}

func (cl *Cluster) dropClients(m *member) {
	for _, session := range slices.Sorted(maps.Keys(m.conns)) {
		cl.hangUp(m.conns[session])
	}
	m.backlog = nil
}

// Membership lists the members as an ensemble publishes them.
func (cl *Cluster) Membership() (text []byte) {
	for i := range cl.members {
		text = fmt.Appendf(text, "server.%d=127.0.0.1:%d:%d:participant\n", i+1, 2888+i, 3888+i)
	}
	return append(text, "version=0"...)
}

func (cl *Cluster) publishConfig() {
	cl.tree.update(cl.tree.Get(configPath), func(n *Node) { n.Data, n.Version, n.Mtime = cl.Membership(), -1, cl.millis(0) })
}
