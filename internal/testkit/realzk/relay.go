package realzk

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"
)

// peerPorts are where a member is reached by the others.
type peerPorts struct{ quorum, election int }

// relay carries the connections that one member makes to one port of another.
type relay struct {
	network *network
	route   route
	target  string
	// callback is set on election links: the relay for the opposite direction.
	callback string
}

// startRelays returns each member's view of the ensemble: its own ports, and
// those of a relay for every other member.
func (n *network) startRelays(direct []peerPorts) ([][]peerPorts, error) {
	type listeners struct{ quorum, election *net.TCPListener }
	byRoute := make(map[route]listeners)
	views := make([][]peerPorts, len(direct))
	for from := range direct {
		views[from] = make([]peerPorts, len(direct))
		for to := range direct {
			if to == from {
				views[from][to] = direct[to]
				continue
			}
			quorum, err := n.listen()
			if err != nil {
				return nil, err
			}
			election, err := n.listen()
			if err != nil {
				return nil, err
			}
			byRoute[route{from, to}] = listeners{quorum, election}
			views[from][to] = peerPorts{portOf(quorum), portOf(election)}
		}
	}
	for r, l := range byRoute {
		quorum := relay{network: n, route: r, target: loopback(direct[r.to].quorum)}
		election := relay{network: n, route: r, target: loopback(direct[r.to].election)}
		election.callback = loopback(views[r.to][r.from].election)
		n.relaying.Go(func() { quorum.serve(l.quorum) })
		n.relaying.Go(func() { election.serve(l.election) })
	}
	return views, nil
}

func (n *network) listen() (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	n.listeners = append(n.listeners, listener)
	return listener, nil
}

func portOf(listener *net.TCPListener) int { return listener.Addr().(*net.TCPAddr).Port }

func (r relay) isElection() bool { return r.callback != "" }

func (r relay) serve(listener *net.TCPListener) {
	for {
		caller, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		r.network.relaying.Go(func() { r.carry(caller) })
	}
}

func (r relay) carry(caller *net.TCPConn) {
	defer caller.Close()
	if r.network.awaitOpen(r.route) || r.network.awaitOpen(r.route.reverse()) {
		return // Across a real cut this connection would never have been made.
	}
	callee, err := r.dial()
	if err != nil {
		return
	}
	l := &link{sockets: map[int]*net.TCPConn{r.route.from: caller, r.route.to: callee}}
	r.network.add(l)
	defer r.network.remove(l)

	var back sync.WaitGroup
	back.Go(func() { r.forward(l, r.route.reverse(), callee) })
	var source io.Reader
	if r.isElection() {
		source = withCallback(caller, r.callback)
	} else {
		packets := r.network.withSlowAcks(caller)
		defer packets.Close()
		source = packets
	}
	r.forward(l, r.route, source)
	back.Wait()
}

// dial tries a quorum port again, as the follower would had it been refused
// itself: a new leader opens that port a little after its election.
func (r relay) dial() (*net.TCPConn, error) {
	const patience = 2 * time.Second
	deadline := time.Now().Add(patience)
	for {
		conn, err := net.Dial("tcp", r.target)
		if err == nil {
			return conn.(*net.TCPConn), nil
		}
		if r.isElection() || time.Now().After(deadline) {
			return nil, err
		}
		time.Sleep(pollInterval)
	}
}

// forward copies one direction of a link until its source ends.
func (r relay) forward(l *link, direction route, source io.Reader) {
	toLeader := !r.isElection() && direction == r.route
	buffer := make([]byte, 32<<10)
	for {
		n, err := source.Read(buffer)
		r.network.awaitOpen(direction)
		if err != nil {
			r.network.hangUp(l, direction.to)
			return
		}
		_, _ = l.sockets[direction.to].Write(buffer[:n]) // The other direction sees the failure.
		if toLeader && bytes.HasPrefix(buffer[:n], pingHeader) {
			r.network.reported(direction.from)
		}
	}
}

// withCallback replaces the address in the first message of an election link.
// A member with a higher id hangs up and calls that address, bypassing the relays.
func withCallback(caller io.Reader, callback string) io.Reader {
	var header struct {
		Version, Member int64
		AddressLength   int32
	}
	if err := binary.Read(caller, binary.BigEndian, &header); err != nil {
		return caller // Its next Read fails too.
	}
	if _, err := io.CopyN(io.Discard, caller, int64(header.AddressLength)); err != nil {
		return caller
	}
	header.AddressLength = int32(len(callback))
	message, _ := binary.Append(nil, binary.BigEndian, header) // Its size is fixed, so it cannot fail.
	message = append(message, callback...)
	return io.MultiReader(bytes.NewReader(message), caller)
}
