package zksteer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/network"
)

// Site goes by forms, so that it is the same in every round and every run.
func (p protocol) Site(d network.Direction, message network.Message) (site network.Site) {
	m := contents(message)
	req, reply := &m.Req, &m.Reply
	if d == network.Down && reply.Op == proto.OpEvent {
		return network.Site{Form: form.HashOf(reply.Path).And(uint64(reply.Event))}
	}
	call := addRequest(&site, req)
	if p.Traits(d, message).IsCall {
		site.Call = call
	}
	site.Form = site.Form.And(uint64(call))
	if d == network.Down {
		site.Form = site.Form.And(uint64(resultOf(reply)))
	}
	return site
}

// addRequest notes the nodes and the data of req, and identifies the call.
func addRequest(site *network.Site, req *proto.Request) form.Hash {
	path := form.HashOf(req.Path)
	call := path.And(uint64(req.Op)).And(uint64(req.Flags))
	if isConditional(req) {
		call = call.And(3)
	}
	switch {
	case req.Watch:
		call = call.And(1)
	case req.Op == proto.OpConnect && req.Hello.SessionID == 0:
		call = call.And(2)
	case len(req.Data) > 0 && req.Op != proto.OpAuth:
		site.Form = site.Form.And(uint64(form.HashOf(req.Data)))
	}
	if req.Path != "" {
		addNode(site, req, path.Set())
	}
	var previous form.Hash
	for i := range req.Ops {
		if part := addRequest(site, &req.Ops[i]); part != previous { // A batch is one call, whatever its length.
			call, previous = call.And(uint64(part)), part
		}
	}
	return call
}

func addNode(site *network.Site, req *proto.Request, node form.Set) {
	isCreate := req.Op.IsCreate()
	if !req.Op.IsWrite() {
		site.Reads |= node
		return
	}
	site.Writes |= node
	if isCreate || req.Op == proto.OpDelete {
		site.Writes |= form.HashOf(parentOf(req.Path)).Set()
	}
	if isCreate && proto.IsSequential(req.Flags) {
		return
	}
	site.Overwrites |= node
	if isCreate {
		site.Reads |= node // It tells whether the node was there.
	}
}

// isConditional is true of a write that depends on a version.
func isConditional(req *proto.Request) bool {
	return (req.Op == proto.OpSetData || req.Op == proto.OpDelete) && req.Version != proto.AnyVersion
}

// resultOf tells none from one, a few and many, since code tends to.
func resultOf(reply *proto.Reply) form.Hash {
	result := form.HashOf(reply.Data).And(uint64(reply.Failure())).And(uint64(min(len(reply.Names), 3)))
	if reply.Op == proto.OpConnect && reply.Hello.SessionID == 0 {
		return result.And(1)
	}
	return result
}

// DescribeCall gives what [network.Site.Call] stands for.
func DescribeCall(m *network.Move) string { return describeCall(&contents(m.Message()).Req) }

// DescribeForm names a move's message by its call, or by its node if it is an event.
func DescribeForm(m *network.Move) string {
	if reply := &contents(m.Message()).Reply; m.Direction == network.Down && reply.Op == proto.OpEvent {
		return "an event on " + form.Of(reply.Path)
	}
	if op := contents(m.Message()).Req.Op; op == proto.OpConnect || op == proto.OpSetWatches || op == proto.OpAuth || op == proto.OpSASL {
		return op.String()
	}
	return DescribeCall(m)
}

func describeCall(req *proto.Request) string {
	if len(req.Ops) == 0 {
		bare := proto.Request{Op: req.Op, Path: form.Of(req.Path), Watch: req.Watch, Flags: req.Flags, Version: proto.AnyVersion}
		text := strings.TrimSuffix(describe.Request(&bare), " "+describe.Data(nil))
		if isConditional(req) {
			text += " if version=*"
		}
		return text
	}
	parts := make([]string, len(req.Ops))
	for i := range req.Ops {
		parts[i] = describeCall(&req.Ops[i])
	}
	return fmt.Sprintf("%v [%s]", req.Op, strings.Join(slices.Compact(parts), ", "))
}
