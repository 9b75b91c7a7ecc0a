package sched

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing/synctest"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/peer"
)

// system is the operating system and the test, as a process sees them under the
// overlay. The set-up and the checks share one that has no process.
type system struct {
	r       *run
	process *Process
	owner   goruntime.Owner // nil without the overlay
	killed  bool

	variables sync.Map

	// Guarded by r.mu.
	printed, testLogged string // most recently
}

var _ goruntime.Hooks = (*system)(nil)

var errNoProcess = errors.New("only a process can do this, and not the set-up or a check; see World.Driver")

// kill marks the goroutines, which leave at the next wait of the scheduler.
func (s *system) kill() {
	if s.owner != nil {
		s.killed = true
		s.r.overlay.ZksimKill(s.owner)
	}
}

func (s *system) awaitDeath() {
	for s.killed && s.r.overlay.ZksimKill(s.owner) {
		synctest.Wait()
	}
}

// leaveIfKilled ends a deferred call that would reach out, and the loop of a
// client that nobody has closed.
func (s *system) leaveIfKilled() {
	if s.killed || s.r.reached(over) {
		runtime.Goexit()
	}
}

func (s *system) fail(err error) {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	switch p := s.process; {
	case p == nil:
		s.r.failLocked(&Blame{s.r.checking.Role, s.r.checking.Name, err})
	case p.isAlive():
		s.r.failLocked(&Blame{ProcessRole, p.name, err})
	}
	s.r.clock.wakeScheduler()
}

func (s *system) panicked(value any) {
	s.fail(&PanicError{value, goruntime.FramesOf(goruntime.Callers())})
}

// Exit leaves the rest to the scheduler, at the end of the step.
func (s *system) Exit(code int) {
	p := s.process
	if p == nil {
		s.fail(fmt.Errorf("exit status %d%s", code, s.lastWords()))
		runtime.Goexit()
	}
	s.r.mu.Lock()
	if p.exitCode == nil && !s.killed {
		p.exitCode = &code
		s.r.exited.Store(true)
	}
	s.r.clock.wakeScheduler()
	s.r.mu.Unlock()
	select {}
}

// lastWords is what log.Fatal has said.
func (s *system) lastWords() string {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	if text := strings.TrimSpace(s.printed); text != "" {
		return fmt.Sprintf(", after printing %q", text)
	}
	return ""
}

func (s *system) Hostname() string {
	if s.process == nil {
		return "localhost"
	}
	return s.process.name
}

func (s *system) Variables() *sync.Map { return &s.variables }

func (s *system) Print(text string) {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	if s.process != nil && !s.process.isAlive() {
		return
	}
	s.printed = text
	if !s.r.observed() {
		return
	}
	name := s.r.checking.Role
	if s.process != nil {
		name = s.process.name
	}
	for line := range strings.Lines(strings.Trim(text, "\n")) {
		s.r.outcome.Observer.Note(name, strings.Join(strings.Fields(line), " "))
	}
}

func (s *system) TestLog(text string) {
	s.Print(text)
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	s.testLogged = text
}

// TestFail takes its reason from the log, as t.Error writes there first.
func (s *system) TestFail() {
	s.r.mu.Lock()
	reason := strings.Join(strings.Fields(s.testLogged), " ")
	s.r.mu.Unlock()
	s.fail(errors.New(cmp.Or(reason, "it has failed the test")))
}

func (s *system) TestCleanup(f func()) {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	s.r.cleanups = append(s.r.cleanups, cleanup{f, s.process})
}

func (s *system) Lookup(name string) netip.Addr { return s.r.peers.Lookup(name) }

func (s *system) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	s.leaveIfKilled()
	r, p := s.r, s.process
	r.hasDialled.Store(true)
	member, isZooKeeper := r.zk.MemberAt(to)
	switch {
	case p == nil && isZooKeeper:
		return r.zk.Server().Dial(to.String())
	case p == nil:
		return nil, errNoProcess
	case !isZooKeeper:
		return r.peers.Dial(ctx, p.name, p.machine.Host(), to)
	}
	if err := peer.AwaitAnswer(ctx, p.machine.Reachable); err != nil {
		return nil, err
	}
	return p.clients.Dial(member, false) // Its goroutines have had their race, in the seed's order.
}

func (s *system) Listen(on netip.AddrPort) (net.Listener, error) {
	s.leaveIfKilled()
	if s.process == nil {
		return nil, errNoProcess
	}
	return s.r.peers.Listen(s.process.machine.Host(), on)
}
