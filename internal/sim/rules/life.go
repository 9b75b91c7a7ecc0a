package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/protocol/proto"
)

const never = time.Duration(-1)

// kind is the same for ephemeral nodes that play one part. A line has one, whatever its nodes are called.
type kind struct {
	form   form.Hash
	isLine bool
}

// placeOf is the path of the node that a create asks for, or of its line.
func placeOf(create *proto.Request) (place string, k kind) {
	place, k.isLine = create.Path, proto.IsSequential(create.Flags)
	if k.isLine {
		place = parentOf(place)
	}
	k.form = form.HashOf(place)
	return place, k
}

func parentOf(path string) string {
	return path[:min(len(path), max(strings.LastIndexByte(path, '/'), 1))]
}

func makesEphemeral(req *proto.Request) bool {
	return req.Op.IsCreate() && (req.Flags == zk.FlagEphemeral || req.Flags == zk.FlagEphemeralSequential)
}

func isListing(op proto.Op) bool { return op == proto.OpGetChildren || op == proto.OpGetChildren2 }

func isRead(op proto.Op) bool { return isListing(op) || op == proto.OpGetData || op == proto.OpExists }

// node is an ephemeral one.
type node struct {
	path, place string
	kind        kind
	session     *session
	create      Call
	madeAt      time.Duration

	isKnown    bool  // its owner has had the reply to the create
	lostDelete *Call // that its owner has sent, and has had no answer to
	isNoticed  bool  // its owner has looked at it since either
}

func (n *node) owner() *life { return n.session.life }

type session struct {
	life       *life // nil for that of a check
	openedAt   time.Duration
	lastMadeAt time.Duration // an ephemeral node
	opening    Call
	hasEnded   bool
}

// standing is how a life's latest attempt at a kind of node has come out.
type standing uint8

const (
	asked    standing = iota // with no answer
	refused                  // another process has the name
	borrowed                 // an earlier session of its own has
	held
	lost // with a session
	over // the node was deleted, or could not be made
)

type claim struct {
	place    string
	kind     kind
	standing standing
	since    time.Duration
	firstAt  time.Duration // of its attempts
	knownAt  time.Duration // the earliest that it may have heard of its standing
	create   Call
	hasLetGo bool // it has asked for a delete there
	wasFirst bool // as it was lost, and the life has not looked since
}

// watch is as the client has it, since that sets it again after a reconnect.
type watch struct {
	session *session // nil once it has fired
	times   int      // that it has been set
	call    Call
	firedAt time.Duration
}

func (w *watch) isLive() bool { return w.session != nil && !w.session.hasEnded }

// visit is what a life has had to do with one path.
type visit struct {
	path            string
	latest          Call
	firstAt         time.Duration // of its calls
	lookedAt        time.Duration // by a read or a create
	listings        int
	listedAt        time.Duration
	data, children  watch
	isWatchedAlways bool // by a persistent watch

	wasRefused  bool // in the latest answer on it
	believesOwn bool // it has lost its node here, and has not looked since
	listing     *listing
	unheardRead bool
	unheardSet  *write
}

// life is that of a process, from a start to a death.
type life struct {
	who    int
	isDead bool

	sessions []*session
	claims   []*claim // one of each kind
	visits   map[string]*visit
	order    []*visit
	waits    []*waitOnGone

	calmCalls int  // since the ledger's calmFrom
	lastCall  Call // to arrive
}

func (l *life) visit(path string) *visit {
	v := l.visits[path]
	if v == nil {
		if l.visits == nil {
			l.visits = make(map[string]*visit)
		}
		v = &visit{path: path, firstAt: never, lookedAt: never, listedAt: never}
		l.visits[path], l.order = v, append(l.order, v)
	}
	return v
}

func (l *life) claimOf(k kind) *claim {
	for _, c := range l.claims {
		if c.kind == k {
			return c
		}
	}
	return nil
}

// stake returns its claim to what a create asks for.
func (l *life) stake(create *proto.Request, s standing, now time.Duration) *claim {
	place, k := placeOf(create)
	c := l.claimOf(k)
	if c == nil {
		c = &claim{firstAt: now}
		l.claims = append(l.claims, c)
	}
	*c = claim{place: place, kind: k, standing: s, since: now, knownAt: now, firstAt: c.firstAt, create: l.visit(create.Path).latest}
	return c
}

// leftAt is when l opened its next session, or else now. A deposed leader can tell it of an expiry that the next has yet to make.
func (l *life) leftAt(s *session, now time.Duration) time.Duration {
	if next := slices.Index(l.sessions, s) + 1; next < len(l.sessions) && l.sessions[next].openedAt > s.lastMadeAt {
		return l.sessions[next].openedAt
	}
	return now
}

func (l *life) watchesNode(path string) bool {
	v := l.visits[path]
	return v != nil && v.data.isLive()
}

func (l *life) watchesChildren(path string) bool {
	v := l.visits[path]
	return v != nil && v.children.isLive()
}

func (l *life) hasLookedSince(path string, since time.Duration) bool {
	v := l.visits[path]
	return v != nil && v.lookedAt != never && v.lookedAt >= since
}

func (l *life) hasListedSince(path string, since time.Duration) bool {
	v := l.visits[path]
	return v != nil && v.listedAt != never && v.listedAt >= since
}

// heeds reports whether l would notice a change in a node, or in the line that has that path, by a watch or by polling.
func (l *life) heeds(path string, isLine bool, since time.Duration) bool {
	parent := parentOf(path)
	if isLine {
		parent = path
	}
	if l.watchesNode(path) && !isLine || l.watchesChildren(parent) || l.hasLookedSince(path, since) || l.hasListedSince(parent, since) {
		return true
	}
	for above := path; ; above = parentOf(above) {
		if v := l.visits[above]; v != nil && v.isWatchedAlways {
			return true
		}
		if len(above) <= 1 {
			return false
		}
	}
}
