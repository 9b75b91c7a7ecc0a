// Package guide plans the runs of a random search, and learns from them. It sorts the
// moments of past runs into places that look alike, goes back to a place that
// it has struck little, and strikes there. It knows nothing of any scenario.
package guide

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
)

// Config is for runs with one number of members.
type Config struct {
	Seed      uint64
	Members   int
	Budget    int // the most faults in a run
	Kinds     []sched.Fault
	StepLimit int
	Off       sched.Feature
	// ServiceTime is that of a run which is not lengthened. If it is zero, none is.
	ServiceTime time.Duration
}

// aimed is how many of a run's faults are chosen one by one: a few more than deep bugs need. The rest are for barrages.
func (c *Config) aimed() int {
	const usual = 6
	return max(min(c.Budget, usual), c.Budget/2)
}

// Attempt is how to make a run. One with a parent does as that did up to a step, and there
// goes its own way. So a place costs a few words to keep, however late in a run it comes.
type Attempt struct {
	layout   int
	seed     uint64 // for the job
	quirks   machine.Quirks
	extra    time.Duration // for services
	isProbe  bool          // it is long, and has no fault
	isCalm   bool          // it has no fault, and only another order of steps
	guide    *Guide
	number   int // among those that start afresh or, with a parent, among all
	parent   *Attempt
	depth    int
	at       int
	strike   strike
	barrages []barrage // a run that has any is too far from the others to be learnt from
}

// isFirst is true of the attempt that has no fault, and that the others are planned from.
func (a *Attempt) isFirst() bool { return a.parent == nil && a.number == 0 }

// Job is j with what a has drawn for the whole run.
func (a *Attempt) Job(j sched.Job) sched.Job {
	j.Seed, j.Setting.Members, j.Setting.Layout = a.seed, a.guide.cfg.Members, a.layout
	j.Quirks, j.Setting.ExtraTime = a.quirks, a.extra
	return j
}

// Guide plans attempts. What it plans depends only on its Config and on the order of its calls.
type Guide struct {
	cfg     Config
	effects [stances][]effect
	moments moments // of the first run, which has no fault
	atlas   atlas
	horizon horizon
	rng     *rand.Rand

	duration       time.Duration // of the first run, until its last message
	contention     float64       // the part of the first run's steps that had rivals
	planned, fresh int
	calm           int
	freshDue       float64
}

// New returns a guide. Its first attempt must be learnt from before the next is planned.
func New(cfg Config) *Guide {
	g := &Guide{cfg: cfg, effects: effectsOf(cfg), rng: rand.New(rand.NewPCG(cfg.Seed, uint64(cfg.Members)))}
	g.atlas = atlas{norms: newNorms(), budget: cfg.aimed(), rng: g.rng, serviceTime: cfg.ServiceTime}
	return g
}

// Suspect has g aim only at processes like the named one, and like others that it has been told of.
func (g *Guide) Suspect(process string) {
	g.atlas.suspects = append(g.atlas.suspects, form.HashOf(process))
}

// Plan returns the next attempt.
func (g *Guide) Plan() *Attempt {
	if g.calm < min(g.planned, calmRuns) && g.cfg.Budget > 0 {
		return g.planCalm()
	}
	g.planned++
	g.freshDue += g.freshShare()
	const probeAfter = 8 // runs, which find the commonest bugs at less cost
	switch {
	case g.planned > probeAfter && g.cfg.ServiceTime > 0 && g.horizon.needsProbe():
		a := g.planFresh()
		a.isProbe, a.quirks, a.extra = true, machine.Quirks{}, LongestRun-g.cfg.ServiceTime
		return a
	case g.freshDue >= 1 || g.planned <= 4:
		g.freshDue = max(g.freshDue-1, 0)
		return g.planFresh()
	}
	p, m := g.atlas.pick()
	if p == nil || m.attempt.extra > 0 && !g.horizon.hasRoom() {
		return g.planFresh()
	}
	a := *m.attempt
	a.number, a.parent, a.depth, a.at = g.planned, m.attempt, a.depth+1, int(m.at)
	a.extra = min(a.extra, g.horizon.extra)
	a.strike = strike{victim: m.victim, way: m.way, lull: m.lull}
	effects, atRest := g.effects[p.stance], g.effects[resting]
	if int(m.faults) < g.cfg.aimed() && len(effects) > 0 {
		a.strike.effect = effects[(p.spin+p.tries)%len(effects)]
		a.strike.alone = m.faults == 0 && p.tries < 2 // What one fault does has to be seen first.
		a.strike.reveal = reveal{atRest[g.rng.IntN(1+g.rng.IntN(len(atRest)))], g.atlas.anySpot().victim, g.duration}
		if g.cfg.Budget > g.cfg.aimed() && !a.strike.alone && g.rng.Float64() < barrageShare {
			a.barrages = g.drawBarrages(m.role)
		}
	}
	p.try()
	return &a
}

// calmRuns take turns with the first of the others. Faults pull apart the steps of a race that needs none.
const calmRuns = 12

func (g *Guide) planCalm() *Attempt {
	g.calm++
	chance := form.Mix(g.cfg.Seed ^ form.Mix(uint64(g.calm*100+g.cfg.Members)))
	return &Attempt{seed: chance & (1<<28 - 1), guide: g, number: g.calm, isCalm: true, quirks: QuirksFor(chance, g.cfg.Off)}
}

// freshShare is the part of the runs that start afresh, with faults that are planned blindly. They find what
// the places do not show, which is above all the order of steps. So it grows with the choice of steps.
// It also grows in a long search, where the places have had their chance.
func (g *Guide) freshShare() float64 {
	const most, growsFrom, growsFor = 0.6, 10_000.0, 20_000.0 // a share; runs
	if g.cfg.Budget == 0 {
		return most
	}
	first := 0.1 + 0.4*g.contention
	return first + (most-first)*min(max(float64(g.planned)-growsFrom, 0)/growsFor, 1)
}

func (g *Guide) planFresh() *Attempt {
	chance := g.rng.Uint64()
	a := &Attempt{seed: chance & (1<<28 - 1), guide: g, number: g.fresh}
	if g.cfg.Members > 1 && g.fresh > 0 {
		a.layout = int(chance>>32) % sched.Setting{Members: g.cfg.Members}.Layouts()
	}
	if g.fresh > 0 {
		a.quirks = QuirksFor(chance, g.cfg.Off)
	}
	if g.fresh%3 == 2 && g.horizon.hasRoom() {
		a.extra = g.horizon.extra
	}
	g.fresh++
	return a
}

// Learn takes in what a chooser saw of its latest run.
func Learn(c *Chooser) {
	a := c.chain[len(c.chain)-1]
	g := a.guide
	if a.isCalm {
		return
	}
	if a.isFirst() {
		g.moments = slices.Clone(c.random.seen)
		g.contention = float64(c.tracker.contended) / float64(max(g.moments.of(anyone, anyStep), 1))
		g.duration = c.tracker.latest
	}
	if g.cfg.ServiceTime > 0 {
		g.horizon.learn(c.ending, a.extra > 0, g.cfg.ServiceTime)
	}
	if a.barrages == nil && a.depth < g.cfg.aimed()+maxDetours {
		g.atlas.add(a, c.tracker.sightings)
	}
}

// maxDetours limits the attempts in a chain that add no fault.
const maxDetours = 16
