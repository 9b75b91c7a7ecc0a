package sim

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// chunk is how many runs a worker takes at a time.
const chunk = 16

// ballast is memory that is never touched, but that the collector counts.
const ballast = 32 << 20

// search is one call of Explore.
type search struct {
	t         *testing.T
	cfg       *config
	scenario  Scenario
	overlaid  bool
	careful   atomic.Bool  // poll for quiescence, as synctest.Wait cannot see a wait on a mutex
	abandoned atomic.Int32 // bubbles
	solo      solo

	total     tally
	exhausted bool
}

// Explore searches for a run of s that fails, and returns what it found. It
// leaves t alone, and needs it only to open bubbles; do not call it inside one.
func Explore(t *testing.T, s Scenario, opts ...Option) Result {
	cfg, err := newConfig(opts)
	if err != nil {
		return Result{Failure: &Failure{Err: err}}
	}
	return explore(t, s, cfg)
}

func newSearch(t *testing.T, scenario Scenario, cfg *config) *search {
	s := &search{t: t, cfg: cfg, scenario: scenario}
	if _, s.overlaid = any(t).(overlay); s.overlaid {
		s.solo.enter()
		cfg.workers = 1
	}
	return s
}

func explore(t *testing.T, scenario Scenario, cfg *config) Result {
	s := newSearch(t, scenario, cfg)
	defer s.solo.leave()
	rn := s.newRunner()
	defer rn.close()

	var failure *Failure
	if cfg.replay != nil {
		s.solo.enter()
		failure = s.replay(rn, *cfg.replay)
	} else if found := s.find(rn); found != nil {
		wasShared := s.solo.enter()
		if failure = s.investigate(rn, found); wasShared && cfg.draw == nil && errors.Is(failure.Err, ErrNondeterministic) {
			failure = s.retrySolo(rn, found, failure)
		}
	}
	result := s.result()
	result.Failure = failure
	return result
}

// find returns the first run that fails, or nil.
func (s *search) find(rn *runner) (found *outcome) {
	switch {
	case s.cfg.draw != nil:
		found = s.drawOnce(rn)
	case s.cfg.exhaustive:
		found = s.exhaust(rn)
	default:
		found = s.sample(rn)
	}
	if found != nil {
		found.choices = slices.Clone(found.choices)
	}
	return found
}

// retrySolo searches again on one processor, where goroutines that raced within
// a step take their turns in a fixed order. A failure is never forgotten.
func (s *search) retrySolo(rn *runner, found *outcome, first *Failure) *Failure {
	before := s.total
	s.total, s.cfg.workers = tally{}, 1
	if again := s.find(rn); again != nil {
		if second := s.investigate(rn, again); !errors.Is(second.Err, ErrNondeterministic) {
			return second
		}
	} else if errors.Is(found.err, ErrNondeterministic) {
		return nil // Only the walk of an exhaustive search was upset.
	}
	s.total, s.exhausted = before, false
	return first
}

func (s *search) job(c chooser) job {
	return job{setting: s.cfg.setting, scenario: s.scenario, chooser: c}
}

func (s *search) report() {
	if s.cfg.progress != nil {
		s.cfg.progress(s.result())
	}
}

func (s *search) drawOnce(rn *runner) *outcome {
	d := &drawer{cfg: s.cfg}
	j := s.job(d)
	if s.overlaid {
		j.dice = uint64(s.cfg.draw(1 << 16))
	}
	o := rn.do(j)
	if d.panicked != nil {
		panic(d.panicked) // It is how a tester abandons a case.
	}
	if s.total.add(&o); o.err == nil {
		return nil
	}
	return &o
}

func (s *search) randomRun(rn *runner, c *random, index int) outcome {
	j := s.job(c)
	c.index, j.dice = index, mix(s.cfg.seed^mix(uint64(index)))&(1<<28-1)
	return rn.do(j)
}

// sample is random search. The first run has no fault, and shows where they can go.
func (s *search) sample(rn *runner) *outcome {
	scout := newRandom(s.cfg, census{})
	first := s.randomRun(rn, scout, 0)
	if first.err != nil || s.cfg.shard == 1 {
		s.total.add(&first)
	}
	if first.err != nil {
		return &first
	}
	queue := &runQueue{search: s, finished: make(map[int]*batch)}
	if s.cfg.workers > 1 {
		// Runs leave so little alive that the collector would stop all workers every few milliseconds.
		defer runtime.KeepAlive(make([]byte, ballast))
	}
	var workers sync.WaitGroup
	for range s.cfg.workers - 1 {
		workers.Go(func() {
			own := s.newRunner()
			defer own.close()
			queue.work(own, scout.seen)
		})
	}
	queue.work(rn, scout.seen)
	workers.Wait()
	return queue.found
}

// runQueue hands out runs in chunks and adds them up in order, so that neither
// the verdict nor the totals depend on the number of workers.
type runQueue struct {
	*search
	mu       sync.Mutex
	taken    int
	merged   int
	finished map[int]*batch
	failing  bool
	found    *outcome
}

type batch struct {
	tally
	found *outcome
}

func (q *runQueue) work(rn *runner, c census) {
	cfg, chooser := q.cfg, newRandom(q.cfg, c)
	for {
		number, ok := q.take()
		if !ok {
			return
		}
		b := new(batch)
		for i := number * chunk; i < (number+1)*chunk && b.found == nil; i++ {
			index := i*cfg.shards + cfg.shard - 1
			if index == 0 || index >= cfg.runs {
				continue
			}
			o := q.randomRun(rn, chooser, index)
			if b.add(&o); o.err != nil {
				b.found = new(o)
				b.found.choices = slices.Clone(o.choices)
			}
		}
		q.finish(number, b)
	}
}

func (q *runQueue) take() (number int, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken++
	return q.taken - 1, !q.failing && (q.taken-1)*chunk*q.cfg.shards < q.cfg.runs && q.cfg.until.Err() == nil
}

func (q *runQueue) finish(number int, b *batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.finished[number], q.failing = b, q.failing || b.found != nil
	for next := q.finished[q.merged]; next != nil && q.found == nil; next = q.finished[q.merged] {
		delete(q.finished, q.merged)
		q.total.merge(&next.tally)
		q.merged, q.found = q.merged+1, next.found
	}
	q.report()
}
