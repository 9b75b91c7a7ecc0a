package sched

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/machine"
)

// seeds gives each step a seed of its own, under the overlay. Code that draws only
// the first time it runs, such as a lazy initialiser, then upsets no later step.
type seeds struct {
	fleet *machine.Fleet
	seed  uint64

	steps perProcess
	at    time.Duration
	count uint64 // of those given at that instant
}

// forStep goes by the process and its own count of steps. A global step number
// would change when shrinking deletes another process's steps, and the failure would vanish.
func (s *seeds) forStep(step Step) {
	if s.fleet.Overlay == nil || step.Kind == StepTime || step.onMember() {
		s.forInstant()
		return
	}
	steps := s.steps.of(step.Who)
	*steps++
	s.use(uint64(step.Who)<<32 | uint64(*steps))
}

// instant is so long that the time which messages take seldom changes a seed.
const instant = 100 * time.Millisecond

// forInstant is for what no process does.
func (s *seeds) forInstant() {
	if s.fleet.Overlay == nil {
		return
	}
	if now := s.fleet.Clock.Now().Truncate(instant); s.at != now {
		s.at, s.count = now, 0
	}
	s.count++
	s.use(^form.Mix(uint64(s.at)) + s.count)
}

func (s *seeds) use(salt uint64) { s.fleet.Reseed(form.Mix(s.seed ^ form.Mix(salt))) }
