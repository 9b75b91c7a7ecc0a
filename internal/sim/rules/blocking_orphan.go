package rules

import "slices"

// blockingOrphans finds a node that holds a contender up, and that its owner has lost track of.
func (q *inquiry) blockingOrphans() {
	for _, n := range q.nodes {
		if n.madeAt > q.since || !q.isAtWork(n.owner()) {
			continue
		}
		isInDoubt := !n.isKnown || n.lostDelete != nil
		var later []*node
		if n.kind.isLine {
			later = slices.DeleteFunc(q.nodesOf(n.owner(), n.place), func(o *node) bool { return o == n || o.madeAt > q.since })
		}
		if (isInDoubt || len(later) > 0) && q.firstAt(n.place, n.kind) == n {
			q.judgeHead(n, later)
		}
	}
}

// judgeHead is for the node that holds a place, whose owner has those later ones.
func (q *inquiry) judgeHead(n *node, later []*node) {
	waiter, isDirect := q.waiterFor(n)
	if waiter == nil {
		return
	}
	norms, owner := q.Moment.Norms(), n.owner()
	// A lock is never kept, so one that stays says enough. A leader's node is, and only its owner's conduct tells.
	isOverdue := norms.passesOn(n.kind)
	// An owner that watches its own name may well know, unless the name is one that others take in turn.
	mayKnow := waiter == owner && !n.kind.isLine && !norms.has(n.kind, isRetried)
	// One that never looks at the line needs no turn there, and so no name: its other node would be in the way too.
	isNoContender := len(later) > 0 && !owner.hasLookedSince(n.place, 0)
	if norms.has(n.kind, headWatchesOthers) || mayKnow || isNoContender {
		return
	}
	what := "%s waits for %s, which %s "
	if n.kind.isLine {
		what = "%s waits behind the first node under %s, which %s "
	}
	f := Finding{Rule: BlockingOrphan, Path: n.place, Call: n.create, isSure: isDirect || isOverdue}
	switch isForgotten := isOverdue || !n.isNoticed; {
	case n.lostDelete != nil && isForgotten:
		f.Call, what = *n.lostDelete, what+"has left behind after its delete was lost"
	case !n.isKnown && isForgotten:
		what += "does not know that it owns, since the reply to its create was lost"
	case norms.most[n.kind] > 0 && len(later) >= norms.most[n.kind] && (isOverdue || !isDirect || q.waitsAgain(n, norms)):
		what += "has left behind from an earlier attempt"
	default:
		return
	}
	q.report(f, what, q.name(waiter), n.place, q.name(owner))
}

// waiterFor is a contender that n holds up. It is direct if it watches n alone; a member of a group follows all the others.
func (q *inquiry) waiterFor(n *node) (waiter *life, isDirect bool) {
	for _, l := range q.lives {
		if !q.isAtWork(l) || !q.contendsFor(l, n) {
			continue
		}
		if l.watchesNode(n.path) && !l.watchesChildren(parentOf(n.path)) {
			return l, true
		}
		if waiter == nil && l.heeds(n.path, false, q.since-patience) {
			waiter = l
		}
	}
	return waiter, false
}

func (q *inquiry) contendsFor(l *life, n *node) bool {
	if !n.kind.isLine {
		v := l.visits[n.path]
		return v != nil && v.wasRefused
	}
	return slices.ContainsFunc(q.nodesOf(l, n.place), func(o *node) bool { return o != n && o.madeAt <= q.since && o.lostDelete == nil })
}

// waitsAgain is true if the owner of the first node in a line waits there, as a holder would not.
func (q *inquiry) waitsAgain(head *node, norms *Norms) bool {
	owner := head.owner()
	return !owner.watchesChildren(head.place) && slices.ContainsFunc(q.lineOf(head), func(n *node) bool {
		return owner.watchesNode(n.path) && (n.owner() != owner || !norms.has(head.kind, headWatchesOwn))
	})
}
