package sched

import "slices"

// A step runs the goroutines that it wakes until they all wait. So those of two messages could never race, as they do
// on a real machine. But they may start late, which is to say together with those of the next step.

// wakes is the process whose goroutines an option may wake, or Nobody.
func (o *Option) wakes() int32 {
	switch {
	case o.Kind == StepReply, o.Kind == StepResume && !o.Restarts:
		return o.Who
	case o.Kind == StepRequest:
		return o.Peer
	}
	return Nobody
}

// considerLateStart precedes a step. It is worth it only if the next could wake the same process.
func (r *run) considerLateStart(o *Option) {
	if o == nil || !r.world.fleet.MaySwitch() || o.wakes() == Nobody || r.world.pauses.isArmed(o.wakes()) {
		return
	}
	m, options := r.world.machine(o.wakes()), r.view.options.all
	isRival := func(other Option) bool { return other.Step != o.Step && other.wakes() == m.Who }
	if (slices.ContainsFunc(options, isRival) || o.Kind == StepReply && m.Activity().Unread > 1) && m.HoldBack() {
		r.heldBack = m
	}
}

// endLateStart reports whether there was one. Its goroutines run when the scheduler next waits.
func (r *run) endLateStart() bool {
	if r.heldBack == nil {
		return false
	}
	r.heldBack.Thaw()
	r.heldBack = nil
	return true
}
