package agent

import (
	zksim "internal/synctest"
	"internal/zksim/record"
)

// timerSite is goruntime.TimerSite.
type timerSite = struct {
	Fired bool
	Left  int64
}

var (
	sites       []*timerSite // by their numbers
	siteNumbers = map[uint64]int{}
	unfired     []int
)

// TimerSet is for the runtime's zksimProcess.
func (hooks) TimerSet(span int64) *timerSite {
	returns := zksim.Returns(ownReturns[:24])
	number, isKnown := siteNumbers[hashOf(returns)]
	if !isKnown {
		number = len(sites)
		sites, siteNumbers[hashOf(returns)], unfired = append(sites, new(timerSite)), number, append(unfired, number)
		sendStack(returns)
		send(record.Header{Op: record.SetsTimer, Handle: int32(number), Value: span}, nil)
	}
	return sites[number]
}

func reportFiredTimers() {
	rest := unfired[:0]
	for _, number := range unfired {
		if sites[number].Fired {
			send(record.Header{Op: record.TimerFired, Handle: int32(number)}, nil)
		} else {
			rest = append(rest, number)
		}
	}
	unfired = rest
}

func reportLongTimers(question record.Header) {
	last, _ := zksim.LastTimer(question.Value)
	for number, site := range sites {
		if site.Left > 0 {
			send(record.Header{Op: record.TimerLeft, Handle: int32(number), Value: now + site.Left}, nil)
		}
		site.Left = 0
	}
	send(record.Header{Op: record.LongTimers, Value: now + last}, nil)
}
