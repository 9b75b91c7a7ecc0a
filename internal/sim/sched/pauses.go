package sched

import (
	"slices"
	"time"
)

// pauses follows those that begin within a step, and keeps stalls apart.
type pauses struct {
	armed       []Step                  // they wait for their processes to reach a point
	stalledTill map[int32]time.Duration // by process
}

// LongestStall is for a process with some session timeout. A lease's margin is a twentieth.
func LongestStall(timeout time.Duration) time.Duration { return timeout / 25 }

func (p *pauses) isArmed(who int32) bool {
	return slices.ContainsFunc(p.armed, func(s Step) bool { return s.Who == who })
}

// allowsStall keeps a session timeout between two of one process.
func (p *pauses) allowsStall(s Step, now, timeout time.Duration) bool {
	last, hasStalled := p.stalledTill[s.Who]
	return s.Span <= LongestStall(timeout) && (!hasStalled || now >= last+timeout)
}

func (p *pauses) noteStall(who int32, till time.Duration) {
	if p.stalledTill == nil {
		p.stalledTill = make(map[int32]time.Duration)
	}
	p.stalledTill[who] = till
}

func (w *World) arm(s Step) {
	w.pauses.armed = append(w.pauses.armed, s)
	w.machine(s.Who).PauseAtPoint(s.Slot)
}

// disarm calls off the pauses of some processes.
func (w *World) disarm(isOff func(Step) bool) {
	w.pauses.armed = slices.DeleteFunc(w.pauses.armed, func(s Step) bool {
		if !isOff(s) {
			return false
		}
		w.machine(s.Who).PauseAtPoint(0)
		return true
	})
}

// followPauses begins those whose points have been reached, and ends those that another process has cut short. It
// reports whether that may have woken a goroutine.
func (r *run) followPauses() (hasEnded bool) {
	w := r.world
	if len(w.pauses.armed) > 0 {
		allowsFaults := r.judge.AllowsFaults(r.scene)
		w.disarm(func(s Step) bool {
			stack, hasBegun := w.machine(s.Who).TakePause()
			if hasBegun {
				isCutShort := w.machine(s.Who).HasLeftPause()
				r.reporter.paused(s, stack)
				if !isCutShort {
					r.begin(s)
				}
			}
			return hasBegun || !allowsFaults
		})
	}
	for i, f := range w.faults {
		if f.Fault.Pauses() && w.machine(f.Who).HasLeftPause() {
			w.faults[i].until = w.clock.Now()
			return r.healDue()
		}
	}
	return false
}
