package transport

import (
	"context"
	"net"
	"slices"

	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// historyCheck finds out whether a cluster has lost its data. A server hangs up on a client
// that has seen a later zxid, but so it does in an election, or while it lags. And one address
// may lead to a stray server of its own, so only a majority of the addresses counts.
type historyCheck struct {
	ctx     context.Context
	dialer  *Dialer
	servers []string

	behind []address // since the last handshake, they have hung up although they serve
	voters int       // all the addresses, as last resolved
}

// majorityIsBehind follows a hang-up. It writes nothing, which would bring a stray server's zxid nearer the client's.
func (h *historyCheck) majorityIsBehind(from address, pace reconnect.Pace) bool {
	if !slices.ContainsFunc(h.behind, from.equals) && h.ask(from, pace, checkServes) == nil {
		h.behind = append(h.behind, from)
	}
	if len(h.behind) == 0 {
		return false
	}
	all := h.dialer.resolve(h.ctx, h.servers, from, pace.DialTimeout())
	h.behind = slices.DeleteFunc(h.behind, func(a address) bool { return !slices.ContainsFunc(all, a.equals) })
	h.voters = len(all)
	return len(h.behind) > h.voters/2
}

// confirm reports whether that majority is behind for good. A write in a session
// of its own gets a zxid above every one that an ensemble has given out.
func (h *historyCheck) confirm(seen int64, pace reconnect.Pace, credentials []proto.Request) bool {
	votes := 0
	for _, suspect := range h.behind {
		var latest int64
		err := h.ask(suspect, pace, func(conn net.Conn) (err error) {
			latest, err = latestZxid(conn, int32(pace.Timeout().Milliseconds()), credentials)
			return err
		})
		if err == nil && latest <= seen {
			votes++
		}
	}
	h.behind = nil
	return votes > h.voters/2
}

func (h *historyCheck) ask(to address, pace reconnect.Pace, question func(net.Conn) error) error {
	conn, _, err := h.dialer.open(h.ctx, to, pace)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(h.ctx, func() { conn.Close() })()
	return question(conn)
}

// checkServes asks for a session that never was. A server that is serving says that it has expired.
func checkServes(conn net.Conn) error {
	_, err := Greet(conn, &proto.Handshake{SessionID: 1, Password: make([]byte, 16)})
	return err
}

func latestZxid(conn net.Conn, timeoutMillis int32, credentials []proto.Request) (int64, error) {
	if _, err := Greet(conn, &proto.Handshake{Timeout: timeoutMillis}); err != nil {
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
