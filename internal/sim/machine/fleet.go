package machine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/peer"
)

// Fleet is the machines of one run. Any goroutine may add one. The other methods are the scheduler's.
type Fleet struct {
	environment
	scenario system // of the set-up and the checks

	machines []*Machine    // guarded by mu
	listedAt time.Duration // when Changed was last called
	listed   []*Machine    // room for its result

	stepSeed                         uint64
	programs                         []*Program
	unbuilt, refused                 []string
	programTurns, programTimersFired int // the latter in lives that have ended
}

// NewFleet must be called by the scheduler, in the run's bubble. Under the overlay it makes that a simulation.
func NewFleet(cfg Config) *Fleet {
	f := &Fleet{environment: environment{Config: cfg}}
	f.scenario.env, f.quirks.plan = &f.environment, cfg.Quirks
	f.switches = cfg.Quirks.MayHave(Switch)
	f.hasQuirks = f.switches || cfg.Quirks.MayHave(Recut)
	if cfg.Quirks.MayHave(Recut) {
		cfg.Network.Recut = f.recut
	}
	if cfg.Overlay != nil {
		synctest.Wait()
		f.scenario.owner = cfg.Overlay.ZksimBegin(&f.scenario, f.scenario.panicked)
		f.testContext, f.endTestContext = context.WithCancel(context.Background())
		f.peers = peer.NewDirectory(cfg.Loop)
	}
	return f
}

// Add adds a machine, whose process waits for a step to start in.
func (f *Fleet) Add(name string, role Role, main func(*Process) error) {
	f.add(&Machine{Name: name, Role: role, main: main})
}

func (f *Fleet) add(m *Machine) {
	name := m.Name
	m.NameForm, m.env = form.HashOf(name), &f.environment
	f.mu.Lock()
	if name == "" || slices.ContainsFunc(f.machines, func(other *Machine) bool { return strings.EqualFold(other.Name, name) }) {
		f.Report(fmt.Errorf("every process needs a name of its own, and %q is not one", name))
	}
	m.Who = int32(len(f.machines))
	m.retirement = retirementOf(m.Who, f.Retirements)
	if f.isEnding {
		m.state = Down
	}
	f.Loop.Hold()
	f.Network.AddHost(&m.host)
	f.Loop.Release()
	m.drawSkew()
	m.process = newProcess(m)
	f.machines = append(f.machines, m)
	f.mu.Unlock()

	if m.Role == Service {
		f.hasServices.Store(true)
	}
	if f.peers != nil {
		f.peers.Add(name, &m.host)
	}
	m.boot()
}

// Machines are those so far, in the order of their Who.
func (f *Fleet) Machines() []*Machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.machines)
}

func (f *Fleet) any(is func(*Machine) bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.machines, is)
}

// HasServices reports whether any machine is one.
func (f *Fleet) HasServices() bool { return f.hasServices.Load() }

// IsWorking is true until every process but the services has returned or crashed.
func (f *Fleet) IsWorking() bool {
	return f.any(func(m *Machine) bool { return m.Role != Service && m.isRunning() })
}

// HasServiceDown is true while one has yet to start, or to start again.
func (f *Fleet) HasServiceDown() bool {
	return f.any(func(m *Machine) bool {
		return m.Role == Service && !m.isRetired() && (m.state == Down || m.state == Booting)
	})
}

// HasDialled is true once the scenario's code has opened a connection by itself.
func (f *Fleet) HasDialled() bool { return f.hasDialled.Load() }

// ProcessesTalk is true once one has listened for another.
func (f *Fleet) ProcessesTalk() bool { return f.peers != nil && f.peers.Used() }

// NextWake is when a wait can next end.
func (f *Fleet) NextWake() (at time.Duration, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.machines {
		for _, w := range m.waits {
			if m.canWake() && (!ok || w.at < at) {
				at, ok = w.at, true
			}
		}
	}
	return at, ok
}

// NextWakeAfter is NextWake for the waits that are not due yet, or loop.Never.
func (f *Fleet) NextWakeAfter(now time.Duration) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := loop.Never
	for _, m := range f.machines {
		for _, w := range m.waits {
			if w.at > now {
				next = min(next, w.at)
			}
		}
	}
	return next
}

// Contentions are the locks that have kept one process waiting for another. They too need the overlay.
func (f *Fleet) Contentions() (all []goruntime.Contention) {
	if f.Overlay != nil {
		f.Overlay.ZksimContentions(func(lock unsafe.Pointer, outside bool, stack goruntime.Stack) {
			all = append(all, goruntime.Contention{Lock: lock, Outside: outside, Stack: stack})
		})
	}
	return all
}

// Changed returns the machines whose moves or due waits may have changed since it was last called.
// The result is valid until then.
func (f *Fleet) Changed() []*Machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Network.Relist(func(h *network.Host) { f.machines[h.Index()].noteChange() })
	if f.listedAt != f.Clock.now {
		f.noteWaitsThatAreDue()
	}
	f.listed = f.listed[:0]
	for _, who := range f.changed {
		f.machines[who].hasChanged, f.listed = false, append(f.listed, f.machines[who])
	}
	f.changed = f.changed[:0]
	return f.listed
}

func (f *Fleet) noteWaitsThatAreDue() {
	for _, m := range f.machines {
		if slices.ContainsFunc(m.waits, func(w *Wait) bool { return f.listedAt < w.at && w.at <= f.Clock.now }) {
			m.noteChange()
		}
	}
	f.listedAt = f.Clock.now
}

// Exits yields the machines whose processes have called os.Exit. The caller is to crash each.
func (f *Fleet) Exits() iter.Seq2[*Machine, judge.Exit] {
	return func(yield func(*Machine, judge.Exit) bool) {
		for f.anyExit.Swap(false) {
			for _, m := range f.Machines() {
				switch p := m.process; {
				case p.exit == nil || p.system.killed:
				case m.state == Down: // It was only asked to end, as the run is over.
					p.system.kill()
					p.system.awaitDeath()
				case !yield(m, m.exit()):
					return
				}
			}
		}
	}
}

var errBlocked = errors.New("it needs a mutex that a process holds while it waits")

// Ask runs the set-up or a check on the scheduler's goroutine. If that ends the goroutine, it is reported.
func (f *Fleet) Ask(part judge.Part, check func() error) (answer judge.Answer) {
	f.setPart(part)
	f.inScenario.Store(true)
	guard(check, func(err error) {
		f.inScenario.Store(false)
		if f.Overlay != nil {
			answer.Blocked, answer.Postponed = f.Overlay.ZksimEndCheck()
		}
		if answer.Blocked {
			err = errBlocked
		}
		if err == nil {
			return
		}
		answer.Err = &judge.Blame{Part: part, Err: err}
		_, answer.Panicked = errors.AsType[*PanicError](err)
		if errors.Is(err, errGoexit) {
			f.Report(answer.Err)
		}
	})
	return answer
}

func (f *Fleet) setPart(part judge.Part) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.part = part
}

// IsAsking is true during Ask.
func (f *Fleet) IsAsking() bool { return f.inScenario.Load() }

// Goroutines picks those of a machine's process out of all in the bubble. Without the overlay,
// only those that it was given, and their children, are known.
func (m *Machine) Goroutines(inBubble func() []goruntime.Goroutine) []goruntime.Goroutine {
	if m.program != nil && m.program.life != nil {
		return m.program.life.Goroutines()
	}
	all := inBubble()
	m.env.mu.Lock()
	defer m.env.mu.Unlock()
	p := m.process
	if m.env.Overlay != nil {
		owned := m.env.Overlay.ZksimGoroutines(p.system.owner)
		return slices.DeleteFunc(all, func(g goruntime.Goroutine) bool { return !slices.Contains(owned, g.ID) })
	}
	return slices.DeleteFunc(all, func(g goruntime.Goroutine) bool {
		return !slices.Contains(p.goroutineIDs, g.ID) && !slices.Contains(p.goroutineIDs, g.Creator())
	})
}
