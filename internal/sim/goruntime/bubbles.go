// Package goruntime has every trick that the simulator plays on Go's runtime:
// bubbles and their watchdog, stack dumps, running on one processor, and the overlay.
package goruntime

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// never is from outside any bubble, so a wait on it also stops the clock.
var never = make(chan struct{})

// Bubbles runs tasks one after another, each in a fresh testing/synctest bubble,
// and watches from outside for one that hangs.
type Bubbles struct {
	t      *testing.T
	beats  atomic.Uint64
	ticker *time.Ticker
	opener *opener
}

// Task is the work of one bubble.
type Task struct {
	Body func(t *testing.T)
	// IsExcused, if set, is asked at each tick whether the task waits for something that has a watchdog of its own.
	IsExcused func(tick time.Duration) bool
	// Abandoned is set once the task has hung. Nothing can end a bubble from
	// outside, so it is left as it is, for good.
	Abandoned atomic.Bool
}

// Ending is how a task ended. The zero value is well.
type Ending struct {
	Deadlocked bool  // goroutines were left that could never move
	Err        error // the bubble could not be opened
	Hung       []Goroutine
	OnMutex    bool // one of Hung waits on a mutex, which stops the bubble's clock
}

// opener is a goroutine that opens a bubble for each task it is sent.
type opener struct {
	id      atomic.Int64
	tasks   chan *Task
	endings chan Ending // closed if the goroutine has ended
}

// NewBubbles needs t only to open bubbles.
func NewBubbles(t *testing.T) *Bubbles {
	forkPrefixes() // The first call takes a lock, which must not be within a run.
	return &Bubbles{t: t, ticker: time.NewTicker(watchInterval)}
}

// Close ends b's goroutine.
func (b *Bubbles) Close() {
	b.ticker.Stop()
	b.dropOpener()
}

func (b *Bubbles) dropOpener() {
	if b.opener != nil {
		close(b.opener.tasks)
		b.opener = nil
	}
}

// Beat tells the watchdog that the task is getting on.
func (b *Bubbles) Beat() { b.beats.Add(1) }

// Run returns when task has ended, or hangs.
func (b *Bubbles) Run(task *Task) Ending {
	if b.opener == nil {
		b.opener = &opener{tasks: make(chan *Task, 1), endings: make(chan Ending, 1)}
		go b.opener.serve(b.t)
	}
	b.opener.tasks <- task
	dog := watchdog{beats: &b.beats, last: b.beats.Load() - 1, opener: b.opener}
	for {
		select {
		case ending, alive := <-b.opener.endings:
			if !alive {
				b.dropOpener()
			}
			return ending
		case <-b.ticker.C:
		}
		if task.IsExcused != nil && task.IsExcused(watchInterval) {
			b.Beat()
		}
		if ending := dog.look(); ending.Hung != nil {
			task.Abandoned.Store(true)
			b.dropOpener()
			return ending
		}
	}
}

func (o *opener) serve(t *testing.T) {
	o.id.Store(GoroutineID())
	defer close(o.endings) // synctest.Test ends this goroutine if the race detector fails a task.
	for task := range o.tasks {
		o.endings <- open(t, task)
	}
}

func open(t *testing.T, task *Task) (ending Ending) {
	defer func() {
		switch value := recover(); {
		case value == nil:
		case strings.HasPrefix(fmt.Sprint(value), "deadlock"):
			ending.Deadlocked = true
		default:
			ending.Err = fmt.Errorf("%v", value)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		// On a goroutine of its own, since t.Fatal in the body would end this one.
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			task.Body(t)
		}()
		<-ended
		if task.Abandoned.Load() {
			<-never // Its test may be over, and package testing must not hear of it now.
		}
	})
	return ending
}
