package network

import (
	"bytes"
	"fmt"
	"net/netip"
	"unicode"
	"unicode/utf8"

	"github.com/zksim/zksim/internal/protocol/form"
)

// segment is what one process has sent another within a step.
type segment struct {
	Envelope
	data  []byte
	last  bool
	reset bool // it answers data for an end that is closed
	step  uint64
}

// peerEnd is either end of a link between two processes, which carries plain bytes.
type peerEnd struct {
	Stream
	far              *peerEnd
	finished, closed bool // its sending; all of it
}

// Connect opens a link between two of a scheduler's hosts, and returns its ends.
func Connect(from, to *Host, fromAddress, toAddress netip.AddrPort) (dialled, accepted *Pipe) {
	link, client, server := new(Link), new(peerEnd), new(peerEnd)
	link.Open(from, client, to, server)
	client.Attach(link, client)
	server.Attach(link, server)
	client.far, client.other = server, &server.Stream
	server.far, server.other, server.sends = client, &client.Stream, Down
	return NewPipe(&client.Stream, fromAddress, toAddress), NewPipe(&server.Stream, toAddress, fromAddress)
}

// JoinsPeers reports whether l was made by [Connect].
func (l *Link) JoinsPeers() bool {
	_, ok := l.server.(*peerEnd)
	return ok
}

// CloseEnds closes h's ends of its links to other processes. What it has sent
// still arrives, unless that is to be lost.
func (h *Host) CloseEnds(loseSent bool) {
	for side := range h.links {
		for l := range h.links[side].all(Direction(side)) {
			end, ok := l.server.(*peerEnd)
			if !ok {
				continue
			}
			if Direction(side) == Up {
				end = end.far
			}
			if loseSent && !l.serverClosed && l.queues[side].len() > 0 {
				l.queues[side] = queue{}
				end.outgoing().reset = true
			}
			end.Close()
		}
	}
}

// outgoing is this step's segment, so that the size of a buffer does not decide the number of steps.
func (e *peerEnd) outgoing() *segment {
	step, queue := e.link.hosts[Up].Batch(), &e.link.queues[e.sends]
	if queue.len() > 0 {
		if s, ok := queue.all()[queue.len()-1].(*segment); ok && s.step == step {
			return s
		}
	}
	s := &segment{step: step}
	e.link.Send(e.sends, s)
	return s
}

func (e *peerEnd) Decode(p []byte) {
	s := e.outgoing()
	s.data, s.Size = append(s.data, p...), s.Size+len(p)
	e.link.queues[e.sends].bytes += len(p)
}

func (e *peerEnd) Encode(out []byte, m Message) []byte { return append(out, m.(*segment).data...) }

func (e *peerEnd) Drained() { e.far.changed.Broadcast() }

func (e *peerEnd) Ended() {}

func (e *peerEnd) finish() {
	if !e.finished && !e.broken {
		e.outgoing().last = true
	}
	e.finished, e.broken = true, true
}

func (e *peerEnd) HangUp() {
	e.finish()
	e.closed = true
	if e.far.closed || e.link.serverClosed && e.sends == Up {
		e.link.CloseServer()
		e.link.CloseClient()
	}
}

func (e *peerEnd) Receive(m Message) {
	s, ok := m.(*segment)
	switch {
	case !ok || s.reset:
		e.Closed()
	case e.closed && len(s.data) > 0:
		e.outgoing().reset = true
	case !e.closed:
		e.Stream.Receive(s)
		e.eof = e.eof || s.last
	}
	if e.closed && !ok {
		e.link.CloseClient()
	}
	e.far.changed.Broadcast()
}

func (e *peerEnd) Screen(Message) {}

func (e *peerEnd) Closed() {
	e.reset = e.reset || !e.eof
	e.eof, e.broken = true, true
	e.changed.Broadcast()
}

func (e *peerEnd) Gone() {}

// plainBytes is the protocol of links between processes.
type plainBytes struct{}

func (plainBytes) Compare(_, _ Message) int { return 0 }

func (plainBytes) Footprint(Message) Access { return FullAccess }

func (plainBytes) Traits(d Direction, m Message) Traits {
	hasData := len(m.(*segment).data) > 0
	return Traits{Shape: 1<<15 | uint32(d), IsWrite: hasData, IsCall: hasData}
}

func (plainBytes) Site(d Direction, m Message) Site {
	line, _, _ := bytes.Cut(m.(*segment).data, []byte("\n"))
	return Site{Form: form.HashOf(line).And(uint64(d)), Reads: form.All, Writes: form.All}
}

func (plainBytes) Describe(_ Direction, m Message) string {
	const longest = 60
	s := m.(*segment)
	line, _, _ := bytes.Cut(s.data, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	text := fmt.Sprintf("%.*q", longest, line)
	switch {
	case s.reset:
		return "connection reset"
	case len(s.data) == 0:
		return "connection closed"
	case len(line) == 0 || !utf8.Valid(line) || bytes.ContainsFunc(line, unicode.IsControl):
		text = fmt.Sprintf("%d bytes", len(s.data))
	}
	if s.last {
		text += ", and closes"
	}
	return text
}
