package rules

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
)

// habit is something that a run has done with a kind of node.
type habit uint16

const (
	isReleased        habit = 1 << iota
	isRetried               // a process that was refused has got it later
	isClearedByAnyone       // a process has asked to delete one that it did not take for its own

	// Of the end of the run:
	lingers
	isKept            // by a service
	isForStartUp      // some have wanted it or waited on it, and now nobody does
	headWatchesOwn    // the first in its line
	headWatchesOthers // likewise, so it is no line of waiters
	secondWaits
)

type habits struct {
	of   map[kind]habit
	most map[kind]int // that one life has had in one line
}

func (h *habits) note(k kind, seen habit) {
	if h.of == nil {
		h.of = make(map[kind]habit)
	}
	h.of[k] |= seen
}

func (h *habits) noteCount(k kind, count int) {
	if h.most == nil {
		h.most = make(map[kind]int)
	}
	h.most[k] = max(h.most[k], count)
}

// Norms are what a run with no fault has shown. The zero value has shown nothing, and so supports no finding.
type Norms struct {
	habits
	keptUnder map[form.Hash]int // by the parent
	isForGood bool              // what is kept has outlasted the program's timers
	sessions  int               // the most of one life
	callRate  float64           // likewise, for each second
}

func (n *Norms) has(k kind, h habit) bool { return n.of[k]&h != 0 }

// passesOn is true of a kind that is held only for a while, as a lock is.
func (n *Norms) passesOn(k kind) bool { return n.has(k, isReleased) && !n.has(k, lingers) }

// Norms takes them from a run that has ended. A node counts as kept if it was there at the given time.
func (g *Ledger) Norms(m Moment, keptSince time.Duration, isForGood bool) *Norms {
	norms := &Norms{habits: g.habits, keptUnder: make(map[form.Hash]int), isForGood: isForGood}
	for _, n := range g.nodes {
		if n.madeAt <= keptSince {
			g.learnFrom(n, m, norms)
			if g.isOutlived(n, keptSince) {
				norms.note(n.kind, isForStartUp)
			}
		}
	}
	for _, l := range g.lives {
		norms.sessions = max(norms.sessions, len(l.sessionsSince(m.Now)))
		norms.callRate = max(norms.callRate, g.callRate(l, m.Now))
	}
	return norms
}

func (g *Ledger) learnFrom(n *node, m Moment, norms *Norms) {
	norms.note(n.kind, lingers)
	owner := n.owner()
	if !m.isAtWork(owner) {
		return
	}
	if m.Processes[owner.who].IsService {
		norms.note(n.kind, isKept)
		norms.keptUnder[form.HashOf(parentOf(n.path))]++
	}
	if !n.kind.isLine || g.firstAt(n.place, n.kind) != n {
		return
	}
	if owner.watchesNode(n.path) {
		norms.note(n.kind, headWatchesOwn)
	}
	for i, behind := range g.lineOf(n)[1:] {
		if behind.owner() != owner && owner.watchesNode(behind.path) {
			norms.note(n.kind, headWatchesOthers)
		}
		if i == 0 && behind.owner() != nil && behind.owner().watchesNode(n.path) {
			norms.note(n.kind, secondWaits)
		}
	}
}

// noteJobDone is told that l has made a lasting node. If it had found that missing before it took an ephemeral one, it took that for the job.
func (g *Ledger) noteJobDone(l *life, path string) {
	if l == nil || !l.hasLookedSince(path, 0) {
		return
	}
	for _, c := range l.claims {
		if c.standing == held && !l.hasLookedSince(path, c.since+1) {
			g.habits.note(c.kind, isForStartUp)
		}
	}
}

// isOutlived is true of a barrier's node, or one that has picked a process for a single job.
func (g *Ledger) isOutlived(n *node, since time.Duration) (hasMattered bool) {
	for _, l := range g.lives {
		if l.heeds(n.path, false, since) {
			return false
		}
		c, parent := l.claimOf(n.kind), l.visits[parentOf(n.path)]
		hasMattered = hasMattered || c != nil && c.standing == refused || parent != nil && (parent.children.times > 0 || parent.listings > 1) && !n.kind.isLine
	}
	return hasMattered
}

func (g *Ledger) lineOf(n *node) (line []*node) {
	for _, other := range g.nodes {
		if other.kind == n.kind && other.place == n.place {
			line = append(line, other)
		}
	}
	return line
}

// IsHolding is true while a service has a node that was there at the given time.
func (g *Ledger) IsHolding(m Moment, since time.Duration) bool {
	for _, n := range g.nodes {
		if n.madeAt <= since && m.isAtWork(n.owner()) {
			return true
		}
	}
	return false
}
