package zkmem

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/core"
)

// Tree returns the tree as text: one node a line, sorted by name, with its
// kind and the first 40 bytes of its data. Built-in nodes are left out.
func (s *Server) Tree() string {
	s.lock()
	defer s.unlock()
	var text strings.Builder
	tree := s.cluster.Tree()
	for n := range tree.Walk(tree.Get("/")) {
		if core.IsBuiltIn(n.Path) {
			continue
		}
		text.WriteString(pathText(n.Path))
		if len(n.Data) > 0 {
			text.WriteString(" " + dataText(n.Data))
		}
		switch n.Kind {
		case core.Ephemeral:
			fmt.Fprintf(&text, " (ephemeral, session %s)", sessionText(n.Owner))
		case core.Container:
			text.WriteString(" (container)")
		case core.TTL:
			fmt.Fprintf(&text, " (ttl %dms)", n.TTL)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// Owner returns the session that owns an ephemeral node, or zero. It lets a
// test aim a fault at a client that it does not hold.
func (s *Server) Owner(path string) int64 {
	s.lock()
	defer s.unlock()
	if n := s.cluster.Tree().Get(path); n != nil {
		return n.Owner
	}
	return 0
}

// Session describes a live session.
type Session struct {
	ID         int64
	Timeout    time.Duration
	Connected  bool
	Member     int // where it is connected
	Ephemerals []string
}

// Sessions returns the live sessions, oldest first.
func (s *Server) Sessions() []Session {
	s.lock()
	defer s.unlock()
	var sessions []Session
	for _, live := range s.cluster.Sessions() {
		session := Session{ID: live.ID, Timeout: live.Timeout}
		for _, l := range s.links[live.ID] {
			if !l.serverClosed && l.conn.Session() != nil {
				session.Connected, session.Member = true, l.member
			}
		}
		for _, n := range s.cluster.Tree().Ephemerals(live.ID) {
			session.Ephemerals = append(session.Ephemerals, n.Path)
		}
		sessions = append(sessions, session)
	}
	return sessions
}

// Connections is the number of open connections, of every kind.
func (s *Server) Connections() int {
	s.lock()
	defer s.unlock()
	open := 0
	for _, l := range s.linksOf(AllSessions) {
		if !l.serverClosed {
			open++
		}
	}
	return open
}

// WatchKind is what a watch waits for.
type WatchKind string

// The kinds of watch.
const (
	DataWatch       WatchKind = "data" // set by Get or Exists
	ChildWatch      WatchKind = "child"
	PersistentWatch WatchKind = "persistent"
	RecursiveWatch  WatchKind = "recursive"
)

// Watch is a watch that has yet to fire.
type Watch struct {
	Session int64
	Path    string
	Kind    WatchKind
}

// Watches returns the watches on path, or on every path if it is empty.
func (s *Server) Watches(path string) []Watch {
	s.lock()
	defer s.unlock()
	var watches []Watch
	for _, w := range s.cluster.Watches(path) {
		watch := Watch{w.Session, w.Path, DataWatch}
		switch {
		case w.Mode == core.Lasting:
			watch.Kind = PersistentWatch
		case w.Mode == core.Recursive:
			watch.Kind = RecursiveWatch
		case w.Children:
			watch.Kind = ChildWatch
		}
		// A lasting watch has an entry in each of two tables.
		if len(watches) == 0 || watches[len(watches)-1] != watch {
			watches = append(watches, watch)
		}
	}
	return watches
}

// SetSequence sets the number that the next sequential child of path gets. Use
// math.MaxInt32 to reach the counter's overflow.
func (s *Server) SetSequence(path string, next int32) error {
	if next < 0 {
		return fmt.Errorf("zkmem: a sequence counter is never negative, as %d is", next)
	}
	s.lock()
	defer s.unlock()
	if !s.cluster.SetSequence(path, next, s.now) {
		return fmt.Errorf("zkmem: set the sequence of %s: %w", pathText(path), zk.ErrNoNode)
	}
	return nil
}
