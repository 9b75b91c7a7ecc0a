package zktest

import (
	"bytes"
	"net"
	"time"
)

// relay is one connection to the cluster. Its fields are guarded by cl.mu.
type relay struct {
	cl             *cluster
	client, server net.Conn
	session        int64 // that it has or asks for
	severed        bool
}

func (cl *cluster) Dial(network, address string, timeout time.Duration) (net.Conn, error) {
	server, err := net.DialTimeout(network, address, timeout)
	if err != nil {
		return nil, err
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.closed {
		server.Close()
		return nil, net.ErrClosed
	}
	theirs, ours := net.Pipe()
	r := &relay{cl: cl, client: ours, server: server}
	cl.links[r] = struct{}{}
	r.carry(ours, server, func(frame []byte) { r.session = decode[connectRequest](frame).Session.ID })
	r.carry(server, ours, func(frame []byte) {
		if granted := decode[connectResponse](frame).Session; granted.ID == 0 {
			delete(cl.known, r.session)
		} else {
			r.session, cl.known[granted.ID] = granted.ID, granted
		}
	})
	return theirs, nil
}

// carry copies one direction, and shows its first frame to handshake. As on a
// network, a sender goes on unhindered while what it sent is held.
func (r *relay) carry(from, to net.Conn, handshake func(frame []byte)) {
	const maxHeld = 4096 // chunks
	cl, chunks := r.cl, make(chan []byte, maxHeld)
	cl.relays.Go(func() {
		defer close(chunks)
		frame, err := readFrame(from)
		if err == nil {
			cl.mu.Lock()
			handshake(frame)
			cl.mu.Unlock()
			chunks <- frame
		}
		for buf := make([]byte, 16<<10); err == nil; {
			var n int
			if n, err = from.Read(buf); n > 0 {
				chunks <- bytes.Clone(buf[:n])
			}
		}
		cl.mu.Lock()
		defer cl.mu.Unlock()
		if from == r.client && r.held() { // What is held is lost when the client gives up.
			r.sever()
		}
	})
	cl.relays.Go(func() {
		for chunk := range chunks {
			r.awaitFlow()
			_, _ = to.Write(chunk) // If this fails, so does the other direction's read.
		}
		r.awaitFlow()
		cl.mu.Lock()
		defer cl.mu.Unlock()
		r.sever()
	})
}

func (r *relay) held() bool { return r.cl.cut[r.session] || r.cl.expiring[r.session] }

func (r *relay) awaitFlow() {
	r.cl.mu.Lock()
	defer r.cl.mu.Unlock()
	for r.held() && !r.severed {
		r.cl.changed.Wait()
	}
}

func (r *relay) sever() {
	r.severed = true
	r.client.Close()
	r.server.Close()
	delete(r.cl.links, r)
	r.cl.changed.Broadcast()
}
