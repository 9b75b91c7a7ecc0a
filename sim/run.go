package sim

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/zkmem"
)

// run is the scheduler of one run. It lives in a bubble of its own.
type run struct {
	job
	outcome
	runner  *runner
	bubble  int64 // known if traced or careful
	overlay overlay
	// Copies of the search's state as the run began.
	careful, ordersCallers, faultless bool

	net   *zkmem.Steering
	wake  chan struct{}
	start time.Time
	now   time.Duration
	timer *time.Timer

	moves    []zkmem.Move
	options  []option
	turn     int32 // the actor of the latest step
	streak   int
	movedAt  time.Duration
	troubles []trouble
	quiet    bool         // the latest move woke no goroutine
	cut      bool         // the chooser ended the run early
	frozen   bool         // time cannot pass
	touched  zkmem.Access // by the latest move

	mu         sync.Mutex // guards these, outcome.err, and the processes' state
	processes  []*Process
	invariants []func() error
	finals     []func() error
	unwinding  bool

	serverExposed, hasDialled atomic.Bool
	listening                 atomic.Bool // the scheduler waits on wake
	decided                   atomic.Bool // outcome is complete, and only unwinding is left
	over                      atomic.Bool
	abandoned                 atomic.Bool
}

func (r *run) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failLocked(err)
}

func (r *run) failLocked(err error) {
	if r.err == nil && !r.unwinding {
		r.err = err
	}
}

func (r *run) wakeScheduler() {
	if r.listening.Load() {
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

// quiesce waits until every other goroutine is blocked.
func (r *run) quiesce() {
	r.runner.beat.Add(1)
	if r.careful {
		r.pollUntilBlocked()
	} else {
		synctest.Wait()
	}
}

func (r *run) main() {
	growStack(0)
	r.start, r.wake = time.Now(), make(chan struct{}, 1)
	var identify func() *zkmem.Caller
	if r.traced || r.ordersCallers {
		identify = r.identify
	}
	r.net = zkmem.Steer(r.wakeScheduler, identify, zkmem.Ensemble(r.members))
	defer r.unwind()
	r.rollDice(0)
	r.check("scenario", "set-up", func() error {
		r.scenario(&World{r})
		return nil
	})
	if r.quiesce(); len(r.processes) == 0 {
		r.fail(errNothing)
	}
	for r.healthy() {
		if r.listOptions(); r.idle() && r.finished() {
			r.checkAll("final check", r.finals)
			return
		}
		if r.steps >= r.stepLimit {
			r.fail(fmt.Errorf("%w: still running after %d steps, which looks like %w", ErrStuck, r.stepLimit, errLivelock))
			return
		}
		s, ok := r.chooser.choose(r)
		if ok && s.kind == StepFault && r.faultless {
			r.skipped, s = true, r.nth(0)
		}
		if r.cut = !ok || !r.take(s); r.cut {
			return
		}
		if !r.quiet {
			r.quiesce()
		}
		r.quiet = false
		if e, ok := r.chooser.(*explorer); ok {
			e.observe(r)
		}
	}
}

func (r *run) identify() *zkmem.Caller {
	c := new(zkmem.Caller)
	if r.ordersCallers {
		c.Goroutine = goroutineID() // On one processor, ids are in order of creation.
	}
	if r.traced {
		c.Stack = callers()
	}
	return c
}

// healthy checks the invariants, and reports whether the run is to go on.
func (r *run) healthy() bool {
	r.mu.Lock()
	err, invariants := r.err, r.invariants
	r.mu.Unlock()
	ok := err == nil && !r.frozen && !r.abandoned.Load() && r.checkAll("invariant", invariants)
	if r.tracer != nil {
		r.tracer.endStep(r)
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
	guard(check, func(err error) {
		if ok = err == nil; !ok {
			r.fail(&blame{role, name, err})
		}
	})
	return ok
}

// finished is asked only while the run is idle.
func (r *run) finished() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.processes {
		if p.goroutines > 0 && !p.crashed {
			return false
		}
	}
	return len(r.troubles) == 0 && (r.faults.total() == 0 || r.net.Settled())
}

// take carries out a step, and is false if the run is to halt instead.
func (r *run) take(s step) bool {
	made := choice{step: s, pick: -1, shape: uint32(len(r.options))<<24 ^ uint32(s.kind)<<12}
	var o *option
	if i := r.find(s); i >= 0 {
		o = &r.options[i]
		made.pick = int32((i - r.plainest() + len(r.options)) % len(r.options))
		if o.move != nil {
			made.shape ^= o.move.Shape()
		}
	}
	r.choices = append(r.choices, made)
	if r.tracer != nil {
		r.tracer.beginStep(r, s, o)
	}
	if len(r.choices) == r.haltAt {
		return false
	}
	r.rollDice(r.diceFor(s))
	r.runner.beat.Add(1) // It publishes the choice, should the step hang.

	switch s.kind {
	case StepTime:
		r.passTime(s.span)
		return true
	case StepFault:
		r.inject(s)
	case StepResume:
		r.processes[s.who].resume(o.waiter)
	default:
		r.touched, r.quiet = r.net.Take(*o.move)
	}
	r.steps++
	r.longest, r.movedAt = max(r.longest, r.now-r.movedAt), r.now
	if s.actor() != r.turn {
		r.turn, r.streak = s.actor(), 0
	}
	r.streak++
	return true
}
