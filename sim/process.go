package sim

import (
	"context"
	"net"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Process is one participant, with its own clients and links.
type Process machine.Process

func (p *Process) inner() *machine.Process { return (*machine.Process)(p) }

// Name is the name that the process was given.
func (p *Process) Name() string { return p.inner().Name() }

// Context ends when the process crashes, and when the run is over.
func (p *Process) Context() context.Context { return p.inner().Context() }

// Client is the process's one client. Its 10 s session is open from before the
// first step to the end of the run.
func (p *Process) Client() zkclient.Client { return p.inner().Client() }

// Servers is what to give zk.Connect, along with [Process.Dial].
func (p *Process) Servers() []string { return p.inner().Servers() }

// Dial is a zk.Dialer for a stock *zk.Conn, whose frames are then scheduled and
// faulted like the fake's calls. It ignores the address, which go-zookeeper
// picks at random.
func (p *Process) Dial(network, address string, timeout time.Duration) (net.Conn, error) {
	return p.inner().Dial(network, address, timeout)
}

// Logger is for zk.WithLogger. It drops what go-zookeeper would print on every
// run, and which the trace shows better.
func (p *Process) Logger() zk.Logger { return silence{} }

// Go runs one more goroutine in the process. Unlike a go statement, it starts
// in a step of its own, so it cannot race with the goroutine that made it. The
// run waits for it, and an error or a panic fails the run.
func (p *Process) Go(name string, run func() error) { p.inner().Go(name, run) }

// Yield lets others go first. No time passes.
func (p *Process) Yield() { p.Sleep(0) }

// Sleep waits in virtual time, and wakes in a step of its own. If the process
// crashes, it does not return.
func (p *Process) Sleep(d time.Duration) { p.inner().Sleep(d) }

// Logf adds a line to the trace, under the current step.
func (p *Process) Logf(format string, args ...any) { p.inner().Logf(format, args...) }

type silence struct{}

func (silence) Printf(string, ...any) {}
