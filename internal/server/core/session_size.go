package core

import (
	"cmp"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// OversizedSession is one whose end a real cluster would not survive (ZOOKEEPER-4306). That end is
// one transaction with the path of each ephemeral node. Past twice jute.maxbuffer no follower
// can read it, and no server can read it back from its log.
type OversizedSession struct {
	Session      int64
	Nodes, Limit int
	Example      string
}

func (e *OversizedSession) Error() string {
	return fmt.Sprintf("session %#x has %d ephemeral nodes, such as %.200q, whose paths come to more than %d bytes: "+
		"its end would take a real ZooKeeper down, and a restart would not bring it back (ZOOKEEPER-4306); "+
		"spread the nodes over more sessions", uint64(e.Session), e.Nodes, e.Example, e.Limit)
}

// weigh follows a write by s. It adds up every create, and counts exactly only when that sum is too high.
func (cl *Cluster) weigh(s *Session) {
	if s.oversized {
		return
	}
	for _, ch := range cl.tx.changes {
		if ch.event == zk.EventNodeCreated {
			s.closeSize += proto.CloseSize(ch.path)
		}
	}
	limit := 2 * cmp.Or(cl.cfg.MaxPacket, proto.MaxPacket)
	if s.closeSize <= limit {
		return
	}
	owned := cl.tree.Ephemerals(s.ID)
	s.closeSize = 0
	for _, n := range owned {
		s.closeSize += proto.CloseSize(n.Path)
	}
	if s.closeSize > limit {
		s.oversized = true
		cl.Harmed(&OversizedSession{s.ID, len(owned), limit, owned[0].Path})
	}
}
