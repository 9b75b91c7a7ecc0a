package sim

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
)

// A goroutine that waits on a sync.Mutex is not idle to synctest: while it
// waits, synctest.Wait does not return and virtual time stands still. A search
// that meets such a wait goes on carefully, by polling.

// maxAbandoned bounds the memory that a search loses. A fault can freeze a run
// beyond unwinding; after that many, runs go on without their faults, as skipped.
const maxAbandoned = 20

var errMutex = errors.New("a goroutine waits on a sync.Mutex")

const mutexAdvice = `
Under plain go test, virtual time cannot pass while a goroutine waits on a
sync.Mutex. Run the test with "zksim test", which lifts that limit, or release
the mutex before sleeping or waiting.
`

func (s *search) takeCare() {
	s.solo.enter()
	s.careful.Store(true)
}

// pollUntilBlocked relies on there being one processor: if nothing else can
// run, all is blocked. A stack dump says so too, but costs a hundred times more.
func (r *run) pollUntilBlocked() {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for tries := 0; !r.abandoned.Load(); tries++ {
		runtime.Gosched()
		if metrics.Read(runnable); runnable[0].Value.Uint64() == 0 || tries > 8 && allBlocked(inBubble(r.bubble)) {
			return
		}
	}
}

func allBlocked(all []goroutine) bool {
	return !slices.ContainsFunc(all, func(g goroutine) bool { return !g.isBlocked() })
}

// timeIsFrozen reports whether a wait on a mutex stops time, and if so ends the run.
func (r *run) timeIsFrozen(somethingIsDue bool) bool {
	all := inBubble(r.bubble)
	if !slices.ContainsFunc(all, goroutine.waitsOnMutex) {
		return false
	}
	sleeping := slices.ContainsFunc(all, func(g goroutine) bool { return g.state == "sleep (durable)" })
	r.noteFrozenTime(all, somethingIsDue || sleeping)
	return true
}

func (r *run) noteFrozenTime(all []goroutine, somethingIsDue bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.frozen = true; {
	case r.faults.total() > 0:
		r.skipped = true
		return
	case somethingIsDue:
		r.err = fmt.Errorf("%w, and its holder waits for time to pass", errMutex)
	default:
		r.err = fmt.Errorf("%w: %w, and no process can move unless on a timer", ErrStuck, errMutex)
	}
	r.details = stacksText(all) + mutexAdvice
}
