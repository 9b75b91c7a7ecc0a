package transport

import (
	"fmt"
	"io"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
)

// Greet opens or resumes a session on a bare connection.
func Greet(conn io.ReadWriter, hello *proto.Handshake) (*proto.Handshake, error) {
	if _, err := conn.Write(wire.AppendRequest(nil, &proto.Request{Op: proto.OpConnect, Hello: hello})); err != nil {
		return nil, err
	}
	return ReadGreeting(conn)
}

// ReadGreeting reads the answer to a handshake.
func ReadGreeting(r io.Reader) (*proto.Handshake, error) {
	frame, err := wire.ReadFrame(r, nil, wire.MaxHandshake)
	if err != nil {
		return nil, err
	}
	return wire.DecodeGreeting(frame[wire.LengthSize:])
}

// Call makes a request after Greet. A refusal is an error.
func Call(conn io.ReadWriter, req *proto.Request) (wire.Header, error) {
	if _, err := conn.Write(wire.AppendRequest(nil, req)); err != nil {
		return wire.Header{}, err
	}
	frame, err := wire.ReadFrame(conn, nil, proto.MaxPacket)
	if err != nil {
		return wire.Header{}, err
	}
	header, err := wire.DecodeHeader(frame[wire.LengthSize:])
	if err == nil && header.Err != proto.OK {
		err = fmt.Errorf("the server answered %v", header.Err)
	}
	return header, err
}
