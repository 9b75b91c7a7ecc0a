package zktest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/zksim/zksim/internal/proto"
)

// The frames that a client exchanges to take over a session and close it, each
// with its length in front.
type (
	connectRequest struct {
		Length, Protocol int32
		LastZxid         int64
		Timeout          int32
		Session          credentials
	}
	connectResponse struct {
		Length, Protocol, Timeout int32
		Session                   credentials
	}
	credentials struct {
		ID             int64
		PasswordLength int32
		Password       [16]byte
	}
	closeRequest struct {
		Length, Xid int32
		Op          proto.Op
	}
	replyHeader struct {
		Length, Xid int32
		Zxid        int64
		Err         proto.Code
	}
)

// readFrame reads a frame that is as short as a handshake, with its length.
func readFrame(r io.Reader) ([]byte, error) {
	frame := make([]byte, 256)
	if _, err := io.ReadFull(r, frame[:4]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(frame)
	if length > uint32(len(frame)-4) {
		return nil, errors.New("the peer does not speak ZooKeeper's protocol")
	}
	_, err := io.ReadFull(r, frame[4:4+length])
	return frame[:4+length], err
}

// decode gives the zero value for a frame that is too short.
func decode[T any](frame []byte) (fields T) {
	_, _ = binary.Decode(frame, binary.BigEndian, &fields)
	return fields
}

func exchange[T any](conn net.Conn, request any) (reply T, err error) {
	if err := binary.Write(conn, binary.BigEndian, request); err != nil {
		return reply, err
	}
	frame, err := readFrame(conn)
	return decode[T](frame), err
}

// closeSession ends a session from a connection of its own, and reports whether it was alive.
func closeSession(servers []string, s credentials) (wasAlive bool, err error) {
	const pause = 50 * time.Millisecond
	for try, deadline := 0, time.Now().Add(patience); time.Now().Before(deadline); try++ {
		var attached bool
		attached, err = closeSessionOn(servers[try%len(servers)], s)
		if wasAlive = wasAlive || attached; err == nil {
			break
		}
		time.Sleep(pause)
	}
	return wasAlive, err
}

func closeSessionOn(server string, s credentials) (attached bool, err error) {
	conn, err := net.DialTimeout("tcp", server, dialTimeout)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(2 * dialTimeout)); err != nil {
		return false, err
	}
	hello := connectRequest{Length: int32(binary.Size(connectRequest{}) - 4), Timeout: int32(patience.Milliseconds()), Session: s}
	if granted, err := exchange[connectResponse](conn, hello); err != nil || granted.Session.ID == 0 {
		return false, err
	}
	reply, err := exchange[replyHeader](conn, closeRequest{Length: 8, Xid: 1, Op: proto.OpClose})
	if err == nil && reply.Err != proto.OK {
		err = fmt.Errorf("the server answered %v", reply.Err)
	}
	return true, err
}
