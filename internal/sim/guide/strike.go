package guide

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/sched"
)

// strike is the fault with which an attempt leaves its parent.
type strike struct {
	effect effect
	victim int32
	way    sched.Ways    // of the message that was next, if one was
	lull   time.Duration // for which the victim was to wait, if no message was next
	alone  bool          // it is to have no sequel
	reveal reveal
}

// reveal is a fault to come later. What one fault has damaged often shows only after a restart or a failover.
type reveal struct {
	effect effect
	other  int32         // a victim, if it is not to be the same
	by     time.Duration // since the run began
}

// sequel is what becomes of the budget that a strike leaves.
type sequel uint8

const (
	noSequel sequel = iota
	again           // the victim's retries are struck too, as by a link that flaps
	soon            // one of the victim's next few messages is
	later           // the reveal
	echo            // the same call is struck in another process
	spread          // so are processes like the victim, as by a rack that fails
)

// striker carries out a strike, and its sequel.
type striker struct {
	*random
	latest sched.Step // the run's latest fault

	strike
	armed  bool
	at     time.Duration // when it is due
	sequel sequel
	call   form.Hash // that was struck
	left   int       // messages to let pass, for soon
	struck []int32   // for spread
}

func (k *striker) begin() { k.latest, k.armed, k.sequel = sched.Step{}, false, noSequel }

func (k *striker) arm(v sched.View, s strike) {
	k.strike, k.armed, k.at, k.sequel, k.struck = s, s.effect.kind != 0, v.Now(), noSequel, k.struck[:0]
	if !k.armed || int(s.victim) >= v.Processes() { // Code that is not deterministic has strayed.
		k.armed = false
		return
	}
	if k.latest.Fault != 0 && k.rng.IntN(3) == 0 { // Faults that matter together tend to be alike.
		k.effect = effect{k.latest.Fault, lengthOf(k.latest, v.SessionTimeout(k.latest))}
	} else {
		k.downtime = [...]int32{0, 1, 2, 3, 3}[k.rng.IntN(5)]
	}
	if s.lull > 0 && k.rng.IntN(2) == 0 {
		k.at += k.between(0, s.lull)
	}
	if k.faultsLeft(v) > 1 && !s.alone {
		k.sequel = [...]sequel{noSequel, noSequel, later, later, later, again, again, echo, soon, soon, soon, spread, spread}[k.rng.IntN(13)]
	}
	if (k.sequel == again || k.sequel == echo) && s.way == 0 {
		k.sequel = spread
	}
}

// atOnce returns the fault that is due, or the wait that leads up to it.
func (k *striker) atOnce(v sched.View) (sched.Step, bool) {
	switch {
	case !k.armed:
	case v.Now() >= k.at:
		k.armed = false
		return k.hit(v)
	case sched.Idle(v):
		return sched.Step{Kind: sched.StepTime, Span: k.at - v.Now()}, true
	}
	return sched.Step{}, false
}

// inPlaceOf returns next, or the fault that the sequel puts before it.
func (k *striker) inPlaceOf(v sched.View, next sched.Step) sched.Step {
	isTarget := next.Who == k.victim
	if k.sequel == echo {
		isTarget = !isTarget
	}
	if k.armed || k.sequel == noSequel || !isTarget || wayOf(next) == 0 {
		return next
	}
	call := v.Site(sched.Find(v.Options(), next)).Call
	switch {
	case k.sequel != soon && (call != k.call || wayOf(next) != k.way):
		return next
	case k.sequel == soon && k.left > 0:
		k.left--
		return next
	case k.sequel == soon:
		k.way = wayOf(next)
		if k.rng.IntN(2) == 0 {
			k.effect = effect{kind: k.cfg.Kinds[k.rng.IntN(len(k.cfg.Kinds))]}
		}
	}
	k.victim = next.Who
	if fault, ok := k.hit(v); ok {
		return fault
	}
	return next
}

func (k *striker) hit(v sched.View) (sched.Step, bool) {
	fault, ok := k.aim(v)
	if !ok || k.faultsLeft(v) <= 1 {
		k.sequel = noSequel
	}
	switch k.sequel {
	case later:
		k.armReveal(v, fault)
	case again, echo:
		k.call = k.callUnderWay(v)
	case soon:
		k.left = k.rng.IntN(1 + k.rng.IntN(10))
	case spread:
		k.spreadFrom(v, fault)
	}
	return fault, ok
}

func (k *striker) callUnderWay(v sched.View) form.Hash {
	for i, o := range v.Options() {
		if o.Who == k.victim && wayOf(o.Step) == k.way {
			return v.Site(i).Call
		}
	}
	return 0
}

func (k *striker) armReveal(v sched.View, fault sched.Step) {
	k.armed, k.effect, k.way = true, k.reveal.effect, 0
	if k.rng.IntN(2) == 0 && int(k.reveal.other) < v.Processes() {
		k.victim = k.reveal.other
	}
	k.at = v.Now() + k.between(0, max(k.reveal.by-v.Now(), v.SessionTimeout(fault)/2))
	if k.rng.IntN(3) == 0 { // When all the damage is done.
		k.at = max(k.at, k.reveal.by-time.Millisecond)
	}
}

// spreadFrom arms k for a process that has not been struck, with the victim's role if there is one.
func (k *striker) spreadFrom(v sched.View, fault sched.Step) {
	role := v.Process(k.victim).Role
	k.struck = append(k.struck, k.victim)
	for _, who := range k.rng.Perm(v.Processes()) {
		p := v.Process(int32(who))
		if p.Running && !slices.Contains(k.struck, int32(who)) && (!k.armed || p.Role == role) {
			k.armed, k.victim = true, int32(who)
		}
	}
	if !k.armed {
		k.sequel = noSequel
	}
	k.way = 0
	if k.rng.IntN(3) > 0 {
		k.at = v.Now() + k.between(0, v.SessionTimeout(fault)/2)
	}
}

func (k *striker) aim(v sched.View) (sched.Step, bool) {
	s := sched.Step{Kind: sched.StepFault, Fault: k.effect.kind, Who: k.victim}
	if s.Fault.HitsMembers() {
		s.Who = int32(v.Process(k.victim).Member)
		if k.rng.IntN(4) == 0 {
			s.Who = k.rng.Int32N(int32(v.Members()))
		}
		return k.complete(v, s)
	}
	if !v.CanSuffer(s) {
		return s, false
	}
	if !s.Fault.HasSpan() {
		return k.refine(v, s), true
	}
	variants := s.Fault.Variants()
	s.Ways, s.Span = variants[0], k.effect.length.draw(k.random, v.SessionTimeout(s))
	switch {
	case k.rng.IntN(4) == 0 || k.way == 0 && s.Fault == sched.Delay || s.Fault == sched.ClockJump:
		s.Ways = variants[k.rng.IntN(len(variants))]
	case s.Fault == sched.Delay:
		s.Ways = k.way
	}
	return k.refine(v, s), true
}

// wayOf is the direction of the message that a step delivers, or zero.
func wayOf(s sched.Step) sched.Ways {
	return [sched.StepFault + 1]sched.Ways{sched.StepRequest: sched.Up, sched.StepReply: sched.Down}[s.Kind]
}
