package zksteer

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/server/fake"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// Machine is a host, with the sessions that its process has had.
type Machine struct {
	c    *Cluster
	host network.Host

	member   int // the next to dial
	sessions []int64
	timeout  time.Duration // of the latest session
	attached int           // the member of its latest handshake
}

// NewMachine adds a machine. Machines start on the members in turn.
func (c *Cluster) NewMachine() *Machine {
	c.loop.Hold()
	defer c.loop.Release()
	m := &Machine{c: c, member: len(c.machines) % c.srv.Members(), timeout: fake.DefaultSessionTimeout}
	c.net.AddHost(&m.host)
	c.machines = append(c.machines, m)
	return m
}

// Host is m on the network. It needs no lock.
func (m *Machine) Host() *network.Host { return &m.host }

// Reachable reports whether a dial of ZooKeeper would get an answer now.
func (m *Machine) Reachable() bool {
	m.c.loop.Hold()
	defer m.c.loop.Release()
	return !m.host.IsStalled()
}

// State is what a scheduler may want to know of a machine.
type State struct {
	network.Activity
	Sessions []int64       // all that it has had, oldest first
	Timeout  time.Duration // of the latest
	Member   int           // of its latest handshake
}

// State describes m now.
func (m *Machine) State() State {
	m.c.loop.Hold()
	defer m.c.loop.Release()
	return State{m.host.Activity(), m.sessions, m.timeout, m.attached}
}

func (m *Machine) noteSession(conn *server.Conn) {
	m.attached = conn.Member()
	if s := conn.Session(); s != nil && !slices.Contains(m.sessions, s.ID) {
		m.sessions, m.timeout = append(m.sessions, s.ID), s.Timeout
	}
}

func (m *Machine) change(do func()) {
	m.c.loop.Lock()
	defer m.c.loop.Unlock()
	do()
	m.host.ReviewLinks()
}

// SetUnattended lets m's links deliver with no moves, or ends that.
func (m *Machine) SetUnattended(unattended bool) {
	m.change(func() { m.c.net.SetUnattended(&m.host, unattended) })
}

// SetCondition stalls or pauses m, or ends that.
func (m *Machine) SetCondition(condition network.Condition) {
	m.c.loop.Lock()
	defer m.c.loop.Unlock()
	m.host.SetCondition(condition)
}

// Disconnect breaks m's links, and loses what is in flight.
func (m *Machine) Disconnect() { m.change(m.host.Disconnect) }

// Expire ends the sessions that m's links have or ask for.
func (m *Machine) Expire() {
	m.change(func() {
		for link := range m.host.Dialled() {
			if conn, ok := link.Server().(*server.Conn); ok && conn.Claimed() != 0 {
				m.c.srv.ExpireLocked(conn.Claimed())
			}
		}
	})
}
