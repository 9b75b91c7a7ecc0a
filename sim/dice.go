package sim

// overlay is the methods that "zksim test" adds to *testing.T.
type overlay interface {
	// ZksimSeed fixes the order of select, maps, timers and goroutines in the caller's bubble.
	ZksimSeed(seed uint64)
	// ZksimNextTimer is the nanoseconds until a timer of the bubble may fire, at least 1.
	ZksimNextTimer() int64
}

// diceFor tells the steps of a run apart in a way that survives the removal of
// other processes' steps, so that shrinking keeps a lucky order.
func (r *run) diceFor(s step) uint64 {
	if r.overlay == nil || s.kind == StepTime || s.actor() >= membersFrom {
		return uint64(r.now)
	}
	p := r.processes[s.who]
	p.steps++
	return uint64(s.who)<<32 | uint64(p.steps)
}

// rollDice seeds afresh for each step: code that draws only the first time it
// runs, such as a lazy initialiser, then upsets no later step.
func (r *run) rollDice(salt uint64) {
	if r.overlay != nil {
		r.overlay.ZksimSeed(mix(r.job.dice ^ mix(salt)))
	}
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
