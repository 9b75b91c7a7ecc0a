package sched

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/machine"
)

// pace makes messages and work take time. The clock moves on a little after a step that has sent something
// to a process. That takes no choice, and every option stays open, so it rules out no order of steps.
type pace struct {
	drift   time.Duration // so far in the run
	commits int           // likewise

	// Since the run was last idle:
	busySince time.Duration
	steppedAt map[int32]time.Duration // by actor, once that has lasted a while
	spins     int                     // steps since the latest write

	isOwed     bool          // for the latest step
	gathersFor time.Duration // after a wait
	isBlind    bool          // that was ended by a timer which cannot be seen
}

// Simultaneous is how far apart two times may be that differ only by what messages take.
const Simultaneous = 20 * time.Millisecond

const (
	// A process that polls with no pause must not use up its steps before the time has come that it
	// waits for. So after so many with no write, each takes longer.
	freeSpins, spinsToDouble = 2000, 500
	longestSpin              = 40 * time.Millisecond
	// longestNeglect is for how long time may pass over an actor that has a step to take. With a spin and a stall, it is within a lease's margin.
	longestNeglect = 50 * time.Millisecond
	longestGather  = 10 * time.Millisecond
)

// stepped follows each step other than the passing of time.
func (p *pace) stepped(actor int32, now time.Duration, commits int) {
	p.spins++
	if commits != p.commits {
		p.spins, p.commits = 0, commits
	}
	p.isOwed = p.spins > freeSpins
	if now-p.busySince > longestNeglect/2 {
		if p.steppedAt == nil {
			p.steppedAt = make(map[int32]time.Duration)
		}
		p.steppedAt[actor] = now
	}
}

// waited follows an idle wait. Drift has pulled apart the timers that were meant for one instant, and
// their goroutines would no longer race. So those that follow closely fire before the next step.
func (p *pace) waited(span, now time.Duration, isBlind bool) {
	p.busySince, p.spins, p.gathersFor, p.isBlind = now, 0, min(p.drift, span/20, longestGather), isBlind
	clear(p.steppedAt)
}

// stepTime is short while somebody has been neglected.
func (p *pace) stepTime(now time.Duration, options []Option) time.Duration {
	isNeglected := func(o Option) bool {
		return o.Kind != StepTime && now-max(p.steppedAt[o.Actor()], p.busySince) > longestNeglect
	}
	if now-p.busySince > longestNeglect && slices.ContainsFunc(options, isNeglected) {
		return machine.WireTime / 10
	}
	const mostDoublings = 10
	slowed := min(machine.WireTime<<min(max(p.spins-freeSpins, 0)/spinsToDouble, mostDoublings), longestSpin)
	return max(machine.WireTime, (slowed / time.Duration(max(len(options), 1))).Truncate(machine.WireTime))
}

// keepPace lets the time pass that the latest step has taken, and reports whether anything has happened meanwhile.
func (r *run) keepPace() (hasMoved bool) {
	if r.Setting.Instant {
		return false
	}
	p, w := &r.pace, r.world
	if p.gathersFor > 0 {
		hasMoved = r.gather(w.clock.Now() + p.gathersFor)
		p.gathersFor = 0
	}
	const mostRounds = 4 // What happens meanwhile may send more.
	for range mostRounds {
		hasNews, hasDialled := w.net.TakeNews(), w.fleet.TakeNewDial()
		if !hasNews && !hasDialled && !p.isOwed {
			break
		}
		span := p.stepTime(w.clock.Now(), r.view.options.all)
		p.isOwed, p.drift = false, p.drift+span
		hasMoved = r.elapse(span) || hasMoved
	}
	return hasMoved
}

func (r *run) gather(until time.Duration) (hasMoved bool) {
	w := r.world
	if len(w.fleet.Machines()) < 2 {
		return false
	}
	if r.pace.isBlind {
		return r.elapse(until - w.clock.Now())
	}
	for {
		next := min(w.zk.NextTimer(), w.faults.nextHealing(), w.fleet.NextWakeAfter(w.clock.Now()), w.fleet.NextProgramTurn())
		if r.overlay != nil {
			next = min(next, w.clock.Now()+min(time.Duration(r.overlay.ZksimNextTimer()), machine.LongestSpan))
		}
		if next > until || r.judge.IsDecided() {
			return hasMoved
		}
		r.elapse(max(next-w.clock.Now(), 0))
		hasMoved = true
	}
}

// elapse lets a short time pass whatever the options, and reports whether anything may have happened meanwhile.
func (r *run) elapse(span time.Duration) (hasMoved bool) {
	w := r.world
	for end := w.clock.Now() + span; !r.judge.IsDecided(); hasMoved = true {
		next := min(w.zk.NextTimer(), w.faults.nextHealing())
		switch now := w.clock.Now(); {
		case next <= now:
			if !r.healDue() {
				w.zk.FireTimer()
				r.takeTimeouts()
			}
			r.quiesce()
		case now >= end:
			return hasMoved
		case next > end && w.fleet.NextProgramTurn() > end && r.overlay != nil && w.clock.Skip(end-now, r.overlay):
			w.zk.ReadClock()
			return hasMoved
		default:
			r.sleep(min(next, end) - now)
		}
	}
	return true
}
