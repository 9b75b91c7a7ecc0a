package sched

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/loop"
	"github.com/zksim/zksim/internal/network"
	"github.com/zksim/zksim/internal/server"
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
	LastFault = Freeze
)

// faultKind is all that is particular to one kind of fault.
type faultKind struct {
	name          string
	hitsMembers   bool // and not processes
	needsEnsemble bool
	variants      []Ways        // the sets of directions that it can stall; see also electionTimes
	stall         network.Stall // what it does to those
	apply         func(*run, Step)
	heal          func(*run, Step) // nil for one that does not last
	begins        func(*run, Step) string
	ends          func(Step) string
}

var faultKinds [LastFault + 1]faultKind

func init() { // The functions refer back to the table.
	faultKinds = [...]faultKind{
		Disconnect: {
			name:   "disconnect",
			apply:  func(r *run, s Step) { r.processes[s.Who].machine.Disconnect() },
			begins: describeDisconnect,
		},
		Delay: {
			name: "delay", variants: []Ways{Up, Down}, stall: network.Blocked,
			apply: updateCondition, heal: updateCondition, ends: describeStallEnd,
			begins: func(_ *run, s Step) string { return fmt.Sprintf("delay: its %s stall for %v", s.Ways, s.Span) },
		},
		Partition: {
			name: "partition", variants: []Ways{Up | Down, Up, Down}, stall: network.Silent,
			apply: updateCondition, heal: updateCondition, ends: describeStallEnd,
			begins: func(_ *run, s Step) string {
				return fmt.Sprintf("partition: its %s do not get through for %v", s.Ways, s.Span)
			},
		},
		Crash: {
			name:   "crash",
			apply:  func(r *run, s Step) { bringDown(r.processes[s.Who]) },
			begins: func(*run, Step) string { return "crash" },
		},
		Failover: {
			name: "failover", hitsMembers: true, variants: elections,
			apply:  func(r *run, s Step) { serverFor(r, s).StopMember(int(s.Who)) },
			heal:   func(r *run, s Step) { r.fail(r.zk.Server().RestartMember(int(s.Who))) },
			begins: describeOnMember("stops"),
			ends:   func(Step) string { return "is back" },
		},
		Pause: {
			name:  "pause",
			apply: updateCondition, heal: updateCondition,
			begins: func(_ *run, s Step) string { return fmt.Sprintf("pause for %v", s.Span) },
			ends:   func(Step) string { return "the pause ends" },
		},
		Expire: {
			name:   "expire",
			apply:  func(r *run, s Step) { r.processes[s.Who].machine.Expire() },
			begins: func(*run, Step) string { return "expire: the server ends its session" },
		},
		Isolate: {
			name: "isolate", hitsMembers: true, needsEnsemble: true, variants: elections,
			apply: func(r *run, s Step) { serverFor(r, s).Isolate(int(s.Who), server.Isolation{Heard: s.Ways == Down}) },
			heal:  healMember, begins: describeOnMember("is cut off from the others"), ends: func(Step) string { return "is back in touch" },
		},
		Depose: {
			name: "depose", hitsMembers: true, needsEnsemble: true, variants: elections,
			apply: func(r *run, s Step) { serverFor(r, s).Depose() },
			heal:  healMember, begins: describeOnMember("is replaced, and cut off from the news"), ends: func(Step) string { return "is back in touch" },
		},
		Freeze: {
			name: "freeze", hitsMembers: true, variants: elections,
			apply: func(r *run, s Step) { serverFor(r, s).Isolate(int(s.Who), server.Isolation{Frozen: true}) },
			heal:  healMember, begins: describeOnMember("answers nothing"), ends: func(Step) string { return "goes on" },
		},
	}
}

func describeDisconnect(r *run, s Step) string {
	if lost := r.net.InFlight(r.processes[s.Who].machine.Host()); len(lost) > 0 {
		return "disconnect, which loses " + strings.Join(lost, " and ")
	}
	return "disconnect"
}

// A fault on a member has no directions. Its Ways say how long the elections take that it causes.
var (
	elections     = []Ways{Up | Down, Up, Down}
	electionTimes = [...]time.Duration{Up | Down: 0, Up: 300 * time.Millisecond, Down: 3 * time.Second}
)

func serverFor(r *run, s Step) *server.Server {
	r.zk.Server().SetElectionTime(electionTimes[s.Ways])
	return r.zk.Server()
}

func healMember(r *run, s Step) { r.zk.Server().HealMember(int(s.Who)) }

func describeOnMember(what string) func(*run, Step) string {
	return func(r *run, s Step) string {
		who := "it"
		if r.Setting.Members > 1 && r.zk.Server().Inspect().Leader() == int(s.Who) {
			who = "the leader"
		}
		return fmt.Sprintf("%v: %s %s for %v", s.Fault, who, what, s.Span)
	}
}

func describeStallEnd(s Step) string { return fmt.Sprintf("the %v of its %v ends", s.Fault, s.Ways) }

// updateCondition sets a process's links as its faults, which may overlap, require.
func updateCondition(r *run, s Step) {
	condition, p := r.faults.conditionOf(s.Actor()), r.processes[s.Who]
	r.mu.Lock()
	p.paused = condition.Paused
	r.options.outdate(p)
	r.mu.Unlock()
	p.machine.SetCondition(condition)
}

// Valid reports whether f is one of the kinds.
func (f Fault) Valid() bool { return f >= Disconnect && f <= LastFault }

func (f Fault) String() string {
	if !f.Valid() {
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

// Lasts reports whether f has a span.
func (f Fault) Lasts() bool { return faultKinds[f].heal != nil }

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
type FaultCounts [LastFault + 1]int

// Total is their sum.
func (c *FaultCounts) Total() (sum int) {
	for _, n := range c {
		sum += n
	}
	return sum
}

// activeFault is one that has yet to heal.
type activeFault struct {
	Step
	until time.Duration
}

// activeFaults are in the order in which they began.
type activeFaults []activeFault

func (fs activeFaults) afflict(actor int32) bool {
	return slices.ContainsFunc(fs, func(f activeFault) bool { return f.Actor() == actor })
}

func (fs activeFaults) conditionOf(actor int32) (c network.Condition) {
	for _, f := range fs {
		if f.Actor() != actor {
			continue
		}
		c.Paused = c.Paused || f.Fault == Pause
		for d := range c.Stalls {
			if f.Ways.Has(network.Direction(d)) {
				c.Stalls[d] = max(c.Stalls[d], faultKinds[f.Fault].stall)
			}
		}
	}
	return c
}

func (fs activeFaults) nextHealing() time.Duration {
	next := loop.Never
	for _, f := range fs {
		next = min(next, f.until)
	}
	return next
}

// takeDue removes the first fault whose time is up.
func (fs *activeFaults) takeDue(now time.Duration) (Step, bool) {
	i := slices.IndexFunc(*fs, func(f activeFault) bool { return f.until <= now })
	if i < 0 {
		return Step{}, false
	}
	due := (*fs)[i].Step
	*fs = slices.Delete(*fs, i, i+1)
	return due, true
}

func (fs *activeFaults) dropAllOf(actor int32) {
	*fs = slices.DeleteFunc(*fs, func(f activeFault) bool { return f.Actor() == actor })
}
