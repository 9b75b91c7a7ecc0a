package machine

// Retirement leaves out the rest of a process, so that the shrinker can learn whether a failure needs it.
// Once it has started or woken so many times, it sleeps for good, and the run does not wait for it.
type Retirement struct {
	Who   int32
	Wakes int
}

// retirement is that of one machine. The zero value never comes.
type retirement struct {
	isPlanned bool
	wakesLeft int
}

func retirementOf(who int32, all []Retirement) (own retirement) {
	for _, r := range all {
		if r.Who == who {
			own = retirement{true, r.Wakes}
		}
	}
	return own
}

func (r *retirement) noteWake() { r.wakesLeft = max(r.wakesLeft-1, 0) }

// isRetired needs env.mu.
func (m *Machine) isRetired() bool {
	return m.retirement == retirement{isPlanned: true} && len(m.waits) > 0 && m.state != Down
}
