package sim

import (
	"fmt"
	"slices"
)

// explorer walks the tree of schedules depth first, one run for each branch. It
// prunes in two ways. A step that has been tried sleeps in its siblings'
// subtrees until something that overlaps it happens (sleep sets). And where a
// step concerns one process alone, no other is tried in its place (a persistent set).
type explorer struct {
	cfg     *config
	budget  int
	path    []fork
	depth   int
	probe   probe
	probing bool
	covered bool // another run has been wherever this one can still go
	strayed error
}

// fork is a point in the current run, and what is left to try there.
type fork struct {
	steps   []step
	width   int // how many of steps are to be tried
	current int
	options int
	print   footprint // of steps[current], once known
	known   bool
	asleep  []sleeper // from above, then the steps tried here
}

type sleeper struct {
	step  step
	print footprint
}

func (e *explorer) begin() { e.depth, e.probing, e.covered = 0, false, false }

func (e *explorer) choose(r *run) (step, bool) {
	// A run with nothing new in it still goes to its end. Cut short, it could
	// strand a process that waits for another.
	if e.covered = e.covered || e.depth == len(e.path) && !e.extend(r); e.covered {
		return r.nth(0), true
	}
	f := &e.path[e.depth]
	s := f.steps[f.current]
	if f.options != len(r.options) || !r.allows(s) {
		e.strayed = fmt.Errorf("%w: the same choices led to different options at step %d", ErrNondeterministic, e.depth+1)
		return s, false
	}
	if e.probing = !f.known; e.probing {
		e.probe.before(r, s, e.cfg.isolated)
	}
	e.depth++
	return s, true
}

// observe follows each step, the last included.
func (e *explorer) observe(r *run) {
	if !e.probing {
		return
	}
	f := &e.path[e.depth-1]
	e.probing, f.known, f.print = false, true, e.probe.after(r, e.cfg.isolated)
	if !f.print.isLocal() {
		f.width = len(f.steps)
	}
}

// extend adds a fork for a point not reached before. It is false if every way
// on from there has been covered elsewhere.
func (e *explorer) extend(r *run) bool {
	e.path = slices.Grow(e.path, 1)
	f := &e.path[:e.depth+1][e.depth]
	*f = fork{steps: f.steps[:0], asleep: f.asleep[:0], options: len(r.options)}
	if e.depth > 0 && !e.cfg.unreduced {
		above := &e.path[e.depth-1]
		for i := range above.asleep {
			if s := &above.asleep[i]; !s.print.overlaps(&above.print) {
				f.asleep = append(f.asleep, *s)
			}
		}
	}

	// Faults go first: asleep they cost nothing, whereas a step that must
	// happen and never wakes wastes a run.
	canFault := r.faults.total() < e.budget
	if canFault {
		f.steps = r.appendFaults(f.steps, e.cfg.kinds)
	}
	first, local := r.plainest(), false
	if e.cfg.isolated && !e.cfg.unreduced && !canFault {
		if i := loneStep(r); i >= 0 {
			first, local = i, true
		}
	}
	for i := range r.options {
		f.steps = append(f.steps, r.options[(first+i)%len(r.options)].step)
	}
	f.steps = slices.DeleteFunc(f.steps, func(s step) bool {
		return slices.ContainsFunc(f.asleep, func(other sleeper) bool { return other.step == s })
	})
	if f.width = len(f.steps); f.width == 0 || local && f.steps[0] != r.options[first].step {
		return false
	} else if local {
		f.width = 1
	}
	e.path = e.path[:e.depth+1]
	return true
}

// loneStep finds a start or a reply that is the only thing its process can do,
// now and until it is taken; or -1.
func loneStep(r *run) int {
	for i, o := range r.options {
		if o.kind != StepReply && (o.kind != StepResume || o.waiter.start == nil) {
			continue
		}
		alone := (i == 0 || r.options[i-1].actor() != o.who) && (i+1 == len(r.options) || r.options[i+1].actor() != o.who)
		if alone && (o.kind == StepReply && r.processes[o.who].host.State().Links <= 1 || !r.processes[o.who].started) {
			return i
		}
	}
	return -1
}

// advance moves on to the next branch, and is false if there is none.
func (e *explorer) advance() bool {
	for ; len(e.path) > 0; e.path = e.path[:len(e.path)-1] {
		f := &e.path[len(e.path)-1]
		if f.known {
			f.asleep = append(f.asleep, sleeper{f.steps[f.current], f.print})
		}
		if f.current, f.known = f.current+1, false; f.current < f.width {
			return true
		}
	}
	return false
}

// exhaust raises the budget one fault at a time, so that a search which is cut
// short has covered the plainer runs.
func (s *search) exhaust(rn *runner) *outcome {
	for budget := range s.cfg.budget + 1 {
		e := &explorer{cfg: s.cfg, budget: budget}
		for more := true; more; more = e.advance() {
			if s.cfg.runsGiven && s.total.runs >= s.cfg.runs || s.total.runs > 0 && s.cfg.until.Err() != nil {
				return nil
			}
			o := rn.do(s.job(e))
			if s.total.add(&o); o.err == nil && !o.skipped && e.depth < len(e.path) && e.strayed == nil {
				e.strayed = fmt.Errorf("%w: the same choices ended the run early, at step %d", ErrNondeterministic, e.depth)
			}
			if o.err == nil {
				o.err = e.strayed
			}
			if o.err != nil {
				return &o
			}
			if s.total.runs%chunk == 0 {
				s.report()
			}
		}
	}
	s.exhausted = s.total.skipped == 0
	return nil
}
