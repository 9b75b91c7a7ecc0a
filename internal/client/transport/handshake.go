package transport

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
)

// handshake returns go-zookeeper's handshake with the true last zxid.
func (c *Connector) handshake(frame []byte) []byte {
	var req proto.Request
	wire.DecodeHandshake(frame, &req)
	c.mu.Lock()
	defer c.mu.Unlock()
	req.Hello.LastZxid = c.policy.LastZxid()
	return wire.AppendRequest(nil, &req)
}

// greeting returns the answer to the handshake. Servers that have lost their data
// hang up instead, for ever, and then the answer is made up: the session has expired.
func (s *socket) greeting() ([]byte, error) {
	hello, err := ReadGreeting(s.in)
	hungUp := err != nil && !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, wire.ErrNotZooKeeper)
	if hungUp {
		s.Close()
		if s.c.hasLostData(s.address) {
			hello, err = &proto.Handshake{Password: make([]byte, 16)}, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("no answer to the handshake from %s: %w", s.address.server, err)
	}
	s.c.greeted(s, hello)
	return wire.AppendReply(nil, &proto.Reply{Op: proto.OpConnect, Hello: hello}), nil
}

func (c *Connector) greeted(s *socket, hello *proto.Handshake) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policy.Greeted(hello, time.Since(s.dialledAt))
	c.timesWrites.Store(c.policy.TimesWrites())
	c.history.behind = nil
	if hello.SessionID == 0 {
		clear(c.watches)
		return
	}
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

// hasLostData follows a hang-up from a server. It reports whether the client is to go back to an earlier history.
func (c *Connector) hasLostData(from address) bool {
	c.mu.Lock()
	policy, credentials := c.policy, c.credentials
	c.mu.Unlock()
	if !policy.SuspectsLostData() || !c.history.majorityIsBehind(from, policy.Pace) {
		return false
	}
	lost := c.history.confirm(policy.LastZxid(), policy.Pace, credentials)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policy.Concluded(lost)
	return lost
}
