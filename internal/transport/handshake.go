package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/wire"
)

// handshake returns go-zookeeper's handshake with the true last zxid.
func (c *Connector) handshake(frame []byte) []byte {
	var req proto.Request
	wire.DecodeHandshake(frame, &req)
	c.mu.Lock()
	defer c.mu.Unlock()
	req.Hello.LastZxid = c.lastZxid
	return wire.AppendRequest(nil, &req)
}

// greeting returns the answer to the handshake. A server that has lost its data
// hangs up instead, for ever, and then the answer is made up: the session has expired.
func (s *socket) greeting() ([]byte, error) {
	hello, err := ReadGreeting(s.in)
	hungUp := err != nil && !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, wire.ErrNotZooKeeper)
	if hungUp {
		s.Close()
		if s.c.hasLostData(s.server) {
			hello, err = &proto.Handshake{Password: make([]byte, 16)}, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("no answer to the handshake from %s: %w", s.server, err)
	}
	s.c.greeted(s, hello)
	return wire.AppendReply(nil, &proto.Reply{Op: proto.OpConnect, Hello: hello}), nil
}

func (c *Connector) greeted(s *socket, hello *proto.Handshake) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures, c.paused = 0, false // The server works, even if the session has expired.
	if hello.SessionID == 0 {
		c.lastZxid = 0
		clear(c.watches)
		return
	}
	c.timeout = time.Duration(hello.Timeout) * time.Millisecond
	s.hasSession = true
	if !c.waitingSince.IsZero() {
		c.waitingSince = time.Now()
	}
	_ = s.Conn.SetWriteDeadline(time.Time{}) // It fails only on a socket that is closed.
	c.setReadDeadline()
}

// keepCredentials remembers an auth request, for a server that serves nobody without.
func (c *Connector) keepCredentials(frame []byte) {
	var req proto.Request
	wire.DecodeRequest(frame, &req)
	c.mu.Lock()
	defer c.mu.Unlock()
	same := func(kept proto.Request) bool { return kept.Path == req.Path && bytes.Equal(kept.Data, req.Data) }
	if !slices.ContainsFunc(c.credentials, same) {
		c.credentials = append(c.credentials, req)
	}
}

// hasLostData reports whether a server that has hung up is behind the client for
// good. An election or a lagging member hangs up too, so it asks: a write in a
// session of its own gets a zxid above every one that the ensemble has given out.
// To spare a troubled ensemble, it wants one answer for each whole round that has failed.
func (c *Connector) hasLostData(server string) bool {
	c.mu.Lock()
	seen, paused, timeout, credentials := c.lastZxid, c.paused, c.timeout, c.credentials
	c.mu.Unlock()
	if seen == 0 || !paused {
		return false
	}
	c.dialer.repeatTurn(server)
	conn, err := c.open(server)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(c.ctx, func() { conn.Close() })()
	latest, err := latestZxid(conn, timeout, credentials)
	if err != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paused = false
	return latest <= seen
}

func latestZxid(conn net.Conn, timeout time.Duration, credentials []proto.Request) (int64, error) {
	if _, err := Greet(conn, &proto.Handshake{Timeout: int32(timeout.Milliseconds())}); err != nil {
		return 0, err
	}
	defer Call(conn, &proto.Request{Xid: proto.ProbeXid, Op: proto.OpClose}) //nolint:errcheck // The session would expire.
	for _, credential := range credentials {
		credential.Xid = proto.ProbeXid
		if _, err := Call(conn, &credential); err != nil {
			return 0, err
		}
	}
	check := proto.Request{Op: proto.OpCheck, Path: "/", Version: proto.AnyVersion}
	reply, err := Call(conn, &proto.Request{Xid: proto.ProbeXid, Op: proto.OpMulti, Ops: []proto.Request{check}})
	return reply.Zxid, err
}
