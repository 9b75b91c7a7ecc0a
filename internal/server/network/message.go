// Package network is hosts, the links between them, and what can go wrong with
// those. It carries messages that it cannot read, and knows no protocol.
//
// Delivery is the policy of the host that dialled: at once, or when a
// [Scheduler] says so. Unless a method says that it takes the loop's lock, the
// caller holds that.
package network

// Direction is one half of a link.
type Direction uint8

// Up leads from the client, which dialled, to the server. Down leads back.
const (
	Up Direction = iota
	Down
)

func (d Direction) reverse() Direction { return 1 - d }

// Ways is a set of directions.
type Ways uint8

// The sets that are not empty.
const (
	UpOnly   Ways = 1 << Up
	DownOnly Ways = 1 << Down
	BothWays      = UpOnly | DownOnly
)

// Has reports whether d is in w.
func (w Ways) Has(d Direction) bool { return w&(1<<d) != 0 }

// String is from the client's point of view.
func (w Ways) String() string { return [...]string{"", "requests", "replies", "messages"}[w] }

// Message is what travels on a link. A type becomes one by embedding [Envelope].
type Message interface{ envelope() *Envelope }

// Envelope is all that the network knows of a message.
type Envelope struct {
	Size int
	// Background traffic, such as a heartbeat, takes no step of a simulation. It
	// overtakes the rest, so that a race with it changes nothing.
	Background bool
	// BlocksSender is set while the sender's write waits for delivery.
	BlocksSender bool
	// Messages that a link got within one step share a batch, and may arrive in
	// any order. Zero is no batch.
	Batch  uint64
	Caller *Caller // nil if unknown
}

func (e *Envelope) envelope() *Envelope { return e }

// Caller is who sent a message.
type Caller struct {
	Goroutine int64 // it orders racing messages that are otherwise alike
	Stack     []uintptr
}

// EOF is the last message in a direction.
var EOF Message = new(Envelope)
