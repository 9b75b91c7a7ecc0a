// Package twohosts is one connection between two simulated hosts, for tests that
// deliver its segments and let its time pass by hand.
package twohosts

import (
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
)

// Rig has a connection that Near has dialled and Far has accepted.
type Rig struct {
	Scheduler *network.Scheduler
	Near, Far network.Host
	Dialled   *network.Socket
	Accepted  *network.Socket
	Reported  []string // what the timers that fired had to say

	loop   *loop.Loop
	timers *loop.Manual
}

// Run calls test in a bubble. Both ends have Go's default keep-alive.
func Run(t *testing.T, test func(*testing.T, *Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &Rig{loop: loop.New(time.Now(), func() {})}
		r.timers = loop.Drive(r.loop, func() {})
		r.Scheduler = network.NewScheduler(r.loop, nil, func() {})
		r.Do(func() {
			r.Scheduler.AddHost(&r.Near)
			r.Scheduler.AddHost(&r.Far)
			r.Dialled, r.Accepted = network.Connect(&r.Near, &r.Far, netip.AddrPort{}, netip.AddrPort{}, func() {})
			r.Accepted.Accept()
		})
		for _, s := range []*network.Socket{r.Dialled, r.Accepted} {
			s.SetKeepAlive(true)
			s.SetKeepAliveIdle(0)
			s.SetKeepAliveInterval(0)
			s.SetKeepAliveCount(0)
		}
		test(t, r)
	})
}

// Do makes a change under the loop's lock.
func (r *Rig) Do(change func()) {
	r.loop.Lock()
	defer r.loop.Unlock()
	change()
}

// RecutIf has each write recut for which the scheduler's text contains how.
func (r *Rig) RecutIf(how string, draw uint64) {
	r.Scheduler.Recut = func(_ *network.Host, what string) (uint64, bool) { return draw, strings.Contains(what, how) }
}

// EndStep makes what is written next belong to another step.
func (r *Rig) EndStep() { r.Scheduler.Relist(func(*network.Host) {}) }

// Deliver delivers one segment, if there is any that can be.
func (r *Rig) Deliver() bool {
	r.EndStep()
	moves := r.Near.Moves()
	if len(moves) > 0 {
		r.Scheduler.Take(moves[0])
	}
	return len(moves) > 0
}

// DeliverAll delivers until nothing more can be.
func (r *Rig) DeliverAll() {
	for r.Deliver() {
	}
}

// HasTimer reports whether any timer is set.
func (r *Rig) HasTimer() bool { return r.timers.Next() != loop.Never }

// AwaitReadable delivers and lets time pass until a Read of s would return. It gives how long
// that took, or loop.Never if nothing is left to happen.
func (r *Rig) AwaitReadable(s *network.Socket) time.Duration {
	start := time.Now()
	for {
		if isReadable, _ := s.Poll(false); isReadable {
			return time.Since(start)
		}
		if r.Deliver() {
			continue
		}
		if !r.HasTimer() {
			return loop.Never
		}
		r.fireNext()
	}
}

// Pass lets time pass, and delivers nothing.
func (r *Rig) Pass(d time.Duration) {
	end := time.Since(r.loop.Start()) + d
	for r.timers.Next() <= end {
		r.fireNext()
	}
	time.Sleep(end - time.Since(r.loop.Start()))
	r.Do(func() {}) // A delivery does not read the clock.
}

func (r *Rig) fireNext() {
	time.Sleep(r.timers.Next() - time.Since(r.loop.Start()))
	r.Do(func() {
		timer := r.loop.Due()
		if text := timer.Owner.DescribeTimer(timer); text != "" {
			r.Reported = append(r.Reported, text)
		}
		r.loop.FireDue()
	})
}
