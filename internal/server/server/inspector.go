package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/network"
)

// Inspector answers questions on a server. Its methods take the lock.
type Inspector struct{ s *Server }

// Tree returns the tree as text.
func (in Inspector) Tree(nameSession func(int64) string) string {
	s := in.s
	s.loop.Lock()
	defer s.loop.Unlock()
	var text strings.Builder
	tree := s.cluster.Tree()
	for n := range tree.Walk(tree.Get("/")) {
		if !core.IsBuiltIn(n.Path) {
			WriteNode(&text, n, nameSession)
		}
	}
	return text.String()
}

// WriteNode adds a line of [Inspector.Tree].
func WriteNode(text *strings.Builder, n *core.Node, nameSession func(int64) string) {
	text.WriteString(describe.Path(n.Path))
	if len(n.Data) > 0 {
		text.WriteString(" " + describe.Data(n.Data))
	}
	switch n.Kind {
	case core.Ephemeral:
		fmt.Fprintf(text, " (ephemeral, session %s)", nameSession(n.Owner))
	case core.Container:
		text.WriteString(" (container)")
	case core.TTL:
		fmt.Fprintf(text, " (ttl %dms)", n.TTL)
	}
	text.WriteByte('\n')
}

// Owner returns the session that owns an ephemeral node, or zero.
func (in Inspector) Owner(path string) int64 {
	s := in.s
	s.loop.Lock()
	defer s.loop.Unlock()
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
func (in Inspector) Sessions() []Session {
	s := in.s
	s.loop.Lock()
	defer s.loop.Unlock()
	sessions := in.sessions()
	for i := range sessions {
		for _, n := range s.cluster.Tree().Ephemerals(sessions[i].ID) {
			sessions[i].Ephemerals = append(sessions[i].Ephemerals, n.Path)
		}
	}
	return sessions
}

func (in Inspector) sessions() (sessions []Session) {
	s := in.s
	for _, live := range s.cluster.Sessions() {
		session := Session{ID: live.ID, Timeout: live.Timeout}
		for _, c := range s.conns.of(live.ID) {
			if !c.ServerClosed() && c.Session() != nil {
				session.Connected, session.Member = true, c.member
			}
		}
		sessions = append(sessions, session)
	}
	return sessions
}

// Connections is the number of open connections, of every kind.
func (in Inspector) Connections() int {
	s := in.s
	s.loop.Lock()
	defer s.loop.Unlock()
	open := 0
	for _, c := range s.conns.of(AllSessions) {
		if !c.ServerClosed() {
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
func (in Inspector) Watches(path string) []Watch {
	s := in.s
	s.loop.Lock()
	defer s.loop.Unlock()
	var watches []Watch
	for _, w := range s.cluster.Watches(path) {
		add := func(mode core.WatchMode, kind WatchKind) {
			if w.Modes&mode != 0 {
				watches = append(watches, Watch{w.Session, w.Path, kind})
			}
		}
		if w.Children { // A lasting watch is in the other table too.
			add(core.OneShot, ChildWatch)
			continue
		}
		add(core.OneShot, DataWatch)
		add(core.Lasting, PersistentWatch)
		add(core.Recursive, RecursiveWatch)
	}
	return watches
}

// Leader is the index of the leading member, or -1.
func (in Inspector) Leader() int {
	in.s.loop.Lock()
	defer in.s.loop.Unlock()
	return in.s.cluster.Quorum().Leader()
}

// Overview is the state of a server, in a size that does not depend on its tree.
type Overview struct {
	Zxid       int64
	Nodes      int
	Members    []Member
	Sessions   []Session              // without their ephemeral nodes
	Partitions map[int64]network.Ways // by session, alive or not; zero stands for those yet to be opened
	Overload   Overload
}

// Member is the state of one member.
type Member struct{ Running, Leader, Isolated, Frozen, Lagging bool }

// Overview describes the server now.
func (in Inspector) Overview() Overview {
	s := in.s
	s.loop.Lock()
	defer s.loop.Unlock()
	o := Overview{Zxid: s.cluster.Zxid(), Nodes: s.cluster.Tree().Len(), Sessions: in.sessions(), Partitions: maps.Clone(s.partitions.cut)}
	o.Overload = s.overload.Overload
	quorum := s.cluster.Quorum()
	for i := range s.Members() {
		o.Members = append(o.Members, Member{
			Running: quorum.Running(i), Leader: quorum.Leader() == i, Isolated: quorum.IsCutOff(i),
			Frozen: s.HostOf(i).IsStalled(), Lagging: s.cluster.Lags(i),
		})
	}
	return o
}

// Nodes copies the tree with its ephemeral nodes, in constant time. The copy needs no lock.
func (in Inspector) Nodes() *core.Tree {
	in.s.loop.Lock()
	defer in.s.loop.Unlock()
	return in.s.cluster.Tree().Clone()
}

// Image copies the tree.
func (in Inspector) Image() core.Image {
	in.s.loop.Lock()
	defer in.s.loop.Unlock()
	return in.s.cluster.Image(in.s.loop.Now())
}

// Calls returns the requests answered so far, which the caller must not change, and whether any are kept.
func (in Inspector) Calls() (calls []Call, recording bool) {
	in.s.loop.Lock()
	defer in.s.loop.Unlock()
	return slices.Clip(in.s.journal.calls), in.s.journal.recording
}

// Harm is the first thing that a client has done which a real cluster would not survive, or nil. It outlasts a Reset.
func (in Inspector) Harm() error {
	in.s.loop.Lock()
	defer in.s.loop.Unlock()
	return in.s.journal.harm
}
