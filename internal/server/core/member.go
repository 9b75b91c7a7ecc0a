package core

import (
	"maps"
	"math"
	"slices"
	"time"
)

// member is one server. It answers reads and fires watches from its own state,
// which is the cluster's less its backlog.
type member struct {
	stopped bool
	leads   bool // or believes so
	lags    bool

	cutOff           bool
	cutAt            time.Duration
	lastSessionAtCut int64
	heardSinceCut    map[int64]time.Duration // by session; a leader times them out by itself
	zxidAtCut        int64
	outdated         bool          // there has been an election since it was cut off
	servesUntil      time.Duration // while cut off; zero once it has given up
	reportsUntil     time.Duration // when the leader last heard of its clients; Never while it does

	backlog   []*commit
	stale     *Tree           // its own state, while it has a backlog
	ownsStale bool            // other members may share it, until it changes
	conns     map[int64]*Conn // by session

	watchers     map[watchKey][]*Conn
	hasRecursive bool
	fired        uint64 // counts changes, so that each notifies a connection once
}

// commit is a write that some member has yet to apply.
type commit struct {
	edits   []edit
	zxid    int64
	changes []change
	ended   *Session
}

func (m *member) inTouch() bool { return !m.stopped && !m.cutOff }

func (m *member) fallsBehind() bool { return m.lags || m.cutOff }

// getsWrites is false of a member that has stopped or given up: it will start from the leader's tree.
func (m *member) getsWrites() bool { return !m.stopped && (!m.cutOff || m.servesUntil != 0) }

// apply has a leader hang up first, so that a session hears nothing of its own
// nodes. A follower learns of an expiry only from the write itself.
func (m *member) apply(changes []change, ended *Session) {
	if ended != nil && m.leads {
		m.hangUp(ended.ID)
	}
	if len(m.watchers) > 0 {
		for _, ch := range changes {
			m.fire(ch)
		}
	}
	if ended != nil {
		m.hangUp(ended.ID)
	}
}

func (m *member) applyNext() {
	next := m.backlog[0]
	m.backlog[0] = nil
	m.backlog = m.backlog[1:]
	if len(m.backlog) == 0 {
		m.stale = nil
	} else {
		if !m.ownsStale {
			m.stale, m.ownsStale = m.stale.Clone(), true
		}
		m.stale.redo(next.edits)
	}
	m.apply(next.changes, next.ended)
}

func (m *member) catchUp() { m.catchUpTo(math.MaxInt64) }

func (m *member) catchUpTo(zxid int64) {
	for len(m.backlog) > 0 && m.backlog[0].zxid <= zxid && !m.cutOff {
		m.applyNext()
	}
}

// leaveEpoch drops m's clients and its role, as an election or a stop does.
func (m *member) leaveEpoch() {
	m.dropClients()
	m.leads, m.outdated, m.servesUntil = false, false, 0
}

// knows reports whether m, which is cut off, takes s for alive.
func (m *member) knows(s *Session, tick, now time.Duration) bool {
	return s.ID <= m.lastSessionAtCut && now < nextTick(max(m.cutAt, m.heardSinceCut[s.ID])+s.Timeout, tick)
}

// missedEndOf returns a session whose end m has yet to apply, or nil.
func (m *member) missedEndOf(session int64) *Session {
	for _, missed := range m.backlog {
		if missed.ended != nil && missed.ended.ID == session {
			return missed.ended
		}
	}
	return nil
}

func (m *member) dropClients() {
	for _, session := range slices.Sorted(maps.Keys(m.conns)) {
		m.hangUp(session)
	}
	m.backlog, m.stale = nil, nil
}

// hangUp closes the session's connection to m, if it has one, and tells its peer.
func (m *member) hangUp(session int64) {
	if c := m.conns[session]; c != nil {
		c.close()
		c.peer.HangUp()
	}
}
