package guide

import "github.com/zksim/zksim/internal/sim/sched"

// moment is a kind of moment at which to strike.
type moment uint8

const (
	anyStep    moment = iota
	writeReply        // a write has landed, and its reply is on the way
	anyCall           // a call's request or reply is on the way
	anyReply          // or an event
	idle              // time is about to pass
	sleeping          // likewise, while a process sleeps
	momentKinds
)

// candidate is the option that would be taken if no fault came first.
type candidate struct {
	sched.Step
	index int
}

func upcoming(v sched.View, index int) candidate { return candidate{v.Options()[index].Step, index} }

func (a moment) fits(v sched.View, o candidate) bool {
	switch a {
	case writeReply:
		return o.Kind == sched.StepReply && v.Traits(o.index).IsWrite
	case anyCall:
		return v.Traits(o.index).IsCall
	case anyReply:
		return o.Kind == sched.StepReply
	case idle:
		return o.Kind == sched.StepTime
	case sleeping:
		if o.Kind != sched.StepTime {
			return false
		}
		_, sleeps := v.NextWake()
		return sleeps
	}
	return true
}

// anyone stands for every process.
const anyone = -1

// moments counts the moments of each kind in a run: anyone's, then each process's.
type moments [][momentKinds]int

func (c moments) of(who int32, a moment) int {
	if int(who)+1 >= len(c) {
		return 0
	}
	return c[who+1][a]
}

func (c *moments) count(v sched.View, o candidate) {
	own := 0
	if o.Kind != sched.StepTime && o.Kind != sched.StepApply {
		own = int(o.Who) + 1
	}
	for len(*c) <= own {
		*c = append(*c, [momentKinds]int{})
	}
	for a := range momentKinds {
		if a.fits(v, o) {
			(*c)[0][a]++
			if own > 0 {
				(*c)[own][a]++
			}
		}
	}
}
