package server

import "github.com/zksim/zksim/internal/network"

// live lists the sessions that session stands for.
func (s *Server) live(session int64) (ids []int64) {
	if s.cluster.Session(session) != nil {
		return []int64{session}
	}
	if session == AllSessions {
		for _, live := range s.cluster.Sessions() {
			ids = append(ids, live.ID)
		}
	}
	return ids
}

// Expire ends a session now.
func (s *Server) Expire(session int64) bool {
	s.loop.Lock()
	defer s.loop.Unlock()
	ids := s.live(session)
	for _, id := range ids {
		s.ExpireLocked(id)
	}
	return len(ids) > 0
}

// ExpireLocked is Expire for one session, and a caller that holds the lock.
func (s *Server) ExpireLocked(session int64) {
	s.cluster.Expire(session, s.loop.Now())
	for _, c := range s.conns.of(session) {
		if c.Session() != nil { // Even on a member that lags.
			c.CloseServer()
		}
	}
}

// Disconnect breaks a session's connection.
func (s *Server) Disconnect(session int64) bool {
	s.loop.Lock()
	defer s.loop.Unlock()
	ids := s.live(session)
	for _, id := range ids {
		for _, c := range s.conns.of(id) {
			c.Sever()
		}
	}
	return len(ids) > 0
}

// Partition cuts a session off.
func (s *Server) Partition(session int64, ways network.Ways) bool {
	s.loop.Lock()
	defer s.loop.Unlock()
	ids := s.live(session)
	s.applyPartitions(s.partitions.Cut(session, ids, ways))
	return len(ids) > 0
}

// Heal ends a partition.
func (s *Server) Heal(session int64) bool {
	s.loop.Lock()
	defer s.loop.Unlock()
	concerned := s.partitions.Heal(session)
	if len(concerned) == 0 {
		return false
	}
	s.applyPartitions(concerned)
	s.endPauses(session)
	return true
}

func (s *Server) applyPartitions(sessions []int64) {
	for _, session := range sessions {
		for _, c := range s.conns.of(session) {
			c.Cut(s.partitions.Of(c.session))
		}
	}
}
