package shrink

import (
	"maps"
	"slices"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/sched"
)

// traffic is what some processes have done on the server, in any of some runs.
type traffic map[network.Site]bool

// hasSay reports whether a group, from one of its wakes on, could bear on a failure even by doing
// nothing. It could if it reads what others write, overwrites what they use, or acts otherwise than
// in the plain run. That leaves those who keep to nodes of their own, or only add to a queue.
func hasSay(group []int32, wakes int, plain, found, best script) bool {
	usual, own, others := make(traffic), make(traffic), make(traffic)
	usual.add(plain, group, 0, others)
	own.add(best, group, wakes, others)
	if wakes == 0 {
		own.add(found, group, 0, others)
	}
	for site := range own {
		if site.Call != 0 && !usual[site] {
			return true
		}
	}
	if wakes == 0 {
		maps.Copy(own, usual)
	}
	for site := range own {
		for other := range others {
			if site.Reads.Meets(other.Writes) || site.Overwrites.Meets(other.Reads|other.Overwrites) {
				return true
			}
		}
	}
	return false
}

// add takes the group's messages after so many wakes, and gives the other processes' to others. What
// comes of a fault on the group itself shows nothing of it, so its traffic ends there.
func (t traffic) add(run script, group []int32, wakes int, others traffic) {
	woken, struck := 0, make(map[int32]bool)
	for _, c := range run {
		switch {
		case !slices.Contains(group, c.Actor()):
			others[c.Site] = true
		case isFault(c):
			struck[c.Who] = wakes == 0
		case c.Kind == sched.StepResume:
			woken++
		case woken > wakes && !struck[c.Who]:
			t[c.Site] = true
		}
	}
}
