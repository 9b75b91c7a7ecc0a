package zkmem

import (
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/server"
)

// Tree returns the tree as text: one node a line, sorted by name, with its
// kind and the first 40 bytes of its data. Built-in nodes are left out.
func (s *Server) Tree() string { return s.inner().Inspect().Tree(describe.Session) }

// Owner returns the session that owns an ephemeral node, or zero. It lets a
// test aim a fault at a client that it does not hold. It panics if no node could have that path.
func (s *Server) Owner(path string) int64 {
	mustBePath(path)
	return s.inner().Inspect().Owner(path)
}

func mustBePath(path string) {
	if err := core.CheckPath(path); err != nil {
		panic("zkmem: " + err.Error())
	}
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
func (s *Server) Sessions() (sessions []Session) {
	for _, session := range s.inner().Inspect().Sessions() {
		sessions = append(sessions, Session(session))
	}
	return sessions
}

// Connections is the number of open connections, of every kind.
func (s *Server) Connections() int { return s.inner().Inspect().Connections() }

// WatchKind is what a watch waits for.
type WatchKind = server.WatchKind

// The kinds of watch.
const (
	DataWatch       WatchKind = server.DataWatch // set by Get or Exists
	ChildWatch      WatchKind = server.ChildWatch
	PersistentWatch WatchKind = server.PersistentWatch
	RecursiveWatch  WatchKind = server.RecursiveWatch
)

// Watch is a watch that has yet to fire.
type Watch struct {
	Session int64
	Path    string
	Kind    WatchKind
}

// Watches returns the watches on path, or on every path if it is empty. It panics if no node could have that path.
func (s *Server) Watches(path string) (watches []Watch) {
	if path != "" {
		mustBePath(path)
	}
	for _, watch := range s.inner().Inspect().Watches(path) {
		watches = append(watches, Watch(watch))
	}
	return watches
}

// SetSequence sets the number that the next sequential child of path gets. Use
// math.MaxInt32 to reach the counter's overflow.
func (s *Server) SetSequence(path string, next int32) error {
	if next < 0 {
		return fmt.Errorf("zkmem: a sequence counter is never negative, as %d is", next)
	}
	if !s.inner().SetSequence(path, next) {
		return fmt.Errorf("zkmem: set the sequence of %s: %w", describe.Path(path), zk.ErrNoNode)
	}
	return nil
}

// Harm says what a client has done that a real cluster would not survive, or is nil. That is
// a session with so many ephemeral nodes that their paths exceed twice jute.maxbuffer.
func (s *Server) Harm() error { return s.inner().Inspect().Harm() }
