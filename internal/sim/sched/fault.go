package sched

import (
	"fmt"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// Fault is a kind of fault.
type Fault uint8

// The kinds, which package sim describes. Zero is none.
const (
	Disconnect Fault = iota + 1
	Delay
	Partition
	Crash
	Failover
	Pause
	Expire
	Isolate
	Depose
	Freeze
	Overload
	ClockJump
	// Stall is a short Pause. It is no kind that users ask for, and takes none of the budget.
	Stall
	LastFault = ClockJump
)

// faultKind is what a search may know of one kind of fault. See injections for what it does.
type faultKind struct {
	name          string
	lasts         bool
	hitsMembers   bool // and not processes
	needsEnsemble bool
	variants      []Ways // the sets of directions that it can stall; see also electionTimes
}

var faultKinds = [Stall + 1]faultKind{
	Disconnect: {name: "disconnect"},
	Delay:      {name: "delay", lasts: true, variants: []Ways{Up, Down}},
	Partition:  {name: "partition", lasts: true, variants: []Ways{Up | Down, Up, Down}},
	Crash:      {name: "crash"},
	Failover:   {name: "failover", lasts: true, hitsMembers: true, variants: elections},
	Pause:      {name: "pause", lasts: true},
	Expire:     {name: "expire"},
	Isolate:    {name: "isolate", lasts: true, hitsMembers: true, needsEnsemble: true, variants: elections},
	Depose:     {name: "depose", lasts: true, hitsMembers: true, needsEnsemble: true, variants: elections},
	Freeze:     {name: "freeze", lasts: true, hitsMembers: true, variants: elections},
	Overload:   {name: "overload", lasts: true, hitsMembers: true, variants: []Ways{Up | Down, Up, Down}},
	ClockJump:  {name: "clockjump", variants: []Ways{Down, Up}}, // back, or forward
	Stall:      {name: "stall", lasts: true},
}

// A fault on a member has no directions. Its Ways say how long the elections take that it causes.
var (
	elections     = []Ways{Up | Down, Up, Down}
	electionTimes = [...]time.Duration{Up | Down: 0, Up: 300 * time.Millisecond, Down: 3 * time.Second}
)

// overloads are what the Ways of an Overload stand for: with writes that are quick, that
// a lease survives, and that outlast a client's first patience.
var overloads = [...]server.Overload{
	Up | Down: {Throttled: 0.5},
	Up:        {Throttled: 0.1, CommitTime: time.Second},
	Down:      {CommitTime: 4 * time.Second},
}

// Valid reports whether f is one of the kinds.
func (f Fault) Valid() bool { return f >= Disconnect && f <= LastFault }

func (f Fault) String() string {
	if !f.Valid() && f != Stall {
		return fmt.Sprintf("Fault(%d)", f)
	}
	return faultKinds[f].name
}

// MarshalText gives the name of f.
func (f Fault) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads the name of a fault.
func (f *Fault) UnmarshalText(text []byte) error {
	var names []string
	for kind := Disconnect; kind <= LastFault; kind++ {
		if strings.EqualFold(string(text), kind.String()) {
			*f = kind
			return nil
		}
		names = append(names, kind.String())
	}
	return fmt.Errorf("%q is not a fault; the kinds are %s", text, strings.Join(names, ", "))
}

// HitsMembers reports whether f aims at a member of the ensemble, and not at a process.
func (f Fault) HitsMembers() bool { return faultKinds[f].hitsMembers }

// NeedsEnsemble reports whether f cannot happen to a single server.
func (f Fault) NeedsEnsemble() bool { return faultKinds[f].needsEnsemble }

// HitsLinks reports whether f has a [Scope].
func (f Fault) HitsLinks() bool { return f == Disconnect || f == Delay || f == Partition }

// Pauses reports whether f stops a process. Its Slot is then after how many points it begins.
func (f Fault) Pauses() bool { return f == Pause || f == Stall }

// CanBeLong reports whether f may last for more than three session timeouts.
func (f Fault) CanBeLong() bool { return f.Lasts() && f != Delay && f != Overload && f != Stall }

// LongestOutage is for all such faults of a run together.
const LongestOutage = 5 * time.Minute

// HasSpan reports whether f lasts, or has a size.
func (f Fault) HasSpan() bool { return f.Lasts() || f == ClockJump }

// Lasts reports whether f has an end.
func (f Fault) Lasts() bool { return faultKinds[f].lasts }

var noStall = []Ways{0}

// Variants are the sets of directions that f can stall.
func (f Fault) Variants() []Ways {
	if variants := faultKinds[f].variants; variants != nil {
		return variants
	}
	return noStall
}

// Ways is a set of directions.
type Ways = network.Ways

// The directions, as a process sees them.
const (
	Up   = network.UpOnly
	Down = network.DownOnly
)

// KeySpans are the lengths of fault that differ in kind: past a ping but not a
// stock client's read timeout, past that but not the session's, and past both.
func KeySpans(timeout time.Duration) [3]time.Duration {
	return [...]time.Duration{timeout / 2, timeout * 3 / 4, timeout * 3 / 2}
}

// FaultCounts has a number for each kind.
type FaultCounts [Stall + 1]int

// Total is their sum, less the stalls.
func (c *FaultCounts) Total() (sum int) {
	for _, n := range c[:Stall] {
		sum += n
	}
	return sum
}
