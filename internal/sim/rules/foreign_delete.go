package rules

import "github.com/zksim/zksim/internal/protocol/proto"

// noteDelete precedes that of an ephemeral node by l, which may be nil.
func (g *Ledger) noteDelete(l *life, n *node, req *proto.Request, isDeliberate bool) {
	owner := n.owner()
	if l == nil || owner == nil || owner.who == l.who || owner.isDead {
		return
	}
	if v := l.visits[n.path]; v != nil && v.believesOwn && !isDeliberate {
		g.noteMisstep(misstep{
			rule: ForeignDelete, culprit: l, victim: owner, path: n.path, kind: n.kind, call: v.latest, isVersioned: req.Version != proto.AnyVersion,
		})
	}
}

// foreignDeletes finds a release that has hit the next owner's node. Some programs delete whoever's it is, and do so with no fault too.
func (q *inquiry) foreignDeletes() {
	for _, m := range q.missteps {
		if m.rule == ForeignDelete && !q.Moment.Norms().has(m.kind, isClearedByAnyone) {
			f := Finding{Rule: ForeignDelete, Path: m.path, Call: m.call, isSure: !m.isVersioned}
			q.report(f, "%s deleted %s as its own, when it had lost it and %s had made it anew", q.name(m.culprit), m.path, q.name(m.victim))
		}
	}
}
