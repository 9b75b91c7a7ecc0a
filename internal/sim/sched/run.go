package sched

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
)

// run is the scheduler of one run. It lives in a bubble of its own.
type run struct {
	Job
	task       goruntime.Task
	beat       func() // tells the watchdog that the run is getting on
	testFailed func() bool
	overlay    goruntime.Overlay
	// ordersCallers tells calls that are alike apart by their goroutines, which is slow.
	ordersCallers bool

	world    *World
	scene    judge.Scene
	judge    judge.Run
	view     view
	seeds    seeds
	losses   losses
	reporter reporter
	outcome  Outcome

	// stopped is the judge as the steps ended, for whoever finds that the run has since hung.
	stopped atomic.Pointer[judge.Run]
}

func (r *run) main(*testing.T) {
	goruntime.GrowStack(0)
	r.buildWorld()
	defer r.end()
	r.setUp()
	for r.review() {
		r.judge.WantsAStep(r.outcome.Steps)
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
		if quiet := r.take(s, o); !quiet {
			r.quiesce()
		}
		r.Chooser.Observe(&r.view)
	}
}

func (r *run) buildWorld() {
	cfg, observer := machine.Config{Overlay: r.overlay, Retirements: r.Retirements}, r.outcome.Observer
	if observer != nil {
		cfg.Note = observer.Note
	}
	r.world = newWorld(r.Setting, cfg, identifier(r.ordersCallers, observer != nil))
	r.scene = evidence{r.world}
	r.view.world, r.view.judge, r.view.outcome = r.world, &r.judge, &r.outcome
	r.seeds = seeds{overlay: r.overlay, clock: r.world.clock, seed: r.Seed}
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
	r.reporter.stepEnded()
	if r.judge.IsDecided() {
		return false
	}
	r.view.options.update(r.world)
	if r.view.options.isIdle() {
		r.judge.Idle(r.scene)
	}
	return !r.judge.IsDecided()
}

// quiesce waits until every other goroutine is blocked, and ends the processes that have exited.
func (r *run) quiesce() {
	r.beat()
	synctest.Wait()
	for m, exit := range r.world.fleet.Exits() {
		r.bringDown(m, r.judge.Exited(r.scene, exit))
	}
}

// record notes a choice, and returns its option if it is one.
func (r *run) record(s Step) *Option {
	made, o := r.view.describe(s)
	r.losses.note(made, &r.view)
	r.outcome.Choices = append(r.outcome.Choices, made)
	r.reporter.chosen(s, o)
	return o
}

// take carries out a step. If it is quiet, no goroutine has been woken.
func (r *run) take(s Step, o *Option) (quiet bool) {
	switch s.Kind {
	case StepTime:
		r.passTime(s.Span)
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
	r.judge.FaultBegan(r.world.clock.Now() + s.Span)
	if s.Fault == Crash {
		r.bringDown(r.world.machine(s.Who), 0)
	} else {
		r.world.inject(s)
	}
	r.takeTimeouts()
}

// bringDown follows a crash, or so many exits in a row. For a service, the search then picks how long it stays down.
func (r *run) bringDown(m *machine.Machine, exits int) {
	r.losses.settle(m)
	m.Crash()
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

// passTime lets time go by until something comes of it, or for limit if that is not zero.
func (r *run) passTime(limit time.Duration) {
	w := r.world
	r.view.noteWait(limit)
	began, end := w.clock.Now(), loop.Never
	if limit > 0 {
		end = began + limit
	}
	for !r.healDue() && !r.fireDue() {
		next := min(w.nextEvent(), r.judge.Deadline(r.scene))
		if next <= w.clock.Now() {
			continue
		}
		until := min(r.judge.Waits(r.scene), end)
		if w.clock.Now() >= until {
			return
		}
		r.seeds.forInstant()
		r.sleep(min(next, until, r.nextLook(began)) - w.clock.Now())
		r.view.options.update(w)
		if !r.view.options.isIdle() || !r.review() {
			return
		}
		r.seeds.forInstant()
	}
}

// sleep waits for d, or less if the code under test does something meanwhile.
func (r *run) sleep(d time.Duration) {
	r.world.clock.Sleep(d, func() {
		r.world.zk.ReadClock()
		r.quiesce()
	})
}

// nextLook is when to make the checks again, since the timers of the code
// under test change things with no step. Only the overlay tells when they fire;
// without it the gaps grow with the time that has passed.
func (r *run) nextLook(idleSince time.Duration) time.Duration {
	now := r.world.clock.Now()
	switch {
	case !r.judge.IsWatching(r.scene):
		return now + max(time.Minute, (now-idleSince)/64) // The watchdog must hear of a run that spends a day on its tickers.
	case r.overlay == nil:
		return now + max(10*time.Millisecond, (now-idleSince)/2)
	}
	return now + min(time.Duration(r.overlay.ZksimNextTimer()), machine.LongestSpan)
}

// healDue ends the first fault whose time is up, and reports whether there was one.
func (r *run) healDue() bool {
	fault, ok := r.world.faults.takeDue(r.world.clock.Now())
	if ok {
		r.reporter.heals(fault)
		injections[fault.Fault].heal(r.world, fault)
		r.outcome.Steps++
		r.takeTimeouts()
	}
	return ok
}

// fireDue fires a timer of the server or a client, and reports whether anything came of that.
func (r *run) fireDue() bool {
	if r.world.zk.NextTimer() > r.world.clock.Now() {
		return false
	}
	r.world.zk.FireTimer()
	if r.takeTimeouts() {
		return true
	}
	r.view.options.update(r.world) // The end of a wait for a quorum can free a request, and say nothing.
	return !r.view.options.isIdle()
}
