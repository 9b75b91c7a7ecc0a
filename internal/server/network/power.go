package network

import "iter"

// peerEnds yields h's ends of its links to processes.
func (h *Host) peerEnds() iter.Seq[*peerEnd] {
	return func(yield func(*peerEnd) bool) {
		for side := range h.links {
			for l := range h.links[side].all(Direction(side)) {
				end, ok := l.server.(*peerEnd)
				if !ok {
					continue
				}
				if Direction(side) == Up {
					end = end.far
				}
				if !yield(end) {
					return
				}
			}
		}
	}
}

// CloseEnds closes h's ends of its links to other processes. What it has sent
// still arrives, unless that is to be lost.
func (h *Host) CloseEnds(loseSent bool) {
	for e := range h.peerEnds() {
		if loseSent && !e.link.serverClosed && e.queue().len() > 0 {
			e.dropQueue()
			e.end(forgotten, nil)
			e.sendReset()
		}
		e.close()
		e.link.changed()
	}
}

// Vanish is CloseEnds for a machine that loses power. Other processes are told nothing,
// what is on its way in either direction is lost, and until Return nothing gets an answer.
func (h *Host) Vanish() {
	h.vanished = true
	for e := range h.peerEnds() {
		far := e.far
		far.lost += far.queue().bytes + max(len(e.received)-e.receiveBuffer, 0)
		e.end(forgotten, nil) // The far end sees here what it has yet to have acknowledged.
		e.state = forgotten   // Even if it had sent a reset: that is lost too.
		e.dropQueue()
		far.dropQueue()
		e.close()
		e.link.changed()
	}
}

// Return follows Vanish. The next packet to reach h on an old connection is answered with a reset.
func (h *Host) Return() {
	h.vanished = false
	h.ReviewLinks()
}

// AnswersDialFrom reports whether h's kernel would answer now. It does so even for a slow or paused process.
func (h *Host) AnswersDialFrom(caller *Host) bool {
	return !h.vanished && stallBetween(caller, h, Up) != Silent && stallBetween(caller, h, Down) != Silent
}
