// Package machine is the simulated computers of a run: their state, their links, and the
// processes that live and die on them. It takes no step by itself, and judges nothing.
package machine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/goruntime"
)

// Role is what a run expects of a machine's process.
type Role uint8

// The roles.
const (
	Ordinary Role = iota // the run waits for it to return
	Driver               // likewise, and no fault strikes it
	Service              // it need not return, and is started again
)

// State is where a machine is in the life of its process.
type State uint8

// A machine goes through these in order, or straight to Down. Only a service comes back from there.
const (
	Booting State = iota // its process waits for its first step
	Up                   // even if the process has returned, since its clients live on
	Exiting              // the process has called os.Exit, and the step has yet to end
	Down
)

// Machine is one computer. It has one process at a time.
type Machine struct {
	Who      int32 // its index in the fleet
	Name     string
	NameForm form.Hash
	Role     Role

	env     *environment
	host    network.Host
	main    func(*Process) error
	program *Program // nil for one that runs in this process

	isOff                  bool // from a loss of power until its next process starts
	skew, clockAhead       time.Duration
	pointsToPause          atomic.Int32
	pausedAt               atomic.Pointer[[]uintptr] // until the scheduler has seen that
	isBooting              atomic.Bool
	serverDials, peerDials dialPace

	// Guarded by env.mu.
	state      State
	isPaused   bool
	process    *Process
	pastLives  []*Process
	waits      []*Wait
	retirement retirement
	hasChanged bool // it is in env.changed
}

// Wait is a goroutine that waits for a step of its own, or one of the times after which a service can start again.
type Wait struct {
	Name    string         // of a goroutine that starts
	Does    string         // to a file, if it is a program's goroutine
	Slept   time.Duration  // by one that wakes
	Callers []uintptr      // of its Sleep, if the run is observed
	Backoff *time.Duration // set if it is no goroutine

	at     time.Duration
	timer  *goruntime.TimerSite
	start  func() error
	resume chan struct{}
	then   func() // in place of resume
}

// Starts is true if the goroutine has yet to begin.
func (w *Wait) Starts() bool { return w.start != nil }

// Status is a machine at one moment.
type Status struct {
	State     State
	Paused    bool
	Retired   bool
	Running   bool // a goroutine that the run waits for has yet to return, or it is a service
	Waiting   bool // for a step of its own
	Signalled bool // in its present life
}

// Status describes m now.
func (m *Machine) Status() Status {
	m.env.mu.Lock()
	defer m.env.mu.Unlock()
	return Status{m.state, m.isPaused, m.isRetired(), m.isRunning(), len(m.waits) > 0, m.process.wasSignalled}
}

// isRunning needs env.mu. A service that has returned may have left its goroutines at work.
func (m *Machine) isRunning() bool {
	return m.state != Down && !m.isRetired() && (m.process.goroutines > 0 || m.Role == Service)
}

// canWake needs env.mu.
func (m *Machine) canWake() bool { return !m.isPaused && !m.isRetired() }

// noteChange follows every change in m's waits, or in whether they can wake. It needs env.mu.
func (m *Machine) noteChange() {
	if !m.hasChanged {
		m.hasChanged, m.env.changed = true, append(m.env.changed, m.Who)
	}
}

// await queues w. It needs env.mu.
func (m *Machine) await(w *Wait) {
	m.waits = append(m.waits, w)
	m.noteChange()
	m.env.Clock.Wake()
}

// AppendDue adds the waits that can end now.
func (m *Machine) AppendDue(due []*Wait) []*Wait {
	m.env.mu.Lock()
	defer m.env.mu.Unlock()
	for _, w := range m.waits {
		if w.at <= m.env.Clock.now && m.canWake() {
			due = append(due, w)
		}
	}
	return due
}

// Resume lets a goroutine go on.
func (m *Machine) Resume(w *Wait) {
	m.env.mu.Lock()
	m.waits = slices.DeleteFunc(m.waits, func(other *Wait) bool { return other == w })
	isFirst := m.state == Booting && len(m.pastLives) == 0
	m.state = max(m.state, Up)
	m.retirement.noteWake()
	m.noteChange()
	p := m.process
	m.env.mu.Unlock()
	if m.isOff {
		m.isOff = false
		m.changeLinks(m.host.Return)
	}
	if isFirst {
		m.remarkOnSkew()
	}
	if w.timer != nil {
		w.timer.Fired = true
	}
	switch {
	case w.Starts():
		go p.live(w.start)
	case w.then != nil:
		w.then()
	default:
		close(w.resume)
	}
}

// Host is m on the network.
func (m *Machine) Host() *network.Host { return &m.host }

// Activity is that of its links.
func (m *Machine) Activity() network.Activity {
	m.env.Loop.Hold()
	defer m.env.Loop.Release()
	return m.host.Activity()
}

// isReachable reports whether a dial of ZooKeeper would get an answer now.
func (m *Machine) isReachable() bool {
	m.env.Loop.Hold()
	defer m.env.Loop.Release()
	return !m.host.IsCutFromServers()
}

func (m *Machine) changeLinks(change func()) {
	m.env.Loop.Lock()
	defer m.env.Loop.Unlock()
	change()
	m.host.ReviewLinks()
}

// Disconnect breaks some of m's links, and loses what is in flight.
func (m *Machine) Disconnect(reach network.Reach) {
	m.changeLinks(func() { m.host.DisconnectFrom(reach) })
}

// SetCondition stalls or pauses m, or ends that.
func (m *Machine) SetCondition(condition network.Condition) {
	m.env.mu.Lock()
	m.isPaused = condition.Paused
	m.noteChange()
	m.env.mu.Unlock()
	if overlay := m.env.Overlay; overlay != nil {
		overlay.ZksimSetPaused(m.process.system.owner, condition.Paused)
	}

	m.env.Loop.Lock()
	defer m.env.Loop.Unlock()
	m.host.SetCondition(condition)
}
