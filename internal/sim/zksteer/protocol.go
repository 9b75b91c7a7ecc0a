package zksteer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// protocol is the network.Protocol of links to ZooKeeper.
type protocol struct{ c *Cluster }

func contents(m network.Message) *server.Message { return m.(server.Carrier).Contents() }

func (p protocol) Compare(a, b network.Message) int {
	return p.compare(contents(a).Req, contents(b).Req)
}

func (p protocol) compare(a, b proto.Request) int {
	byText := func(a, b string) int { return cmp.Compare(p.stripRandomIDs(a), p.stripRandomIDs(b)) }
	return cmp.Or(cmp.Compare(a.Op, b.Op), byText(a.Path, b.Path), byText(string(a.Data), string(b.Data)),
		cmp.Compare(a.Version, b.Version), slices.CompareFunc(a.Ops, b.Ops, p.compare))
}

func (protocol) Traits(d network.Direction, message network.Message) network.Traits {
	m := contents(message)
	op, reply := m.Req.Op, &m.Reply
	traits := network.Traits{
		Shape: uint32(op) << 16, IsWrite: op.IsWrite(),
		IsCall: !m.Background && m.Req.Xid != proto.ProbeXid && op != proto.OpEvent && op != proto.OpConnect && op != proto.OpSetWatches,
	}
	if d == network.Down {
		traits.Shape = uint32(reply.Op)<<16 ^ uint32(reply.Failure())<<4 ^ uint32(reply.Event)
	}
	return traits
}

func (p protocol) Footprint(m network.Message) network.Access {
	return footprint(contents(m), p.c.srv.Members() > 1)
}

func (protocol) Describe(d network.Direction, message network.Message) string {
	switch m := contents(message); {
	case d == network.Up && m.BlocksSender:
		return "ping, which had blocked its sender"
	case d == network.Up:
		return describe.Request(&m.Req)
	case m.Reply.Op == proto.OpEvent:
		return "event " + describe.Reply(&m.Reply)
	default:
		return fmt.Sprintf("%v: %s", m.Reply.Op, describe.Reply(&m.Reply))
	}
}
