// Package loop is the one lock, the time and the ordered timers that a server
// shares with its network and its fake clients. It has no goroutine: whoever
// takes the lock does the work, and before leaving does all that follows from it.
package loop

import (
	"math"
	"sync"
	"time"
)

// Never is the time of something that is not going to happen.
const Never = time.Duration(math.MaxInt64)

// Task is work that waits for the next Settle.
type Task interface{ Run() }

// Loop guards a server, with every link, host and fake of it.
//
// The rule for the lock: it is taken only where a call comes in from outside,
// with Lock and a deferred Unlock. Everything further in takes it as held, and
// never blocks but through Wait, nor calls a user's code. Code that changes
// nothing, or has just settled, may use Hold and Release instead.
type Loop struct {
	start   time.Time
	settled func()

	mu     sync.Mutex
	now    time.Duration // since start, as of taking mu
	tasks  []Task
	timers timerHeap
	driver driver
}

// driver sees to it that timers fire: Go's clock, or a scheduler.
type driver interface {
	// catchUp fires what is overdue, if that is the driver's way.
	catchUp()
	// plan follows every change, with the time of the first timer.
	plan(next time.Duration)
}

// New returns a loop that runs on Go's clock. It calls settled after each round of tasks.
func New(start time.Time, settled func()) *Loop {
	l := &Loop{start: start, settled: settled}
	l.driver = &goClock{loop: l}
	return l
}

// Start is the origin of the loop's times.
func (l *Loop) Start() time.Time { return l.start }

// Now is the time at which the lock was taken.
func (l *Loop) Now() time.Duration { return l.now }

// Lock first fires what is overdue, so that no caller sees a state which the
// clock has already ended, however late the timer's goroutine runs.
func (l *Loop) Lock() {
	l.mu.Lock()
	l.now = time.Since(l.start)
	if l.next() <= l.now {
		l.driver.catchUp()
	}
}

// Unlock settles first.
func (l *Loop) Unlock() {
	l.Settle()
	l.mu.Unlock()
}

// Hold takes the lock without reading the clock.
func (l *Loop) Hold() { l.mu.Lock() }

// Release gives the lock up without settling.
func (l *Loop) Release() { l.mu.Unlock() }

// Wait gives the lock up until cond is signalled. The caller has settled.
func (l *Loop) Wait(cond *sync.Cond) {
	l.WaitUntimed(cond)
	l.now = time.Since(l.start)
}

// WaitUntimed is Wait for a caller that will not use the time.
func (l *Loop) WaitUntimed(cond *sync.Cond) {
	if cond.L == nil {
		cond.L = &l.mu
	}
	cond.Wait()
}

// Queue has the next Settle run task.
func (l *Loop) Queue(task Task) { l.tasks = append(l.tasks, task) }

// Settle carries out all that follows from what was done under the lock.
func (l *Loop) Settle() {
	for i := 0; i < len(l.tasks); i++ { // A task may queue more.
		l.tasks[i].Run()
		l.tasks[i] = nil
	}
	l.tasks = l.tasks[:0]
	l.settled()
	l.driver.plan(l.next())
}

// Stop lets go of Go's clock, for good.
func (l *Loop) Stop() {
	if clock, ok := l.driver.(*goClock); ok {
		clock.stopped = true
	}
}
