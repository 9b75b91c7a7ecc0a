package zkmem_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

func TestTreeText(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		makeNode(t, c, "/b", "two\nlines\x1b", 0)
		makeNode(t, c, "/a", strings.Repeat("x", 41), 0)
		makeNode(t, c, "/a/with space", "größe", zk.FlagEphemeral)
		r.wantTree(fmt.Sprintf(`/a "%s"... (41 bytes)
"/a/with space" "größe" (ephemeral, session %#x)
/b "two\nlines\x1b"
`, strings.Repeat("x", 40), c.SessionID()))
	})
}

func TestSessionsShowALeak(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		first := r.clientOn(1)
		makeNode(t, first, "/owned", "", zk.FlagEphemeral)
		r.Disconnect(first.SessionID())
		second := r.clientOn(0) // The first is never closed, and reconnects by itself.
		pause(time.Minute)
		wantEqual(t, "connections", r.Connections(), 2)
		r.Partition(second.SessionID())
		r.Disconnect(second.SessionID())
		wantEqual(t, "sessions", r.Sessions(), []zkmem.Session{
			{ID: first.SessionID(), Timeout: sessionTimeout, Connected: true, Member: 2, Ephemerals: []string{"/owned"}},
			{ID: second.SessionID(), Timeout: sessionTimeout},
		})
	}, zkmem.Ensemble(3))
}

func TestWatches(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, raw := r.client(), dialRaw(t, r.Server).greeted()
		watchNode(t, c, "/a")
		watchNode(t, c, "/a")
		_, _, _, err := c.ChildrenW("/")
		noError(t, err)
		raw.send(addWatchFrame("/p", 0), addWatchFrame("/r", 1))
		ours, theirs := c.SessionID(), r.Sessions()[1].ID
		lasting := []zkmem.Watch{{theirs, "/p", zkmem.PersistentWatch}, {theirs, "/r", zkmem.RecursiveWatch}}

		wantEqual(t, "on /a", r.Watches("/a"), []zkmem.Watch{{ours, "/a", zkmem.DataWatch}})
		wantEqual(t, "all", r.Watches(""), append([]zkmem.Watch{{ours, "/", zkmem.ChildWatch}, {ours, "/a", zkmem.DataWatch}}, lasting...))
		makeNode(t, c, "/a", "", 0)
		wantEqual(t, "after they fired", r.Watches(""), lasting)
	})
}

func TestCalls(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		takeLease(t, c)
		pause(time.Minute)
		makeNode(t, c, "/n-", "v", zk.FlagEphemeralSequential)
		watchNode(t, c, "/missing")
		_, err := c.Multi(&zk.SetDataRequest{Path: "/", Data: []byte("x"), Version: -1}, &zk.DeleteRequest{Path: "/n-0000000000", Version: 3})
		wantError(t, err, zk.ErrBadVersion)

		calls := r.Calls()
		wantEqual(t, "calls", fmt.Sprintf("%q", calls), fmt.Sprintf("%q", []string{
			`create /n- "v" ephemeral sequential: created /n-0000000000`,
			`exists /missing and watch: NoNode`,
			`multi [set / "x", delete /n-0000000000 if version=3]: BadVersion`,
		}))
		multi := calls[2]
		wantEqual(t, "the multi", []any{multi.Session, multi.Op, multi.Err, multi.Ops[1].Op, multi.Ops[1].Path, multi.Ops[1].Err},
			[]any{c.SessionID(), zkmem.OpMulti, zk.ErrBadVersion, zkmem.OpDelete, "/n-0000000000", zk.ErrBadVersion})
	}, zkmem.RecordCalls())
}

func TestWaits(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, ctx := r.client(), t.Context()
		after := func(wait func() error, do func()) {
			t.Helper()
			result := inBackground(wait)
			wantBlocked(t, result)
			do()
			noError(t, <-result)
			noError(t, wait())
		}
		after(func() error { return r.WaitForNode(ctx, "/a") }, func() { makeNode(t, c, "/a", "", 0) })
		after(func() error { return r.WaitForWatch(ctx, "/a") }, func() { watchNode(t, c, "/a") })
		after(func() error { return r.WaitForChildren(ctx, "/a", 1) }, func() { makeNode(t, c, "/a/b", "", zk.FlagEphemeral) })
		after(func() error { return r.WaitForNoNode(ctx, "/a/b") }, func() { r.Partition(c.SessionID()) })

		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err := r.WaitForChildren(ctx, "/a", 2)
		wantError(t, err, context.DeadlineExceeded)
		wantEqual(t, "the error", err.Error(), "zkmem: waiting for 2 children of /a: context deadline exceeded")
	})
}

func TestWaitSeesAPassingState(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		wait := inBackground(func() error { return r.WaitForNode(t.Context(), "/brief") })
		r.Partition(c.SessionID())
		inBackground(creating(c, "/brief"))
		inBackground(func() error { return c.Delete("/brief", -1) })
		r.Heal(c.SessionID())
		noError(t, <-wait)
		r.wantTree("")
	})
}

func TestSetSequence(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		wantError(t, r.SetSequence("/q", 1), zk.ErrNoNode)
		makeNode(t, c, "/q", "", 0)
		if r.SetSequence("/q", -1) == nil {
			t.Error("set a negative counter")
		}
		noError(t, r.SetSequence("/q", math.MaxInt32))
		wantEqual(t, "the name", makeNode(t, c, "/q/a-", "", zk.FlagSequence), "/q/a-2147483647")
		wantEqual(t, "the next", makeNode(t, c, "/q/b-", "", zk.FlagSequence), "/q/b-2147483647")
	})
}
