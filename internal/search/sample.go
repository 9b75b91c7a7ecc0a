package search

import (
	"slices"
	"sync"

	"github.com/zksim/zksim/internal/goruntime"
	"github.com/zksim/zksim/internal/sched"
)

// chunk is how many runs a worker takes at a time.
const chunk = 16

const ballast = 32 << 20

func randomRun(s *search, rn *sched.Runner, c *random, index int) sched.Outcome {
	j := s.job(c)
	c.index, j.Seed = index, sched.Mix(s.cfg.Seed^sched.Mix(uint64(index)))&(1<<28-1)
	return rn.Run(j)
}

// sample is random search. The first run has no fault, and shows where they can go.
func sample(s *search, rn *sched.Runner) *sched.Outcome {
	scout := newRandom(s.cfg, moments{})
	first := randomRun(s, rn, scout, 0)
	if first.Err != nil || s.cfg.Shard == 1 {
		s.total.add(&first)
	}
	if first.Err != nil {
		return &first
	}
	queue := &runQueue{search: s, finished: make(map[int]*batch)}
	if s.cfg.Workers > 1 || first.Dialled {
		// Runs leave so little alive that the collector would stop the search every few milliseconds.
		defer goruntime.Ballast(ballast)()
	}
	var workers sync.WaitGroup
	for range s.cfg.Workers - 1 {
		workers.Go(func() {
			own := sched.NewRunner(s.shared)
			defer own.Close()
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
	found    *sched.Outcome
}

type batch struct {
	tally
	found *sched.Outcome
}

func (q *runQueue) work(rn *sched.Runner, c moments) {
	cfg, chooser := q.cfg, newRandom(q.cfg, c)
	for {
		number, ok := q.take()
		if !ok {
			return
		}
		b := new(batch)
		for i := number * chunk; i < (number+1)*chunk && b.found == nil; i++ {
			index := i*cfg.Shards + cfg.Shard - 1
			if index == 0 || index >= cfg.Runs {
				continue
			}
			o := randomRun(q.search, rn, chooser, index)
			b.add(&o)
			if o.Err != nil {
				b.found = new(o)
				b.found.Choices = slices.Clone(o.Choices)
			}
		}
		q.finish(number, b)
	}
}

func (q *runQueue) take() (number int, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken++
	return q.taken - 1, !q.failing && (q.taken-1)*chunk*q.cfg.Shards < q.cfg.Runs && q.cfg.Until.Err() == nil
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
