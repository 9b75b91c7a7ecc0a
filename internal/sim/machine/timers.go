package machine

import (
	"runtime"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// longTimer is the least span of a timer that is followed, as in the overlay.
const longTimer = 10 * time.Second

// Timer is a place at which the scenario's code has set long timers, and what has become of them.
type Timer struct {
	goruntime.TimerSite
	Stack goruntime.Stack
	Span  time.Duration // of the latest
}

// TimerSet is for goruntime.Process.
func (s *system) TimerSet(span int64) *goruntime.TimerSite {
	return s.env.timerSet(time.Duration(span), 3)
}

// timerSet leaves out so many frames. Only a run with services ends whatever its timers do.
func (e *environment) timerSet(span time.Duration, skip int) *goruntime.TimerSite {
	if span < longTimer || !e.hasServices.Load() {
		return nil
	}
	var stack goruntime.Stack
	return e.timerSite(span, &stack, runtime.Callers(skip, stack[:]))
}

func (e *environment) timerSite(span time.Duration, stack *goruntime.Stack, depth int) *goruntime.TimerSite {
	if !isUsersOwn(stack[:depth]) {
		return nil
	}
	e.timersMu.Lock()
	defer e.timersMu.Unlock()
	i := slices.IndexFunc(e.timers, func(t *Timer) bool { return t.Stack == *stack })
	if i < 0 {
		i, e.timers = len(e.timers), append(e.timers, &Timer{Stack: *stack})
	}
	e.timers[i].Span = span
	return &e.timers[i].TimerSite
}

// TimerSites are those of the run so far.
func (f *Fleet) TimerSites() (all []Timer) {
	f.timersMu.Lock()
	defer f.timersMu.Unlock()
	if len(f.timers) == 0 {
		return nil
	}
	for _, t := range f.timers {
		t.Left = 0
	}
	f.Timers()
	f.noteSleepsLeft()
	for _, t := range f.timers {
		all = append(all, *t)
	}
	return all
}

func (f *Fleet) noteSleepsLeft() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.machines {
		for _, w := range m.waits {
			if w.timer != nil {
				w.timer.Left = int64(w.at - f.Clock.now)
			}
		}
	}
}

// Timers is for judge.Scene. Without the overlay none is seen.
func (f *Fleet) Timers() (last time.Duration, fired int) {
	if f.Overlay == nil {
		return 0, 0
	}
	left, fired := f.Overlay.ZksimLastTimer(int64(LongestSpan))
	last = f.Clock.now + time.Duration(left)
	for _, p := range f.programs {
		if p.life != nil {
			last = max(last, p.life.LastTimer(f.Clock.now, LongestSpan))
		}
	}
	return last, fired + f.firedInPrograms()
}

// TimersFired counts those in this process.
func (f *Fleet) TimersFired() (fired int) {
	if f.Overlay != nil {
		_, fired = f.Overlay.ZksimLastTimer(0)
	}
	return fired
}

// LongestTimer is how long the last sleep or long timer has left, of those that end within a time. Without the overlay only Process.Sleep is seen.
func (f *Fleet) LongestTimer(within time.Duration) (left time.Duration) {
	now := f.Clock.now
	if f.Overlay != nil {
		own, _ := f.Overlay.ZksimLastTimer(int64(within))
		left = time.Duration(own)
	}
	for _, p := range f.programs {
		if p.life != nil {
			left = max(left, p.life.LastTimer(now, within)-now)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.machines {
		for _, w := range m.waits {
			if m.canWake() && w.at-now <= within {
				left = max(left, w.at-now)
			}
		}
	}
	return max(left, 0)
}
