package sim

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// maxIgnored is how often a process that is being unwound may Yield or Sleep
// before the goroutine that does so is ended.
const maxIgnored = 1000

// Process is one participant, with its own clients and links.
type Process struct {
	r    *run
	name string
	host *zkmem.Host

	fake    *zkmem.Client // nil with StockClient
	stock   zkclient.Client
	adopted sync.Once

	// Guarded by r.mu.
	waiters    []*waiter
	goroutines int // of Go's, that have not returned
	started    bool
	crashed    bool
	ignored    int
	paused     bool
	steps      int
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

func (r *run) addProcess(name string, body func(*Process) error) {
	p := &Process{r: r, name: name}
	r.mu.Lock()
	if name == "" || slices.ContainsFunc(r.processes, func(other *Process) bool { return other.name == name }) {
		r.failLocked(fmt.Errorf("every process needs a name of its own, and %q is not one", name))
	}
	p.host = r.net.NewHost()
	p.crashed = r.unwinding
	r.processes = append(r.processes, p)
	r.mu.Unlock()

	if !r.stock {
		p.fake = r.net.Server().Connect(zkmem.OnMember(p.host.Index() % r.members))
	} else if err := p.connectStock(); err != nil {
		r.fail(fmt.Errorf("process %s: %w", name, err))
	}
	p.Go("", func() error { return body(p) })
}

func (p *Process) connectStock() (err error) {
	p.host.SetFree(true)
	defer p.host.SetFree(false)
	p.stock, err = zkclient.Connect(p.Context(), p.Servers(), zkmem.DefaultSessionTimeout, zkclient.WithDialer(p.Dial))
	return err
}

// Name is the name that the process was given.
func (p *Process) Name() string { return p.name }

// Context ends when the process crashes, and when the run is over.
func (p *Process) Context() context.Context { return p.host.Context() }

// Client is the process's one client. Its 10 s session is open from before the
// first step to the end of the run.
func (p *Process) Client() zkclient.Client {
	if p.fake == nil {
		return p.stock
	}
	p.adopted.Do(func() { p.host.Adopt(p.fake) })
	return p.fake
}

// Servers is what to give zk.Connect, along with [Process.Dial].
func (p *Process) Servers() []string { return p.r.net.Server().Servers() }

// Dial is a zk.Dialer for a stock *zk.Conn, whose frames are then scheduled and
// faulted like the fake's calls. It ignores the address, which go-zookeeper
// picks at random.
func (p *Process) Dial(_, _ string, _ time.Duration) (net.Conn, error) {
	if p.r.over.Load() {
		runtime.Goexit() // Nothing else ends the loop of a client that was never closed.
	}
	p.r.hasDialled.Store(true)
	return p.host.Dial()
}

// Logger is for zk.WithLogger. It drops what go-zookeeper would print on every
// run, and which the trace shows better.
func (p *Process) Logger() zk.Logger { return silence{} }

type silence struct{}

func (silence) Printf(string, ...any) {}

// Go runs one more goroutine in the process. Unlike a go statement, it starts
// in a step of its own, so it cannot race with the goroutine that made it. The
// run waits for it, and an error or a panic fails the run.
func (p *Process) Go(name string, run func() error) {
	p.r.mu.Lock()
	defer p.r.mu.Unlock()
	if !p.crashed {
		p.goroutines++
		p.waiters = append(p.waiters, &waiter{name: name, start: run})
		p.r.wakeScheduler()
	}
}

// Yield lets others go first. No time passes.
func (p *Process) Yield() { p.Sleep(0) }

// Sleep waits in virtual time, and wakes in a step of its own. It returns at
// once when the process's context ends.
func (p *Process) Sleep(d time.Duration) {
	r := p.r
	w := &waiter{slept: max(d, 0), resume: make(chan struct{})}
	if d > 0 {
		w.at = time.Since(r.start) + min(d, longestSpan)
	}
	if r.tracer != nil {
		w.callers = callers()
	}
	r.mu.Lock()
	if p.crashed {
		defer r.mu.Unlock()
		if p.ignored++; p.ignored > maxIgnored {
			runtime.Goexit()
		}
		return
	}
	p.waiters = append(p.waiters, w)
	r.wakeScheduler()
	r.mu.Unlock()
	<-w.resume
}

// Logf adds a line to the trace, under the current step.
func (p *Process) Logf(format string, args ...any) {
	if p.r.tracer != nil && p.Context().Err() == nil {
		p.r.tracer.note(p.name + ": " + fmt.Sprintf(format, args...))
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
	growStack(0)
	r := p.r
	if r.tracer != nil {
		r.tracer.meet(p)
	}
	guard(w.start, func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if p.goroutines--; err != nil && !p.crashed {
			r.failLocked(&blame{role: "process", name: p.name, err: err})
		}
		r.wakeScheduler()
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

	p.host.Crash()
	for _, w := range waiters {
		if w.start == nil {
			close(w.resume)
		}
	}
}
