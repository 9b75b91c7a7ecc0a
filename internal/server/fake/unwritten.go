package fake

import (
	"slices"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/network"
)

// go-zookeeper queues a call, and another goroutine writes it. One that is still queued when its
// connection ends does not fail. It goes out on the next, perhaps under a new session, even if its caller has given up.

// noteUnwritten follows each change of the link. A pause may have come before the write of any call that has yet to arrive.
func (f *connection) noteUnwritten() {
	switch {
	case f.home.Host.IsPaused():
		arrived := len(slices.Collect(f.link.HeldRequests())) // A server may yet commit those that it holds.
		for _, queued := range f.link.Queued(network.Up)[arrived:] {
			if m, ok := queued.(*call); ok {
				m.mayBeUnwritten, f.hasUnwritten = true, true
			}
		}
	case f.hasUnwritten && !f.link.ServerClosed():
		for m := f.pending.first; m != nil; m = m.after {
			m.mayBeUnwritten = false
		}
		f.hasUnwritten = false
	}
}

// requeueUnwritten precedes the failing of the pending calls. The time decides who has won the race.
func (f *connection) requeueUnwritten() {
	wereWritten := !f.hasUnwritten || form.Mix(uint64(f.loop.Now()))%2 == 0
	f.hasUnwritten = false
	for m := f.pending.first; m != nil && !wereWritten; {
		next := m.after
		if m.mayBeUnwritten {
			m.mayBeUnwritten, m.Batch = false, 0
			f.pending.remove(m)
			f.unsent.add(m)
		}
		m = next
	}
}

// keepIfUnwritten precedes the end of a call whose caller gives up. It leaves a copy in its place.
func (f *connection) keepIfUnwritten(m *call) {
	if m.list != &f.unsent && (!m.mayBeUnwritten || !f.link.ServerClosed()) {
		return
	}
	orphan := newCall()
	orphan.Req, orphan.Size, orphan.Caller, orphan.stamp, orphan.mayBeUnwritten = m.Req, m.Size, m.Caller, m.stamp, m.mayBeUnwritten
	m.list.addAfter(m, orphan)
}
