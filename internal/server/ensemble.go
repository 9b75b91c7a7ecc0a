package server

import (
	"errors"
	"fmt"
	"net"

	"github.com/zksim/zksim/internal/core"
)

// ErrClosed is for a server that has been closed.
var ErrClosed = fmt.Errorf("the zkmem server is closed: %w", net.ErrClosed)

const allMembers = -2

// Members needs no lock.
func (s *Server) Members() int { return len(s.hosts) - 1 }

// NextMember is for a client that leaves the choice to the server. They take the members in turn.
func (s *Server) NextMember() int {
	s.rotated++
	return (s.rotated - 1) % s.Members()
}

// Elect makes the next running member the leader.
func (s *Server) Elect() {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.cluster.Elect(s.loop.Now())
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
	err := s.startAll() // First, for its election raises the epoch, which is lost too.
	s.cluster.Reset(core.Image{Tree: core.NewTree()}, true, s.loop.Now())
	return err
}

func (s *Server) stop(member int) {
	s.cluster.Stop(member, s.loop.Now())
	s.hosts[1+member].Disconnect()
	s.ports.close(member)
}

func (s *Server) start(member int) error {
	if s.closed {
		return ErrClosed
	}
	s.cluster.Start(member, s.loop.Now())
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
