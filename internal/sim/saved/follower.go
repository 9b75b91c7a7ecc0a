package saved

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
)

// Limits are what a search's options allow.
type Limits struct {
	Budget int
	Kinds  []sched.Fault
	Off    sched.Feature
}

func (l *Limits) allow(v sched.View, fault sched.Step) bool {
	switch {
	case fault.Fault == sched.Stall:
		return !l.Off.Has(sched.Stalls)
	case l.Off.Has(sched.LongOutages) && fault.Fault.Lasts() && fault.Span > 3*v.SessionTimeout(fault):
		return false
	}
	return v.Faults() < l.Budget && slices.Contains(l.Kinds, fault.Fault)
}

// Schedules is how many runs f is tried in. Its quirks cannot be named, and so are left to chance. So is much of a race that needs no fault.
func (f *Failure) Schedules() int {
	if len(f.Needs) > 0 || !slices.ContainsFunc(f.Steps, func(s Step) bool { return s.Fault != "" }) {
		return 200
	}
	return 50
}

// LayoutIn is that of the run with the given number. Later ones try others, since an added process moves clients to other servers.
func (f *Failure) LayoutIn(number, layouts int) int {
	const kept, runsEach = 12, 4 // A follower strays in two runs of four.
	if number < kept {
		number = 0
	}
	return (max(f.Layout, 0)%layouts + number/runsEach) % layouts
}

// Plan is that of the run with the given number.
func (f *Failure) Plan(number int, off sched.Feature) machine.Plan {
	plan := machine.Plan{Seed: f.Seed + uint64(number)}
	for kind, feature := range [machine.QuirkKinds]sched.Feature{machine.Switch: sched.Switches, machine.Recut: sched.SplitReads, machine.Skew: sched.Skew} {
		if slices.Contains(f.Needs, quirkNames[kind]) && !off.Has(feature) {
			plan.Quirks.Odds[kind] = 1
		}
	}
	if plan.Quirks.Odds[machine.Switch] > 0 {
		plan.Quirks.Odds[machine.Switch] += uint8(number % 4)
	}
	return plan
}

// Follower is a chooser that keeps as close to a saved failure as the program now lets it. It takes what the file
// does not know of as it comes, and passes over what no longer happens. In later schedules it strays at random.
type Follower struct {
	failure *Failure
	limits  Limits
	number  int

	random         *rand.Rand
	left           []Step
	lastAt         time.Duration // of the step before
	detours        int           // since then
	missed         int
	hasMissedFault bool
}

// Follow returns the follower for the run with the given number.
func (f *Failure) Follow(number int, limits Limits) *Follower {
	return &Follower{failure: f, limits: limits, number: number}
}

// HasFitted reports whether the run has struck each fault, and passed over at most half of the steps.
func (f *Follower) HasFitted() bool {
	hasFaultLeft := slices.ContainsFunc(f.left, func(s Step) bool { return s.Fault != "" })
	return !f.hasMissedFault && !hasFaultLeft && 2*f.missed <= len(f.failure.Steps)
}

// Begin is for sched.Chooser.
func (f *Follower) Begin() {
	*f = Follower{failure: f.failure, limits: f.limits, number: f.number, left: slices.Clone(f.failure.Steps), random: rand.New(rand.NewPCG(uint64(f.number), 0))}
	if f.isLoose() && f.number%2 == 0 {
		tieToCalls(f.left)
	}
}

// isLoose is true of the schedules that allow for calls and waits which have been added ahead of a fault.
func (f *Follower) isLoose() bool { return f.number > 3 && f.number%3 != 0 }

// tieToCalls has each fault on an idle process wait for the step that the process was to take next.
func tieToCalls(steps []Step) {
	for i := range steps {
		fault := &steps[i]
		next := slices.IndexFunc(steps[i:], func(s Step) bool { return s.Process == fault.Process && strings.HasPrefix(s.Does, "sends ") })
		if fault.While == whileIdle && fault.Process != "" && next >= 0 {
			fault.While = steps[i+next].label()
		}
	}
}

// passOver may let a step go by that a fault is to strike, since the same call may now come twice.
func (f *Follower) passOver(v sched.View, options []Step) (sched.Step, bool) {
	if next := &f.left[0]; f.isLoose() && next.Fault != "" && next.While != "" && f.random.IntN(2) == 0 && f.number%4 < 2 {
		if i := f.find(options, next.While); i >= 0 {
			return v.Options()[i].Step, true
		}
	}
	return sched.Step{}, false
}

// Observe is for sched.Chooser.
func (*Follower) Observe(sched.View) {}

// End is for sched.Chooser.
func (*Follower) End(*sched.Outcome) {}

// Choose is for sched.Chooser.
func (f *Follower) Choose(view sched.View) (sched.Step, bool) {
	v := view.(sched.NamedView)
	for len(f.left) > 0 {
		if s, ok := f.pursue(v, namesOf(v)); ok {
			return s, true
		}
		f.missed, f.hasMissedFault = f.missed+1, f.hasMissedFault || f.left[0].Fault != ""
		f.advance(min(v.Now(), f.due()))
	}
	if f.number < 2 {
		return sched.Nth(v, 0), true
	}
	return sched.Nth(v, f.random.IntN(len(v.Options()))), true
}

func namesOf(v sched.NamedView) (options []Step) {
	for i := 0; !sched.Idle(v) && i < len(v.Options()); i++ {
		options = append(options, stepOf(v, i))
	}
	return options
}

func (f *Follower) due() time.Duration { return f.lastAt + time.Duration(f.left[0].After) }

func (f *Follower) advance(now time.Duration) { f.left, f.lastAt, f.detours = f.left[1:], now, 0 }

// pursue returns the next step of the file, or one that may lead to it.
func (f *Follower) pursue(v sched.NamedView, options []Step) (sched.Step, bool) {
	const mostDetours = 2000
	next, lateBy := &f.left[0], 5*time.Second
	if f.isLoose() && f.number%3 == 1 {
		lateBy = time.Hour
	}
	if s, ok := f.passOver(v, options); ok {
		return s, true
	}
	if s, ok := f.stray(v, options); ok {
		return s, true
	}
	if s, ok := f.match(v, options); ok {
		f.advance(v.Now())
		return s, true
	}
	f.detours++
	switch wait := f.due() - v.Now(); {
	case f.detours > mostDetours || next.Fault == "" && next.Does == "":
	case !sched.Idle(v):
		i := f.detour(options, wait > sched.Simultaneous)
		return v.Options()[max(i, 0)].Step, i >= 0
	case next.Fault != "" && next.While == whileIdle:
		return sched.Step{Kind: sched.StepTime, Span: wait}, wait > 0
	case wait+lateBy > 0:
		return sched.Step{Kind: sched.StepTime, Span: wait + lateBy}, true
	}
	return sched.Step{}, false
}

// stray may take any option ahead of its turn.
func (f *Follower) stray(v sched.View, options []Step) (sched.Step, bool) {
	odds := [...]int{0, 0, 10, 3}[f.number%4]
	if odds == 0 || len(options) < 2 || f.left[0].Fault != "" || f.random.IntN(odds) > 0 {
		return sched.Step{}, false
	}
	i := f.random.IntN(len(options))
	if at := slices.IndexFunc(f.left, func(s Step) bool { return s.Fault == "" && s.label() == options[i].label() }); at > 0 {
		if at+1 < len(f.left) {
			f.left[at+1].After += f.left[at].After
		}
		f.left = slices.Delete(f.left, at, at+1)
	} else if at == 0 {
		f.advance(v.Now())
	}
	return v.Options()[i].Step, true
}

// find returns an option with a label, or -1. Of several, the first schedule takes the first.
func (f *Follower) find(options []Step, label string) int {
	found, count := -1, 0
	for i := range options {
		if options[i].label() != label {
			continue
		}
		count++
		if count == 1 || f.number > 0 && f.random.IntN(count) == 0 {
			found = i
		}
	}
	return found
}

func (f *Follower) match(v sched.NamedView, options []Step) (sched.Step, bool) {
	next := &f.left[0]
	switch {
	case next.Does != "":
		i := f.find(options, next.label())
		return v.Options()[max(i, 0)].Step, i >= 0
	case next.Fault == "":
		s := sched.Linger(time.Duration(next.For))
		return s, f.limits.Budget > 0 && sched.Allows(v, s)
	case next.While == whileIdle && (!sched.Idle(v) || v.Now() < f.due()):
		return sched.Step{}, false
	case next.While != whileIdle && next.While != "" && f.find(options, next.While) < 0:
		return sched.Step{}, false
	}
	fault, ok := faultFrom(v, next)
	return fault, ok && sched.Allows(v, fault) && f.limits.allow(v, fault)
}

// detour picks an option that is in the way of the next step, or -1. It prefers that step's
// process, and what the file does not know of. If time must pass first, every option is in the way.
func (f *Follower) detour(options []Step, mustWait bool) int {
	next := &f.left[0]
	isOwn := func(o Step) bool { return o.Process == next.Process && o.label() != next.While }
	isNew := func(o Step) bool {
		return !slices.ContainsFunc(f.left, func(s Step) bool { return s.While == o.label() || s.Fault == "" && s.label() == o.label() })
	}
	for _, fits := range []func(Step) bool{
		func(o Step) bool { return isOwn(o) && isNew(o) }, isNew, isOwn,
		func(Step) bool { return mustWait || next.While == whileIdle },
	} {
		if i := slices.IndexFunc(options, fits); i >= 0 {
			return i
		}
	}
	return -1
}

func faultFrom(v sched.NamedView, step *Step) (fault sched.Step, ok bool) {
	kind, _ := kindNamed(step.Fault)
	ways, _ := waysNamed(kind, step.Form)
	fault = sched.Step{Kind: sched.StepFault, Fault: kind, Ways: ways, Slot: step.Point, Span: time.Duration(step.For)}
	if kind.HitsMembers() {
		if step.Server != nil {
			fault.Who, fault.Slot = *step.Server, 0
		}
		return fault, step.Server != nil
	}
	if kind.HitsLinks() {
		fault.Slot, ok = linksOf(v)[step.Links]
		if !ok {
			return fault, false
		}
	}
	for fault.Who = 0; int(fault.Who) < v.Processes(); fault.Who++ {
		if v.Name(fault.Who) == step.Process {
			return fault, true
		}
	}
	return fault, false
}
