package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// lastCall is the virtual time that goroutines get to notice that the run is over.
const lastCall = time.Hour

// unwind ends the run. A goroutine that outlasts it makes the bubble panic,
// which the runner turns into a failure.
func (r *run) unwind() {
	r.mu.Lock()
	r.unwinding = true
	processes := slices.Clip(r.processes)
	r.mu.Unlock()
	r.elapsed, r.dialled = r.now, r.hasDialled.Load()
	if !errors.Is(r.err, ErrStuck) {
		r.longest = max(r.longest, r.now-r.movedAt)
	}
	if r.tracer != nil {
		r.tracer.finish(r)
	}
	r.decided.Store(true)

	if r.stock {
		for _, p := range processes {
			go p.stock.Close()
		}
		r.quiesce()
	}
	for _, p := range processes {
		p.crash()
	}
	r.quiesce()
	for end := r.now + max(r.stuckAfter, lastCall); r.straggler() != nil && r.now < end; {
		r.sleep(end - r.now)
	}
	r.over.Store(true)
	r.net.Server().Close()
	time.Sleep(lastCall)
}

// straggler is a process that has not returned, or nil.
func (r *run) straggler() *Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.processes {
		if p.goroutines > 0 {
			return p
		}
	}
	return nil
}

// sound is true of a run that reached its end with nothing wrong.
func (r *run) sound() bool { return r.err == nil && !r.skipped && !r.cut }

// noteLeak makes the goroutines that outlasted a sound run its failure.
func (r *run) noteLeak(left []goroutine) {
	if !r.sound() {
		return
	}
	r.err = fmt.Errorf("%w: it was still blocked when the run was over", errLeak)
	if p := r.straggler(); p != nil {
		r.err = fmt.Errorf("%w: process %s ignores its context, and did not return after it crashed", errLeak, p.name)
	}
	r.details = stacksText(left) + "\nA goroutine must end when its process's Context does. Close each *zk.Conn whose events are read.\n"
}
