package zkmem

import (
	"container/heap"
	"time"

	"github.com/zksim/zksim/internal/core"
)

// alarm is a timer that rings under the server's lock. All of a server's run
// off one Go timer, or off a scheduler, so that their order is never left to chance.
type alarm struct {
	ring  func()
	host  *Host  // while it is paused the alarm waits
	order uint64 // among alarms of the same instant
	at    time.Duration
	slot  int // its index in the heap plus one; zero while not set
}

type alarms struct {
	heap    alarmHeap
	timer   *time.Timer
	timerAt time.Duration // zero while the timer is stopped
}

// set moves a to the given time. Never clears it.
func (as *alarms) set(a *alarm, at time.Duration) {
	switch {
	case a.slot == 0:
		if a.at = at; at != core.Never {
			heap.Push(&as.heap, a)
		}
	case at == core.Never:
		a.at = at
		heap.Remove(&as.heap, a.slot-1)
	case at != a.at:
		a.at = at
		heap.Fix(&as.heap, a.slot-1)
	}
}

func (as *alarms) clear(a *alarm) { as.set(a, core.Never) }

func (as *alarms) next() time.Duration {
	if len(as.heap) == 0 {
		return core.Never
	}
	return as.heap[0].at
}

// ringNext rings the first alarm, if it is due.
func (as *alarms) ringNext(now time.Duration) bool {
	if as.next() > now {
		return false
	}
	a := as.heap[0]
	heap.Pop(&as.heap)
	if a.host != nil && a.host.paused {
		a.host.overdue = append(a.host.overdue, a)
	} else {
		a.ring()
	}
	return true
}

// keepTimer has Go's timer fire no later than the next alarm. Firing early is
// harmless, and saves a reset each time a deadline moves on.
func (s *Server) keepTimer() {
	as := &s.alarms
	switch next := as.next(); {
	case next == core.Never || s.closed:
		if as.timerAt != 0 {
			as.timer.Stop()
			as.timerAt = 0
		}
	case as.timerAt <= s.now || next < as.timerAt:
		as.timerAt = next
		if as.timer != nil {
			as.timer.Reset(next - s.now)
			return
		}
		as.timer = time.AfterFunc(next-s.now, func() {
			s.lock()
			defer s.unlock()
		})
	}
}

type alarmHeap []*alarm

func (h alarmHeap) Len() int { return len(h) }

func (h alarmHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i+1, j+1
}

func (h *alarmHeap) Push(x any) {
	a := x.(*alarm)
	*h = append(*h, a)
	a.slot = len(*h)
}

func (h *alarmHeap) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], a.slot = nil, 0
	*h = (*h)[:last]
	return a
}
