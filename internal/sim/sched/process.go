package sched

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/fake"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/zksteer"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// role is what a run expects of a process.
type role uint8

const (
	ordinary role = iota // the run waits for it to return
	driver               // likewise, and no fault strikes it
	service              // it need not return, and is started again
)

// program is what lasts from one life of a process to the next.
type program struct {
	who        int32 // its index among the run's processes
	name       string
	nameForm   form.Hash
	role       role
	body       func(*Process) error
	machine    *zksteer.Machine
	steps      int
	wakesLeft  int  // before it retires; negative if it never does
	exits      int  // with no fault to blame, since the last fault
	isOutdated bool // its options are; guarded by r.mu
}

// Process is one life of a participant, with its own clients. Package sim describes its methods.
type Process struct {
	*program
	system       system
	r            *run
	clients      *zksteer.Clients
	bornAt       time.Duration // zero for a first life
	pastSessions int           // those of its machine before it was born

	fake    *fake.Client // nil with StockClient, and for a service until it is used
	stock   zkclient.Client
	adopted sync.Once

	unanswered int // calls that a server has taken

	// Guarded by r.mu.
	waiters      []*waiter
	goroutines   int // of Go's, that have not returned
	started      bool
	crashed      bool
	exitCode     *int // set if it has called os.Exit
	paused       bool
	retired      bool
	goroutineIDs []int64 // known if the run is observed
}

// waiter is a goroutine that waits for a step of its own.
type waiter struct {
	at      time.Duration
	slept   time.Duration
	resume  chan struct{}
	callers []uintptr

	name    string         // with start
	start   func() error   // set if the goroutine has yet to begin
	backoff *time.Duration // set if it stands for one of the times after which a service can start again
}

func addProcess(r *run, name string, role role, body func(*Process) error) {
	p := newProcess(r, &program{name: name, nameForm: form.HashOf(name), role: role, body: body, wakesLeft: -1})
	r.mu.Lock()
	if name == "" || slices.ContainsFunc(r.processes, func(other *Process) bool { return other.name == name }) {
		r.failLocked(fmt.Errorf("every process needs a name of its own, and %q is not one", name))
	}
	p.who, p.machine = int32(len(r.processes)), r.zk.NewMachine()
	p.clients = p.machine.NewClients()
	p.crashed = r.reached(unwinding)
	for _, retirement := range r.Retirements {
		if retirement.Who == p.who {
			p.wakesLeft = retirement.Wakes
		}
	}
	if role == driver {
		r.outcome.Drivers = append(r.outcome.Drivers, p.who)
	}
	if role == service {
		r.outcome.Services = append(r.outcome.Services, p.who)
	}
	r.processes = append(r.processes, p)
	r.mu.Unlock()
	if r.peers != nil {
		r.peers.Add(name, p.machine.Host())
	}

	switch {
	case r.Setting.Stock:
		p.machine.SetUnattended(true)
		err := connectStock(p)
		p.machine.SetUnattended(false)
		if err != nil {
			r.fail(fmt.Errorf("process %s: %w", name, err))
		}
	case role != service:
		p.fake = p.clients.Connect()
	}
	p.Go("", func() error { return body(p) })
}

func newProcess(r *run, of *program) *Process {
	p := &Process{program: of, r: r}
	p.system.r, p.system.process = r, p
	if r.overlay != nil {
		p.system.owner = r.overlay.ZksimNewOwner(&p.system, p.system.panicked)
	}
	return p
}

func connectStock(p *Process) (err error) {
	if overlay := p.r.overlay; overlay != nil {
		defer overlay.ZksimJoin(overlay.ZksimOwner())
		overlay.ZksimJoin(p.system.owner)
	}
	p.stock, err = zkclient.Connect(p.Context(), p.Servers(), fake.DefaultSessionTimeout, zkclient.WithDialer(p.Dial))
	return err
}

// Name is for sim.Process.
func (p *Process) Name() string { return p.name }

// Context is for sim.Process.
func (p *Process) Context() context.Context { return p.clients.Context() }

// Client is for sim.Process.
func (p *Process) Client() zkclient.Client {
	if p.r.Setting.Stock {
		return p.stock
	}
	p.adopted.Do(func() {
		if p.fake == nil {
			p.fake = p.clients.Connect()
		}
		p.clients.Adopt(p.fake)
	})
	return p.fake
}

// Servers is for sim.Process.
func (p *Process) Servers() []string { return p.r.zk.Server().Servers() }

// Dial is for sim.Process.
func (p *Process) Dial(_, _ string, _ time.Duration) (net.Conn, error) {
	p.system.leaveIfKilled()
	p.r.hasDialled.Store(true)
	return p.clients.Dial(zksteer.NextMember, true)
}

// Go is for sim.Process.
func (p *Process) Go(name string, run func() error) {
	p.r.mu.Lock()
	defer p.r.mu.Unlock()
	if !p.crashed {
		p.goroutines++
		p.await(&waiter{name: name, start: run})
	}
}

// await queues w for a step of its own. It needs r.mu.
func (p *Process) await(w *waiter) {
	p.waiters = append(p.waiters, w)
	p.retired = p.wakesLeft == 0
	p.r.options.outdate(p)
	p.r.clock.wakeScheduler()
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
		r.mu.Unlock()
		runtime.Goexit()
	}
	p.await(w)
	r.mu.Unlock()
	<-w.resume
	if p.Context().Err() != nil {
		runtime.Goexit()
	}
}

// Logf is for sim.Process.
func (p *Process) Logf(format string, args ...any) {
	if p.r.observed() && p.Context().Err() == nil {
		p.r.outcome.Observer.Note(p.name, fmt.Sprintf(format, args...))
	}
}

func (p *Process) resume(w *waiter) {
	if w.backoff != nil {
		restart(p, *w.backoff)
		return
	}
	p.r.mu.Lock()
	p.waiters = slices.DeleteFunc(p.waiters, func(other *waiter) bool { return other == w })
	p.started = true
	p.wakesLeft--
	p.retired = p.wakesLeft == 0 && len(p.waiters) > 0
	p.r.options.outdate(p)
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
	if r.overlay != nil {
		r.overlay.ZksimJoin(p.system.owner)
	} else if r.observed() {
		r.mu.Lock()
		p.goroutineIDs = append(p.goroutineIDs, goruntime.GoroutineID())
		r.mu.Unlock()
	}
	guard(w.start, func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		p.goroutines--
		if err != nil && p.isAlive() {
			r.failLocked(&Blame{ProcessRole, p.name, err})
		}
		r.clock.wakeScheduler()
	})
}

// isAlive needs r.mu.
func (p *Process) isAlive() bool { return !p.crashed && p.exitCode == nil }

// isRunning needs r.mu. A service that has returned may have left its goroutines at work.
func (p *Process) isRunning() bool {
	return !p.crashed && !p.retired && (p.goroutines > 0 || p.role == service)
}

// canWake needs r.mu.
func (p *Process) canWake() bool { return !p.paused && !p.retired }

// hasSession reports whether p lives, and the session is not one of an earlier life.
func (p *Process) hasSession(session int64) bool {
	return !p.crashed && slices.Contains(p.machine.State().Sessions[p.pastSessions:], session)
}
