package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/zkmem"
)

const watchInterval = 10 * time.Millisecond

// How much real time a step may take: one that waits on the outside world, and
// one that computes.
var blockedLimit, busyLimit = 3 * time.Second, 10 * time.Second

// never is from outside any bubble, so a wait on it also stops the clock.
var never = make(chan struct{})

// runner makes runs one after another, each in a fresh bubble, and watches
// from outside for one that hangs.
type runner struct {
	search  *search
	beat    atomic.Uint64
	ticker  *time.Ticker
	bubbles *bubbles
	spare   buffers
}

// buffers pass from each run to the next.
type buffers struct {
	moves   []zkmem.Move
	options []option
	choices []choice
}

// bubbles is a goroutine that opens a bubble for each run it is sent.
type bubbles struct {
	id   atomic.Int64
	runs chan *run
	done chan bool // false if the goroutine has ended
}

func (s *search) newRunner() *runner {
	return &runner{search: s, ticker: time.NewTicker(watchInterval)}
}

func (rn *runner) close() {
	rn.ticker.Stop()
	rn.dropBubbles()
}

func (rn *runner) dropBubbles() {
	if rn.bubbles != nil {
		close(rn.bubbles.runs)
		rn.bubbles = nil
	}
}

// do makes a run. The outcome's choices are valid until the next.
func (rn *runner) do(j job) outcome {
	if rn.bubbles == nil {
		rn.bubbles = &bubbles{runs: make(chan *run, 1), done: make(chan bool, 1)}
		go rn.bubbles.serve(rn.search.t)
	}
	s := rn.search
	r := &run{job: j, runner: rn, moves: rn.spare.moves, options: rn.spare.options, careful: s.careful.Load()}
	solo := s.solo.collect() && !s.overlaid
	r.ordersCallers = s.tied.Load()
	r.faultless = s.abandoned.Load() >= maxAbandoned && !j.traced
	r.choices, r.outcome.dice = rn.spare.choices[:0], j.dice
	if j.traced {
		r.tracer = new(tracer)
	}
	j.chooser.begin()
	rn.bubbles.runs <- r

	if hung, onMutex := rn.await(); hung == nil {
		rn.spare = buffers{r.moves, r.options, r.choices}
		if solo && !r.ordersCallers && r.net != nil && r.net.Tied() {
			s.tied.Store(true)
			return rn.do(j)
		}
	} else {
		// Nothing can end a bubble from outside. It is left as it is, for good.
		r.abandoned.Store(true)
		rn.dropBubbles()
		rn.spare = buffers{}
		if s.abandoned.Add(1); onMutex && !r.careful {
			s.takeCare()
			return rn.do(j)
		}
		r.noteHang(hung, onMutex)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		for _, p := range r.processes {
			r.names = append(r.names, p.name)
		}
	}
	return r.outcome
}

// await returns nil when the run ends, or its goroutines if it hangs.
func (rn *runner) await() (hung []goroutine, onMutex bool) {
	var waited, lookAt time.Duration
	var ticked time.Time
	for last, frozen := rn.beat.Load()-1, 0; ; {
		select {
		case alive := <-rn.bubbles.done:
			if !alive {
				rn.dropBubbles()
			}
			return nil, false
		case <-rn.ticker.C:
		}
		// A machine that stalls is no hang, so one tick counts for only so much.
		waited, ticked = waited+min(time.Since(ticked), time.Second), time.Now()
		if beat := rn.beat.Load(); beat != last {
			last, waited, lookAt, frozen = beat, 0, 0, 0
			continue
		}
		if waited < lookAt {
			continue
		}
		lookAt = waited + waited/4
		all := bubbleOf(rn.bubbles.id.Load())
		if rn.beat.Load() != last {
			continue
		}
		switch {
		case slices.ContainsFunc(all, goroutine.isBusy):
			if frozen = 0; waited > busyLimit {
				return all, false
			}
		case slices.ContainsFunc(all, goroutine.waitsOnMutex):
			if frozen++; frozen > 1 {
				return all, true
			}
		case len(all) > 0 && waited > blockedLimit:
			return all, false
		}
	}
}

func (b *bubbles) serve(t *testing.T) {
	b.id.Store(goroutineID())
	defer close(b.done) // synctest.Test ends this goroutine if the race detector fails a run.
	for r := range b.runs {
		b.open(t, r)
		b.done <- true
	}
}

func (b *bubbles) open(t *testing.T, r *run) {
	defer func() {
		switch value := recover(); {
		case value == nil || r.abandoned.Load():
		case !strings.HasPrefix(fmt.Sprint(value), "deadlock"):
			r.fail(fmt.Errorf("cannot start a run: %v", value))
		case !r.decided.Load():
			r.fail(fmt.Errorf("%w: the set-up or a check blocks; only a process may wait, or use its client", errHang))
			r.details = stacksText(inBubble(r.bubble))
		default:
			r.noteLeak(inBubble(r.bubble))
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		if r.traced || r.careful {
			r.bubble = self().bubble
		}
		r.overlay, _ = any(t).(overlay)
		// On a goroutine of its own, since t.Fatal in a check would end this one.
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			r.main()
		}()
		if <-ended; r.abandoned.Load() {
			<-never // Its test may be over, and package testing must not hear of it now.
		}
	})
}

func (r *run) noteHang(hung []goroutine, onMutex bool) {
	switch {
	case r.decided.Load() && !r.sound():
	case onMutex:
		r.noteFrozenTime(hung, true)
	case r.decided.Load():
		r.noteLeak(hung)
	default:
		r.fail(fmt.Errorf("%w: a goroutine spins, or waits on something outside the simulation", errHang))
		r.details = stacksText(hung) + "\nSockets, files, and channels made outside the scenario cannot be simulated.\n"
	}
}
