package sched

import (
	"fmt"
	"strings"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// injection is what one kind of fault does to a run, and what a trace says of that.
type injection struct {
	stall  network.Stall // of the directions that the step names
	apply  func(*run, Step)
	heal   func(*run, Step) // for one that lasts
	begins func(*run, Step) string
	ends   func(Step) string
}

var injections [LastFault + 1]injection

func init() { // The functions refer back to the table.
	injections = [...]injection{
		Disconnect: {
			apply:  func(r *run, s Step) { r.processes[s.Who].machine.Disconnect() },
			begins: describeDisconnect,
		},
		Delay: {
			stall: network.Blocked,
			apply: updateCondition, heal: updateCondition, ends: describeStallEnd,
			begins: func(_ *run, s Step) string { return fmt.Sprintf("delay: its %s stall for %v", s.Ways, s.Span) },
		},
		Partition: {
			stall: network.Silent,
			apply: updateCondition, heal: updateCondition, ends: describeStallEnd,
			begins: func(_ *run, s Step) string {
				return fmt.Sprintf("partition: its %s do not get through for %v", s.Ways, s.Span)
			},
		},
		Crash: {
			apply:  func(r *run, s Step) { bringDown(r.processes[s.Who]) },
			begins: func(*run, Step) string { return "crash" },
		},
		Failover: {
			apply:  func(r *run, s Step) { serverFor(r, s).StopMember(int(s.Who)) },
			heal:   func(r *run, s Step) { r.fail(r.zk.Server().RestartMember(int(s.Who))) },
			begins: describeOnMember("stops"),
			ends:   func(Step) string { return "is back" },
		},
		Pause: {
			apply: updateCondition, heal: updateCondition,
			begins: func(_ *run, s Step) string { return fmt.Sprintf("pause for %v", s.Span) },
			ends:   func(Step) string { return "the pause ends" },
		},
		Expire: {
			apply:  func(r *run, s Step) { r.processes[s.Who].machine.Expire() },
			begins: func(*run, Step) string { return "expire: the server ends its session" },
		},
		Isolate: {
			apply: func(r *run, s Step) { serverFor(r, s).Isolate(int(s.Who), server.Isolation{Heard: s.Ways == Down}) },
			heal:  healMember, begins: describeOnMember("is cut off from the others"), ends: func(Step) string { return "is back in touch" },
		},
		Depose: {
			apply: func(r *run, s Step) { serverFor(r, s).Depose() },
			heal:  healMember, begins: describeOnMember("is replaced, and cut off from the news"), ends: func(Step) string { return "is back in touch" },
		},
		Freeze: {
			apply: func(r *run, s Step) { serverFor(r, s).Isolate(int(s.Who), server.Isolation{Frozen: true}) },
			heal:  healMember, begins: describeOnMember("answers nothing"), ends: func(Step) string { return "goes on" },
		},
		Overload: {
			apply:  func(r *run, s Step) { r.zk.Server().SetOverload(overloads[s.Ways]) },
			heal:   func(r *run, _ Step) { r.zk.Server().SetOverload(server.Overload{}) },
			begins: describeOverload, ends: func(Step) string { return "the overload ends" },
		},
	}
}

func describeDisconnect(r *run, s Step) string {
	if lost := r.net.InFlight(r.processes[s.Who].machine.Host()); len(lost) > 0 {
		return "disconnect, which loses " + strings.Join(lost, " and ")
	}
	return "disconnect"
}

func describeOverload(_ *run, s Step) string {
	var effects []string
	if share := overloads[s.Ways].Throttled; share > 0 {
		effects = append(effects, fmt.Sprintf("%.0f%% of requests are throttled", 100*share))
	}
	if wait := overloads[s.Ways].CommitTime; wait > 0 {
		effects = append(effects, fmt.Sprintf("writes take %v", wait))
	}
	return fmt.Sprintf("overload: for %v, %s", s.Span, strings.Join(effects, " and "))
}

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
