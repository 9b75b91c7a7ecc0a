package sched

import (
	"fmt"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// injection is what one kind of fault does to a run, and what a trace says of that.
type injection struct {
	stall  network.Stall      // of the directions that the step names
	apply  func(*World, Step) // nil for a crash, which concerns more than the world
	heal   func(*World, Step) // for one that lasts
	begins func(*World, Step) string
	ends   func(Step) string
}

var injections [Stall + 1]injection

func init() { // The functions refer back to the table.
	pause := injection{
		apply: updateCondition, heal: updateCondition,
		begins: func(_ *World, s Step) string { return fmt.Sprintf("%v for %v", s.Fault, s.Span) },
		ends:   func(s Step) string { return fmt.Sprintf("the %v ends", s.Fault) },
	}
	injections = [...]injection{
		Disconnect: {
			apply:  func(w *World, s Step) { w.machine(s.Who).Disconnect(w.reachOf(s)) },
			begins: describeDisconnect,
		},
		Delay: {
			stall: network.Blocked,
			apply: updateCondition, heal: updateCondition, ends: describeStallEnd,
			begins: func(w *World, s Step) string {
				return fmt.Sprintf("delay%s: its %s stall for %v", w.describeScope(s, "on its links with"), s.Ways, s.Span)
			},
		},
		Partition: {
			stall: network.Silent,
			apply: updateCondition, heal: updateCondition, ends: describeStallEnd,
			begins: func(w *World, s Step) string {
				return fmt.Sprintf("partition%s: its %s do not get through for %v", w.describeScope(s, "from"), s.Ways, s.Span)
			},
		},
		Crash: {
			begins: func(_ *World, s Step) string {
				if s.Slot == inSilence {
					return "crash: its machine loses power, and closes no connection"
				}
				return "crash"
			},
		},
		Failover: {
			apply:  func(w *World, s Step) { serverFor(w, s).StopMember(int(s.Who)) },
			heal:   func(w *World, s Step) { w.fleet.Report(w.zk.Server().RestartMember(int(s.Who))) },
			begins: describeOnMember("stops"),
			ends:   func(Step) string { return "is back" },
		},
		Pause: pause, Stall: pause,
		ClockJump: {
			apply: func(w *World, s Step) { w.machine(s.Who).MoveClock(jumpOf(s)) },
			begins: func(_ *World, s Step) string {
				return fmt.Sprintf("clock jump: its wall clock is set %s by %v", [...]string{Up: "forward", Down: "back"}[s.Ways], s.Span)
			},
		},
		Expire: {
			apply:  func(w *World, s Step) { w.zk.Expire(s.Who) },
			begins: func(*World, Step) string { return "expire: the server ends its session" },
		},
		Isolate: {
			apply: func(w *World, s Step) { serverFor(w, s).Isolate(int(s.Who), server.Isolation{Heard: s.Ways == Down}) },
			heal:  healMember, begins: describeOnMember("is cut off from the others"), ends: func(Step) string { return "is back in touch" },
		},
		Depose: {
			apply: func(w *World, s Step) { serverFor(w, s).Depose() },
			heal:  healMember, begins: describeOnMember("is replaced, and cut off from the news"), ends: func(Step) string { return "is back in touch" },
		},
		Freeze: {
			apply: func(w *World, s Step) { serverFor(w, s).Isolate(int(s.Who), server.Isolation{Frozen: true}) },
			heal:  healMember, begins: describeOnMember("answers nothing"), ends: func(Step) string { return "goes on" },
		},
		Overload: {
			apply:  func(w *World, s Step) { w.zk.Server().SetOverload(overloads[s.Ways]) },
			heal:   func(w *World, _ Step) { w.zk.Server().SetOverload(server.Overload{}) },
			begins: describeOverload, ends: func(Step) string { return "the overload ends" },
		},
	}
}

func jumpOf(s Step) time.Duration {
	if s.Ways == Down {
		return -s.Span
	}
	return s.Span
}

func describeDisconnect(w *World, s Step) string {
	text := "disconnect" + w.describeScope(s, "from")
	if lost := w.net.InFlight(w.machine(s.Who).Host(), w.reachOf(s)); len(lost) > 0 {
		return text + ", which loses " + strings.Join(lost, " and ")
	}
	return text
}

func describeOverload(_ *World, s Step) string {
	var effects []string
	if share := overloads[s.Ways].Throttled; share > 0 {
		effects = append(effects, fmt.Sprintf("%.0f%% of requests are throttled", 100*share))
	}
	if wait := overloads[s.Ways].CommitTime; wait > 0 {
		effects = append(effects, fmt.Sprintf("writes take %v", wait))
	}
	return fmt.Sprintf("overload: for %v, %s", s.Span, strings.Join(effects, " and "))
}

func serverFor(w *World, s Step) *server.Server {
	w.zk.SetElectionTime(electionTimes[s.Ways])
	return w.zk.Server()
}

func healMember(w *World, s Step) { w.zk.Server().HealMember(int(s.Who)) }

func describeOnMember(what string) func(*World, Step) string {
	return func(w *World, s Step) string {
		who := "it"
		if w.setting.Members > 1 && w.zk.Server().Inspect().Leader() == int(s.Who) {
			who = "the leader"
		}
		return fmt.Sprintf("%v: %s %s for %v", s.Fault, who, what, s.Span)
	}
}

func describeStallEnd(s Step) string { return fmt.Sprintf("the %v of its %v ends", s.Fault, s.Ways) }

// updateCondition sets a process's links as its faults, which may overlap, require.
func updateCondition(w *World, s Step) {
	w.machine(s.Who).SetCondition(w.faults.conditionOf(s.Actor(), w.reachOf))
}

func (w *World) inject(s Step) {
	if s.Fault.Lasts() {
		w.faults = append(w.faults, activeFault{s, w.clock.Now() + s.Span})
	}
	if s.Fault == Stall {
		w.pauses.noteStall(s.Who, w.clock.Now()+s.Span)
	}
	injections[s.Fault].apply(w, s)
}
