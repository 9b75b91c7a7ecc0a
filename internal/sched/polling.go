package sched

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/goruntime"
)

// A goroutine that waits on a sync.Mutex is not idle to synctest: while it
// waits, synctest.Wait does not return and virtual time stands still. A search
// that meets such a wait goes on by polling.

// maxAbandoned bounds the memory that a search loses. A fault can freeze a run
// beyond unwinding; after that many, runs go on without their faults, as skipped.
const maxAbandoned = 20

const mutexAdvice = `Under plain go test, virtual time cannot pass while a goroutine waits on a
sync.Mutex. Run the test with "zksim test", which lifts that limit, or release
the mutex before sleeping or waiting.`

// timeIsFrozen reports whether a wait on a mutex stops time, and if so ends the run.
func timeIsFrozen(r *run, somethingIsDue bool) bool {
	all := goruntime.InBubble(r.bubble)
	if !slices.ContainsFunc(all, goruntime.Goroutine.WaitsOnMutex) {
		return false
	}
	sleeping := slices.ContainsFunc(all, func(g goruntime.Goroutine) bool { return g.State == "sleep (durable)" })
	noteFrozenTime(r, all, somethingIsDue || sleeping)
	return true
}

func noteFrozenTime(r *run, all []goruntime.Goroutine, somethingIsDue bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frozen = true
	o := &r.outcome
	switch {
	case o.Faults.Total() > 0:
		o.Skipped = true
		return
	case somethingIsDue:
		o.Err = fmt.Errorf("%w, and its holder waits for time to pass", ErrMutex)
	default:
		o.Err = fmt.Errorf("%w: %w, and no process can move unless on a timer", ErrStuck, ErrMutex)
	}
	o.Stacks, o.Advice = all, mutexAdvice
}
