package rules

import (
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// The weaker rules. Correct programs break each of them.

// write is the latest change to a node.
type write struct {
	writer            *life
	data              uint32 // a checksum
	setAt, childrenAt time.Duration
}

func (g *Ledger) changeOf(path string) *write {
	w := g.changes[path]
	if w == nil {
		w = &write{setAt: never, childrenAt: never}
		g.changes[path] = w
	}
	return w
}

func (g *Ledger) noteChildren(parent string) { g.changeOf(parent).childrenAt = g.now }

// noteSet is told of a write of data by l, which may be nil.
func (g *Ledger) noteSet(l *life, req *proto.Request, isGuarded bool) {
	w := g.changeOf(req.Path)
	before := *w
	w.writer, w.data, w.setAt = l, crc32.ChecksumIEEE(req.Data), g.now
	if l == nil || isGuarded || req.Version != proto.AnyVersion {
		return
	}
	v := l.visit(req.Path)
	repeats := v.unheardSet != nil && v.unheardSet.data == w.data
	v.unheardSet = new(*w)
	if before.writer == nil || before.writer.who == l.who || before.data == w.data {
		return
	}
	if repeats {
		g.noteMisstep(misstep{rule: UndoneWrite, culprit: l, victim: before.writer, path: req.Path, call: v.latest})
	}
	for _, c := range l.claims {
		if holder := g.firstAt(c.place, c.kind); c.standing == lost && c.wasFirst && holder != nil && holder.owner() == before.writer && holder.madeAt <= before.setAt {
			g.noteMisstep(misstep{rule: FormerHolder, culprit: l, victim: before.writer, path: req.Path, holding: c.place, call: v.latest})
		}
	}
}

func (g *Ledger) noteExit(e *Event) {
	if g.calmFrom == 0 {
		g.noteMisstep(misstep{rule: UnprovokedExit, culprit: g.lives[e.Process], call: Call{Process: e.Process, Step: e.Step, HasArrived: true}})
	}
}

func (q *inquiry) slips() {
	for _, m := range q.missteps {
		switch f := (Finding{Rule: m.rule, Path: m.path, Call: m.call}); m.rule {
		case UndoneWrite:
			q.report(f, "%s repeated a write to %s whose reply was lost, and so undid that of %s", q.name(m.culprit), m.path, q.name(m.victim))
		case FormerHolder:
			q.report(f, "%s wrote %s after it had lost %s, and so undid the write of the next holder, %s", q.name(m.culprit), m.path, m.holding, q.name(m.victim))
		case UnprovokedExit:
			q.report(f, "%s exited with no fault to blame", q.name(m.culprit))
		default:
		}
	}
}

// symptoms are what a service shows once the faults are long over.
func (q *inquiry) symptoms() {
	for _, l := range q.lives {
		if !q.isAtWork(l) || !q.Processes[l.who].IsService {
			continue
		}
		for _, v := range l.order {
			if v.lookedAt != never && v.lookedAt <= q.since {
				q.droppedRead(l, v)
				q.lostWatch(l, v)
			}
		}
		if q.calmFrom > 0 {
			q.leakedSessions(l)
			q.busyLoop(l)
		}
	}
}

func (q *inquiry) droppedRead(l *life, v *visit) {
	if parent := parentOf(v.path); v.unheardRead && l.watchesChildren(parent) && !v.data.isLive() {
		f := Finding{Rule: DroppedRead, Path: v.path, Call: v.latest}
		q.report(f, "%s follows the children of %s, and never repeated its read of %s, which failed", q.name(l), parent, v.path)
	}
}

// lostWatch leaves out one that has fired the first time it was set, which may have been a single wait.
func (q *inquiry) lostWatch(l *life, v *visit) {
	change := q.changes[v.path]
	if _, isEphemeral := q.byPath[v.path]; change == nil || isEphemeral || v.data.isLive() || v.children.isLive() {
		return
	}
	misses := func(w *watch, changedAt time.Duration) bool {
		hasExpired := w.session != nil && w.times > 0
		return changedAt > v.lookedAt && changedAt <= q.since && (hasExpired || w.times > 1 && changedAt > w.firedAt)
	}
	for _, w := range []*watch{&v.data, &v.children} {
		if w == &v.data && misses(w, change.setAt) || w == &v.children && misses(w, change.childrenAt) {
			q.report(Finding{Rule: LostWatch, Path: v.path, Call: w.call}, "%s has not set its watch on %s again, and has missed a change", q.name(l), v.path)
		}
	}
}

// sessionsSince are those that were open at a time, and still are.
func (l *life) sessionsSince(at time.Duration) []*session {
	return slices.DeleteFunc(slices.Clone(l.sessions), func(s *session) bool { return s.hasEnded || s.openedAt > at })
}

func (q *inquiry) leakedSessions(l *life) {
	if open := l.sessionsSince(q.since); len(open) > 1 {
		if usual := q.Moment.Norms().sessions; usual > 0 && len(open) > usual {
			f := Finding{Rule: LeakedSessions, Call: open[len(open)-1].opening}
			q.report(f, "%s keeps %s sessions open, and at most %s with no fault", q.name(l), strconv.Itoa(len(open)), strconv.Itoa(usual))
		}
	}
}

func (g *Ledger) callRate(l *life, now time.Duration) float64 {
	return float64(l.calmCalls) / max(now-g.calmFrom, time.Second).Seconds()
}

func (q *inquiry) busyLoop(l *life) {
	const leastRate, factor = 5, 10
	if rate := q.callRate(l, q.Now); rate > leastRate && rate > factor*q.Moment.Norms().callRate && q.Moment.Norms().sessions > 0 {
		q.report(Finding{Rule: BusyLoop, Call: l.lastCall}, "%s makes %s calls a second long after the faults, and far fewer with none", q.name(l), strconv.Itoa(int(rate)))
	}
}
