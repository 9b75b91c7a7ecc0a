package zkmem

import (
	"errors"
	"fmt"
	"net"

	"github.com/zksim/zksim/internal/core"
)

var errClosed = fmt.Errorf("the zkmem server is closed: %w", net.ErrClosed)

// Member is one server of an ensemble. Writes have one order, and each member
// answers reads and fires watches from the writes that it has applied.
type Member struct {
	s     *Server
	index int
}

// Members is the size of the ensemble.
func (s *Server) Members() int { return len(s.traffic) }

// Member returns a member by its index, from zero. It panics if there is none.
func (s *Server) Member(index int) Member {
	if index < 0 || index >= s.Members() {
		panic(fmt.Sprintf("zkmem: there is no member %d in an ensemble of %d", index, s.Members()))
	}
	return Member{s, index}
}

func (s *Server) nextMember() int {
	s.rotated++
	return (s.rotated - 1) % s.Members()
}

// Leader is the index of the leading member, or -1 while there is no quorum.
func (s *Server) Leader() int {
	s.lock()
	defer s.unlock()
	return s.cluster.Leader()
}

// Elect makes the next running member the leader. Every connection drops,
// every member catches up, the epoch rises and every session's timer restarts.
func (s *Server) Elect() {
	s.lock()
	defer s.unlock()
	s.cluster.Elect(s.now)
}

// Lag makes the member fall behind until CatchUp. It still catches up whenever
// one of its clients writes, syncs or opens a session.
func (m Member) Lag() { m.setLag(true) }

// CatchUp applies every write that the member has missed, and ends its Lag.
func (m Member) CatchUp() { m.setLag(false) }

func (m Member) setLag(lags bool) {
	m.s.lock()
	defer m.s.unlock()
	m.s.cluster.SetLag(m.index, lags)
}

// Stop halts the member: its connections break and its ports close. If it was
// the leader there is an election; if the quorum is lost, nothing is served
// and no session expires until it is back.
func (m Member) Stop() {
	m.s.lock()
	defer m.s.unlock()
	m.stop()
}

// Restart brings the member back on the same ports, stopping it first if it is
// running. It fails if a port has been taken meanwhile.
func (m Member) Restart() error {
	m.s.lock()
	defer m.s.unlock()
	m.stop()
	return m.start()
}

func (m Member) stop() {
	m.s.cluster.Stop(m.index, m.s.now)
	for _, l := range m.s.linksOf(AllSessions) {
		if l.member == m.index {
			l.sever()
		}
	}
	for _, ln := range m.s.listeners {
		if ln.member == m.index {
			ln.close()
		}
	}
}

func (m Member) start() error {
	s := m.s
	if s.closed {
		return errClosed
	}
	s.cluster.Start(m.index, s.now)
	var errs []error
	for _, ln := range s.listeners {
		if ln.member == m.index {
			errs = append(errs, s.bind(ln, ln.addr.String()))
		}
	}
	s.endPauses(AllSessions)
	return errors.Join(errs...)
}

// endPauses spares a test the rest of a fake's pause between two rounds of
// attempts. The fakes go on in the order that they were made.
func (s *Server) endPauses(session int64) {
	for f := range s.fakes {
		concerned := session == AllSessions || f.keeper.Session() == session || f.keeper.Session() == 0
		if concerned && f.link == nil && f.host == nil {
			s.alarms.set(&f.timeout, s.now)
		}
	}
}

// Stop halts every member. Tree and sessions are kept for [Server.Restart].
func (s *Server) Stop() {
	s.lock()
	defer s.unlock()
	s.stopAll()
}

// Restart stops the server if it is running, and starts it on the same ports
// with its tree and sessions. Every session gets its whole timeout afresh.
func (s *Server) Restart() error {
	s.lock()
	defer s.unlock()
	s.stopAll()
	return s.startAll()
}

// RestartEmpty is Restart after the loss of all data. Like a real server, it
// then hangs up on each client that has seen a later zxid than its own.
func (s *Server) RestartEmpty() error {
	s.lock()
	defer s.unlock()
	s.stopAll()
	err := s.startAll() // First, for its election raises the epoch, which is lost too.
	s.cluster.Reset(core.Image{Tree: core.NewTree()}, true, s.now)
	return err
}

func (s *Server) stopAll() {
	for i := range s.Members() {
		s.Member(i).stop()
	}
}

func (s *Server) startAll() error {
	var errs []error
	for i := range s.Members() {
		errs = append(errs, s.Member(i).start())
	}
	return errors.Join(errs...)
}
