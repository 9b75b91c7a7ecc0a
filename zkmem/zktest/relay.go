package zktest

import (
	"bytes"
	"context"
	"net"
	"time"

	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/wire"
)

// relay is one connection to the cluster. Its fields are guarded by cl.mu.
type relay struct {
	cl             *cluster
	client, server net.Conn
	session        int64 // that it has or asks for
	severed        bool
}

// dialDirect makes a connection that no fault reaches.
func (cl *cluster) dialDirect(_, address string, timeout time.Duration) (net.Conn, error) {
	return cl.dialer.Connect(context.Background(), address, timeout)
}

func (cl *cluster) Dial(network, address string, timeout time.Duration) (net.Conn, error) {
	server, err := cl.dialDirect(network, address, timeout)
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
	r.carry(ours, server, r.asked)
	r.carry(server, ours, r.greeted)
	return theirs, nil
}

func (r *relay) asked(frame []byte) {
	var req proto.Request
	wire.DecodeHandshake(frame, &req)
	r.session = req.Hello.SessionID
}

func (r *relay) greeted(frame []byte) {
	granted, err := wire.DecodeGreeting(frame)
	if err != nil || granted.SessionID == 0 {
		delete(r.cl.known, r.session)
		return
	}
	r.session, r.cl.known[granted.SessionID] = granted.SessionID, granted
}

// carry copies one direction, and shows its first frame to handshake. As on a
// network, a sender goes on unhindered while what it sent is held.
func (r *relay) carry(from, to net.Conn, handshake func(frame []byte)) {
	const maxHeld = 4096 // chunks
	cl, chunks := r.cl, make(chan []byte, maxHeld)
	cl.relays.Go(func() {
		defer close(chunks)
		frame, err := wire.ReadFrame(from, nil, wire.MaxHandshake)
		if err == nil {
			cl.mu.Lock()
			handshake(frame[wire.LengthSize:])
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

func (r *relay) held() bool { return r.cl.partitions.Has(r.session) || r.cl.expiring[r.session] }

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
