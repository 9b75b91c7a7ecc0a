package sched

import (
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/machine"
)

// Mix is the finaliser of SplitMix64.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// seeds gives each step a seed of its own, under the overlay. Code that draws only
// the first time it runs, such as a lazy initialiser, then upsets no later step.
type seeds struct {
	overlay goruntime.Overlay
	clock   *machine.Clock
	seed    uint64

	steps perProcess
	at    time.Duration
	count uint64 // of those given at that instant
}

// forStep goes by the process and its own count of steps. A global step number
// would change when shrinking deletes another process's steps, and the failure would vanish.
func (s *seeds) forStep(step Step) {
	if s.overlay == nil || step.Kind == StepTime || step.onMember() {
		s.forInstant()
		return
	}
	steps := s.steps.of(step.Who)
	*steps++
	s.use(uint64(step.Who)<<32 | uint64(*steps))
}

// forInstant is for what no process does.
func (s *seeds) forInstant() {
	if s.overlay == nil {
		return
	}
	if s.at != s.clock.Now() {
		s.at, s.count = s.clock.Now(), 0
	}
	s.count++
	s.use(^Mix(uint64(s.at)) + s.count)
}

func (s *seeds) use(salt uint64) { s.overlay.ZksimSeed(Mix(s.seed ^ Mix(salt))) }
