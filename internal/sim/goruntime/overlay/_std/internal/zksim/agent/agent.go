// Package agent is the simulator's part of a program. It lets the program run only in the turns
// that the simulator gives it, and passes on what it asks of the world. Only one goroutine runs at a time.
package agent

import (
	zksim "internal/synctest"
	"internal/zksim/record"
	"runtime"
	"unsafe"
)

// Home is for the files that import only this package.
const Home = record.Home

// IsProgram is false in the simulator itself, where nothing else of this package is of use.
var IsProgram = zksim.InProgram()

var (
	owner     unsafe.Pointer
	greeting  record.Greeting
	hostname  string
	turn      record.Turn
	turns     int
	now       int64
	hasSpoken bool // in this turn
)

// Package syscall imports this one, so no code that can reach the world runs earlier.
func init() {
	if !IsProgram {
		return
	}
	zksim.BeginProgram(schedule, sayForRuntime, Exit)
	owner = zksim.NewOwner(hooks{}, func(recovered any) { panic(recovered) })
	zksim.Join(owner)
	awaitTurn()
}

// schedule wakes whenever all else is idle.
func schedule() {
	for {
		switch next, fired := zksim.FirstTimer(); {
		case next <= now:
		case next < turn.Horizon && !hasSpoken:
			setNow(next)
		default:
			reportFiredTimers()
			rest := record.Rest{Now: now, NextTimer: next, TimersFired: fired, Points: points}
			send(record.Header{Op: record.Rests}, record.Bytes(&rest))
			awaitTurn()
		}
		zksim.Settle()
	}
}

func setNow(to int64) {
	now = to
	zksim.SetNow(to)
}

func awaitTurn() {
	for {
		switch h, data := receive(); h.Op {
		case record.Begin:
			begin(record.Parse[record.Turn](data))
		case record.Hello:
			greeting = record.Parse[record.Greeting](data)
		case record.Name:
			hostname = string(data)
		case record.OnlySwitch:
			onlySwitches[uint64(h.Value)] = true
		case record.Answer:
			takeAnswer(h, data)
		case record.HasRoom:
			hasRoom[h.Handle] = h.Value != 0
		case record.Signal:
			Raise(int(h.Value))
		case record.Stacks:
			send(h, stackText[:runtime.Stack(stackText[:], true)])
		case record.LongTimers:
			reportLongTimers(h)
		case record.Go:
			zksim.WatchPoints(owner, turn.PointsToPause > 0, greeting.SwitchOdds > 0 || len(onlySwitches) > 0)
			return
		}
	}
}

var stackText [4 << 20]byte

func begin(next record.Turn) {
	if next.ClockAhead != turn.ClockAhead {
		zksim.SetClock(owner, next.ClockAhead)
	}
	turn, hasSpoken, points = next, false, 0
	turns++
	clear(occasions)
	setNow(turn.Now)
	zksim.Seed(turn.Seed)
	zksim.SetPaused(owner, false)
	StirPipes() // The scenario may have changed a file that is watched.
}

// Now is the time since the run began.
func Now() int64 { return now }

// PID is one that no real process has.
func PID() int { return int(greeting.PID) }

// Exit does not return.
func Exit(status int) {
	Tell(record.Exits, 0, int64(status), nil)
	flush()
	zksim.Halt(0)
}

// Print is a write to standard output or error.
func Print(text []byte) { Tell(record.Prints, 0, 0, text) }

// sayForRuntime may be among the last things that a program does.
func sayForRuntime(text []byte) {
	Tell(record.RuntimeSays, 0, 0, text)
	flush()
}

// Refuse tells the report why the program is about to get an error.
func Refuse(why string) {
	sendOwnStack()
	Tell(record.IsRefused, 0, 0, bytesOf(why))
}

// hooks is a zksim.Host, less the methods for tests.
type hooks struct{ zksim.Host }

func (hooks) Exit(status int)   { Exit(status) }
func (hooks) Hostname() string  { return hostname }
func (hooks) Print(text string) { Print(bytesOf(text)) }
