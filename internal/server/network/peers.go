package network

import (
	"io"
	"net/netip"
	"sync"
	"syscall"
)

// The sizes of a socket's buffers, until its process sets them.
const (
	defaultSendBuffer    = 2 << 20
	defaultReceiveBuffer = 128 << 10
)

// peerEnd is either end of a link between two processes: what Linux keeps for a TCP socket.
type peerEnd struct {
	link    *Link
	sends   Direction
	far     *peerEnd
	changed sync.Cond

	// received is what the process has yet to read. What exceeds receiveBuffer
	// stands for bytes that are still in the far end's send buffer.
	received                  []byte
	lost                      int // bytes that were sent to a host which vanished, and still take up the send buffer
	sendBuffer, receiveBuffer int

	finSent, finReceived bool
	readShut             bool
	state                tcpState
	pending              error // why the connection ended; only one call is told

	orphaned     bool   // its process has closed it, or is gone
	abortOnClose bool   // SO_LINGER is zero
	wakeListener func() // nil once it has been accepted
	timeouts     timeouts
}

type tcpState uint8

const (
	established tcpState = iota // or half closed
	aborted                     // a reset has been sent or received
	forgotten                   // it has ended, and the far end has not been told
)

// Connect opens a link between two hosts, and returns its ends. Until the second
// is accepted, wakeListener is called whenever [Socket.Accept] may have a new answer.
func Connect(from, to *Host, fromAddress, toAddress netip.AddrPort, wakeListener func()) (dialled, accepted *Socket) {
	link := new(Link)
	client, server := &peerEnd{link: link, sends: Up}, &peerEnd{link: link, sends: Down, wakeListener: wakeListener}
	client.far, server.far = server, client
	link.Open(from, client, to, server)
	for _, e := range []*peerEnd{client, server} {
		e.sendBuffer, e.receiveBuffer = defaultSendBuffer, defaultReceiveBuffer
		e.timeouts.init(e)
	}
	server.wake()
	return newSocket(client, fromAddress, toAddress), newSocket(server, toAddress, fromAddress)
}

// JoinsPeers reports whether l was made by [Connect].
func (l *Link) JoinsPeers() bool {
	_, ok := l.server.(*peerEnd)
	return ok
}

func (e *peerEnd) host() *Host { return e.link.hosts[e.sends] }

// wake leaves a paused process asleep, though its kernel goes on. The end of the pause changes the link.
func (e *peerEnd) wake() {
	if e.host().timers.Paused() {
		return
	}
	e.changed.Broadcast()
	if e.wakeListener != nil {
		e.wakeListener()
	}
}

func (e *peerEnd) isReadable() bool {
	return len(e.received) > 0 || e.finReceived || e.readShut || e.state != established
}

// read gives what has arrived even after a reset, as Linux does.
func (e *peerEnd) read(b []byte) (int, error) {
	if len(e.received) == 0 {
		if e.finReceived || e.pending == nil {
			return 0, io.EOF
		}
		return 0, Failure("read", e.takePending())
	}
	wasFull := e.far.isFull()
	n := copy(b, e.received)
	if n == len(e.received) {
		e.received = Reusable(e.received)
	} else {
		e.received = e.received[n:]
	}
	if wasFull {
		e.far.wake()
	}
	return n, nil
}

func (e *peerEnd) takePending() error {
	err := e.pending
	e.pending = nil
	return err
}

func (e *peerEnd) canSend() bool { return e.state == established && !e.finSent }

// isConnected is false once the connection has ended, in order or not.
func (e *peerEnd) isConnected() bool {
	return e.state == established && (!e.finReceived || !e.far.finReceived)
}

// close is the end of the process's use of e. The link goes once both ends are closed.
func (e *peerEnd) close() {
	if e.orphaned {
		return
	}
	if e.abortOnClose || e.wakeListener != nil || len(e.received) > 0 {
		e.abort(nil)
	} else {
		e.finish()
	}
	e.orphaned, e.readShut, e.received, e.pending = true, true, nil, nil
	e.changed.Broadcast()
	e.timeouts.review()
	if e.far.orphaned {
		e.end(aborted, nil)
		e.far.end(aborted, nil)
		e.link.CloseServer()
		e.link.CloseClient()
	}
}

// abort resets the connection. What the far end had no room for is never sent.
func (e *peerEnd) abort(err error) {
	if !e.isConnected() {
		return
	}
	far := e.far
	if len(far.received) > far.receiveBuffer {
		far.received, far.finReceived = far.received[:far.receiveBuffer], false
	}
	e.truncateQueue(far.receiveBuffer - len(far.received))
	e.end(forgotten, err)
	e.sendReset()
}

// end takes the connection out of the kernel. The next call of the process gets err.
func (e *peerEnd) end(state tcpState, err error) {
	if e.state != established {
		return
	}
	e.state = state
	if !e.orphaned {
		e.pending = err
	}
	e.timeouts.review()
	e.far.timeouts.review()
	e.wake()
}

func (e *peerEnd) receiveReset() {
	if e.state != established {
		return
	}
	e.dropQueue()
	if e.finReceived {
		e.end(aborted, syscall.EPIPE)
	} else {
		e.end(aborted, syscall.ECONNRESET)
	}
}

// Receive is for [ClientEnd] and [ServerEnd]. An EOF means that the link was severed.
func (e *peerEnd) Receive(m Message) {
	s, ok := m.(*segment)
	switch {
	case !ok || s.reset:
		e.receiveReset()
	case e.state == aborted:
	case e.state == forgotten:
		e.sendReset()
	case len(s.data) > 0 && e.readShut && e.finSent:
		e.abort(syscall.ECONNRESET)
	default:
		e.received = append(e.received, s.data...)
		e.finReceived = e.finReceived || s.last
		e.timeouts.noteReceived()
		e.wake()
	}
}

// LinkChanged is for [ClientEnd]. It serves both ends, since a link tells only its client.
func (e *peerEnd) LinkChanged() {
	for _, end := range []*peerEnd{e, e.far} {
		end.timeouts.review()
		end.wake()
	}
}

// Congested is for [ClientEnd].
func (e *peerEnd) Congested() bool { return false }

// Screen is for [ServerEnd].
func (e *peerEnd) Screen(Message) {}

// Closed is for [ServerEnd].
func (e *peerEnd) Closed() { e.receiveReset() }

// Gone is for [ServerEnd].
func (e *peerEnd) Gone() {}
