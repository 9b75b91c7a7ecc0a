package machine

import (
	"time"

	"github.com/zksim/zksim/internal/server/loop"
)

// When programs run. Their timers are in other processes, so the bubble's clock does not stop for them.

// RunPrograms gives a turn to each that is due, and reports whether any was. All else must be blocked.
func (f *Fleet) RunPrograms() (hasRun bool) {
	for i := 0; i < len(f.programs) && !f.isEnding && f.firstError.Load() == nil; i++ {
		p, now := f.programs[i], f.Clock.now
		if p.starting != nil {
			p.start()
		}
		l := p.life
		if !l.isAwake() || l.DueAt() > now {
			continue
		}
		if !l.IsHeld() {
			l.takeTurn(now, now, now)
		}
		l.serve()
		hasRun = true
	}
	return hasRun
}

// NextProgramTurn is when one is next due, or loop.Never.
func (f *Fleet) NextProgramTurn() time.Duration {
	_, at, _ := f.firstToBeDue()
	return at
}

func (f *Fleet) firstToBeDue() (first *life, at, nextAt time.Duration) {
	at, nextAt = loop.Never, loop.Never
	for _, p := range f.programs {
		if !p.life.isAwake() || f.isEnding || f.firstError.Load() != nil {
			continue
		}
		if due := p.life.DueAt(); due < at {
			first, at, nextAt = p.life, due, at
		} else {
			nextAt = min(nextAt, due)
		}
	}
	return first, at, nextAt
}

// LetProgramsRunAhead precedes a sleep in which nothing else is to happen. Programs fire their timers until one
// has something to say, so that one which polls every millisecond does not need a turn each time. It returns how long to sleep.
func (f *Fleet) LetProgramsRunAhead(sleep time.Duration) time.Duration {
	const (
		longest = 10 * time.Second // so that a turn stays short
		// slack lets several poll at once. Whatever one then says reaches the others that much later, as a message may.
		slack = 20 * time.Millisecond
	)
	if len(f.programs) == 0 {
		return sleep
	}
	now := f.Clock.now
	horizon := now + min(sleep, longest, time.Duration(f.Overlay.ZksimNextTimer()))
	for {
		first, at, nextAt := f.firstToBeDue()
		if at >= horizon || at <= now || first.HasNews() {
			return max(min(sleep, at-now), 0)
		}
		first.takeTurn(at, min(horizon, max(nextAt, at+slack)), nextAt)
	}
}

// ProgramWork is what they have cost, in the time that a step takes.
func (f *Fleet) ProgramWork() (work int) {
	const start, timersPerStep = 100, 20
	for _, p := range f.programs {
		work += p.starts * start
	}
	return work + f.programTurns + f.firedInPrograms()/timersPerStep
}

func (f *Fleet) firedInPrograms() int {
	fired := f.programTimersFired
	for _, p := range f.programs {
		if p.life != nil {
			fired += p.life.TimersFired()
		}
	}
	return fired
}
