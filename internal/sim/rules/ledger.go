package rules

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// Ledger is what the rules need to know of a history so far. The zero value is that of an empty one.
type Ledger struct {
	now      time.Duration
	calmFrom time.Duration // when all will have had time to feel the latest fault or death; zero if there was none

	lives    []*life // the latest, by process
	sessions map[int64]*session
	nodes    []*node          // oldest first
	byPath   map[string]*node // nil for one that has gone
	changes  map[string]*write

	missteps []*misstep
	habits   habits
}

// Add takes the next event.
func (g *Ledger) Add(e *Event) {
	const recovery = 10 * time.Second
	g.now = e.At
	switch e.Kind {
	case Started:
		if g.sessions == nil {
			g.sessions, g.byPath, g.changes = make(map[int64]*session), make(map[string]*node), make(map[string]*write)
		}
		for e.Process >= len(g.lives) {
			g.lives = append(g.lives, &life{who: len(g.lives)})
		}
		g.lives[e.Process] = &life{who: e.Process}
	case Exited:
		g.noteExit(e)
	case Died:
		g.lives[e.Process].isDead = true
		g.disturb(e.At + recovery)
	case Faulted:
		g.disturb(e.Until + recovery)
	case Opened:
		l := g.lives[e.Process]
		s := &session{life: l, openedAt: e.At, opening: Call{Process: e.Process, Step: e.Step, HasArrived: true}}
		g.sessions[e.Session], l.sessions = s, append(l.sessions, s)
	case Closed, Expired:
		g.endSession(e)
	case Committed:
		g.commit(e)
	case Sent, Arrived, Heard:
		if l := g.lives[e.Process]; !l.isDead {
			g.noteMessage(l, e)
		}
	}
}

func (g *Ledger) disturb(until time.Duration) {
	g.calmFrom = max(g.calmFrom, until)
	for _, l := range g.lives {
		l.calmCalls = 0
	}
}

func (g *Ledger) endSession(e *Event) {
	s := g.sessions[e.Session]
	if s == nil {
		return
	}
	s.hasEnded = true
	outcome := lost
	if e.Kind == Closed {
		outcome = over
	}
	for _, n := range slices.Backward(g.nodes) { // To remove one moves only those after it.
		if n.session == s {
			g.remove(n, outcome)
		}
	}
}

func (g *Ledger) remove(n *node, outcome standing) {
	wasFirst := g.firstAt(n.place, n.kind) == n
	g.nodes = slices.DeleteFunc(g.nodes, func(other *node) bool { return other == n })
	g.byPath[n.path] = nil
	g.forget(n.path)
	if outcome == over {
		g.habits.note(n.kind, isReleased)
	}
	for _, l := range g.lives { // One that has borrowed it has now gone without.
		if c := l.claimOf(n.kind); c != nil && c.place == n.place && c.standing == borrowed {
			c.since = g.now
		}
	}
	owner := n.owner()
	if owner == nil {
		return
	}
	if c := owner.claimOf(n.kind); c != nil && c.standing == held {
		c.standing, c.since, c.place, c.create, c.wasFirst = outcome, g.now, n.place, n.create, wasFirst
		c.knownAt = owner.leftAt(n.session, g.now)
		if outcome == over && slices.ContainsFunc(g.nodes, func(o *node) bool { return o.owner() == owner && o.kind == n.kind }) {
			c.standing = held
		}
	}
	if !n.kind.isLine {
		owner.visit(n.path).believesOwn = true
	}
}

// forget follows the end of any node.
func (g *Ledger) forget(path string) {
	delete(g.changes, path)
	g.noteChildren(parentOf(path))
	for _, l := range g.lives {
		if v := l.visits[path]; v != nil {
			v.unheardRead, v.unheardSet = false, nil
		}
	}
}

// firstAt is the oldest node with a name, or in a line.
func (g *Ledger) firstAt(place string, k kind) *node {
	for _, n := range g.nodes {
		if n.kind == k && n.place == place {
			return n
		}
	}
	return nil
}

func (g *Ledger) commit(e *Event) {
	if g.sessions == nil || e.Reply.Failure() != proto.OK {
		return
	}
	s := g.sessions[e.Session]
	if s == nil {
		s = new(session)
		g.sessions[e.Session] = s
	}
	parts(e.Request, e.Reply, func(req *proto.Request, reply *proto.Reply) {
		switch {
		case req.Op.IsCreate():
			g.noteChildren(parentOf(req.Path))
			if makesEphemeral(req) {
				g.add(s, req, reply.Path)
			} else {
				g.noteJobDone(s.life, req.Path)
			}
		case req.Op == proto.OpSetData:
			g.noteSet(s.life, req, isGuarded(e.Request, req))
		case req.Op != proto.OpDelete:
		case g.byPath[req.Path] != nil:
			g.noteDelete(s.life, g.byPath[req.Path], req, isGuarded(e.Request, req) || remakes(e.Request, req.Path))
			g.remove(g.byPath[req.Path], over)
		default:
			g.forget(req.Path)
		}
	})
}

// isGuarded is true of a part of a multi that fails unless another node is as expected.
func isGuarded(whole, part *proto.Request) bool {
	for i := range whole.Ops {
		op := &whole.Ops[i]
		if op.Path != part.Path && (op.Op == proto.OpCheck || op.Op == proto.OpDelete || op.Op == proto.OpSetData && op.Version != proto.AnyVersion) {
			return true
		}
	}
	return false
}

// remakes is true of a multi that takes a name over.
func remakes(whole *proto.Request, path string) bool {
	return slices.ContainsFunc(whole.Ops, func(op proto.Request) bool { return op.Op.IsCreate() && op.Path == path })
}

func (g *Ledger) add(s *session, create *proto.Request, path string) {
	n := &node{path: path, session: s, madeAt: g.now}
	n.place, n.kind = placeOf(create)
	g.nodes, g.byPath[path] = append(g.nodes, n), n
	s.lastMadeAt = g.now
	l := s.life
	if l == nil {
		return
	}
	if l.visit(create.Path).wasRefused {
		g.habits.note(n.kind, isRetried)
	}
	n.create = l.stake(create, held, g.now).create
	if n.kind.isLine {
		g.habits.noteCount(n.kind, len(g.nodesOf(l, n.place)))
	}
}

// nodesOf are those that l has in a line, oldest first.
func (g *Ledger) nodesOf(l *life, line string) (own []*node) {
	for _, n := range g.nodes {
		if n.session.life == l && n.kind.isLine && n.place == line {
			own = append(own, n)
		}
	}
	return own
}
