package network

import (
	"fmt"
	"slices"
)

const (
	// mss is the payload of a full TCP segment on Ethernet, with timestamps.
	mss = 1448
	// burst is how much a write may add to a send buffer that is not yet full.
	burst = 45 * mss
)

func (e *peerEnd) queue() *queue { return &e.link.queues[e.sends] }

func (e *peerEnd) step() uint64 { return e.link.hosts[Up].Batch() }

func (e *peerEnd) room() int {
	return e.sendBuffer + e.far.receiveBuffer - e.queue().bytes - e.lost - len(e.far.received)
}

func (e *peerEnd) isFull() bool { return e.room() <= 0 }

// sendsIntoVoid is true if nothing that e sends now can arrive. Behind lost bytes, only those are sent again.
func (e *peerEnd) sendsIntoVoid() bool {
	return e.lost > 0 || e.far.host().vanished || e.link.serverClosed
}

// tail is the last segment on its way, if more can be added to it.
func (e *peerEnd) tail() *segment {
	all := e.queue().all()
	if len(all) == 0 {
		return nil
	}
	if s, ok := all[len(all)-1].(*segment); ok && !s.last && !s.reset {
		return s
	}
	return nil
}

func (e *peerEnd) newSegment() *segment {
	s := &segment{step: e.step()}
	e.link.Send(e.sends, s)
	return s
}

// outgoing is this step's segment, so that the size of a buffer does not decide the number of steps.
func (e *peerEnd) outgoing() *segment {
	if s := e.tail(); s != nil && (s.step == e.step() || e.queue().len() >= maxOutstanding) {
		return s
	}
	return e.newSegment()
}

// recut asks the scheduler whether a write is to arrive in the way that how says.
func (e *peerEnd) recut(size int, how string) (draw uint64, ok bool) {
	p, isScheduled := e.host().policy.(*scheduled)
	if !isScheduled || p.Recut == nil || e.sendsIntoVoid() {
		return 0, false
	}
	if size == 1 {
		return p.Recut(e.host(), "its write of 1 byte arrives "+how)
	}
	return p.Recut(e.host(), fmt.Sprintf("its write of %d bytes arrives %s", size, how))
}

// planWrite settles which segment a write starts in. It returns the offset at which another begins, or zero.
func (e *peerEnd) planWrite(size int) (cut int) {
	switch tail := e.tail(); {
	case tail == nil || e.queue().len() >= maxOutstanding:
	case tail.step == e.step():
		if _, ok := e.recut(size, "apart from the one before"); ok {
			e.newSegment()
		}
	default:
		if _, ok := e.recut(size, "joined to the one before"); ok {
			tail.step = e.step()
		}
	}
	if size <= mss {
		return 0
	}
	draw, ok := e.recut(size, "in pieces")
	if !ok {
		return 0
	}
	places := uint64((size - 1) / mss)
	return mss * int(1+draw%places)
}

// send takes bytes from the process. If they are to arrive apart, they start a segment.
func (e *peerEnd) send(p []byte, apart bool) {
	defer e.timeouts.noteSent()
	if e.sendsIntoVoid() {
		e.lost += len(p)
		return
	}
	if apart {
		e.newSegment()
	}
	s := e.outgoing()
	s.data = append(s.data, p...)
	s.Size += len(p)
	e.queue().bytes += len(p)
	e.link.touch()
}

// finish sends a FIN.
func (e *peerEnd) finish() {
	if !e.canSend() {
		return
	}
	e.finSent = true
	if !e.sendsIntoVoid() {
		e.outgoing().last = true
		e.link.touch()
	}
	e.timeouts.noteSent()
}

// sendReset tells the far end that e, which is forgotten, is no more.
func (e *peerEnd) sendReset() {
	if e.far.host().vanished {
		return
	}
	e.state = aborted
	if e.far.state == established {
		e.link.Send(e.sends, &segment{reset: true})
	}
	e.far.timeouts.review()
}

// truncateQueue loses all but the first bytes that e has on their way.
func (e *peerEnd) truncateQueue(room int) {
	if e.queue().bytes <= room {
		return
	}
	sent := slices.Clone(e.queue().all())
	e.dropQueue()
	for _, m := range sent {
		if s, ok := m.(*segment); ok && room > 0 {
			s.Size = min(s.Size, room)
			s.data, s.last = s.data[:s.Size], false
			room -= s.Size
			e.queue().push(s)
		}
	}
}

// dropQueue loses all that e has on its way.
func (e *peerEnd) dropQueue() {
	*e.queue() = queue{}
	e.link.touch()
}
