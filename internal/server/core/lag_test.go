package core

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// lagging returns three members of which the last two lag, and a way to write through the first.
func lagging() (*Cluster, func(proto.Request)) {
	cl, do := connectedTo(3, time.Minute)
	cl.SetLag(1, true)
	cl.SetLag(2, true)
	return cl, func(req proto.Request) { do(0, req) }
}

func contents(tree *Tree, session int64) string {
	var text strings.Builder
	for n := range tree.Walk(tree.Get(rootPath)) {
		fmt.Fprintf(&text, "%+v\n", *n)
	}
	return fmt.Sprint(&text, len(tree.Ephemerals(session)))
}

func TestALaggingMemberShowsEachStateOfTheLeader(t *testing.T) {
	cl, write := lagging()
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(kinds int) proto.Request {
		return proto.Request{
			Op:   []proto.Op{proto.OpCreate, proto.OpDelete, proto.OpSetData, proto.OpSetACL}[rng.IntN(kinds)],
			Path: []string{"/a", "/b", "/a/c", "/b/c"}[rng.IntN(4)],
			Data: []byte{byte(rng.Int())}, ACL: openACL, Flags: rng.Int32N(2), Version: proto.AnyVersion,
		}
	}
	session := slices.Collect(maps.Keys(cl.members[0].conns))[0]
	states := []string{contents(cl.tree, session)}
	for range 3000 {
		req := draw(4)
		if rng.IntN(4) == 0 {
			req = proto.Request{Op: proto.OpMulti, Ops: []proto.Request{draw(3), draw(3)}} // A multi has no setACL.
		}
		before, _ := cl.Backlog(1)
		write(req)
		if after, _ := cl.Backlog(1); after > before {
			states = append(states, contents(cl.tree, session))
		}
		member := 1 + rng.IntN(2)
		if behind, _ := cl.Backlog(member); behind > 0 && rng.IntN(4) > 0 {
			cl.ApplyNext(member)
		}
		behind, _ := cl.Backlog(member)
		if view, _ := cl.View(member); contents(view, session) != states[len(states)-1-behind] {
			t.Fatalf("%d writes behind, it has\n%s\nand not\n%s", behind, contents(view, session), states[len(states)-1-behind])
		}
	}
}

func TestALaggingMemberKeepsLittleForEachWrite(t *testing.T) {
	const writes, allowance = 20_000, 1 << 10
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	cl, write := lagging()
	before := live()
	for i := range writes {
		write(proto.Request{Op: proto.OpCreate, Path: "/n" + strconv.Itoa(i), ACL: openACL})
	}
	each := (live() - before) / writes
	if behind, _ := cl.Backlog(1); behind != writes || each > allowance {
		t.Errorf("%d writes behind, at %d bytes each", behind, each)
	}
	t.Log(each, "bytes for each write, with its node")
}
