package judge

import (
	"errors"
	"fmt"
	"time"
)

// progress tells a run that waits from one that is stuck.
type progress struct {
	movedAt   time.Duration // of the latest step other than time
	longest   time.Duration // stretch with no such step
	stuckAt   time.Duration // as far as is known since then
	mostFired int           // timers, after which the run waits for no more; zero until it first does
}

// Moved follows each step other than the passing of time.
func (r *Run) Moved(now time.Duration) {
	r.progress = progress{movedAt: now, longest: max(r.progress.longest, now-r.progress.movedAt)}
}

// MovedAt is when Moved was last called.
func (r *Run) MovedAt() time.Duration { return r.progress.movedAt }

// LongestWait is the longest stretch of time with no step, but for the last of a stuck run.
func (r *Run) LongestWait() time.Duration { return r.progress.longest }

// Waits precedes the passing of time, when nothing is due now. It returns until when
// the run may wait. If that is now, the run is stuck.
func (r *Run) Waits(s Scene) (until time.Duration) {
	p, patience := &r.progress, r.limits.StuckAfter
	wake, _ := s.NextWake()
	p.stuckAt = max(p.stuckAt, p.movedAt+patience, wake)
	if deadline := r.Deadline(s); deadline != Never {
		p.stuckAt = max(p.stuckAt, deadline+patience)
	}
	if t := &r.trouble; t.wasUpset() {
		p.stuckAt = max(p.stuckAt, max(t.healsAt, t.diedAt)+recoveryTime(s)+patience)
	}
	if s.Now() >= p.stuckAt {
		p.awaitTimers(s, patience)
	}
	if s.Now() >= p.stuckAt {
		r.fail(fmt.Errorf("%w: no process can move", ErrStuck), "")
	}
	return p.stuckAt
}

// awaitTimers treats a long timer of the code's own as Process.Sleep is treated. One that
// is set again and again must not put the end off for ever, nor for long in real time.
func (p *progress) awaitTimers(s Scene, patience time.Duration) {
	const latest = 100 * 365 * 24 * time.Hour
	const fewest = 1000 // The heartbeats of a few clients must not use them up at once.
	last, fired := s.Timers()
	if p.mostFired == 0 {
		p.mostFired = fired + max(fewest, int(patience/time.Second))
	}
	if fired < p.mostFired && last < latest {
		p.stuckAt = max(p.stuckAt, last+patience)
	}
}

// SleepsUnseen is the verdict on a stuck run in which a goroutine is in time.Sleep, with no overlay to say for how long.
func SleepsUnseen(stuck Verdict) Verdict {
	return stuck.Doubted(errors.New("a goroutine is in time.Sleep, and may yet wake"), "Use Process.Sleep, or raise StuckAfter.\n"+MainAdvice)
}
