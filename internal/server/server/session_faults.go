package server

import "github.com/zksim/zksim/internal/server/network"

// AllSessions stands for every session.
const AllSessions int64 = -1

// Partitions is the sessions that are cut off, in memory or on a real cluster.
// Zero stands for those yet to be opened. The zero value has none.
type Partitions struct{ cut map[int64]network.Ways }

// Of is the directions in which a connection that has or asks for session is cut.
func (p *Partitions) Of(session int64) network.Ways { return p.cut[session] }

// Cut cuts off live, the sessions that session stands for, and returns all that are newly concerned.
func (p *Partitions) Cut(session int64, live []int64, ways network.Ways) (concerned []int64) {
	if session == AllSessions {
		concerned = append(concerned, 0)
	}
	concerned = append(concerned, live...)
	if p.cut == nil {
		p.cut = make(map[int64]network.Ways)
	}
	for _, id := range concerned {
		p.cut[id] |= ways
	}
	return concerned
}

// Heal undoes Cut, and returns those that are concerned: none if there was no such partition.
func (p *Partitions) Heal(session int64) (concerned []int64) {
	if p.cut[session] == 0 && (session != AllSessions || len(p.cut) == 0) {
		return nil
	}
	if session == AllSessions {
		clear(p.cut)
	}
	delete(p.cut, session)
	delete(p.cut, 0) // Its client may need a new session.
	return []int64{0, session}
}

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
