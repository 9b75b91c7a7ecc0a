package machine

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing/synctest"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
)

// system is the operating system and the test, as a process sees them under the
// overlay. The set-up and the checks share one that has no process.
type system struct {
	env     *environment
	process *Process
	owner   goruntime.Owner // nil without the overlay

	killed, hasCrashed bool

	variables sync.Map

	// Guarded by env.mu.
	printed, testLogged string // most recently
}

var (
	_ goruntime.Hooks   = (*system)(nil)
	_ goruntime.Process = (*system)(nil)
)

var errNoProcess = errors.New("only a process can do this, and not the set-up or a check; see World.Driver")

// crash keeps the process from changing any more files.
func (s *system) crash() {
	if s.owner != nil {
		s.hasCrashed = true
		s.env.Overlay.ZksimCrash(s.owner)
	}
}

// kill marks the goroutines, which leave at the next wait of the scheduler.
func (s *system) kill() {
	if s.owner != nil {
		s.killed = true
		s.env.Overlay.ZksimKill(s.owner)
	}
}

func (s *system) awaitDeath() {
	for s.killed && s.env.Overlay.ZksimKill(s.owner) {
		synctest.Wait()
	}
	if s.killed {
		s.env.Overlay.ZksimReleaseFiles(s.owner, s.hasCrashed)
	}
}

// leaveIfKilled ends a deferred call that would reach out, and the loop of a
// client that nobody has closed.
func (s *system) leaveIfKilled() {
	if s.killed || s.process != nil && s.env.isOver.Load() {
		runtime.Goexit()
	}
}

func (s *system) fail(err error) {
	s.env.mu.Lock()
	defer s.env.mu.Unlock()
	switch p := s.process; {
	case p == nil:
		s.env.Report(&judge.Blame{Part: s.env.part, Err: err})
	case p.counts():
		s.env.Report(&judge.Blame{Part: p.m.part(), Err: err})
	}
	s.env.Clock.Wake()
}

func (s *system) panicked(value any) { s.fail(newPanicError(value)) }

// Exit leaves the rest to the scheduler, at the end of the step.
func (s *system) Exit(code int) {
	if s.process == nil {
		s.fail(errors.New(judge.Exit{Status: code, LastWords: s.lastWords()}.String()))
		runtime.Goexit()
	}
	s.noteExit(code)
	select {}
}

func (s *system) noteExit(code int) {
	s.env.mu.Lock()
	defer s.env.mu.Unlock()
	if p := s.process; p.exit == nil && !s.killed {
		p.exit, p.m.state = &code, max(p.m.state, Exiting)
		s.env.anyExit.Store(true)
		s.crash()
	}
	s.env.Clock.Wake()
}

func (s *system) lastWords() string {
	s.env.mu.Lock()
	defer s.env.mu.Unlock()
	return strings.TrimSpace(s.printed)
}

func (s *system) Hostname() string {
	if s.process == nil {
		return "localhost"
	}
	return s.process.Name()
}

func (s *system) Variables() *sync.Map { return &s.variables }

func (s *system) Print(text string) {
	s.env.mu.Lock()
	defer s.env.mu.Unlock()
	if s.process != nil && !s.process.isAlive() {
		return
	}
	s.printed = text
	if s.env.Remark == nil {
		return
	}
	name := s.env.part.Role
	if s.process != nil {
		name = s.process.Name()
	}
	for line := range strings.Lines(strings.Trim(text, "\n")) {
		s.env.Remark(name, strings.Join(strings.Fields(line), " "), nil)
	}
}

func (s *system) TestLog(text string) {
	s.Print(text)
	s.env.mu.Lock()
	defer s.env.mu.Unlock()
	s.testLogged = text
}

// TestFail takes its reason from the log, as t.Error writes there first.
func (s *system) TestFail() {
	s.env.mu.Lock()
	reason := strings.Join(strings.Fields(s.testLogged), " ")
	s.env.mu.Unlock()
	s.fail(errors.New(cmp.Or(reason, "it has failed the test")))
}

func (s *system) TestCleanup(f func()) {
	s.env.mu.Lock()
	defer s.env.mu.Unlock()
	s.env.cleanups = append(s.env.cleanups, cleanup{f, s.process})
}

func (s *system) TestContext() context.Context { return s.env.testContext }

func (s *system) Lookup(name string) netip.Addr { return s.env.peers.Lookup(name) }

func (s *system) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	conn, err := s.connect(ctx, to)
	if err == nil {
		s.env.hasDialled.Store(true)
	}
	return conn, err
}

func (s *system) connect(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	s.leaveIfKilled()
	env, p := s.env, s.process
	member, isZooKeeper := env.ZooKeeper.MemberAt(to)
	switch {
	case p == nil && isZooKeeper:
		return env.ZooKeeper.DialDirectly(to.String())
	case p == nil:
		return nil, errNoProcess
	case !isZooKeeper:
		p.awaitDial(&p.m.peerDials)
		conn, err := env.peers.Dial(ctx, p.Name(), &p.m.host, to)
		if err == nil {
			p.m.peerDials.succeeded()
		}
		return conn, err
	}
	if err := p.awaitServer(ctx, LongestSpan); err != nil {
		return nil, err
	}
	return p.clients.Dial(member, false) // Its goroutines have had their race, in the seed's order.
}

func (s *system) Listen(on netip.AddrPort) (net.Listener, error) {
	s.leaveIfKilled()
	if s.process == nil {
		return nil, errNoProcess
	}
	return s.env.peers.Listen(&s.process.m.host, on)
}
