package sim

import (
	"runtime"
	"slices"
	"sync"
)

// chunk is how many runs a worker takes at a time.
const chunk = 16

// ballast is memory that is never touched, but that the collector counts.
const ballast = 32 << 20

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
