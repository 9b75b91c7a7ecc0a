package network

import "github.com/zksim/zksim/internal/protocol/form"

// Protocol is all that a scheduler knows of the messages on a link. It is never shown [EOF].
type Protocol interface {
	// Compare orders messages that have raced, in a way that is the same in every run.
	Compare(a, b Message) int
	Traits(Direction, Message) Traits
	Site(Direction, Message) Site
	// Footprint is what a message that went up has touched on its server.
	Footprint(Message) Access
	Describe(Direction, Message) string
}

// Traits is what a search may know of a message.
type Traits struct {
	// Shape tells one kind of message from another, but not by names or data, which may be random.
	Shape   uint32
	IsWrite bool // a write, or the reply to one
	IsCall  bool // it comes of a call, and is not the client's housekeeping
}

// Site says where in a program a message comes from, as far as the message shows.
type Site struct {
	Call          form.Hash // the operation and its node, for both request and reply; zero for all but a server's calls
	Form          form.Hash // of the whole message, with its data and result
	Reads, Writes form.Set  // of nodes; a create or delete writes the parent too
	Overwrites    form.Set  // those of Writes that it names, unless they are sequential
}

// Access is what a message touched on a server, for a search that skips orders
// which make no difference.
type Access struct {
	Reads, Writes uint64 // a bit for each part of the state; several parts may share one
	Ordered       bool   // it left a number that can be compared with others
	Gap           bool   // it failed, but used up such a number
	Watches       bool   // it changed who is told of what
}

// FullAccess conflicts with every other.
var FullAccess = Access{Reads: ^uint64(0), Writes: ^uint64(0), Ordered: true}
