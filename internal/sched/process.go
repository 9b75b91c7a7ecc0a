package sched

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/fake"
	"github.com/zksim/zksim/internal/goruntime"
	"github.com/zksim/zksim/internal/zksteer"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// maxIgnored is how often a process that is being unwound may Yield or Sleep
// before the goroutine that does so is ended.
const maxIgnored = 1000

// Process is one participant, with its own clients and links. Package sim describes its methods.
type Process struct {
	r       *run
	name    string
	machine *zksteer.Machine

	fake    *fake.Client // nil with StockClient
	stock   zkclient.Client
	adopted sync.Once

	// Guarded by r.mu.
	waiters      []*waiter
	goroutines   int // of Go's, that have not returned
	started      bool
	crashed      bool
	ignored      int
	paused       bool
	steps        int
	goroutineIDs []int64 // known if the run is observed
}

// waiter is a goroutine that waits for a step of its own.
type waiter struct {
	at      time.Duration
	slept   time.Duration
	resume  chan struct{}
	callers []uintptr

	name  string       // with start
	start func() error // set if the goroutine has yet to begin
}

func addProcess(r *run, name string, body func(*Process) error) {
	p := &Process{r: r, name: name}
	r.mu.Lock()
	if name == "" || slices.ContainsFunc(r.processes, func(other *Process) bool { return other.name == name }) {
		r.failLocked(fmt.Errorf("every process needs a name of its own, and %q is not one", name))
	}
	p.machine = r.zk.NewMachine()
	p.crashed = r.reached(unwinding)
	r.processes = append(r.processes, p)
	r.mu.Unlock()

	if !r.Setting.Stock {
		p.fake = p.machine.Connect()
	} else if err := p.connectStock(); err != nil {
		r.fail(fmt.Errorf("process %s: %w", name, err))
	}
	p.Go("", func() error { return body(p) })
}

func (p *Process) connectStock() (err error) {
	p.machine.SetUnattended(true)
	defer p.machine.SetUnattended(false)
	p.stock, err = zkclient.Connect(p.Context(), p.Servers(), fake.DefaultSessionTimeout, zkclient.WithDialer(p.Dial))
	return err
}

// Name is for sim.Process.
func (p *Process) Name() string { return p.name }

// Context is for sim.Process.
func (p *Process) Context() context.Context { return p.machine.Context() }

// Client is for sim.Process.
func (p *Process) Client() zkclient.Client {
	if p.fake == nil {
		return p.stock
	}
	p.adopted.Do(func() { p.machine.Adopt(p.fake) })
	return p.fake
}

// Servers is for sim.Process.
func (p *Process) Servers() []string { return p.r.zk.Server().Servers() }

// Dial is for sim.Process.
func (p *Process) Dial(_, _ string, _ time.Duration) (net.Conn, error) {
	if p.r.reached(over) {
		runtime.Goexit() // Nothing else ends the loop of a client that was never closed.
	}
	p.r.hasDialled.Store(true)
	return p.machine.Dial()
}

// Go is for sim.Process.
func (p *Process) Go(name string, run func() error) {
	p.r.mu.Lock()
	defer p.r.mu.Unlock()
	if !p.crashed {
		p.goroutines++
		p.waiters = append(p.waiters, &waiter{name: name, start: run})
		p.r.clock.wakeScheduler()
	}
}

// Sleep is for sim.Process.
func (p *Process) Sleep(d time.Duration) {
	r := p.r
	w := &waiter{slept: max(d, 0), resume: make(chan struct{})}
	if d > 0 {
		w.at = time.Since(r.clock.start) + min(d, LongestSpan)
	}
	if r.observed() {
		w.callers = goruntime.Callers()
	}
	r.mu.Lock()
	if p.crashed {
		defer r.mu.Unlock()
		p.ignored++
		if p.ignored > maxIgnored {
			runtime.Goexit()
		}
		return
	}
	p.waiters = append(p.waiters, w)
	r.clock.wakeScheduler()
	r.mu.Unlock()
	<-w.resume
}

// Logf is for sim.Process.
func (p *Process) Logf(format string, args ...any) {
	if p.r.observed() && p.Context().Err() == nil {
		p.r.outcome.Observer.Note(p.name, fmt.Sprintf(format, args...))
	}
}

func (p *Process) resume(w *waiter) {
	p.r.mu.Lock()
	p.waiters = slices.DeleteFunc(p.waiters, func(other *waiter) bool { return other == w })
	p.started = true
	p.r.mu.Unlock()
	if w.start != nil {
		go p.live(w)
	} else {
		close(w.resume)
	}
}

func (p *Process) live(w *waiter) {
	goruntime.GrowStack(0)
	r := p.r
	if r.observed() {
		r.mu.Lock()
		p.goroutineIDs = append(p.goroutineIDs, goruntime.GoroutineID())
		r.mu.Unlock()
	}
	guard(w.start, func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		p.goroutines--
		if err != nil && !p.crashed {
			r.failLocked(&Blame{ProcessRole, p.name, err})
		}
		r.clock.wakeScheduler()
	})
}

// crash unwinds p, since a goroutine cannot be killed.
func (p *Process) crash() {
	p.r.mu.Lock()
	waiters := p.waiters
	p.waiters, p.crashed, p.paused = nil, true, false
	for _, w := range waiters {
		if w.start != nil {
			p.goroutines--
		}
	}
	p.r.mu.Unlock()

	p.machine.Crash()
	for _, w := range waiters {
		if w.start == nil {
			close(w.resume)
		}
	}
}
