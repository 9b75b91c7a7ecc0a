package guide

import (
	"slices"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/sched"
)

// barrage strikes the processes of one role again and again, in one way. With the faults that are aimed,
// that tries many combinations in one run. Shrinking takes away those that do not matter.
type barrage struct {
	role       form.Hash
	effect     effect
	way        sched.Ways
	writesOnly bool
	percent    int // of the messages that fit
}

// barrageShare is the part of the strikes that barrages follow.
const barrageShare = 0.75

var barrages = [...]barrage{
	{effect: effect{kind: sched.Disconnect}, way: sched.Down, writesOnly: true, percent: 70},
	{effect: effect{kind: sched.Crash}, way: sched.Down, writesOnly: true, percent: 30},
	{effect: effect{sched.Delay, brief}, way: sched.Down, percent: 50},
	{effect: effect{sched.Partition, expiry}, way: sched.Up, percent: 15},
}

// drawBarrages are to follow a strike on some role.
func (g *Guide) drawBarrages(struck form.Hash) (drawn []barrage) {
	for range 1 + g.rng.IntN(2) {
		b := barrages[g.rng.IntN(len(barrages))]
		b.role = struck
		if g.rng.IntN(3) > 0 {
			b.role = g.atlas.anySpot().role
		}
		if slices.Contains(g.cfg.Kinds, b.effect.kind) {
			drawn = append(drawn, b)
		}
	}
	return drawn
}

// gunner carries out a run's barrages.
type gunner struct {
	*random
	barrages []barrage
	lastHit  map[int32]form.Hash // by process: the call that is to be let through once, as it is tried again
}

func (g *gunner) arm(barrages []barrage) {
	g.barrages, g.lastHit = barrages, nil
	if barrages != nil {
		g.lastHit = make(map[int32]form.Hash)
	}
}

// inPlaceOf returns next, or the fault that a barrage puts before it.
func (g *gunner) inPlaceOf(v sched.View, next sched.Step) sched.Step {
	way := wayOf(next)
	if g.barrages == nil || way == 0 || g.unaimed == g.cfg.Budget-g.cfg.aimed() {
		return next
	}
	role, site := v.Process(next.Who).Role, v.Site(sched.Find(v.Options(), next))
	for _, b := range g.barrages {
		fits := b.way == way && b.role == role && site.Form != 0 && (!b.writesOnly || site.Writes != 0)
		if !fits {
			continue
		}
		isRetry := site.Call != 0 && g.lastHit[next.Who] == site.Call
		if !isRetry {
			delete(g.lastHit, next.Who)
		}
		if isRetry || g.rng.IntN(100) >= b.percent {
			continue
		}
		k := striker{random: g.random, strike: strike{effect: b.effect, victim: next.Who, way: way}}
		if fault, ok := k.aim(v); ok {
			g.unaimed, g.lastHit[next.Who] = g.unaimed+1, site.Call
			return fault
		}
	}
	return next
}
