package machine

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/sim/judge"
)

// boot gives m its first process, whose client has its session from before the first step.
func (m *Machine) boot() {
	p := m.process
	switch {
	case m.program != nil:
	case m.env.Stock:
		m.changeLinks(func() { m.env.Network.SetUnattended(&m.host, true) })
		m.isBooting.Store(true)
		err := p.connectStock()
		m.isBooting.Store(false)
		m.changeLinks(func() { m.env.Network.SetUnattended(&m.host, false) })
		if err != nil {
			m.env.Report(&judge.Blame{Part: m.part(), Err: err})
		}
	case m.Role != Service:
		p.clients.ConnectFake()
	}
	p.Go("", func() error { return m.main(p) })
}

func (m *Machine) part() judge.Part { return judge.Part{Role: judge.ProcessRole, Name: m.Name} }

// Crash ends m's process where it stands. Without the overlay, a goroutine that waits
// elsewhere than in the simulator can only be unwound.
func (m *Machine) Crash() {
	p := m.process
	p.system.crash()
	p.system.kill()
	m.cutOff()
	p.system.awaitDeath()
}

// LosePower is Crash with no word to other processes. Their connections to m are left open.
func (m *Machine) LosePower() {
	m.isOff = true
	m.Crash()
}

// cutOff ends the process's context, its clients, its links and its waits for a step.
func (m *Machine) cutOff() {
	if m.program != nil {
		m.program.stop()
	}
	m.env.mu.Lock()
	p, waits, isEnding := m.process, m.waits, m.env.isEnding
	m.waits, m.state, m.isPaused = nil, Down, false
	m.noteChange()
	for _, w := range waits {
		if w.Starts() {
			p.goroutines--
		}
	}
	hasExited := p.exit != nil
	m.env.mu.Unlock()

	if !isEnding {
		p.clients.DiscardIfUnused() // Nobody need wait for the end of such a session.
	}
	m.changeLinks(func() { m.dropLinks(hasExited) })
	if m.env.peers != nil {
		m.env.peers.CloseListeners(&m.host)
	}
	for _, w := range waits {
		if w.resume != nil {
			close(w.resume)
		}
	}
}

// dropLinks leaves the sessions to time out. What is on its way to another process is lost, unless this one has exited.
func (m *Machine) dropLinks(hasExited bool) {
	m.process.cancel()
	m.host.Recover()
	m.process.clients.Crash()
	for link := range m.host.Dialled() {
		if !link.JoinsPeers() {
			link.Abort()
		}
	}
	if m.isOff {
		m.host.Vanish()
	} else {
		m.host.CloseEnds(!hasExited)
	}
}

// exit is what the judge is to hear of a machine that is Exiting.
func (m *Machine) exit() judge.Exit {
	p := m.process
	if m.env.Remark != nil {
		m.env.Remark(m.Name, fmt.Sprintf("exits with status %d", *p.exit), nil)
	}
	return judge.Exit{Process: m.Name, IsService: m.Role == Service, Status: *p.exit, WasAsked: p.wasSignalled, LastWords: p.system.lastWords()}
}

// OfferRestarts follows the crash of a service. It adds a wait for each length of time for which the service may
// stay down. After so many exits in a row that grows, as a supervisor backs off. It also lets a fault heal.
func (m *Machine) OfferRestarts(sessionTimeout time.Duration, exits int) {
	var least time.Duration
	if exits > 0 {
		least = time.Second << exits / 8
	}
	m.env.mu.Lock()
	defer m.env.mu.Unlock()
	for _, backoff := range []time.Duration{0, time.Second, sessionTimeout / 2, sessionTimeout * 3 / 2} {
		m.await(&Wait{Backoff: new(max(backoff, least))})
	}
}

// Restart gives m a new process, to start after a time. It returns how long ago the last was born, and whether it exited unasked.
func (m *Machine) Restart(after time.Duration) (lastLife time.Duration, hasExited bool) {
	now, last, next := m.env.Clock.now, m.process, newProcess(m)
	next.bornAt, next.goroutines = now+after, 1
	start := func() error {
		if m.env.Stock && m.program == nil {
			if err := next.connectStock(); err != nil {
				return err
			}
		}
		return m.main(next)
	}
	m.env.mu.Lock()
	defer m.env.mu.Unlock()
	m.process, m.pastLives, m.state, m.waits = next, append(m.pastLives, last), Booting, nil
	m.retirement.noteWake()
	m.await(&Wait{Name: "again", at: next.bornAt, start: start})
	return now - last.bornAt, last.exit != nil && !last.wasSignalled
}
