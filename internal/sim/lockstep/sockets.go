package lockstep

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// sockets are a program's. A call that may wait is made by a goroutine of its machine, and the rest at once.
type sockets struct {
	host  Host
	queue func(record.Header, []byte)

	open       []*socket // in the order of their handles
	lastHandle int32
	dials      map[int32]context.CancelFunc
	scratch    []byte
}

// socket is a connection or a listener.
type socket struct {
	handle   int32
	conn     conn
	listener listener
	hasRoom  bool // as the program has been told
}

type conn interface {
	net.Conn
	Poll(wait bool) (isReadable bool, err error)
	Room() int
}

type listener interface {
	net.Listener
	SetDeadline(time.Time) error
}

// runStart is the time at which every bubble begins.
var runStart = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func (s *sockets) announceRoom(send func(record.Header)) {
	for _, open := range s.open {
		if open.conn == nil || open.conn.Room() >= record.Room == open.hasRoom {
			continue
		}
		open.hasRoom = !open.hasRoom
		h := record.Header{Op: record.HasRoom, Handle: open.handle}
		if open.hasRoom {
			h.Value = 1
		}
		send(h)
	}
}

func (s *sockets) serve(m message) {
	var address netip.AddrPort
	switch m.Op {
	case record.Lookup:
		s.answer(m, nil, s.host.Lookup(string(m.data)).AsSlice())
	case record.Listen:
		_ = address.UnmarshalBinary(m.data)
		l, err := s.host.Listen(address)
		if err != nil {
			s.answer(m, err, nil)
			return
		}
		s.add(m, &socket{listener: l.(listener)}, l.Addr(), l.Addr())
	case record.Dial:
		_ = address.UnmarshalBinary(m.data)
		s.dial(m, address)
	case record.Cancel:
		if cancel, ok := s.dials[m.Handle]; ok {
			cancel()
		}
	default:
		s.serveOpen(m)
	}
}

func (s *sockets) dial(m message, to netip.AddrPort) {
	ctx, cancel := context.WithCancel(context.Background())
	if s.dials == nil {
		s.dials = make(map[int32]context.CancelFunc)
	}
	s.dials[m.ID] = cancel
	s.connect(m, func() (net.Conn, error) {
		defer delete(s.dials, m.ID)
		return s.host.Dial(ctx, to)
	})
}

func (s *sockets) connect(m message, open func() (net.Conn, error)) {
	s.host.Go(func() {
		c, err := open()
		if err != nil {
			s.answer(m, err, nil)
			return
		}
		s.add(m, &socket{conn: c.(conn)}, c.LocalAddr(), c.RemoteAddr())
	})
}

func (s *sockets) add(m message, opened *socket, local, remote net.Addr) {
	s.lastHandle++
	opened.handle, s.open = s.lastHandle, append(s.open, opened)
	data, _ := local.(*net.TCPAddr).AddrPort().AppendBinary([]byte{0})
	data[0] = byte(len(data) - 1)
	data, _ = remote.(*net.TCPAddr).AddrPort().AppendBinary(data)
	s.queue(record.Header{Op: record.Answer, ID: m.ID, Value: int64(opened.handle)}, data)
}

func (s *sockets) serveOpen(m message) {
	i, isOpen := slices.BinarySearchFunc(s.open, m.Handle, func(open *socket, handle int32) int { return int(open.handle - handle) })
	if !isOpen {
		s.answer(m, net.ErrClosed, make([]byte, 8))
		return
	}
	open := s.open[i]
	if m.Op == record.Close {
		s.open = slices.Delete(s.open, i, i+1)
	}
	if open.listener != nil {
		s.serveListener(m, open.listener)
	} else {
		s.serveConn(m, open.conn)
	}
}

func (s *sockets) serveListener(m message, l listener) {
	switch m.Op {
	case record.Accept:
		s.connect(m, l.Accept)
	case record.Close:
		l.Close()
	case record.SetReadDeadline:
		_ = l.SetDeadline(deadlineOf(m))
	}
}

func (s *sockets) serveConn(m message, c conn) {
	switch m.Op {
	case record.Read:
		s.host.Go(func() { s.read(m, c) })
	case record.Write:
		s.write(m, c)
	case record.Close:
		c.Close()
	case record.SetReadDeadline:
		_ = c.SetReadDeadline(deadlineOf(m))
	case record.SetWriteDeadline:
		_ = c.SetWriteDeadline(deadlineOf(m))
	default:
		s.answer(m, configure(c, m), nil)
	}
}

func (s *sockets) read(m message, c conn) {
	isReadable, err := c.Poll(m.Value != 0)
	if !isReadable {
		s.answer(m, err, nil)
		return
	}
	if s.scratch == nil {
		s.scratch = make([]byte, 16<<10)
	}
	n, err := c.Read(s.scratch)
	s.answer(m, err, s.scratch[:n])
}

func (s *sockets) write(m message, c conn) {
	write := func() {
		n, err := c.Write(m.data)
		s.answer(m, err, binary.LittleEndian.AppendUint64(nil, uint64(n)))
	}
	if c.Room() >= max(len(m.data), 1) {
		write()
		return
	}
	m.data = slices.Clone(m.data)
	s.host.Go(write)
}

// configure does nothing to a connection to ZooKeeper.
func configure(c conn, m message) error {
	tcp, ok := c.(*network.Socket)
	if !ok {
		return nil
	}
	switch number, span := int(m.Value), time.Duration(m.Value); m.Op {
	case record.CloseRead:
		return tcp.CloseRead()
	case record.CloseWrite:
		return tcp.CloseWrite()
	case record.SetLinger:
		tcp.SetLinger(number)
	case record.SetReadBuffer:
		tcp.SetReadBuffer(number)
	case record.SetWriteBuffer:
		tcp.SetWriteBuffer(number)
	case record.SetKeepAlive:
		tcp.SetKeepAlive(number != 0)
	case record.SetKeepAliveIdle:
		tcp.SetKeepAliveIdle(span)
	case record.SetKeepAliveInterval:
		tcp.SetKeepAliveInterval(span)
	case record.SetKeepAliveCount:
		tcp.SetKeepAliveCount(number)
	case record.SetUserTimeout:
		tcp.SetUserTimeout(span)
	}
	return nil
}

func deadlineOf(m message) time.Time {
	if m.Value == record.Never {
		return time.Time{}
	}
	return runStart.Add(time.Duration(m.Value))
}

// answer does nothing for a request that waits for none.
func (s *sockets) answer(m message, err error, data []byte) {
	h := record.Header{Op: record.Answer, ID: m.ID}
	switch {
	case m.ID == 0:
		return
	case err == nil:
	case errors.Is(err, io.EOF):
		h.Value = record.EOF
	case errors.Is(err, net.ErrClosed):
		h.Value = record.Closed
	case errors.Is(err, os.ErrDeadlineExceeded):
		h.Value = record.DeadlineExceeded
	default:
		h.Value = errorNumber(err, syscall.ECONNREFUSED)
	}
	s.queue(h, data)
}
