// Package record is what a program and the simulator say to each other. The overlay
// copies this file into Go's own library, so it may import nothing but unsafe.
package record

import "unsafe"

// The descriptors of the program's two pipes.
const (
	FromSimulator = 3
	ToSimulator   = 4
)

// Output is the real path of a program's standard output and error. It is /dev/null, in a spelling that tells it apart.
const Output = "/dev/./null"

// Home is a program's first working directory, as it sees that.
const Home = "/zksim"

// Never is the time of a timer or a deadline that is not set. Times are nanoseconds since the run began.
const Never = 1<<63 - 1

// Room is how many bytes a program may write to a socket in one turn with no answer, if that [HasRoom].
const Room = 4096

// Header starts each record. Size bytes follow it.
type Header struct {
	Op     Op
	ID     int32 // of a request that waits for an Answer, and of that
	Handle int32 // a socket, unless the Op says otherwise
	Size   int32
	Value  int64
}

// Op says what a record is.
type Op int32

// From the simulator. A turn is a Begin, any of those that follow here, and a Go.
const (
	Begin      Op = iota + 1 // a Turn
	Hello                    // a Greeting
	Name                     // of the host
	OnlySwitch               // Value is an occasion that is to be taken
	Answer                   // Value is a Failure, if it is negative
	HasRoom                  // Value is 1 or 0
	Signal                   // Value
	Go

	// These come between turns, and change nothing. Each has a reply of its own Op.

	Stacks     // of all goroutines, as text
	LongTimers // Value is how far to look, and then the time of the last. A TimerLeft for each site precedes the reply.
)

// From the program.
const (
	Speaks      Op = iota + 64 // Value is the time. It precedes the first record that is not silent.
	Rests                      // a Rest ends the turn
	Exits                      // Value is the status
	Prints                     // to standard output or error
	RuntimeSays                // as in a panic
	IsRefused                  // why
	Pauses                     // at a point
	ChangesFile                // how. The answer lets it.

	Function   // silent: a frame's name, whose Value is its line. Frames precede the record that they are the stack of.
	File       // silent: its file
	Switches   // silent: Value is the occasion
	SetsTimer  // silent: Handle numbers the site, and Value is the span
	TimerFired // silent
	TimerLeft  // Value is when it fires
	Path       // silent, and answered at once: Handle is an Intent, and the data a real directory, a zero byte and a name

	Lookup // a name
	Dial   // an address
	Cancel // Handle is the ID of a Dial
	Listen // an address
	Accept
	Read  // Value is 1 if it is to wait
	Write // the answer has how many bytes were sent, in eight
	Close
	CloseRead
	CloseWrite
	SetReadDeadline // Value, here and below
	SetWriteDeadline
	SetLinger
	SetReadBuffer
	SetWriteBuffer
	SetKeepAlive
	SetKeepAliveIdle
	SetKeepAliveInterval
	SetKeepAliveCount
	SetUserTimeout
)

// Failures. Any other is an error number, negated.
const (
	EOF = -1000 - iota
	Closed
	DeadlineExceeded
)

// Intent is what a program wants with a path.
type Intent int32

// The intents.
const (
	Look   Intent = iota // at its attributes
	Open                 // only to read
	Update               // open what is there, to write
	Create               // or update
	Alter                // what is there, without opening it
	Make                 // what is not there
	Unlink               // what is no directory
	RemoveDir
	Replace    // by a rename
	MoveAway   // by a rename
	Adopt      // an open file, which is to be altered or locked. The answer is empty if it is the program's own.
	Enter      // as its working directory
	WorkingDir // asks for that

	NoFollow Intent = 1 << 8 // is added if the last name may be a symbolic link
)

// Greeting is for a whole life.
type Greeting struct {
	PID        int64
	SwitchOdds uint8 // if not zero, one occasion in two to that power is taken
	IsObserved bool  // so stacks are wanted
}

// Turn lets a program run.
type Turn struct {
	Now int64
	// While it is silent, it may fire its timers up to just short of Horizon. Until Undisturbed, nobody else can act.
	Horizon, Undisturbed int64
	ClockAhead           int64
	Seed                 uint64
	PointsToPause        int32
}

// Rest is a program in which every goroutine waits.
type Rest struct {
	Now, NextTimer int64
	TimersFired    int64 // in its life
	Points         int32 // counted towards a pause
}

// Fixed is what is sent as it lies in memory.
type Fixed interface {
	Header | Greeting | Turn | Rest
}

// Bytes is the memory of a value.
func Bytes[T Fixed](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// Parse undoes Bytes.
func Parse[T Fixed](data []byte) (value T) {
	copy(Bytes(&value), data)
	return value
}
