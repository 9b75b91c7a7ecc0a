package rules

import (
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// What a life has asked, and what it knows.

func (g *Ledger) noteMessage(l *life, e *Event) {
	if e.Kind == Heard && e.Reply.Op == proto.OpEvent {
		g.noteEvent(l, e.Reply)
		return
	}
	if e.Kind == Arrived {
		l.lastCall = callOf(e, e.Request)
		if g.now >= g.calmFrom {
			l.calmCalls++
		}
	}
	parts(e.Request, e.Reply, func(req *proto.Request, reply *proto.Reply) {
		if req.Path == "" || req.Path[0] != '/' {
			return
		}
		switch v := l.visit(req.Path); e.Kind {
		case Sent:
			v.latest = callOf(e, req)
			g.noteSent(l, v, req, e.Request)
		case Arrived:
			v.latest = callOf(e, req)
			if n := g.byPath[req.Path]; req.Op == proto.OpDelete && n != nil && n.owner() == l && n.lostDelete != nil {
				*n.lostDelete = v.latest
			}
		default:
			g.noteAnswer(l, v, req, reply, g.sessions[e.Session])
		}
	})
}

func (g *Ledger) noteSent(l *life, v *visit, req, whole *proto.Request) {
	l.noteStirring(req.Path)
	if v.firstAt == never {
		v.firstAt = g.now
	}
	switch {
	case isRead(req.Op):
		v.lookedAt, v.unheardRead = g.now, req.Op == proto.OpGetData
		if isListing(req.Op) {
			v.listedAt = g.now
			v.listings++
		}
	case makesEphemeral(req):
		v.lookedAt = g.now
		if _, k := placeOf(req); !g.owns(l, k) {
			l.stake(req, asked, g.now)
		}
	case req.Op == proto.OpDelete:
		g.noteLettingGo(l, v, whole)
	}
}

func (g *Ledger) owns(l *life, k kind) bool {
	return slices.ContainsFunc(g.nodes, func(n *node) bool { return n.kind == k && n.session.life == l })
}

// noteLettingGo is for a delete, whether or not the node is still there.
func (g *Ledger) noteLettingGo(l *life, v *visit, whole *proto.Request) {
	n := g.byPath[v.path]
	isOwn := n != nil && n.owner() == l
	if !isOwn && !v.believesOwn {
		g.habits.note(kind{form: form.HashOf(v.path)}, isClearedByAnyone)
	}
	if isOwn && len(whole.Ops) <= 1 { // A larger multi may be given up, with the node kept.
		n.lostDelete, n.isNoticed = new(v.latest), false
	}
	for _, c := range l.claims {
		if c.place == v.path && !c.kind.isLine || c.place == parentOf(v.path) && c.kind.isLine {
			c.hasLetGo = true
		}
	}
}

func (g *Ledger) noteAnswer(l *life, v *visit, req *proto.Request, reply *proto.Reply, s *session) {
	wasRefused := v.wasRefused
	v.wasRefused = false
	switch {
	case makesEphemeral(req):
		g.noteCreateAnswer(l, v, req, reply)
	case req.Op == proto.OpDelete:
		v.believesOwn = false
		if n := g.byPath[req.Path]; n != nil && n.owner() == l && reply.Err != proto.Throttled {
			n.lostDelete = nil
		}
	case req.Op == proto.OpSetData:
		v.unheardSet = nil
	case req.Op == proto.OpAddWatch:
		v.isWatchedAlways = true
	case !isRead(req.Op) || reply.Err != proto.OK && reply.Err != proto.NoNode:
	case isListing(req.Op):
		g.noteLook(l, v)
		v.children.set(req.Watch && reply.Err == proto.OK, s, v.latest)
		v.noteListing(l, reply.Names)
	default:
		g.noteLook(l, v)
		v.wasRefused, v.unheardRead = wasRefused && reply.Err == proto.OK, false
		v.data.set(req.Watch && (reply.Err == proto.OK || req.Op == proto.OpExists), s, v.latest)
		if req.Watch && req.Op == proto.OpExists && reply.Err == proto.NoNode {
			g.noteWatchOnNothing(l, v, wasRefused)
		}
	}
}

func (g *Ledger) noteCreateAnswer(l *life, v *visit, req *proto.Request, reply *proto.Reply) {
	_, k := placeOf(req)
	c := l.claimOf(k)
	switch n := g.byPath[req.Path]; {
	case reply.Err == proto.OK:
		if made := g.byPath[reply.Path]; made != nil && made.owner() == l {
			made.isKnown = true
		}
	case c == nil:
	case reply.Err != proto.NodeExists:
		if c.standing == asked {
			c.standing = over
		}
	default:
		g.noteLook(l, v)
		v.wasRefused = true
		if c.standing == asked && n != nil && n.owner() != nil && n.owner().who == l.who {
			l.stake(req, borrowed, g.now)
		} else if c.standing == asked {
			l.stake(req, refused, g.now)
		}
	}
}

// noteLook follows an answer that has shown l a node, or its children.
func (g *Ledger) noteLook(l *life, v *visit) {
	v.believesOwn, v.unheardSet = false, nil
	for _, c := range l.claims {
		if c.place != v.path && parentOf(c.place) != v.path && (!c.kind.isLine || c.place != parentOf(v.path)) {
			continue
		}
		c.wasFirst = false
		if own := l.visits[c.place]; own != nil && !c.kind.isLine {
			own.believesOwn = false
		}
		for _, n := range g.nodes {
			if n.session.life == l && n.kind == c.kind && (n.path == v.path || parentOf(n.path) == v.path) {
				n.isNoticed = true
			}
		}
	}
}

func (w *watch) set(isSet bool, s *session, call Call) {
	if isSet {
		w.session, w.call = s, call
		w.times++
	}
}

func (g *Ledger) noteEvent(l *life, event *proto.Reply) {
	v := l.visits[event.Path]
	if v == nil {
		return
	}
	if event.Event != zk.EventNodeChildrenChanged {
		v.data.session, v.data.firedAt = nil, g.now
	}
	if event.Event == zk.EventNodeChildrenChanged || event.Event == zk.EventNodeDeleted {
		v.children.session, v.children.firedAt = nil, g.now
	}
	if event.Event == zk.EventNodeDeleted {
		v.believesOwn, v.data.times, v.children.times = false, 0, 0
	}
}
