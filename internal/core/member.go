package core

import (
	"maps"
	"slices"
)

// member is one server. It answers reads and fires watches from its own state,
// which is the cluster's less its backlog.
type member struct {
	stopped bool
	lags    bool
	backlog []*commit
	conns   map[int64]*Conn // by session

	watchers     map[watchKey][]*Conn
	hasRecursive bool
	fired        uint64 // counts changes, so that each notifies a connection once
}

// commit is a write that some member has yet to apply.
type commit struct {
	before  *Tree
	zxid    int64
	changes []change
	ended   *Session
}

func (m *member) apply(changes []change, ended *Session) {
	if ended != nil {
		m.hangUp(ended.ID) // First, so that it hears nothing of its own nodes.
	}
	for _, ch := range changes {
		m.fire(ch)
	}
}

func (m *member) applyNext() {
	next := m.backlog[0]
	m.backlog[0] = nil
	m.backlog = m.backlog[1:]
	m.apply(next.changes, next.ended)
}

func (m *member) catchUp() {
	for len(m.backlog) > 0 {
		m.applyNext()
	}
}

func (m *member) dropClients() {
	for _, session := range slices.Sorted(maps.Keys(m.conns)) {
		m.hangUp(session)
	}
	m.backlog = nil
}

// hangUp closes the session's connection to m, if it has one, and tells its peer.
func (m *member) hangUp(session int64) {
	if c := m.conns[session]; c != nil {
		c.close()
		c.peer.HangUp()
	}
}
