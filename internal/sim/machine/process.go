package machine

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"runtime"
	"time"

	"github.com/zksim/zksim/internal/client/bubble"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Process is one life of a machine's program, with its own clients. Package sim describes its methods.
type Process struct {
	m       *Machine
	system  system
	ctx     context.Context
	cancel  context.CancelFunc
	clients Clients
	bornAt  time.Duration // zero for a first life

	wasSignalled bool

	// Guarded by env.mu.
	goroutines   int     // of Go's, that have not returned
	goroutineIDs []int64 // of those, if the run is observed and there is no overlay
	hasSurvived  bool    // to the end of the run
	exit         *int    // its status, if it has called os.Exit
}

func newProcess(m *Machine) *Process {
	p := &Process{m: m}
	p.system = system{env: m.env, process: p}
	if overlay := m.env.Overlay; overlay != nil {
		p.system.owner = overlay.ZksimNewOwner(&p.system, p.system.panicked)
		overlay.ZksimSetClock(p.system.owner, int64(m.clockAhead))
		overlay.ZksimWatchPoints(p.system.owner, false, m.env.switches && m.program == nil)
	}
	p.ctx, p.cancel = context.WithCancel(bubble.WithGiveUpListener(context.Background(), func() { p.clients.NoteGiveUp() }))
	p.clients = m.env.ZooKeeper.NewClients(p.ctx, &m.host)
	return p
}

func (p *Process) connectStock() error {
	if overlay := p.m.env.Overlay; overlay != nil {
		defer overlay.ZksimJoin(overlay.ZksimOwner())
		overlay.ZksimJoin(p.system.owner)
	}
	return p.clients.ConnectStock(p.dial)
}

// hasEnded needs env.mu.
func (p *Process) hasEnded() bool { return p.m.process != p || p.m.state == Down }

// isAlive needs env.mu.
func (p *Process) isAlive() bool { return !p.hasEnded() && p.exit == nil }

// counts is true while what goes wrong in p fails the run. It needs env.mu.
func (p *Process) counts() bool { return p.isAlive() && !p.m.env.isEnding }

// Name is for sim.Process.
func (p *Process) Name() string { return p.m.Name }

// Context is for sim.Process.
func (p *Process) Context() context.Context { return p.ctx }

// Client is for sim.Process.
func (p *Process) Client() zkclient.Client { return p.clients.Client() }

// Servers is for sim.Process.
func (p *Process) Servers() []string { return p.m.env.ZooKeeper.Servers() }

// Dial is for sim.Process.
func (p *Process) Dial(network, address string, timeout time.Duration) (net.Conn, error) {
	p.m.env.hasDialled.Store(true)
	return p.dial(network, address, timeout)
}

func (p *Process) dial(_, _ string, timeout time.Duration) (net.Conn, error) {
	p.system.leaveIfKilled()
	if err := p.awaitServer(p.ctx, cmp.Or(timeout, LongestSpan)); err != nil {
		return nil, err
	}
	return p.clients.Dial(NextMember, true)
}

// Go is for sim.Process.
func (p *Process) Go(name string, run func() error) {
	p.m.env.mu.Lock()
	defer p.m.env.mu.Unlock()
	if !p.hasEnded() {
		p.goroutines++
		p.m.await(&Wait{Name: name, start: run})
	}
}

// Sleep is for sim.Process.
func (p *Process) Sleep(d time.Duration) {
	env := p.m.env
	if env.isCleaningUp.Load() { // There are no more steps.
		time.Sleep(d)
		return
	}
	w := &Wait{Slept: max(d, 0), resume: make(chan struct{}), timer: env.timerSet(d, 2)}
	if d > 0 {
		w.at = time.Since(env.Clock.start) + min(d, LongestSpan)
	}
	if env.Remark != nil {
		w.Callers = goruntime.Callers()
	}
	env.mu.Lock()
	if p.hasEnded() {
		env.mu.Unlock()
		runtime.Goexit()
	}
	p.m.await(w)
	env.mu.Unlock()
	<-w.resume
	if p.ctx.Err() != nil {
		runtime.Goexit()
	}
}

// Logf is for sim.Process.
func (p *Process) Logf(format string, args ...any) {
	if note := p.m.env.Remark; note != nil && p.ctx.Err() == nil {
		note(p.m.Name, fmt.Sprintf(format, args...), nil)
	}
}

// live is one of the goroutines that the run waits for.
func (p *Process) live(run func() error) {
	goruntime.GrowStack(0)
	env := p.m.env
	if env.Overlay != nil {
		env.Overlay.ZksimJoin(p.system.owner)
		if env.Overlay.ZksimIsPaused(p.system.owner) { // It is held back only as it waits for a processor.
			runtime.Gosched()
		}
	} else if env.Remark != nil {
		env.mu.Lock()
		p.goroutineIDs = append(p.goroutineIDs, goruntime.GoroutineID())
		env.mu.Unlock()
	}
	guard(run, func(err error) {
		env.mu.Lock()
		defer env.mu.Unlock()
		p.goroutines--
		if err != nil && p.counts() {
			env.Report(&judge.Blame{Part: p.m.part(), Err: err})
		}
		env.Clock.Wake()
	})
}
