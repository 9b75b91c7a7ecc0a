package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/zksim/zksim/zkmem"
)

// What shrinking may spend. The count keeps it repeatable; the time is for runs
// that are very slow.
const (
	shrinkSteps = 400_000
	shrinkTime  = 10 * time.Second
)

// shrinker looks for a plainer run that fails the same way.
type shrinker struct {
	runner    *runner
	job       job
	best      outcome
	script    []step // best's
	signature string
	spent     int
	deadline  time.Time
}

// cost orders runs by faults, steps, changes of actor, odd details, and length of token.
func cost(o *outcome) []int {
	switches, oddities, departures := 0, 0, 0
	for i, c := range o.choices {
		if i > 0 && c.actor() != o.choices[i-1].actor() {
			switches++
		}
		if c.span%(500*time.Millisecond) != 0 {
			oddities++
		}
		if c.fault == Partition && c.ways != up|down {
			oddities++
		}
		if c.pick != 0 {
			departures++
		}
	}
	return []int{o.faults.total(), len(o.choices), switches, oddities, departures}
}

func (s *search) shrink(rn *runner, found outcome) outcome {
	sh := &shrinker{runner: rn, job: s.job(nil), signature: signature(found.err, found.names), deadline: time.Now().Add(shrinkTime)}
	sh.job.dice, sh.job.stuckAfter = found.dice, s.patience(&found)
	sh.keep(found)
	for before := []int(nil); !slices.Equal(before, cost(&sh.best)) && !sh.exhausted(); {
		before = cost(&sh.best)
		sh.truncate()
		if sh.dropFaults(); errors.Is(found.err, errLivelock) {
			break // It has the same length whatever is left out.
		}
		sh.dropActors()
		sh.dropChunks()
		sh.simplifyFaults(s.cfg.kinds)
		sh.regroup()
	}
	return sh.best
}

// patience is how long to wait before calling a variant of a run stuck. A day
// of a stock client's pings is too slow to sit through each time.
func (s *search) patience(found *outcome) time.Duration {
	return min(s.cfg.stuckAfter, 2*found.longest+5*time.Minute)
}

func (sh *shrinker) exhausted() bool { return sh.spent > shrinkSteps || time.Now().After(sh.deadline) }

func (sh *shrinker) keep(o outcome) {
	sh.best, sh.script = o, make([]step, len(o.choices))
	sh.best.choices = slices.Clone(o.choices)
	for i, c := range o.choices {
		sh.script[i] = c.step
	}
}

// try keeps the run that script leads to, if that is a gain.
func (sh *shrinker) try(script []step) bool {
	if sh.exhausted() {
		return false
	}
	j := sh.job
	j.chooser = &follower{script: script, limit: 2*len(sh.script) + 20}
	o := sh.runner.do(j)
	if sh.spent += len(o.choices) + 10; o.dialled {
		sh.spent += 200 // Its connections cost more than its steps.
	}
	if errors.Is(o.err, errHang) {
		sh.spent = shrinkSteps + 1
	}
	if o.err == nil || slices.Compare(cost(&o), cost(&sh.best)) >= 0 || signature(o.err, o.names) != sh.signature {
		return false
	}
	sh.keep(o)
	return true
}

func (sh *shrinker) without(from, to int) []step {
	return slices.Concat(sh.script[:from], sh.script[min(to, len(sh.script)):])
}

func (sh *shrinker) truncate() {
	for length := 0; length < len(sh.script) && !sh.try(sh.script[:length]); {
		length += 1 + length/2
	}
}

func (sh *shrinker) dropFaults() {
	for i := range slices.Backward(sh.script) {
		if i < len(sh.script) && sh.script[i].kind == StepFault {
			sh.try(sh.without(i, i+1))
		}
	}
}

// dropActors leaves out each process in turn, and failing that lets it go first.
func (sh *shrinker) dropActors() {
	for actor := range int32(len(sh.best.names)) {
		var own, others []step
		for _, s := range sh.script {
			if s.kind != StepTime && s.actor() == actor {
				own = append(own, s)
			} else {
				others = append(others, s)
			}
		}
		_ = len(own) == 0 || sh.try(others) || sh.try(slices.Concat(own, others))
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
func (sh *shrinker) simplifyFaults(kinds []Fault) {
	for i := range sh.script {
		if i >= len(sh.script) { // It has shrunk meanwhile.
			return
		}
		s := sh.script[i]
		var plainer []step
		if s.kind == StepTime && s.span != 0 {
			plainer = append(plainer, step{kind: StepTime, span: s.span.Round(time.Second)})
		} else if s.kind != StepFault {
			continue
		}
		for _, kind := range []Fault{Disconnect, Crash} {
			if s.fault.lasts() && s.fault != Failover && slices.Contains(kinds, kind) {
				plainer = append(plainer, step{kind: StepFault, fault: kind, who: s.who})
			}
		}
		if s.fault == Partition {
			plainer = append(plainer, step{kind: StepFault, fault: Partition, ways: up | down, who: s.who, span: s.span})
		}
		if keys := keySpans(zkmem.DefaultSessionTimeout); s.fault.lasts() {
			for _, s.span = range append(keys[:], s.span.Truncate(time.Second)+time.Second) {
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
		script, actor := sh.script, sh.script[end-1].actor()
		isOwn := func(s step) bool { return s.actor() == actor }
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
		_ = sh.try(slices.Concat(script[:end], script[next:nextEnd], script[end:next], script[nextEnd:])) ||
			sh.try(slices.Concat(script[:start], script[end:next], script[start:end], script[next:]))
	}
}
