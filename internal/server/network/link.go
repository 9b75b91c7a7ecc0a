package network

// ClientEnd is the end of a link that dialled.
type ClientEnd interface {
	Receive(Message)
	// Congested is true while the server should take no more.
	Congested() bool
	// LinkChanged follows any change in what the link lets through.
	LinkChanged()
}

// ServerEnd is the end of a link that accepted.
type ServerEnd interface {
	// Screen sees a message before Receive does, and may Hold the link to keep it waiting.
	Screen(Message)
	Receive(Message)
	// Closed precedes the closing of this end, whoever asked for that.
	Closed()
	// Gone follows the closing of both ends.
	Gone()
}

// Link is one connection: two ordered queues that can be held, broken or left
// alone. Scripted faults and the simulator steer the same links.
type Link struct {
	hosts      [2]*Host // by the direction in which they send: the client's, then the server's
	neighbours [2]neighbours
	client     ClientEnd
	server     ServerEnd
	serial     uint64

	queues [2]queue
	cut    Ways // in which nothing passes
	held   bool // nothing passes up
	queued bool // it is among the loop's tasks

	serverClosed, clientClosed bool
}

// Open connects l, which must be zero.
func (l *Link) Open(from *Host, client ClientEnd, to *Host, server ServerEnd) {
	l.client, l.server, l.hosts[Down] = client, server, to
	to.links[Down].add(l, Down)
	l.dialFrom(from)
}

func (l *Link) dialFrom(h *Host) {
	l.hosts[Up], l.serial = h, h.nextSerial()
	h.dials++
	h.links[Up].add(l, Up)
	h.outdateMoves()
}

// MoveClient puts the client's end on another host.
func (l *Link) MoveClient(to *Host) {
	l.hosts[Up].links[Up].remove(l, Up)
	l.hosts[Up].outdateMoves()
	l.dialFrom(to)
}

// ClientHost is the host that dialled.
func (l *Link) ClientHost() *Host { return l.hosts[Up] }

// ServerHost is the host that accepted.
func (l *Link) ServerHost() *Host { return l.hosts[Down] }

// Client is the end that dialled.
func (l *Link) Client() ClientEnd { return l.client }

// Server is the end that accepted.
func (l *Link) Server() ServerEnd { return l.server }

// Serial orders links by their client's host, and then by age.
func (l *Link) Serial() uint64 { return l.serial }

// ServerClosed reports whether the server has hung up.
func (l *Link) ServerClosed() bool { return l.serverClosed }

// Queued is the messages on their way in one direction, oldest first. It must not be changed.
func (l *Link) Queued(d Direction) []Message { return l.queues[d].all() }

func (l *Link) isGone() bool { return l.serverClosed && l.clientClosed }

// Stall is the state of one direction.
func (l *Link) Stall(d Direction) Stall {
	stall := stallBetween(l.hosts[Up], l.hosts[Down], d)
	if stall == Flowing && (l.cut.Has(d) || l.held && d == Up) {
		return Silent
	}
	return stall
}

// Carries reports whether messages get as far as the other end's host, even if they are held there.
func (l *Link) Carries(d Direction) bool {
	return stallBetween(l.hosts[Up], l.hosts[Down], d) == Flowing && !l.cut.Has(d)
}

func (l *Link) canDeliver(d Direction) bool { return l.queues[d].len() > 0 && l.Stall(d) == Flowing }

// Cut silences some directions, and lets the others flow.
func (l *Link) Cut(cut Ways) {
	l.cut = cut
	l.changed()
}

// CutQuietly is Cut for a link whose client is in the middle of using it.
func (l *Link) CutQuietly(cut Ways) {
	l.cut = cut
	l.hosts[Up].outdateMoves()
}

// Hold keeps all that the client has sent waiting, or ends that.
func (l *Link) Hold(held bool) {
	l.held = held
	l.changed()
}

// Send hands over a message. It is dropped if the other end is closed.
func (l *Link) Send(d Direction, m Message) {
	if d == Up && l.serverClosed || d == Down && l.clientClosed {
		return
	}
	l.queues[d].push(m)
	if (d == Down || l.hosts[Down].Index() >= 0) && !m.envelope().Background {
		l.hosts[Up].policy.sentToProcess()
	}
	l.touch()
}

// touch has the next settling look at l.
func (l *Link) touch() {
	l.hosts[Up].outdateMoves()
	if !l.queued {
		l.queued = true
		l.hosts[Up].loop.Queue((*flowing)(l))
	}
}

func (l *Link) changed() {
	l.touch()
	l.client.LinkChanged()
}

// flowing is a link as a task of the loop.
type flowing Link

func (f *flowing) Run() {
	l := (*Link)(f)
	l.hosts[Up].policy.flow(l)
	l.queued = false
}

// deliver has the far end take the message at index i.
func (l *Link) deliver(d Direction, i int) {
	l.hosts[Up].outdateMoves()
	if d == Down {
		l.client.Receive(l.queues[Down].take(i))
		return
	}
	l.server.Screen(l.queues[Up].all()[i])
	if l.held {
		return
	}
	m := l.queues[Up].take(i)
	if envelope := m.envelope(); envelope.BlocksSender {
		envelope.BlocksSender = false
		l.client.LinkChanged()
	}
	l.server.Receive(m)
}

// CloseServer hangs up. What the server has sent still arrives.
func (l *Link) CloseServer() {
	if l.serverClosed {
		return
	}
	l.server.Closed()
	l.serverClosed, l.held = true, false
	l.queues[Up] = queue{}
	l.hosts[Up].outdateMoves()
	l.Send(Down, EOF)
	l.client.LinkChanged()
	l.forgetIfGone()
}

// CloseClient lets what the client has sent arrive first, unless it is held up.
func (l *Link) CloseClient() {
	if l.clientClosed {
		return
	}
	l.clientClosed, l.queues[Down] = true, queue{}
	l.hosts[Up].outdateMoves()
	switch {
	case l.serverClosed:
		l.forgetIfGone()
	case l.canDeliver(Up):
		l.Send(Up, EOF)
	default:
		l.CloseServer()
	}
}

// Sever breaks the link, and loses what is in flight either way.
func (l *Link) Sever() {
	l.queues[Down] = queue{}
	if l.serverClosed {
		l.Send(Down, EOF)
	}
	l.CloseServer()
}

// Abort is Sever, with the client told at once whatever holds the link.
func (l *Link) Abort() {
	l.Sever()
	if !l.clientClosed {
		l.deliver(Down, 0)
	}
}

func (l *Link) forgetIfGone() {
	if !l.isGone() {
		return
	}
	for side, h := range l.hosts {
		h.links[side].remove(l, Direction(side))
	}
	l.server.Gone()
}
