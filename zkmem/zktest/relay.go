package zktest

import (
	"bytes"
	"context"
	"net"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
)

// relay is one connection to the cluster. Its fields are guarded by cl.mu.
type relay struct {
	cl             *cluster
	client, server net.Conn
	session        int64 // that it has or asks for
	disconnected   bool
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
	cl.relays[r] = struct{}{}
	r.forward(ours, server, r.noteRequest)
	r.forward(server, ours, r.noteGreeting)
	return theirs, nil
}

func (r *relay) noteRequest(frame []byte) {
	var req proto.Request
	wire.DecodeHandshake(frame, &req)
	r.session = req.Hello.SessionID
}

func (r *relay) noteGreeting(frame []byte) {
	granted, err := wire.DecodeGreeting(frame)
	if err != nil || granted.SessionID == 0 {
		delete(r.cl.known, r.session)
		return
	}
	r.session = granted.SessionID
	r.cl.known[r.session] = granted
}

// forward copies one direction, and shows its first frame to handshake. As on a
// network, a sender goes on unhindered while what it sent is held.
func (r *relay) forward(from, to net.Conn, handshake func(frame []byte)) {
	const maxHeld = 4096 // chunks
	cl, chunks := r.cl, make(chan []byte, maxHeld)
	cl.goroutines.Go(func() {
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
			n, err = from.Read(buf)
			if n > 0 {
				chunks <- bytes.Clone(buf[:n])
			}
		}
		cl.mu.Lock()
		defer cl.mu.Unlock()
		if from == r.client && r.held() { // What is held is lost when the client gives up.
			r.disconnect()
		}
	})
	cl.goroutines.Go(func() {
		for chunk := range chunks {
			r.awaitRelease()
			_, _ = to.Write(chunk) // If this fails, so does the other direction's read.
		}
		r.awaitRelease()
		cl.mu.Lock()
		defer cl.mu.Unlock()
		r.disconnect()
	})
}

func (r *relay) held() bool { return r.cl.partitions.Of(r.session) != 0 || r.cl.expiring[r.session] }

func (r *relay) awaitRelease() {
	r.cl.mu.Lock()
	defer r.cl.mu.Unlock()
	for r.held() && !r.disconnected {
		r.cl.changed.Wait()
	}
}

func (r *relay) disconnect() {
	r.disconnected = true
	r.client.Close()
	r.server.Close()
	delete(r.cl.relays, r)
	r.cl.changed.Broadcast()
}
