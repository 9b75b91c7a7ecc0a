package sched

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/peer"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// phase is how far a run has got. It only ever goes forward. In any phase the
// watchdog may abandon the run, and its scheduler then stops as soon as it can.
type phase int32

const (
	// stepping: the scenario has been called, and steps are being chosen. The first error is the run's.
	stepping phase = iota
	// unwinding: the outcome is complete, and the processes are being ended. Errors are ignored.
	unwinding
	// over: the server is closed, and whatever is left has been left behind.
	over
)

// run is the scheduler of one run. It lives in a bubble of its own.
type run struct {
	Job
	outcome Outcome
	runner  *Runner
	task    goruntime.Task
	bubble  int64 // known if the run is observed
	overlay goruntime.Overlay
	world   system
	// ordersCallers tells calls that are alike apart by their goroutines, which is slow.
	ordersCallers bool
	watchesTest   bool // it had not failed as the run began
	phase         atomic.Int32

	// Only the scheduler's goroutine uses these.
	zk         *zksteer.Cluster
	net        *network.Scheduler
	peers      *peer.Directory // nil without the overlay
	clock      clock
	ending     ending
	seeds      seeds
	losses     losses
	goals      goals
	faults     activeFaults
	options    optionList
	turn       int32          // the actor of the latest step
	streak     int            // its steps in a row
	touched    network.Access // by the latest move
	cut        bool           // the chooser ended the run early
	troubledAt time.Duration  // when the latest fault heals
	anyDied    bool           // by a crash or an exit
	diedAt     time.Duration  // of the latest to do so

	mu            sync.Mutex // guards these, outcome.Err, and the processes' state
	processes     []*Process
	pastLives     []*Process
	invariants    []func() error
	finals        []func() error
	cleanups      []cleanup
	judgesCleanup bool  // one is under way whose failure is the run's
	checking      Blame // the part of the scenario that the scheduler is in, or was last

	inScenario                        atomic.Bool // the set-up or a check is under way
	unscheduled                       atomic.Bool // a process has used a client that is not its own
	harm                              atomic.Pointer[error]
	serverExposed, hasDialled, exited atomic.Bool
}

func (r *run) reached(p phase) bool { return phase(r.phase.Load()) >= p }

func (r *run) observed() bool { return r.outcome.Observer != nil }

// fail does nothing for a nil error.
func (r *run) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failLocked(err)
}

func (r *run) failLocked(err error) {
	if r.outcome.Err == nil && (phase(r.phase.Load()) == stepping || r.judgesCleanup) {
		r.outcome.Err = err
	}
}

// quiesce waits until every other goroutine is blocked.
func (r *run) quiesce() {
	r.runner.bubbles.Beat()
	synctest.Wait()
	reapExits(r)
}

func (r *run) main(*testing.T) {
	goruntime.GrowStack(0)
	defer unwind(r)
	r.setUp()
	for r.healthy() {
		r.options.update()
		switch {
		case r.options.isIdle() && r.ending.reached():
			r.checkAll("final check", r.finals)
			return
		case r.outcome.Steps >= r.Setting.StepLimit:
			r.fail(fmt.Errorf("%w: still running after %d steps, which looks like %w", ErrStuck, r.Setting.StepLimit, ErrLivelock))
			return
		case !r.step():
			r.cut = true
			return
		}
	}
}

func (r *run) setUp() {
	if r.observed() {
		r.bubble = goruntime.OwnBubble()
	}
	r.clock.init(r)
	r.ending.r, r.world.r, r.seeds.r, r.losses.r, r.goals.r, r.options.r = r, r, r, r, r, r
	calls := zksteer.Callbacks{Wake: r.clock.wakeScheduler, Unscheduled: r.noteUnscheduled, Harmed: r.noteHarm}
	if r.observed() || r.ordersCallers {
		calls.Identify = r.identify
	}
	r.zk = zksteer.New(r.Setting.Members, r.Setting.Layout, calls)
	r.net = r.zk.Network()
	if r.overlay != nil {
		synctest.Wait()
		r.world.owner = r.overlay.ZksimBegin(&r.world, r.world.panicked)
		r.peers = peer.NewDirectory(r.zk.Server().Loop())
	}
	r.seeds.forInstant()
	r.check("scenario", "set-up", func() error {
		r.Scenario(&World{r})
		synctest.Wait()
		return nil
	})
	if len(r.processes) == 0 {
		r.fail(errNothing)
	}
}

func (r *run) noteUnscheduled() {
	if !r.inScenario.Load() {
		r.unscheduled.Store(true)
	}
}

// noteHarm is called under the server's lock, and so must not take r.mu.
func (r *run) noteHarm(err error) { r.harm.CompareAndSwap(nil, &err) }

func (r *run) identify() *network.Caller {
	c := new(network.Caller)
	if r.ordersCallers {
		c.Goroutine = goruntime.GoroutineID() // On one processor, ids are in order of creation.
	}
	if r.observed() {
		c.Stack = goruntime.Callers()
	}
	return c
}

// healthy checks the invariants, and reports whether the run is to go on.
func (r *run) healthy() bool {
	if r.task.Abandoned.Load() { // Its test may be over.
		return false
	}
	if r.unscheduled.Load() {
		r.fail(errUnscheduled)
	}
	if harm := r.harm.Load(); harm != nil {
		r.fail(*harm)
	}
	if r.overlay == nil {
		noteFailedTest(r)
	}
	r.mu.Lock()
	err, invariants := r.outcome.Err, r.invariants
	r.mu.Unlock()
	ok := err == nil && r.checkAll(InvariantRole, invariants) && r.goals.look() && r.ending.judge()
	if r.observed() {
		r.outcome.Observer.StepEnded(Scene{r})
	}
	return ok
}

func (r *run) checkAll(role string, checks []func() error) bool {
	for i, check := range checks {
		if !r.check(role, strconv.Itoa(i+1), check) {
			return false
		}
	}
	return true
}

func (r *run) check(role, name string, check func() error) (ok bool) {
	r.fail(r.ask(role, name, check))
	return r.isSound()
}

// ask runs a part of the scenario. If that ends the scheduler's goroutine, the run has failed.
func (r *run) ask(role, name string, check func() error) (blame error) {
	r.mu.Lock()
	r.checking = Blame{Role: role, Name: name}
	r.mu.Unlock()
	r.inScenario.Store(true)
	guard(check, func(err error) {
		r.inScenario.Store(false)
		if err != nil {
			blame = &Blame{role, name, err}
		}
		if errors.Is(err, errGoexit) {
			r.fail(blame)
		}
	})
	return blame
}

func (r *run) isSound() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outcome.Err == nil
}

func (r *run) longestTimeout() (longest time.Duration) {
	for _, p := range r.processes {
		longest = max(longest, p.machine.State().Timeout)
	}
	return longest
}

// recoveryTime is long enough for every session to feel a fault or a death.
func (r *run) recoveryTime() time.Duration { return 2 * r.longestTimeout() }

// wasUpset reports whether there has been a fault or a death.
func (r *run) wasUpset() bool { return r.anyDied || r.outcome.Faults.Total() > 0 }

// isTroubled reports whether a fault is under way, or so recent that a session may not have felt it yet.
func (r *run) isTroubled() bool {
	return r.outcome.Faults.Total() > 0 && r.clock.now < r.troubledAt+r.recoveryTime()
}

// step chooses a step and takes it. It is false if the run is to halt instead.
func (r *run) step() bool {
	v := (*view)(r)
	s, ok := r.Chooser.Choose(v)
	if !ok {
		return false
	}
	o := r.record(s)
	if len(r.outcome.Choices) == r.HaltAt {
		return false
	}
	r.seeds.forStep(s)
	r.runner.bubbles.Beat() // It publishes the choice, should the step hang.
	if quiet := r.take(s, o); !quiet {
		r.quiesce()
	}
	r.Chooser.Observe(v)
	return true
}

// record notes a choice, and returns its option if it is one.
func (r *run) record(s Step) (o *Option) {
	v, count := (*view)(r), len(r.options.all)
	made := Choice{Step: s, At: r.clock.now, Pick: -1, HadRivals: count > 1, Shape: uint32(count)<<24 ^ uint32(s.Kind)<<12}
	if i := Find(r.options.all, s); i >= 0 {
		o = &r.options.all[i]
		made.Pick = int32((i - v.Plainest() + count) % count)
		made.Shape ^= v.Traits(i).Shape
		made.Site = v.Site(i)
	}
	r.losses.note(made)
	r.outcome.Choices = append(r.outcome.Choices, made)
	if r.observed() {
		r.reportChoice(s, o)
	}
	return o
}

// take carries out a step. If it is quiet, no goroutine has been woken.
func (r *run) take(s Step, o *Option) (quiet bool) {
	switch s.Kind {
	case StepTime:
		r.clock.pass(s.Span)
		return false
	case StepFault:
		r.inject(s)
	case StepResume:
		r.processes[s.Who].resume(o.waiter)
	case StepApply:
		r.zk.ApplyNext(int(s.Who))
		r.touched = network.FullAccess
	default:
		r.touched, quiet = r.zk.Deliver(*o.move)
		r.outcome.Messages++
	}
	r.outcome.Steps++
	r.clock.noteMove()
	if s.Actor() != r.turn {
		r.turn, r.streak = s.Actor(), 0
	}
	r.streak++
	return quiet
}

func (r *run) inject(s Step) {
	r.outcome.Faults[s.Fault]++
	r.troubledAt = max(r.troubledAt, r.clock.now+s.Span)
	if s.Fault.Lasts() {
		r.faults = append(r.faults, activeFault{s, r.clock.now + s.Span})
	}
	injections[s.Fault].apply(r, s)
	r.takeTimeouts()
}
