package server

import (
	"sync"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/network"
)

// Message is what travels on a link to the server: a request that comes back
// with its reply filled in, or an event.
type Message struct {
	network.Envelope
	Req   proto.Request
	Reply proto.Reply
	Sent  time.Duration

	screened bool // injected faults have had their turn
	admitted bool // an overloaded server has not throttled it
}

// Carrier is a Message, or a client's own type that embeds one. A reply comes back in the carrier of its request.
type Carrier interface {
	network.Message
	Contents() *Message
}

// Contents is for [Carrier].
func (m *Message) Contents() *Message { return m }

var messages = sync.Pool{New: func() any { return new(Message) }}

func newMessage() *Message { return messages.Get().(*Message) }

// Recycle is for a client that has finished with an event.
func (m *Message) Recycle() {
	*m = Message{}
	messages.Put(m)
}
