package server

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/network"
)

// ErrClosed is for a server that has been closed.
var ErrClosed = fmt.Errorf("the zkmem server is closed: %w", net.ErrClosed)

// Members is the size of the ensemble. It needs no lock.
func (s *Server) Members() int { return len(s.hosts) - 1 }

// NextMember is for a client that leaves the choice to the server. They take the members in turn.
func (s *Server) NextMember() int {
	s.rotated++
	return (s.rotated - 1) % s.Members()
}

// MemberAfter is the one that a fake tries next. It needs no lock.
func (s *Server) MemberAfter(member int) int {
	if s.cfg.Backwards {
		return (member + s.Members() - 1) % s.Members()
	}
	return (member + 1) % s.Members()
}

// Elect makes the next running member the leader.
func (s *Server) Elect() {
	s.changeQuorum(func(q *core.Quorum) { q.Elect(s.loop.Now()) })
}

// Depose isolates the leader, and returns it, or -1. It takes the lock.
func (s *Server) Depose() (deposed int) {
	s.changeQuorum(func(q *core.Quorum) {
		deposed = q.Leader()
		q.Depose(s.loop.Now())
	})
	return deposed
}

// Isolation is how a member is cut off.
type Isolation struct {
	Frozen bool // from its clients too
	Heard  bool // what it proposes as the leader reaches the others, and the next leader commits it
}

// Isolate cuts a member off from the others. It takes the lock.
func (s *Server) Isolate(member int, how Isolation) {
	s.changeQuorum(func(q *core.Quorum) {
		s.stalled.survive = how.Heard && q.Leader() == member
		q.Isolate(member, s.loop.Now())
		if how.Frozen {
			s.HostOf(member).SetCondition(network.Condition{Stalls: [2]network.Stall{network.Silent, network.Silent}})
		}
	})
}

// HealMember undoes Isolate and Depose. It takes the lock.
func (s *Server) HealMember(member int) {
	s.changeQuorum(func(q *core.Quorum) {
		q.Heal(member, s.loop.Now())
		s.HostOf(member).SetCondition(network.Condition{})
		s.endPauses(AllSessions)
	})
}

// SetElectionTime applies to later elections. It takes the lock.
func (s *Server) SetElectionTime(d time.Duration) {
	s.changeQuorum(func(q *core.Quorum) { q.SetElectionTime(d) })
}

func (s *Server) changeQuorum(change func(*core.Quorum)) {
	s.loop.Lock()
	defer s.loop.Unlock()
	change(s.cluster.Quorum())
	s.quorumChanged()
}

func (s *Server) quorumChanged() {
	s.stalled.impaired = true
	s.advance()
}

// SetLag makes a member fall behind, or catch up and keep up. It takes the lock.
func (s *Server) SetLag(member int, lags bool) {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.cluster.SetLag(member, lags)
}

// StopMember halts a member. It takes the lock.
func (s *Server) StopMember(member int) {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.stop(member)
}

// RestartMember stops a member if it is running, and starts it. It takes the lock.
func (s *Server) RestartMember(member int) error {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.stop(member)
	return s.start(member)
}

// Stop halts every member.
func (s *Server) Stop() {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.stopAll()
}

// Restart stops every member that is running, and starts all.
func (s *Server) Restart() error {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.stopAll()
	return s.startAll()
}

// RestartEmpty is Restart after the loss of all data.
func (s *Server) RestartEmpty() error {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.stopAll()
	err := s.startAllAtOnce() // First, for its election raises the epoch, which is lost too.
	s.cluster.Reset(core.Image{Tree: core.NewTree()}, true, s.loop.Now())
	return err
}

// Reset ends every fault and session, and goes back to the first tree. Open ports stay open.
// The zxid goes on rising, so that a client which is left over is told of its expiry.
func (s *Server) Reset() error {
	image := s.cfg.Origin()
	s.loop.Lock()
	defer s.loop.Unlock()
	s.injector.reset()
	s.partitions = Partitions{}
	for member := range s.Members() {
		s.halt(member)
		s.cluster.Quorum().Heal(member, s.loop.Now())
		s.cluster.SetLag(member, false)
	}
	s.applyPartitions([]int64{AllSessions})
	s.stalled.orphans, s.stalled.abandoned, s.journal.calls = nil, nil, nil
	s.overload.set(Overload{})
	clear(s.journal.members)
	err := s.startAllAtOnce()
	s.cluster.Reset(image, false, s.loop.Now())
	return err
}

func (s *Server) stop(member int) {
	s.halt(member)
	s.ports.close(member)
	s.quorumChanged()
}

// halt stops a member, but leaves its ports alone.
func (s *Server) halt(member int) {
	s.cluster.Quorum().Stop(member, s.loop.Now())
	if host := s.HostOf(member); host.IsStalled() { // A freeze ends with its process.
		s.cluster.Quorum().Heal(member, s.loop.Now())
		host.SetCondition(network.Condition{})
	}
	s.HostOf(member).Disconnect()
	s.overload.dropAbandoned(member)
}

func (s *Server) start(member int) error {
	if s.closed {
		return ErrClosed
	}
	s.cluster.Quorum().Start(member, s.loop.Now())
	s.quorumChanged()
	s.endPauses(AllSessions)
	return s.ports.reopen(member)
}

func (s *Server) stopAll() {
	for member := range s.Members() {
		s.stop(member)
	}
}

func (s *Server) startAll() error {
	var errs []error
	for member := range s.Members() {
		errs = append(errs, s.start(member))
	}
	return errors.Join(errs...)
}

// startAllAtOnce is startAll with an election that takes no time.
func (s *Server) startAllAtOnce() error {
	s.cluster.Quorum().SetElectionTime(0)
	defer s.cluster.Quorum().SetElectionTime(s.cluster.Config().ElectionTime)
	return s.startAll()
}
