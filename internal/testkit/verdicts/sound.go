package verdicts

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/zksim/zksim/sim"
)

// action is something that a correct program may do. In the set-up it has no process.
type action struct {
	name  string
	needs traits
	do    func(*run, *sim.Process)
}

var briefLock, acceptedLock sync.Mutex

const acceptedFunction = "github.com/zksim/zksim/internal/testkit/verdicts.holdAcceptedLock"

func holdAcceptedLock(r *run, p *sim.Process) {
	acceptedLock.Lock()
	defer acceptedLock.Unlock()
	r.call(p)
}

func (r *run) holdLock(p *sim.Process) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.call(p)
	p.Sleep(500 * time.Millisecond)
}

func isTrue() error { return nil }

// soundActions take a service two seconds at most.
var soundActions = []action{
	{"call", 0, (*run).call},
	{"yield", 0, func(_ *run, p *sim.Process) { p.Yield() }},
	{"sleep", 0, func(_ *run, p *sim.Process) { p.Sleep(time.Second) }},
	{"time.Sleep", 0, func(*run, *sim.Process) { time.Sleep(time.Second) }},
	{"long sleep", awaited, func(_ *run, p *sim.Process) { p.Sleep(2 * stuckAfter) }},
	{"long time.Sleep", awaited | overlaid, func(*run, *sim.Process) { time.Sleep(2 * stuckAfter) }},
	{"long timer", awaited | overlaid, func(_ *run, p *sim.Process) {
		select {
		case <-time.After(stuckAfter + time.Second):
		case <-p.Context().Done():
		}
	}},
	{"the run's lock", overlaid, (*run).holdLock},
	{"an accepted lock", overlaid | serial, holdAcceptedLock},
	{"a brief lock", serial, func(r *run, _ *sim.Process) {
		briefLock.Lock()
		defer briefLock.Unlock()
		r.added.Add(1)
	}},
	{"a goroutine", 0, func(r *run, p *sim.Process) { p.Go("more", func() error { r.call(p); return nil }) }},
	{"a worker", 0, func(_ *run, p *sim.Process) { go func() { <-p.Context().Done() }() }},
	{"a worker for good", leaksPass, func(*run, *sim.Process) { go func() { select {} }() }},
	{"a late process", 0, func(r *run, _ *sim.Process) {
		r.w.Go(fmt.Sprint("late", r.added.Add(1)), func(p *sim.Process) error { r.call(p); return nil })
	}},
	{"a late check", 0, func(r *run, _ *sim.Process) { r.w.Eventually(isTrue) }},
	{"a cleanup", overlaid, addSlowCleanup},
	{"a cleanup that joins", overlaid | leaksPass | awaited, func(r *run, _ *sim.Process) {
		ctx, cancel := context.WithCancel(r.t.Context())
		done := make(chan struct{})
		go func() {
			<-ctx.Done()
			close(done)
		}()
		r.t.Cleanup(func() {
			cancel()
			<-done
		})
	}},
	{"a cleanup that calls", overlaid, func(r *run, p *sim.Process) { r.t.Cleanup(func() { r.call(p) }) }},
	{"many naps", awaited | overlaid, func(*run, *sim.Process) {
		for range 10 {
			time.Sleep(stuckAfter / 4)
		}
	}},
	{"a recovered panic", 0, func(*run, *sim.Process) {
		defer func() { _ = recover() }()
		panic("harmless")
	}},
}

// soundEndings may keep a process from going on.
var soundEndings = []action{
	{"exit 0", awaited | overlaid | leaksPass, func(*run, *sim.Process) { os.Exit(0) }},
	{"one exit", service | overlaid, func(r *run, p *sim.Process) {
		if _, hasExited := r.exits.LoadOrStore(p.Name(), true); !hasExited {
			os.Exit(1)
		}
	}},
	{"waits for the end", service, func(_ *run, p *sim.Process) { <-p.Context().Done() }},
	{"polls", service, func(r *run, p *sim.Process) {
		for {
			r.call(p)
			p.Sleep(30 * time.Second)
		}
	}},
	{"polls under the lock", service | overlaid, func(r *run, p *sim.Process) {
		for {
			r.holdLock(p)
			p.Sleep(9500 * time.Millisecond)
		}
	}},
	{"returns", 0, func(*run, *sim.Process) {}},
}

func addSlowCleanup(r *run, _ *sim.Process) { r.t.Cleanup(func() { time.Sleep(time.Minute) }) }

var soundSetUps = []action{
	{"an invariant", 0, func(r *run, _ *sim.Process) { r.w.Invariant(isTrue) }},
	{"a final check", 0, func(r *run, _ *sim.Process) { r.w.Finally(isTrue) }},
	{"a condition", 0, func(r *run, _ *sim.Process) { r.w.Sometimes("always", func() bool { return true }) }},
	{"an eventual check", 0, func(r *run, _ *sim.Process) {
		began := time.Now()
		r.w.Eventually(func() error { return bugIf(time.Since(began) < 30*time.Second) })
	}},
	{"an eventual check under the lock", overlaid, func(r *run, _ *sim.Process) {
		var outer sync.Mutex
		r.w.Eventually(func() error {
			outer.Lock()
			r.lock.Lock()
			r.added.Load()
			r.lock.Unlock()
			outer.Unlock()
			return nil
		})
	}},
	{"a look at the server", 0, func(r *run, _ *sim.Process) { r.w.Server().Tree() }},
	{"a cleanup", overlaid, addSlowCleanup},
}
