package rules

import (
	"slices"

	"github.com/zksim/zksim/internal/protocol/form"
)

// lostRegistrations finds a service that goes on without an ephemeral node which it keeps when there is no fault.
func (q *inquiry) lostRegistrations() {
	for _, l := range q.lives {
		if !q.isAtWork(l) || !q.Processes[l.who].IsService {
			continue
		}
		for _, c := range l.claims {
			if c.standing != held && c.standing != over && !c.hasLetGo && c.since <= q.since && q.isVacant(l, c) && !q.isWatchful(l, c) && !l.hasMovedOn(c) {
				q.reportLoss(l, c)
			}
		}
	}
}

func (q *inquiry) isVacant(l *life, c *claim) bool {
	return !q.owns(l, c.kind) && (c.kind.isLine || q.byPath[c.place] == nil)
}

// isWatchful is true of one that looks at the place, or stands by for something that another keeps: the node may go with that.
func (q *inquiry) isWatchful(l *life, c *claim) bool {
	since := max(q.since, c.since+1)
	if l.heeds(c.place, c.kind.isLine, since) {
		return true
	}
	for _, n := range q.nodes {
		if wanted := l.claimOf(n.kind); n.owner() != l && wanted != nil && wanted.place == n.place && l.heeds(n.path, false, since) && q.Moment.Norms().has(n.kind, isKept) {
			return true
		}
	}
	return false
}

// hasMovedOn is true of one that now has a kind of node which it first asked for after the loss, as under a new name.
func (l *life) hasMovedOn(lost *claim) bool {
	return slices.ContainsFunc(l.claims, func(c *claim) bool { return c.standing == held && c.firstAt >= lost.knownAt })
}

// mayHaveDecided is true if something that it read before it first asked for the node has been written since, and read again after the loss.
func (q *inquiry) mayHaveDecided(l *life, c *claim) bool {
	return slices.ContainsFunc(l.order, func(v *visit) bool {
		change := q.changes[v.path]
		isOwnLine := slices.ContainsFunc(l.claims, func(other *claim) bool { return other.kind.isLine && other.place == v.path })
		return !isOwnLine && v.firstAt != never && v.firstAt <= c.firstAt && v.lookedAt >= c.knownAt && change != nil && max(change.setAt, change.childrenAt) >= v.firstAt
	})
}

func (q *inquiry) reportLoss(l *life, c *claim) {
	norms := q.Moment.Norms()
	if !norms.has(c.kind, isKept) || !q.hasFewerThanUsual(c, norms) {
		return
	}
	what := "its ephemeral node %s"
	if c.kind.isLine {
		what = "its ephemeral node under %s"
	}
	// One that was refused may have meant to try only once.
	f := Finding{Rule: LostRegistration, Path: c.place, Call: c.create, isSure: norms.isForGood && c.standing != refused && !q.mayHaveDecided(l, c)}
	f.isSure = f.isSure && !norms.has(c.kind, isForStartUp)
	q.report(f, map[standing]string{
		asked:    "%s runs on without " + what + ", whose create has failed and is not tried again",
		refused:  "%s was refused " + what + ", and does not notice that nobody has it now",
		borrowed: "%s took the node of an earlier session for " + what + ", and did not make it again when it went",
		lost:     "%s runs on without " + what + ", which went with its session, and neither makes it again nor looks for it",
	}[c.standing], q.name(l), c.place)
}

// hasFewerThanUsual is false if another has taken the part, under a name of its own.
func (q *inquiry) hasFewerThanUsual(c *claim, norms *Norms) bool {
	parent := c.kind.form
	if !c.kind.isLine {
		parent = form.HashOf(parentOf(c.place))
	}
	count := 0
	for _, n := range q.nodes {
		if form.HashOf(parentOf(n.path)) == parent {
			count++
		}
	}
	return count < norms.keptUnder[parent]
}
