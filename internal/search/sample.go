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

// series is the random runs that have one number of members.
type series struct {
	members int
	moments moments // of its first run, which has no fault
}

// mix is the series of a search. With two, one run in three has one server.
type mix []series

func newMix(cfg *Config) mix {
	if cfg.mixed {
		return mix{{members: 1}, {members: cfg.Setting.Members}}
	}
	return mix{{members: cfg.Setting.Members}}
}

// place says which series a run belongs to, and its index there.
func (m mix) place(index int) (of *series, within int) {
	if len(m) == 1 {
		return &m[0], index
	}
	// Its place in each three varies, lest some shard get only one series.
	three, place := index/3, index%3
	switch single := int(sched.Mix(uint64(three)) % 3); {
	case place == single:
		return &m[0], three
	case place > single:
		place--
	}
	return &m[1], 2*three + place
}

func (m mix) run(s *search, rn *sched.Runner, c *random, index int) sched.Outcome {
	of, within := m.place(index)
	j, chance := s.job(c), sched.Mix(s.cfg.Seed^sched.Mix(uint64(index)))
	j.Seed, j.Setting.Members = chance&(1<<28-1), of.members
	if of.members > 1 && within > 0 {
		j.Setting.Layout = int(chance>>32) % j.Setting.Layouts()
	}
	c.index, c.members, c.moments = within, of.members, of.moments
	o := rn.Run(j)
	if within == 0 {
		of.moments = slices.Clone(c.seen)
	}
	return o
}

// sample is random search. The first run of each series shows where faults can go.
func sample(s *search, rn *sched.Runner) *sched.Outcome {
	queue := &runQueue{search: s, mix: newMix(s.cfg), finished: make(map[int]*batch)}
	var first sched.Outcome
	for index := range min(len(queue.mix), s.cfg.Runs) {
		first = queue.mix.run(s, rn, newRandom(s.cfg), index)
		if first.Err != nil || index%s.cfg.Shards == s.cfg.Shard-1 {
			s.total.add(&first)
		}
		if first.Err != nil {
			return &first
		}
	}
	if s.cfg.Workers > 1 || first.Dialled {
		// Runs leave so little alive that the collector would stop the search every few milliseconds.
		defer goruntime.Ballast(ballast)()
	}
	var workers sync.WaitGroup
	for range s.cfg.Workers - 1 {
		workers.Go(func() {
			own := sched.NewRunner(s.shared)
			defer own.Close()
			queue.work(own)
		})
	}
	queue.work(rn)
	workers.Wait()
	return queue.found
}

// runQueue hands out runs in chunks and adds them up in order, so that neither
// the verdict nor the totals depend on the number of workers.
type runQueue struct {
	*search
	mix      mix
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

func (q *runQueue) work(rn *sched.Runner) {
	cfg, chooser := q.cfg, newRandom(q.cfg)
	for {
		number, ok := q.take()
		if !ok {
			return
		}
		b := new(batch)
		for i := number * chunk; i < (number+1)*chunk && b.found == nil; i++ {
			index := i*cfg.Shards + cfg.Shard - 1
			if index < len(q.mix) || index >= cfg.Runs {
				continue
			}
			o := q.mix.run(q.search, rn, chooser, index)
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
