package zkclient

import (
	"encoding/binary"
	"net"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/proto"
)

// handshakeReader reads the granted timeout out of the server's first frame:
// length, protocol version, timeout.
type handshakeReader struct {
	net.Conn
	head    [12]byte
	seen    int
	granted func(time.Duration)
}

func (h *handshakeReader) Read(p []byte) (int, error) {
	n, err := h.Conn.Read(p)
	if h.seen < len(h.head) {
		h.seen += copy(h.head[h.seen:], p[:n])
		if millis := int32(binary.BigEndian.Uint32(h.head[8:])); h.seen == len(h.head) && millis > 0 {
			h.granted(time.Duration(millis) * time.Millisecond)
		}
	}
	return n, err
}

// watchesFirst is a socket on which go-zookeeper is about to send its watches
// again. It reads its last zxid for that with no lock, while the reply to a
// queued call may be raising it: a data race, and the server would then skip
// the events in between. So such replies wait until the watches have gone out.
type watchesFirst struct {
	net.Conn

	mu      sync.Mutex
	changed sync.Cond
	written int  // bytes
	called  bool // a call has gone out
	sent    bool // the watches have
	closed  bool
}

func newWatchesFirst(conn net.Conn) *watchesFirst {
	w := &watchesFirst{Conn: conn}
	w.changed.L = &w.mu
	return w
}

// Write is given one whole frame: the handshake, and then length, xid, opcode and body.
func (w *watchesFirst) Write(frame []byte) (int, error) {
	w.mu.Lock()
	if w.written > 0 {
		op := proto.Op(binary.BigEndian.Uint32(frame[8:]))
		w.called = w.called || op != proto.OpAuth
		w.sent = w.sent || op == proto.OpSetWatches
	}
	w.written += len(frame)
	w.changed.Signal()
	w.mu.Unlock()
	return w.Conn.Write(frame)
}

func (w *watchesFirst) Read(p []byte) (int, error) {
	const maxAhead = 64 << 10 // With more, a server might wait for us to read.
	n, err := w.Conn.Read(p)
	w.mu.Lock()
	defer w.mu.Unlock()
	for err == nil && w.called && !w.sent && w.written <= maxAhead {
		if w.closed {
			return 0, net.ErrClosed
		}
		w.changed.Wait()
	}
	return n, err
}

func (w *watchesFirst) Close() error {
	w.mu.Lock()
	w.closed = true
	w.changed.Signal()
	w.mu.Unlock()
	return w.Conn.Close()
}
