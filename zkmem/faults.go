package zkmem

// AllSessions stands for every session in Expire, Disconnect, Partition and Heal.
const AllSessions int64 = -1

// each reports whether there was a live session to call do with.
func (s *Server) each(session int64, do func(id int64)) bool {
	if session != AllSessions {
		live := s.cluster.Session(session) != nil
		if live {
			do(session)
		}
		return live
	}
	sessions := s.cluster.Sessions()
	for _, live := range sessions {
		do(live.ID)
	}
	return len(sessions) > 0
}

// Expire ends a session now, with no warning, and reports whether it was alive.
// Its client finds out when it reconnects, and then opens a new one.
func (s *Server) Expire(session int64) bool {
	s.lock()
	defer s.unlock()
	return s.each(session, s.expire)
}

func (s *Server) expire(session int64) {
	s.cluster.Expire(session, s.now)
	for _, l := range s.linksOf(session) {
		if l.conn.Session() != nil { // Even on a member that lags.
			l.closeServerEnd()
		}
	}
}

// Disconnect breaks a session's connection, losing what is in flight, and
// reports whether the session is alive. Its client reconnects and resumes it.
func (s *Server) Disconnect(session int64) bool {
	s.lock()
	defer s.unlock()
	return s.each(session, func(id int64) {
		for _, l := range s.linksOf(id) {
			l.sever()
		}
	})
}

// Partition lets nothing pass between a session's client and the server until
// Heal, and reports whether the session is alive. A client notices within two
// thirds of the session timeout; the session expires after all of it. With
// [AllSessions], no new session can be opened either, until the first Heal.
func (s *Server) Partition(session int64) bool {
	s.lock()
	defer s.unlock()
	if session == AllSessions {
		s.setCut(0, true)
	}
	return s.each(session, func(id int64) { s.setCut(id, true) })
}

// Heal ends a partition, by the same id even if that session has expired, and
// reports whether there was one. What was held up arrives, unless its
// connection was given up meanwhile.
func (s *Server) Heal(session int64) bool {
	s.lock()
	defer s.unlock()
	healed := s.cut[session] || session == AllSessions && len(s.cut) > 0
	if session == AllSessions {
		clear(s.cut)
	}
	if healed {
		s.setCut(0, false) // Its client may need a new session.
		s.setCut(session, false)
		s.endPauses(session)
	}
	return healed
}

func (s *Server) setCut(session int64, cut bool) {
	switch {
	case !cut:
		delete(s.cut, session)
	case s.cut == nil:
		s.cut = map[int64]bool{session: true}
	default:
		s.cut[session] = true
	}
	for _, l := range s.linksOf(session) {
		l.changed()
	}
}
