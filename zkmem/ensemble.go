package zkmem

import (
	"fmt"
	"net"

	"github.com/zksim/zksim/internal/server/server"
)

// Member is one server of an ensemble. Writes have one order, and each member
// answers reads and fires watches from the writes that it has applied.
type Member struct {
	s     *Server
	index int
}

// Members is the size of the ensemble.
func (s *Server) Members() int { return s.inner().Members() }

// Member returns a member by its index, from zero. It panics if there is none.
func (s *Server) Member(index int) Member {
	if index < 0 || index >= s.Members() {
		panic(fmt.Sprintf("zkmem: there is no member %d in an ensemble of %d", index, s.Members()))
	}
	return Member{s, index}
}

// Leader is the index of the leading member, or -1 while there is no quorum.
func (s *Server) Leader() int { return s.inner().Inspect().Leader() }

// Elect makes the next running member the leader. Every connection drops,
// every member catches up, the epoch rises and every session's timer restarts.
func (s *Server) Elect() { s.faulty("Elect").Elect() }

// Depose isolates the leader as [Member.Isolate] does, and returns it. The others
// notice at once and elect another, which expires the sessions that stay behind.
// It panics if there is no leader, or no other member.
func (s *Server) Depose() Member {
	if s.Members() == 1 {
		panic("zkmem: Depose needs an ensemble")
	}
	deposed := s.faulty("Depose").Depose()
	if deposed < 0 {
		panic("zkmem: there is no leader to depose")
	}
	return Member{s, deposed}
}

// Index is the member's place in the ensemble, from zero.
func (m Member) Index() int { return m.index }

// Isolate cuts the member off from the others, in silence, until Heal. For five
// ticks, or a leader for nearly six, it answers reads and pings from a tree
// that grows stale, and a leader answers Sync too. Writes wait, and its clients'
// sessions can expire. Then it drops its clients. If it is the leader, nothing
// is committed anywhere until the others give it up, after five ticks. It panics if there is no other member.
func (m Member) Isolate() {
	if m.s.Members() == 1 {
		panic("zkmem: Isolate needs an ensemble")
	}
	m.s.faulty("Isolate").Isolate(m.index, server.Isolation{})
}

// Freeze stops the member as a long garbage collection would, until Heal. It is
// isolated, and it accepts connections and answers nothing.
func (m Member) Freeze() { m.s.faulty("Freeze").Isolate(m.index, server.Isolation{Frozen: true}) }

// Heal ends Isolate, Freeze or [Server.Depose]. If the member had not been given
// up, what waited goes on, even a write whose client has hung up.
func (m Member) Heal() { m.s.faulty("Heal").HealMember(m.index) }

// Lag makes the member fall behind until CatchUp. It still catches up whenever
// one of its clients writes, syncs or opens a session.
func (m Member) Lag() { m.s.faulty("Lag").SetLag(m.index, true) }

// CatchUp applies every write that the member has missed, and ends its Lag.
func (m Member) CatchUp() { m.s.faulty("CatchUp").SetLag(m.index, false) }

// Stop halts the member: its connections break and its ports close. If it was
// the leader there is an election; if the quorum is lost, nothing is served
// and no session expires until it is back.
func (m Member) Stop() { m.s.faulty("Stop").StopMember(m.index) }

// Restart brings the member back on the same ports, stopping it first if it is
// running. It fails if a port has been taken meanwhile.
func (m Member) Restart() error { return m.s.faulty("Restart").RestartMember(m.index) }

// Listen serves TCP on address, until the server is closed.
func (m Member) Listen(address string) (net.Addr, error) {
	return m.s.inner().Ports().Listen(m.index, address, false)
}

// ListenPlain is Listen without TLS, for a server that is to have a port of each kind.
func (m Member) ListenPlain(address string) (net.Addr, error) {
	return m.s.inner().Ports().Listen(m.index, address, true)
}

// Addr returns a loopback "host:port" of the member, and listens there on
// first use. It panics if it cannot.
func (m Member) Addr() string {
	addr, err := m.s.inner().Ports().Addr(m.index)
	if err != nil {
		panic(err)
	}
	return addr
}
