package search

import (
	"errors"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/fake"
	"github.com/zksim/zksim/internal/sched"
)

// What shrinking may spend. The count keeps it repeatable; the time is for runs
// that are very slow.
const (
	shrinkSteps = 400_000
	shrinkTime  = 10 * time.Second
)

// shrinker looks for a plainer run that fails the same way.
type shrinker struct {
	runner    *sched.Runner
	job       sched.Job
	best      sched.Outcome
	script    []sched.Step // best's
	signature string
	spent     int
	deadline  time.Time
}

// cost orders runs by members, faults, steps, changes of actor, odd details, and length of token.
func cost(o *sched.Outcome) []int {
	switches, oddities, departures := 0, 0, 0
	for i, c := range o.Choices {
		if i > 0 && c.Actor() != o.Choices[i-1].Actor() {
			switches++
		}
		if c.Span%(500*time.Millisecond) != 0 {
			oddities++
		}
		if (c.Fault == sched.Partition || c.Fault.HitsMembers()) && c.Ways != sched.Up|sched.Down {
			oddities++
		}
		if c.Pick != 0 {
			departures++
		}
	}
	return []int{o.Members, o.Faults.Total(), len(o.Choices), switches, oddities, departures}
}

func shrink(s *search, rn *sched.Runner, found sched.Outcome) sched.Outcome {
	sh := &shrinker{runner: rn, job: s.job(nil), signature: signature(found.Err, found.Names), deadline: time.Now().Add(shrinkTime)}
	sh.job.Setting.StuckAfter = patience(s, &found)
	sh.keep(found)
	if s.cfg.mixed && found.Members > 1 {
		sh.findOnOneServer(s)
	}
	for before := []int(nil); !slices.Equal(before, cost(&sh.best)) && !sh.exhausted(); {
		before = cost(&sh.best)
		sh.truncate()
		sh.dropFaults()
		if s.cfg.mixed {
			sh.tryOneServer()
		}
		if errors.Is(found.Err, sched.ErrLivelock) {
			break // It has the same length whatever is left out.
		}
		sh.dropActors()
		sh.dropChunks()
		sh.simplifyFaults(s.cfg.kindsFor(sh.best.Members))
		sh.regroup()
	}
	return sh.best
}

// patience is how long to wait before calling a variant of a run stuck. A day
// of a stock client's pings is too slow to sit through each time.
func patience(s *search, found *sched.Outcome) time.Duration {
	return min(s.cfg.Setting.StuckAfter, 2*found.Longest+5*time.Minute)
}

func (sh *shrinker) exhausted() bool { return sh.spent > shrinkSteps || time.Now().After(sh.deadline) }

func (sh *shrinker) keep(o sched.Outcome) {
	sh.best, sh.script = o, make([]sched.Step, len(o.Choices))
	sh.best.Choices = slices.Clone(o.Choices)
	sh.job.Seed, sh.job.Setting.Members, sh.job.Setting.Layout = o.Seed, o.Members, o.Layout
	for i, c := range o.Choices {
		sh.script[i] = c.Step
	}
}

// try keeps the run that script leads to, if that is a gain.
func (sh *shrinker) try(script []sched.Step) bool { return sh.tryJob(sh.job, script) }

func (sh *shrinker) tryOneServer() {
	if j := sh.job; j.Setting.Members > 1 {
		j.Setting.Members, j.Setting.Layout = 1, 0
		sh.tryJob(j, sh.script)
	}
}

// findOnOneServer looks for the same failure by other faults, since those on members cannot be kept.
func (sh *shrinker) findOnOneServer(s *search) {
	const runs = 300
	single, chooser := mix{{members: 1}}, newRandom(s.cfg)
	impatient := &search{cfg: new(*s.cfg), scenario: s.scenario}
	impatient.cfg.Setting.StuckAfter = sh.job.Setting.StuckAfter
	for index := 0; index < runs && sh.best.Members > 1 && sh.spent < shrinkSteps/4 && !sh.exhausted(); index++ {
		sh.consider(single.run(impatient, sh.runner, chooser, index))
	}
}

func (sh *shrinker) tryJob(j sched.Job, script []sched.Step) bool {
	if sh.exhausted() {
		return false
	}
	j.Chooser = &follower{script: script, limit: 2*len(sh.script) + 20}
	return sh.consider(sh.runner.Run(j))
}

func (sh *shrinker) consider(o sched.Outcome) bool {
	sh.spent += len(o.Choices) + 10
	if o.Dialled {
		sh.spent += 200 // Its connections cost more than its steps.
	}
	if errors.Is(o.Err, sched.ErrHang) {
		sh.spent = shrinkSteps + 1
	}
	if o.Err == nil || slices.Compare(cost(&o), cost(&sh.best)) >= 0 || signature(o.Err, o.Names) != sh.signature {
		return false
	}
	sh.keep(o)
	return true
}

func (sh *shrinker) without(from, to int) []sched.Step {
	return slices.Concat(sh.script[:from], sh.script[min(to, len(sh.script)):])
}

func (sh *shrinker) truncate() {
	for length := 0; length < len(sh.script) && !sh.try(sh.script[:length]); {
		length += 1 + length/2
	}
}

func (sh *shrinker) dropFaults() {
	if slices.ContainsFunc(sh.script, sched.Step.Lingers) {
		sh.try(slices.DeleteFunc(slices.Clone(sh.script), sched.Step.Lingers))
	}
	for i := range slices.Backward(sh.script) {
		if i < len(sh.script) && sh.script[i].Kind == sched.StepFault {
			sh.try(sh.without(i, i+1))
		}
	}
}

// dropActors leaves out each process in turn, and failing that lets it go first.
func (sh *shrinker) dropActors() {
	for actor := range int32(len(sh.best.Names)) {
		var own, others []sched.Step
		for _, s := range sh.script {
			if s.Kind != sched.StepTime && s.Actor() == actor {
				own = append(own, s)
			} else {
				others = append(others, s)
			}
		}
		if len(own) > 0 && !sh.try(others) {
			sh.try(slices.Concat(own, others))
		}
	}
}

func (sh *shrinker) dropChunks() {
	for size := len(sh.script) / 2; size > 0; size /= 2 {
		for from := 0; from < len(sh.script) && !sh.exhausted(); from += size {
			sh.try(sh.without(from, from+size))
		}
	}
}

// simplifyFaults tries each fault in a plainer form.
func (sh *shrinker) simplifyFaults(kinds []sched.Fault) {
	for i := range sh.script {
		if i >= len(sh.script) { // It has shrunk meanwhile.
			return
		}
		s := sh.script[i]
		var plainer []sched.Step
		switch {
		case s.Lingers():
			plainer = append(plainer, sched.Linger(time.Millisecond))
		case s.Kind == sched.StepTime && s.Span != 0:
			plainer = append(plainer, sched.Step{Kind: sched.StepTime, Span: s.Span.Round(time.Second)})
		case s.Kind != sched.StepFault:
			continue
		}
		for _, kind := range []sched.Fault{sched.Disconnect, sched.Crash} {
			if s.Fault.Lasts() && !s.Fault.HitsMembers() && slices.Contains(kinds, kind) {
				plainer = append(plainer, sched.Step{Kind: sched.StepFault, Fault: kind, Who: s.Who})
			}
		}
		if s.Fault == sched.Partition || s.Fault.HitsMembers() {
			plainer = append(plainer, sched.Step{Kind: sched.StepFault, Fault: s.Fault, Ways: sched.Up | sched.Down, Who: s.Who, Span: s.Span})
		}
		if keys := sched.KeySpans(fake.DefaultSessionTimeout); s.Fault.Lasts() {
			for _, s.Span = range append(keys[:], s.Span.Truncate(time.Second)+time.Second) {
				plainer = append(plainer, s)
			}
		}
		for _, simpler := range plainer {
			if i < len(sh.script) && simpler != sh.script[i] && sh.try(slices.Replace(slices.Clone(sh.script), i, i+1, simpler)) {
				break
			}
		}
	}
}

// regroup moves each stretch of one actor's steps next to its neighbour of the same actor.
func (sh *shrinker) regroup() {
	for end := 1; end < len(sh.script) && !sh.exhausted(); end++ {
		script, actor := sh.script, sh.script[end-1].Actor()
		isOwn := func(s sched.Step) bool { return s.Actor() == actor }
		gap := slices.IndexFunc(script[end:], isOwn)
		if gap <= 0 {
			continue
		}
		start, next, nextEnd := end-1, end+gap, end+gap+1
		for start > 0 && isOwn(script[start-1]) {
			start--
		}
		for nextEnd < len(script) && isOwn(script[nextEnd]) {
			nextEnd++
		}
		if !sh.try(slices.Concat(script[:end], script[next:nextEnd], script[end:next], script[nextEnd:])) {
			sh.try(slices.Concat(script[:start], script[end:next], script[start:end], script[next:]))
		}
	}
}
