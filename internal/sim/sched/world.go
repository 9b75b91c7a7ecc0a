package sched

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/zksteer"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// World is all that a run simulates, and what its scenario has said of that. Package sim describes its methods.
type World struct {
	setting Setting
	clock   *machine.Clock
	zk      *zksteer.Cluster
	net     *network.Scheduler
	fleet   *machine.Fleet
	faults  activeFaults
	pauses  pauses

	serverExposed, isSetUp atomic.Bool

	mu     sync.Mutex
	checks [judge.Kinds][]check
	counts [judge.Kinds]atomic.Int32 // of checks, since they are read at every step
}

type check struct {
	part  judge.Part
	ask   func() error
	name  string      // of a condition
	holds func() bool // likewise
}

var errUnscheduled = errors.New("a process uses a client from World.Server, whose calls cannot be scheduled; " +
	"use Process.Client or Process.Dial")

// newWorld completes cfg. identify, if not nil, is called within each call of a fake.
func newWorld(setting Setting, cfg machine.Config, identify func() *network.Caller) *World {
	if cfg.Overlay != nil {
		cfg.Overlay.ZksimUseMonotonicClock()
	}
	w := &World{setting: setting, clock: machine.NewClock()}
	w.zk = zksteer.New(setting.Server, setting.Members, setting.Layout, zksteer.Callbacks{
		Wake: w.clock.Wake, Identify: identify, Unscheduled: w.noteUnscheduled,
		Harmed: func(err error) { w.fleet.Report(err) }, Scripted: w.noteScripted,
	})
	w.net = w.zk.Network()
	cfg.Clock, cfg.Loop, cfg.Network, cfg.ZooKeeper, cfg.Stock = w.clock, w.zk.Server().Loop(), w.net, w.zk, setting.Stock
	w.fleet = machine.NewFleet(cfg)
	return w
}

func (w *World) noteUnscheduled() {
	if !w.fleet.IsAsking() {
		w.fleet.Report(errUnscheduled)
	}
}

func (w *World) noteScripted(method string) {
	if method == "Restore" && !w.isSetUp.Load() { // It gives the run its first tree.
		return
	}
	w.fleet.Report(fmt.Errorf("the scenario calls %s on World.Server, and only the search may cause a fault; choose the kinds with sim.Faults", method))
}

func (w *World) machine(who int32) *machine.Machine { return w.fleet.Machines()[who] }

// nextEvent is the next time at which the scheduler has something to do, or
// loop.Never. The timers of the code under test are hidden from it.
func (w *World) nextEvent() time.Duration {
	at := min(w.zk.NextTimer(), w.faults.nextHealing())
	if wake, ok := w.fleet.NextWake(); ok {
		return min(at, wake)
	}
	return at
}

// Add adds a process.
func (w *World) Add(name string, role machine.Role, main func(*machine.Process) error) {
	w.fleet.Add(name, role, main)
}

// AddProgram adds a service that is a main package.
func (w *World) AddProgram(name, pkg string, args []string) *machine.Program {
	return w.fleet.AddProgram(name, pkg, args)
}

// Admin is a client for set-up and checks.
func (w *World) Admin() zkclient.Client { return w.zk.Admin() }

// Server is the run's server.
func (w *World) Server() *server.Server {
	w.serverExposed.Store(true)
	return w.zk.Server()
}

// AddCheck adds one that is no condition.
func (w *World) AddCheck(kind judge.Kind, ask func() error) { w.add(kind, check{ask: ask}) }

// AddCondition adds one that some run of the search must bring about.
func (w *World) AddCondition(name string, holds func() bool) {
	w.add(judge.Condition, check{name: name, holds: holds})
}

func (w *World) add(kind judge.Kind, c check) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c.part = judge.Part{Role: kind.Role(), Name: strconv.Itoa(len(w.checks[kind]) + 1)}
	if kind == judge.Condition {
		c.part.Name = strconv.Quote(c.name)
	}
	w.checks[kind] = append(w.checks[kind], c)
	w.counts[kind].Add(1)
}

func (w *World) checksOf(kind judge.Kind) []check {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.checks[kind]
}

// evidence is a world as a judge.Scene.
type evidence struct {
	*World
	*historian
}

func (e evidence) Now() time.Duration { return e.clock.Now() }

func (e evidence) TakeError() error { return e.fleet.TakeError() }

func (e evidence) Checks(kind judge.Kind) int { return int(e.counts[kind].Load()) }

func (e evidence) Ask(kind judge.Kind, index int) judge.Answer {
	c := e.checksOf(kind)[index]
	if kind != judge.Condition {
		return e.fleet.Ask(c.part, c.ask)
	}
	holds := false
	answer := e.fleet.Ask(c.part, func() error {
		holds = c.holds()
		return nil
	})
	answer.Holds = holds
	return answer
}

func (e evidence) HasServices() bool { return e.fleet.HasServices() }

func (e evidence) IsWorking() bool { return e.fleet.IsWorking() }

func (e evidence) IsMending() bool { return len(e.faults) > 0 || e.fleet.HasServiceDown() }

func (e evidence) Settled() (bool, time.Duration) { return e.zk.Settled() }

func (e evidence) SessionTimeout() time.Duration { return e.zk.LongestTimeout() }

func (e evidence) NextWake() (time.Duration, bool) { return e.fleet.NextWake() }

func (e evidence) Timers() (time.Duration, int) { return e.fleet.Timers() }
