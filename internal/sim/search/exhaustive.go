package search

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/sched"
)

// explorer walks the tree of schedules depth first, one run for each branch. It
// prunes in two ways. A step that has been tried sleeps in its siblings'
// subtrees until something that overlaps it happens (sleep sets). And where a
// step concerns one process alone, no other is tried in its place (a persistent set).
type explorer struct {
	cfg     *Config
	budget  int
	path    []branchPoint
	depth   int
	probe   probe
	probing bool
	covered bool   // another run has been wherever this one can still go
	strayed string // how a run has left the path that the one before it took

	watch    *serverWatch
	overlaid bool
}

// serverWatch is whether any run has code that may look at the server at any step. That decides which steps overlap,
// in every run. But it may show only late in one, when others have been skipped on the strength of its being false.
type serverWatch struct {
	isWatched, wasReliedOn bool
	cameLate               bool
}

func (w *serverWatch) note(v sched.View) {
	if !w.isWatched && v.ServerIsWatched() {
		w.isWatched, w.cameLate = true, w.wasReliedOn
	}
}

// branchPoint is a point in the current run, and what is left to try there.
type branchPoint struct {
	steps     []sched.Step
	width     int // how many of steps are to be tried
	current   int
	options   int
	footprint footprint // of steps[current], once known
	known     bool
	asleep    []sleeper // from above, then the steps tried here
}

type sleeper struct {
	step      sched.Step
	footprint footprint
}

func (e *explorer) Begin() { e.depth, e.probing, e.covered = 0, false, false }

func (e *explorer) Choose(v sched.View) (sched.Step, bool) {
	e.watch.note(v)
	// A run with nothing new in it still goes to its end. Cut short, it could
	// strand a process that waits for another.
	e.covered = e.covered || e.depth == len(e.path) && !e.extend(v)
	if e.covered {
		return sched.Nth(v, 0), true
	}
	f := &e.path[e.depth]
	s := f.steps[f.current]
	if f.options != len(v.Options()) || !sched.Allows(v, s) {
		e.strayed = fmt.Sprintf("led to different options at step %d", e.depth+1)
		return s, false
	}
	e.probing = !f.known
	if e.probing {
		e.watch.wasReliedOn = true
		e.probe.before(v, s, e.cfg.Isolated, e.watch.isWatched)
	}
	e.depth++
	return s, true
}

// Observe follows each step, the last included.
func (e *explorer) Observe(v sched.View) {
	e.watch.note(v)
	if !e.probing {
		return
	}
	f := &e.path[e.depth-1]
	e.probing, f.known, f.footprint = false, true, e.probe.after(v, e.cfg.Isolated, e.watch.isWatched)
	if !f.footprint.isLocal() {
		f.width = len(f.steps)
	}
}

// End fails a run that did not go as the one before it did.
func (e *explorer) End(o *sched.Outcome) {
	if e.depth < len(e.path) && e.strayed == "" {
		e.strayed = fmt.Sprintf("ended the run early, at step %d", e.depth)
	}
	if o.Err == nil && e.strayed != "" {
		o.Verdict = judge.Strayed(e.strayed, e.overlaid)
	}
}

// extend adds a branchPoint for a point not reached before. It is false if every way
// on from there has been covered elsewhere.
func (e *explorer) extend(v sched.View) bool {
	e.path = slices.Grow(e.path, 1)
	f := &e.path[:e.depth+1][e.depth]
	*f = branchPoint{steps: f.steps[:0], asleep: f.asleep[:0], options: len(v.Options())}
	if e.depth > 0 && !e.cfg.Unreduced {
		above := &e.path[e.depth-1]
		for i := range above.asleep {
			if s := &above.asleep[i]; !s.footprint.overlaps(&above.footprint) {
				f.asleep = append(f.asleep, *s)
			}
		}
	}

	// Faults go first: asleep they cost nothing, whereas a step that must
	// happen and never wakes wastes a run.
	canFault := v.Faults() < e.budget
	if canFault {
		f.steps = sched.AppendFaults(f.steps, v, e.cfg.kindsFor(v.Members())...)
	}
	first, local := v.Plainest(), false
	if e.cfg.Isolated && !e.cfg.Unreduced && !canFault {
		if i := loneStep(v); i >= 0 {
			first, local = i, true
		}
	}
	for i := range v.Options() {
		f.steps = append(f.steps, v.Options()[(first+i)%len(v.Options())].Step)
	}
	f.steps = slices.DeleteFunc(f.steps, func(s sched.Step) bool {
		return slices.ContainsFunc(f.asleep, func(other sleeper) bool { return other.step == s })
	})
	f.width = len(f.steps)
	if f.width == 0 || local && f.steps[0] != v.Options()[first].Step {
		return false
	} else if local {
		f.width = 1
	}
	e.path = e.path[:e.depth+1]
	return true
}

// loneStep finds a start or a reply that is the only thing its process can do,
// now and until it is taken; or -1.
func loneStep(v sched.View) int {
	for i, o := range v.Options() {
		if o.Kind != sched.StepReply && (o.Kind != sched.StepResume || !o.Starts) {
			continue
		}
		alone := (i == 0 || v.Options()[i-1].Actor() != o.Who) && (i+1 == len(v.Options()) || v.Options()[i+1].Actor() != o.Who)
		if alone && (o.Kind == sched.StepReply && v.Process(o.Who).Open <= 1 || !v.Process(o.Who).Started) {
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
			f.asleep = append(f.asleep, sleeper{f.steps[f.current], f.footprint})
		}
		f.current, f.known = f.current+1, false
		if f.current < f.width {
			return true
		}
	}
	return false
}

// exhaust starts again if it has skipped runs that it should not have.
func exhaust(s *search, rn *sched.Runner) {
	watch := new(serverWatch)
	deepen(s, rn, watch)
	if watch.cameLate && (len(s.total.findings) == 0 || s.cfg.KeepGoing && !s.spoilt) {
		deepen(s, rn, &serverWatch{isWatched: true})
	}
}

// deepen raises the budget one fault at a time, so that a search which is cut
// short has covered the plainer runs.
func deepen(s *search, rn *sched.Runner, watch *serverWatch) {
	for budget := range s.cfg.Budget + 1 {
		layouts := 1 // Only a fault on a member makes it matter who leads.
		if budget > 0 && s.cfg.Setting.Members > 1 && slices.ContainsFunc(s.cfg.Kinds, sched.Fault.HitsMembers) {
			layouts = s.cfg.Setting.Layouts()
		}
		for layout := range layouts {
			e := &explorer{cfg: s.cfg, budget: budget, watch: watch, overlaid: s.shared.Overlaid()}
			if complete := walk(s, rn, e, layout); !complete {
				return
			}
		}
	}
	s.exhausted = true
}

func walk(s *search, rn *sched.Runner, e *explorer, layout int) (complete bool) {
	j := s.job(e)
	j.Setting.Layout = layout
	for more := true; more; more = e.advance() {
		if s.cfg.RunsGiven && s.total.runs >= s.cfg.Runs || s.stops() {
			return false
		}
		o := rn.Run(j)
		s.count(&o)
		if s.meet(&o, "") || e.watch.cameLate {
			return false
		}
	}
	return true
}
