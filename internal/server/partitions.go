package server

import "github.com/zksim/zksim/internal/network"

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
