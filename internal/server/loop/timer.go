package loop

import (
	"container/heap"
	"time"
)

// Timer fires under the loop's lock. All of a loop's timers run off one of
// Go's, or off a scheduler, so that their order is never left to chance.
type Timer struct {
	Fire  func()
	Order uint64 // among timers of the same instant
	Group *Group // nil for none
	// IgnoresPause is set for a timer that stands for the passing of time
	// itself, and not for something that a paused process would do.
	IgnoresPause bool
	Owner        Describer // needed in a scheduler's Group

	at   time.Duration
	slot int // its index in the heap plus one; zero while not set
}

// Describer says for a trace what a timer is about to do. It says nothing of one that is no step.
type Describer interface{ DescribeTimer(*Timer) string }

// At is when t is to fire, or Never.
func (t *Timer) At() time.Duration {
	if t.slot == 0 {
		return Never
	}
	return t.at
}

// Deferred reports whether t would wait for the end of a pause.
func (t *Timer) Deferred() bool { return t.Group != nil && t.Group.paused && !t.IgnoresPause }

// Group is the timers of one host, which can be paused together.
type Group struct {
	Host    int // its index; negative for one that no scheduler steers
	paused  bool
	overdue []*Timer
}

// Paused reports whether g's timers are held back.
func (g *Group) Paused() bool { return g.paused }

// SetPaused holds g's timers back, or sets those again that came due meanwhile.
func (l *Loop) SetPaused(g *Group, paused bool) {
	g.paused = paused
	if paused {
		return
	}
	for _, t := range g.overdue {
		l.Set(t, t.at)
	}
	g.overdue = nil
}

// Set moves t to the given time. Never clears it.
func (l *Loop) Set(t *Timer, at time.Duration) {
	if t.slot != 0 && at == t.at {
		return
	}
	t.at = at
	switch {
	case t.slot == 0 && at != Never:
		heap.Push(&l.timers, t)
	case t.slot == 0:
	case at == Never:
		heap.Remove(&l.timers, t.slot-1)
	default:
		heap.Fix(&l.timers, t.slot-1)
	}
}

// Clear keeps t from firing.
func (l *Loop) Clear(t *Timer) { l.Set(t, Never) }

func (l *Loop) next() time.Duration {
	if len(l.timers) == 0 {
		return Never
	}
	return l.timers[0].at
}

// Due is the timer that FireDue would take, or nil.
func (l *Loop) Due() *Timer {
	if l.next() > l.now {
		return nil
	}
	return l.timers[0]
}

// FireDue fires or defers the first timer. It must be due.
func (l *Loop) FireDue() {
	t := heap.Pop(&l.timers).(*Timer)
	if t.Deferred() {
		t.Group.overdue = append(t.Group.overdue, t)
	} else {
		t.Fire()
	}
}

type timerHeap []*Timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].Order < h[j].Order
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	*h = append(*h, t)
	t.slot = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.slot = nil, 0
	*h = (*h)[:last]
	return t
}
