package zktest

import (
	"context"
	"time"

	"github.com/zksim/zksim/internal/client/transport"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// closeSession ends a session from a connection of its own, and reports whether it was alive.
func (cl *cluster) closeSession(granted *proto.Handshake) (wasAlive bool, err error) {
	const pause = 50 * time.Millisecond
	for try, deadline := 0, time.Now().Add(clusterTimeout); time.Now().Before(deadline); try++ {
		var attached bool
		attached, err = cl.closeSessionOn(cl.servers[try%len(cl.servers)], granted)
		wasAlive = wasAlive || attached
		if err == nil {
			break
		}
		time.Sleep(pause)
	}
	return wasAlive, err
}

func (cl *cluster) closeSessionOn(server string, granted *proto.Handshake) (attached bool, err error) {
	conn, err := cl.dialer.Connect(context.Background(), server, dialTimeout)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(dialTimeout)); err != nil {
		return false, err
	}
	resumed, err := transport.Greet(conn, granted)
	if err != nil || resumed.SessionID == 0 {
		return false, err
	}
	_, err = transport.Call(conn, &proto.Request{Xid: 1, Op: proto.OpClose})
	return true, err
}
