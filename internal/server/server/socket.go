package server

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"net"
	"time"

	"github.com/zksim/zksim/internal/protocol/wire"
	"github.com/zksim/zksim/internal/server/certs"
	"github.com/zksim/zksim/internal/server/network"
)

const (
	readBuffer = 16 << 10
	lingerTime = 5 * time.Second // for a client to read what precedes a hang-up
)

// socket moves a stream's bytes over TCP. The goroutine that reads a request
// writes its reply, which saves a hand-over; only events need another.
type socket struct {
	s        *Server
	stream   *network.Stream
	conn     net.Conn
	subject  *string // of the client's certificate; nil if it has none
	flushing bool    // some goroutine has taken on the writing
	spare    []byte
}

// startTLS releases the lock for the handshake.
func (sock *socket) startTLS() error {
	sock.s.loop.Unlock()
	defer sock.s.loop.Lock()
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	secure := tls.Server(sock.conn, sock.s.cfg.TLS)
	sock.conn = secure
	if err := secure.HandshakeContext(ctx); err != nil {
		return err
	}
	if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
		sock.subject = new(certs.Subject(chains[0][0]))
	}
	return nil
}

// run serves until the connection ends. It releases the lock to read.
func (sock *socket) run(frames *Frames) {
	s, conn := sock.s, sock.conn
	if sock.subject != nil {
		frames.Conn.core.Certify(*sock.subject)
	}
	sock.stream = &frames.Stream
	sock.stream.OnOutput = sock.flushSoon
	defer sock.stream.Close()

	buf := make([]byte, readBuffer)
	for {
		s.loop.Unlock()
		n, err := conn.Read(buf)
		s.loop.Lock()
		if n > 0 { // TLS can return the last bytes and the end together.
			sock.serve(buf[:n])
		}
		if err != nil {
			return
		}
	}
}

func (sock *socket) serve(requests []byte) {
	ours := !sock.flushing
	sock.flushing = true
	sock.stream.Feed(requests)
	sock.s.loop.Settle()
	if ours {
		sock.flush()
	}
	for sock.stream.Full() {
		sock.stream.Wait()
	}
}

func (sock *socket) flushSoon() {
	if sock.stream.AtEOF() {
		_ = sock.conn.SetWriteDeadline(time.Now().Add(lingerTime)) // It fails only if closed already.
	}
	if !sock.flushing {
		sock.flushing = true
		sock.s.ports.sockets.Go(func() {
			sock.s.loop.Lock()
			defer sock.s.loop.Unlock()
			sock.flush()
		})
	}
}

// flush writes all there is. It releases the lock meanwhile, so a client that
// does not read holds up nobody else.
func (sock *socket) flush() {
	for sock.stream.HasOutput() {
		out := sock.stream.TakeOutput(sock.spare)
		sock.s.loop.Unlock()
		err := sock.write(out)
		sock.s.loop.Lock()
		sock.spare = network.Reusable(out)
		if err != nil {
			sock.stream.Close()
		}
	}
	sock.flushing = false
	if sock.stream.AtEOF() {
		sock.s.loop.Unlock() // TLS writes as it closes.
		sock.conn.Close()
		sock.s.loop.Lock()
	}
}

// write gives each frame a TLS record of its own. kazoo reads one frame and then
// waits on the socket, so a second one in the same record would go unseen.
func (sock *socket) write(out []byte) error {
	_, secure := sock.conn.(*tls.Conn)
	for len(out) > 0 {
		size := len(out)
		if secure && size > wire.LengthSize { // The text for a four-letter word reads as a length beyond its end.
			size = min(size, wire.LengthSize+int(binary.BigEndian.Uint32(out)))
		}
		if _, err := sock.conn.Write(out[:size]); err != nil {
			return err
		}
		out = out[size:]
	}
	return nil
}
