package realzk

import (
	"net"
	"sync"
	"sync/atomic"
)

// route is one direction between two members.
type route struct{ from, to int }

func (r route) reverse() route { return route{r.to, r.from} }

// link is one relayed connection.
type link struct {
	sockets  map[int]*net.TCPConn // by the member at the other end of each
	halfOpen bool                 // one socket was reset, and the other is not to hear of it
}

func (l *link) close() {
	for _, socket := range l.sockets {
		socket.Close()
	}
}

// network is the state of the links between members, which the relays obey.
type network struct {
	listeners []net.Listener
	relaying  sync.WaitGroup
	ackDelay  atomic.Int64 // see SlowDisks

	mu      sync.Mutex
	healed  sync.Cond
	silent  map[route]bool
	links   map[*link]bool
	reports map[int]chan struct{} // by follower; closed at its next report
	closed  bool
}

func newNetwork() *network {
	n := &network{
		silent:  make(map[route]bool),
		links:   make(map[*link]bool),
		reports: make(map[int]chan struct{}),
	}
	n.healed.L = &n.mu
	return n
}

func (n *network) silence(from, to int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.silent[route{from, to}] = true
}

func (n *network) reset(member, peer int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.links {
		socket := l.sockets[member]
		if socket == nil || l.sockets[peer] == nil {
			continue
		}
		l.halfOpen = true
		_ = socket.SetLinger(0) // It fails only if the socket is closed already.
		socket.Close()
	}
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.links {
		if l.halfOpen {
			l.close()
		}
	}
	clear(n.silent)
	n.ackDelay.Store(0)
	n.healed.Broadcast()
}

// close ends every link, and waits for the relays.
func (n *network) close() {
	for _, listener := range n.listeners {
		listener.Close()
	}
	n.mu.Lock()
	n.closed = true
	for l := range n.links {
		l.close()
	}
	n.mu.Unlock()
	n.heal()
	n.relaying.Wait()
}

// awaitOpen blocks while r is silent, and reports whether it was.
func (n *network) awaitOpen(r route) (waited bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.silent[r] {
		waited = true
		n.healed.Wait()
	}
	return waited
}

func (n *network) add(l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links[l] = true
	if n.closed {
		l.close()
	}
}

func (n *network) remove(l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.links, l)
	l.close()
}

// hangUp passes the end of a connection on to a member.
func (n *network) hangUp(l *link, member int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !l.halfOpen {
		l.sockets[member].Close()
	}
}

func (n *network) nextReport(follower int) <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.reports[follower] == nil {
		n.reports[follower] = make(chan struct{})
	}
	return n.reports[follower]
}

func (n *network) reported(follower int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if report := n.reports[follower]; report != nil {
		close(report)
		delete(n.reports, follower)
	}
}
