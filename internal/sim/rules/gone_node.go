package rules

import (
	"slices"
	"strings"
	"time"
)

// listing is the latest that a life has had of a line in which it stands.
type listing struct {
	names []string
	calls int // in that line, since
}

// waitOnGone is a contender's watch on a rival's node that had gone by then.
type waitOnGone struct {
	watched *visit
	claim   *claim
	at      time.Duration
	// mustLook is true if others were ahead too, so that it cannot know whether its turn has come.
	mustLook bool
}

func (v *visit) noteListing(l *life, names []string) {
	if slices.ContainsFunc(l.claims, func(c *claim) bool { return c.kind.isLine && c.place == v.path }) {
		v.listing = &listing{names: slices.Clone(names)}
	}
}

// noteStirring follows any call. One that concerns the place shows that l does not just wait.
func (l *life) noteStirring(path string) {
	parent := parentOf(path)
	if v := l.visits[parent]; v != nil && v.listing != nil {
		v.listing.calls++
	}
	l.waits = slices.DeleteFunc(l.waits, func(w *waitOnGone) bool {
		above := parentOf(w.watched.path)
		return path == w.watched.path || path == above || parent == above && w.claim.kind.isLine
	})
}

func (g *Ledger) noteWatchOnNothing(l *life, v *visit, wasRefused bool) {
	if _, wasEphemeral := g.byPath[v.path]; !wasEphemeral {
		return
	}
	for _, c := range l.claims {
		switch {
		case !c.kind.isLine && c.place == v.path && wasRefused:
			l.waits = append(l.waits, &waitOnGone{watched: v, claim: c, at: g.now})
		case c.kind.isLine && c.place == parentOf(v.path):
			g.noteWatchInLine(l, v, c)
		}
	}
}

func (g *Ledger) noteWatchInLine(l *life, v *visit, c *claim) {
	own, seen := g.nodesOf(l, c.place), l.visit(c.place).listing
	if len(own) == 0 || seen == nil {
		return
	}
	mine := sequenceOf(own[len(own)-1].path)
	ahead := slices.DeleteFunc(slices.Clone(seen.names), func(name string) bool { return sequenceOf(name) >= mine })
	if slices.Contains(ahead, v.path[strings.LastIndexByte(v.path, '/')+1:]) {
		l.waits = append(l.waits, &waitOnGone{watched: v, claim: c, at: g.now, mustLook: len(ahead) > 1 && seen.calls == 1})
	}
}

func sequenceOf(name string) string {
	const digits = 10
	return name[max(len(name)-digits, 0):]
}

// waitsForGoneNodes finds a contender that has been silent since such a watch.
func (q *inquiry) waitsForGoneNodes() {
	for _, l := range q.lives {
		for _, w := range l.waits {
			c, path := w.claim, w.watched.path
			isWaiting := q.isAtWork(l) && w.at <= q.since && w.watched.data.isLive() && !l.watchesChildren(parentOf(path))
			if isWaiting && (!c.kind.isLine || len(q.nodesOf(l, c.place)) > 0) {
				q.reportWait(l, w)
			}
		}
	}
}

// reportWait allows for one that has taken the answer for its turn, or wants the name no more.
func (q *inquiry) reportWait(l *life, w *waitOnGone) {
	norms, k := q.Moment.Norms(), w.claim.kind
	f := Finding{Rule: WaitsForGoneNode, Path: w.claim.place, Call: w.watched.data.call}
	if k.isLine {
		f.isSure = norms.passesOn(k) || w.mustLook && norms.has(k, secondWaits)
		q.report(f, "%s waits for a node under %s to go, which had gone when the watch was set", q.name(l), f.Path)
		return
	}
	f.isSure = norms.has(k, isRetried) || norms.has(k, isKept) && norms.isForGood
	q.report(f, "%s waits for %s to go, which had gone when the watch was set", q.name(l), f.Path)
}
