package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"
)

func (cl *Cluster) view(m *member) (*Tree, int64) {
	tree, zxid := cl.tree, cl.zxid
	if len(m.backlog) > 0 {
		tree, zxid = m.stale, m.backlog[0].zxid-1
	}
	if m.cutOff { // Epochs, sessions and failed writes use zxids too, and are in no backlog.
		zxid = m.zxidAtCut
	}
	return tree, zxid
}

// laggards reports whether some member will have to wait for the next write, and whether for some it is the first.
func (cl *Cluster) laggards() (some, starting bool) {
	for i := range cl.members {
		if m := &cl.members[i]; m.getsWrites() && m.fallsBehind() {
			some, starting = true, starting || len(m.backlog) == 0
		}
	}
	return some, starting
}

// commit hands the write in progress to every member.
func (cl *Cluster) commit(before *Tree, ended *Session) {
	cl.commits++
	cl.reaper.reschedule(cl.tree, cl.tx.millis)
	cl.announceChanges()
	cl.admin.apply(cl.tx.changes, ended)
	var kept *commit
	for i := range cl.members {
		switch m := &cl.members[i]; {
		case !m.getsWrites():
		case m.fallsBehind():
			if kept == nil {
				kept = &commit{slices.Clone(cl.tx.edits), cl.zxid, slices.Clone(cl.tx.changes), ended}
			}
			if len(m.backlog) == 0 {
				m.stale, m.ownsStale = before, false
			}
			m.backlog = append(m.backlog, kept)
		default:
			m.apply(cl.tx.changes, ended)
		}
	}
}

func (cl *Cluster) announceChanges() {
	if cl.Changed == nil {
		return
	}
	for _, ch := range cl.tx.changes {
		if ch.event != zk.EventNodeChildrenChanged {
			cl.Changed(ch.path)
		}
	}
}

// SetLag makes a member apply writes only when it must or is told to, or, if
// lags is false, catch up and keep up.
func (cl *Cluster) SetLag(member int, lags bool) {
	cl.members[member].lags = lags
	if !lags {
		cl.members[member].catchUp()
	}
}

// Lags is what SetLag last said.
func (cl *Cluster) Lags(member int) bool { return cl.members[member].lags }

// Backlog is how many writes a member is behind, and the path that the first
// of them changed, if any.
func (cl *Cluster) Backlog(member int) (writes int, path string) {
	backlog := cl.members[member].backlog
	if cl.members[member].cutOff {
		return 0, "" // It cannot have them.
	}
	if len(backlog) > 0 && len(backlog[0].changes) > 0 {
		path = backlog[0].changes[0].path
	}
	return len(backlog), path
}

// ApplyNext makes a member that is behind apply one write.
func (cl *Cluster) ApplyNext(member int) { cl.members[member].applyNext() }

// View is a member's own tree and latest zxid.
func (cl *Cluster) View(member int) (*Tree, int64) { return cl.view(&cl.members[member]) }

// Quorum is who leads, and the way to change that.
func (cl *Cluster) Quorum() *Quorum { return &cl.quorum }

// Membership lists the members as an ensemble publishes them.
func (cl *Cluster) Membership() (text []byte) {
	for i := range cl.members {
		text = fmt.Appendf(text, "server.%d=127.0.0.1:%d:%d:participant\n", i+1, 2888+i, 3888+i)
	}
	return append(text, "version=0"...)
}

func (cl *Cluster) publishConfig() {
	cl.tree.update(cl.tree.Get(configPath), func(n *Node) {
		n.Data = cl.Membership()
		n.Version = -1
		n.Mtime = cl.cfg.millis(0)
	})
}

// Watches lists the watches on path, or on every path if that is empty.
func (cl *Cluster) Watches(path string) []Watch {
	var all []Watch
	for i := range cl.members {
		all = cl.members[i].appendWatches(all, path)
	}
	slices.SortStableFunc(all, func(a, b Watch) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Session, b.Session))
	})
	return all
}

// WatchesOf lists one member's watches, in no order.
func (cl *Cluster) WatchesOf(member int) []Watch { return cl.members[member].appendWatches(nil, "") }
