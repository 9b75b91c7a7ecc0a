package search

import (
	"slices"
	"sync"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/sched"
)

// planner shares the runs of a random search among its guides. With two, one run in three has one server.
type planner struct {
	guides  []*guide.Guide
	planned int
}

func newPlanner(cfg *Config) *planner {
	if cfg.mixed {
		return &planner{guides: []*guide.Guide{cfg.newGuide(1, cfg.Budget), cfg.newGuide(cfg.Setting.Members, cfg.Budget)}}
	}
	return &planner{guides: []*guide.Guide{cfg.newGuide(cfg.Setting.Members, cfg.Budget)}}
}

func (p *planner) plan() *guide.Attempt {
	g := p.guides[min(p.planned%3, len(p.guides)-1)]
	p.planned++
	return g.Plan()
}

func runAttempt(s *search, rn *sched.Runner, c *guide.Chooser, a *guide.Attempt) sched.Outcome {
	c.Follow(a)
	return rn.Run(a.Job(s.job(c)))
}

// lookAhead is how many runs may be planned before the one with the given index has been learnt from.
// It does not depend on the number of workers, and so neither does the verdict.
func (p *planner) lookAhead(index int) int {
	const least, most = 4, 128
	if index < len(p.guides) { // Each guide needs its first run.
		return 1
	}
	return min(least+index/32, most)
}

// trial is a run that a worker has taken.
type trial struct {
	chooser *guide.Chooser
	attempt *guide.Attempt
	outcome sched.Outcome
	done    bool
}

// runQueue hands out the runs of a random search, and learns from them in the order in which they were planned.
type runQueue struct {
	*search
	planner *planner

	mu      sync.Mutex
	changed sync.Cond
	planned []*guide.Attempt
	taken   []*trial // and not yet learnt from
	spare   []*trial
	failing bool // a run that was taken will end the search
	isOver  bool
}

// sample is random search.
func sample(s *search, rn *sched.Runner) {
	q := &runQueue{search: s, planner: newPlanner(s.cfg)}
	q.changed.L = &q.mu
	q.plan()
	first := q.take()
	q.makeRun(rn, first)
	if s.cfg.Workers > 1 || first.outcome.Dialled {
		// Runs leave so little alive that the collector would stop the search every few milliseconds.
		defer goruntime.Ballast(1)()
	}
	var workers sync.WaitGroup
	for range s.cfg.Workers - 1 {
		workers.Go(func() {
			own := sched.NewRunner(s.shared)
			defer own.Close()
			q.work(own)
		})
	}
	q.work(rn)
	workers.Wait()
}

func (q *runQueue) work(rn *sched.Runner) {
	for t := q.take(); t != nil; t = q.take() {
		q.makeRun(rn, t)
	}
}

// take is nil once the search is over.
func (q *runQueue) take() *trial {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.planned) == 0 && len(q.taken) > 0 && !q.failing {
		q.changed.Wait()
	}
	if len(q.planned) == 0 || q.failing || q.stops() {
		return nil
	}
	if len(q.spare) == 0 {
		q.spare = append(q.spare, &trial{chooser: guide.NewChooser()})
	}
	t := q.spare[len(q.spare)-1]
	t.attempt, t.done = q.planned[0], false
	q.planned, q.taken, q.spare = q.planned[1:], append(q.taken, t), q.spare[:len(q.spare)-1]
	return t
}

func (q *runQueue) makeRun(rn *sched.Runner, t *trial) {
	o := runAttempt(q.search, rn, t.chooser, t.attempt)
	o.Choices = append(t.outcome.Choices[:0], o.Choices...)

	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.changed.Broadcast()
	t.outcome, t.done, q.failing = o, true, q.failing || q.cfg.surelyEnds(&o)
	for !q.isOver && len(q.taken) > 0 && q.taken[0].done {
		q.learn(q.taken[0])
	}
}

func (q *runQueue) learn(t *trial) {
	q.count(&t.outcome)
	if q.meet(&t.outcome, "") {
		q.isOver, q.failing = true, true
		return
	}
	guide.Learn(t.chooser)
	q.taken, q.spare = slices.Delete(q.taken, 0, 1), append(q.spare, t)
	q.plan()
}

func (q *runQueue) plan() {
	for end := min(q.total.runs+q.planner.lookAhead(q.total.runs), q.cfg.wantedRuns(&q.total.effort)); q.planner.planned < end; {
		q.planned = append(q.planned, q.planner.plan())
	}
}
