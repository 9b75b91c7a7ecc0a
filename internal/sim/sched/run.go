package sched

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/lockstep"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/rules"
)

// run is the scheduler of one run. It lives in a bubble of its own.
type run struct {
	Job
	task       goruntime.Task
	beat       func() // tells the watchdog that the run is getting on
	watch      lockstep.Watch
	testFailed func() bool
	overlay    goruntime.Overlay
	norms      *rules.Norms
	// ordersCallers tells calls that are alike apart by their goroutines, which is slow.
	ordersCallers bool
	// cleansUpFirst runs the cleanups while the processes live, since one has waited for them in vain.
	cleansUpFirst, cleanupWaited bool

	world     *World
	scene     judge.Scene
	historian *historian
	judge     judge.Run
	view      view
	seeds     seeds
	pace      pace
	losses    losses
	reporter  reporter
	outcome   Outcome
	heldBack  *machine.Machine // its goroutines wait for the next step

	// stopped is the judge as the steps ended, for whoever finds that the run has since hung.
	stopped atomic.Pointer[judge.Run]
}

func (r *run) main(*testing.T) {
	goruntime.GrowStack(0)
	r.buildWorld()
	defer r.end()
	r.setUp()
	for r.review() {
		r.judge.WantsAStep(r.outcome.Steps, r.world.clock.Now())
		if r.judge.IsDecided() {
			return
		}
		s, ok := r.Chooser.Choose(&r.view)
		if !ok {
			return
		}
		o := r.record(s)
		if len(r.outcome.Choices) == r.HaltAt {
			return
		}
		r.seeds.forStep(s)
		r.beat() // It publishes the choice, should the step hang.
		startsLate := r.endLateStart()
		r.considerLateStart(o)
		if quiet := r.take(s, o); !quiet || startsLate {
			r.quiesce()
		}
		r.Chooser.Observe(&r.view)
	}
}

func (r *run) buildWorld() {
	cfg, observer := machine.Config{Overlay: r.overlay, Plan: r.Plan, Instant: r.Setting.Instant, Watch: &r.watch}, r.outcome.Observer
	if observer != nil {
		cfg.Remark = observer.Note
	}
	r.world = newWorld(r.Setting, cfg, identifier(r.ordersCallers, observer != nil))
	r.historian = newHistorian(r.world, r.norms)
	r.scene = evidence{r.world, r.historian}
	r.view.world, r.view.scene, r.view.judge, r.view.outcome = r.world, r.scene, &r.judge, &r.outcome
	r.seeds = seeds{fleet: r.world.fleet, seed: r.Seed}
	r.reporter = newReporter(observer, r.world, &r.judge)
}

// identifier is nil if nothing need be known of who makes a call.
func identifier(byGoroutine, byStack bool) func() *network.Caller {
	if !byGoroutine && !byStack {
		return nil
	}
	return func() *network.Caller {
		c := new(network.Caller)
		if byGoroutine {
			c.Goroutine = goruntime.GoroutineID() // On one processor, ids are in order of creation.
		}
		if byStack {
			c.Stack = goruntime.Callers()
		}
		return c
	}
}

func (r *run) setUp() {
	r.seeds.forInstant()
	result := r.world.fleet.Ask(judge.Part{Role: "scenario", Name: "set-up"}, func() error {
		r.Scenario(r.world)
		synctest.Wait()
		return nil
	})
	r.world.isSetUp.Store(true)
	r.judge.SetUp(r.scene, result, len(r.world.fleet.Machines()))
}

// review has the judge look at the run, lists the options, and reports whether the run is to go on.
func (r *run) review() bool {
	if r.task.Abandoned.Load() { // Its test may be over.
		return false
	}
	if r.overlay == nil && r.testFailed() {
		r.judge.TestFailed()
	}
	r.judge.Review(r.scene)
	if !r.judge.IsDecided() && r.heldBack == nil && r.keepPace() {
		r.judge.Review(r.scene)
	}
	r.reporter.stepEnded()
	if r.judge.IsDecided() {
		return false
	}
	r.view.options.update(r.world)
	if r.view.options.isIdle() && r.endLateStart() {
		r.quiesce()
		return r.review()
	}
	if r.view.options.isIdle() {
		r.judge.Idle(r.scene)
	}
	return !r.judge.IsDecided()
}

// quiesce waits until every other goroutine is blocked, in programs too, and sees to the processes that have exited or paused.
func (r *run) quiesce() {
	r.beat()
	synctest.Wait()
	for r.world.fleet.RunPrograms() {
		r.beat()
		synctest.Wait()
	}
	for m, exit := range r.world.fleet.Exits() {
		if exit.IsService && !exit.WasAsked {
			r.world.zk.Record(rules.Event{Kind: rules.Exited, Process: int(m.Who)})
		}
		r.bringDown(m, m.Crash, r.judge.Exited(r.scene, exit))
	}
	if r.followPauses() {
		r.quiesce()
	}
}

// record notes a choice, and returns its option if it is one.
func (r *run) record(s Step) *Option {
	made, o := r.view.describe(s)
	r.losses.note(made, &r.view)
	r.world.zk.BeginStep(len(r.outcome.Choices))
	r.outcome.Choices = append(r.outcome.Choices, made)
	r.reporter.chosen(s, o)
	return o
}

// take carries out a step. If it is quiet, no goroutine has been woken.
func (r *run) take(s Step, o *Option) (quiet bool) {
	switch s.Kind {
	case StepTime:
		r.wait(s)
		return false
	case StepFault:
		r.inject(s)
	case StepResume:
		r.resume(r.world.machine(s.Who), o.wait)
	case StepApply:
		r.world.zk.ApplyNext(int(s.Who))
		r.view.touched = network.FullAccess
	default:
		r.view.touched, quiet = r.world.zk.Deliver(*o.move)
		r.outcome.HasSent = r.outcome.HasSent || r.view.Latest().Site.Call != 0 || r.world.fleet.HasDialled()
	}
	r.outcome.Steps++
	r.judge.Moved(r.world.clock.Now())
	r.view.noteTurn(s.Actor())
	r.pace.stepped(s.Actor(), r.world.clock.Now(), r.world.zk.Commits())
	return quiet
}

func (r *run) resume(m *machine.Machine, w *machine.Wait) {
	if w.Backoff == nil {
		m.Resume(w)
	} else if lastLife, hasExited := m.Restart(*w.Backoff); hasExited {
		r.judge.RestartsAfterExit(r.world.clock.Now()+*w.Backoff, lastLife)
	}
}

func (r *run) inject(s Step) {
	r.outcome.Faults[s.Fault]++
	r.view.noteFault(s)
	if s.isArmed() {
		r.world.arm(s)
	} else {
		r.begin(s)
	}
}

func (r *run) begin(fault Step) {
	healsAt := r.world.clock.Now()
	if fault.Fault.Lasts() {
		healsAt += fault.Span
	}
	if fault.Fault != Stall { // That is no excuse for anything.
		r.judge.FaultBegan(healsAt)
		r.world.zk.Record(rules.Event{Kind: rules.Faulted, Until: healsAt})
	}
	switch {
	case fault.Fault != Crash:
		r.world.inject(fault)
	case fault.Slot == inSilence:
		r.bringDown(r.world.machine(fault.Who), r.world.machine(fault.Who).LosePower, 0)
	default:
		r.bringDown(r.world.machine(fault.Who), r.world.machine(fault.Who).Crash, 0)
	}
	r.takeTimeouts()
}

// bringDown follows a crash, or so many exits in a row. For a service, the search then picks how long it stays down.
func (r *run) bringDown(m *machine.Machine, crash func(), exits int) {
	r.losses.settle(m)
	r.world.disarm(func(s Step) bool { return s.Who == m.Who })
	r.world.zk.Record(rules.Event{Kind: rules.Died, Process: int(m.Who)})
	crash()
	r.judge.Died(r.world.clock.Now())
	r.world.faults.dropAllOf(m.Who)
	if m.Role == machine.Service {
		m.OfferRestarts(r.world.zk.UserOf(m.Who).Timeout, exits)
	}
}

// takeTimeouts counts what the server has done by itself, and reports whether there was anything.
func (r *run) takeTimeouts() bool {
	timeouts := r.world.zk.TakeTimeouts()
	r.outcome.Steps += len(timeouts)
	for _, t := range timeouts {
		r.losses.session = r.losses.session || t.CostsSession
		r.reporter.timedOut(t)
	}
	return len(timeouts) > 0
}
