package machine

import "github.com/zksim/zksim/internal/protocol/form"

// A point is an operation on a lock, a channel or a file, where a goroutine can lose its processor.

const givesWay = "a goroutine gives way to another"

// Point is for goruntime.Process.
func (s *system) Point(hasRival bool, returns []uintptr) (switches, pauses bool) {
	place, ok := placeOf(returns)
	if !ok {
		return false, false
	}
	m := s.process.m
	if m.pointsToPause.Load() > 0 && mayStop(returns) && m.pointsToPause.Add(-1) == 0 {
		m.pausedAt.Store(new(pointsStack()))
		m.watchPoints()
		s.env.Clock.Wake()
		return false, true
	}
	quirks := &s.env.quirks
	if !hasRival || !quirks.takes(Switch, quirks.next(place), func() bool { return mayStop(returns) }) {
		return false, false
	}
	if s.env.Remark != nil {
		s.env.Remark(m.Name, givesWay, pointsStack())
	}
	return true, false
}

// MaySwitch is false of a run in which no goroutine gives way to another.
func (f *Fleet) MaySwitch() bool { return f.switches && f.Overlay != nil }

// HoldBack may keep the goroutines that are woken from running until Thaw, and reports whether it does. That counts as a switch.
func (m *Machine) HoldBack() bool {
	env := m.env
	isAtWork := func() bool {
		status := m.Status()
		return status.State <= Up && !status.Paused
	}
	if !env.quirks.takes(Switch, env.quirks.next(form.HashOf("held back")), isAtWork) {
		return false
	}
	if env.Remark != nil {
		env.Remark(m.Name, "the goroutine that this wakes gets no processor until the next step", nil)
	}
	env.Overlay.ZksimSetPaused(m.process.system.owner, true)
	return true
}

// watchPoints has the runtime ask at those that matter.
func (m *Machine) watchPoints() {
	if env := m.env; env.Overlay != nil && m.program == nil {
		env.Overlay.ZksimWatchPoints(m.process.system.owner, m.pointsToPause.Load() > 0, env.switches)
	}
}

// PauseAtPoint has m's process stop as it reaches so many more. Zero calls that off. It needs the overlay.
func (m *Machine) PauseAtPoint(points int32) {
	m.pointsToPause.Store(points)
	m.watchPoints()
}

// TakePause reports whether that has now happened, and where. The caller is then to set m's condition.
func (m *Machine) TakePause() (stack []uintptr, ok bool) {
	if at := m.pausedAt.Swap(nil); at != nil {
		return *at, true
	}
	return nil, false
}

// Thaw lets the goroutines of a paused process go on, ahead of its links and its fake's timers.
func (m *Machine) Thaw() {
	if m.env.Overlay != nil {
		m.env.Overlay.ZksimSetPaused(m.process.system.owner, false)
	}
}

// HasLeftPause is true of a paused process that goes on, since another wants a lock that it has.
func (m *Machine) HasLeftPause() bool {
	return m.env.Overlay != nil && !m.env.Overlay.ZksimIsPaused(m.process.system.owner)
}
