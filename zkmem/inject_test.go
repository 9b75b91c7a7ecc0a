package zkmem_test

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

func TestInjectEffects(t *testing.T) {
	for _, test := range []struct {
		fault  zkmem.Fault
		err    error
		tree   string
		took   time.Duration
		states []zk.State
	}{
		{zkmem.Fault{Effect: zkmem.LoseRequest}, zk.ErrConnectionClosed, "", 0, resumed},
		{zkmem.Fault{Effect: zkmem.LoseReply}, zk.ErrConnectionClosed, "/a\n", 0, resumed},
		{zkmem.Fault{Effect: zkmem.ReturnError, Err: zk.ErrNoAuth}, zk.ErrNoAuth, "", 0, nil},
		{zkmem.Fault{Effect: zkmem.Delay, Delay: 5 * time.Second}, nil, "/a\n", 5 * time.Second, nil},
		{zkmem.Fault{Effect: zkmem.Delay, Delay: time.Minute}, zk.ErrConnectionClosed, "", silenceLimit, resumed},
	} {
		t.Run(test.fault.Effect.String(), func(t *testing.T) {
			bothDoors(t, func(t *testing.T, r *rig) {
				c := r.client()
				session, states, start := c.SessionID(), followStates(t, c), time.Now()
				r.Inject(test.fault)
				wantError(t, creating(c, "/a")(), test.err)
				wantEqual(t, "time", time.Since(start), test.took)
				pause(2 * time.Minute)
				r.wantTree(test.tree)
				wantEqual(t, "states", states(), test.states)
				wantEqual(t, "the session", c.SessionID(), session)
				noError(t, creating(c, "/b")())
			})
		})
	}
}

func TestInjectMatching(t *testing.T) {
	for _, test := range []struct {
		fault  zkmem.Fault
		second bool // aim at the second client
		hit    string
	}{
		{zkmem.Fault{}, false, "get"},
		{zkmem.Fault{Op: zkmem.OpCreate}, false, "create"},
		{zkmem.Fault{Op: zkmem.OpCreate, Path: "/locks/"}, false, "container"},
		{zkmem.Fault{Path: "/lo"}, false, "create"},
		{zkmem.Fault{Op: zkmem.OpDelete}, false, "multi"},
		{zkmem.Fault{Op: zkmem.OpMulti}, false, "multi"},
		{zkmem.Fault{Op: zkmem.OpMulti, Path: "/other"}, false, "multi"},
		{zkmem.Fault{Op: zkmem.OpSync}, false, "sync"},
		{zkmem.Fault{Op: zkmem.OpGet}, true, "second's get"},
	} {
		t.Run(test.hit, func(t *testing.T) {
			bothDoors(t, func(t *testing.T, r *rig) {
				c, second := r.client(), r.client()
				takeLease(t, c)
				watchNode(t, c, "/locks/watched")
				fault := test.fault
				fault.Effect, fault.Err = zkmem.ReturnError, zk.ErrAPIError
				if test.second {
					fault.Session = second.SessionID()
				}
				r.Inject(fault)
				r.Disconnect(c.SessionID()) // Handshakes, setWatches, pings and renewals all pass.
				pause(time.Minute)

				var hit []string
				note := func(name string, err error) {
					if err == zk.ErrAPIError { //nolint:errorlint // Users compare these with ==.
						hit = append(hit, name)
					}
				}
				_, _, err := c.Get("/")
				note("get", err)
				note("create", creating(c, "/locks")())
				_, err = c.CreateContainer("/locks/a", nil, zk.FlagContainer, open)
				note("container", err)
				_, err = c.Multi(&zk.CheckVersionRequest{Path: "/"}, &zk.DeleteRequest{Path: "/other"})
				note("multi", err)
				_, err = c.Sync("/")
				note("sync", err)
				_, _, err = second.Get("/")
				note("second's get", err)
				wantEqual(t, "calls hit", hit, []string{test.hit})
			})
		})
	}
}

func TestProtectedCreateFindsItsNode(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		makeNode(t, c, "/lock", "", 0)
		r.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.LoseRequest})
		r.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.LoseReply})
		created, err := c.CreateProtectedEphemeralSequential("/lock/n-", nil, open)
		noError(t, err)
		session, _ := r.session(c.SessionID())
		wantEqual(t, "nodes", session.Ephemerals, []string{created})
	})
}

func TestHoldStagesARace(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		slow, quick := r.client(), r.client()
		gate := r.Hold(zkmem.Fault{Op: zkmem.OpCreate, Path: "/leader"})
		first := inBackground(creating(slow, "/leader"))
		<-gate.Reached()
		behind := inBackground(creating(slow, "/behind"))
		noError(t, creating(quick, "/leader")())
		wantBlocked(t, first)
		wantBlocked(t, behind)

		gate.Release()
		wantError(t, <-first, zk.ErrNodeExists)
		noError(t, <-behind)

		next := r.Hold(zkmem.Fault{})
		held := inBackground(creating(slow, "/next"))
		gate.Release()
		wantBlocked(t, held)
		next.Release()
		noError(t, <-held)
	})
}

func TestGateReleasedEarlyStopsNothing(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		gate := r.Hold(zkmem.Fault{Op: zkmem.OpCreate})
		gate.Release()
		noError(t, creating(r.client(), "/a")())
		<-gate.Reached()
	})
}

func TestHeldRequestDiesWithItsSession(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		gate := r.Hold(zkmem.Fault{Op: zkmem.OpCreate})
		call := inBackground(creating(c, "/a"))
		r.Expire(c.SessionID())
		wantError(t, <-call, zk.ErrConnectionClosed)
		gate.Release()
		r.wantTree("")
	})
}

type recordingTB struct {
	testing.TB
	cleanUp  func()
	failures []string
}

func (r *recordingTB) Cleanup(f func()) { r.cleanUp = f }

func (r *recordingTB) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestFaultThatNeverFiredFailsTheTest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := &recordingTB{TB: t}
		srv := zkmem.Start(tb)
		srv.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.LoseReply})
		srv.Inject(zkmem.Fault{Op: zkmem.OpDelete, Path: "/typo", Effect: zkmem.LoseReply})
		srv.Hold(zkmem.Fault{Op: zkmem.OpSet})
		wantError(t, creating(srv.Connect(), "/a")(), zk.ErrConnectionClosed)
		tb.cleanUp()
		wantEqual(t, "failures", tb.failures, []string{
			`zkmem: no request matched LoseReply{Op: "delete", Path: "/typo"}`,
			`zkmem: no request matched Hold{Op: "set"}`,
		})
	})
}

func TestMisusePanicsWithTheCause(t *testing.T) {
	srv := zkmem.Start(t)
	for want, misuse := range map[string]func(){
		"needs an Effect": func() { srv.Inject(zkmem.Fault{}) },
		"Err and":         func() { srv.Inject(zkmem.Fault{Effect: zkmem.ReturnError}) },
		"no server sends": func() { srv.Inject(zkmem.Fault{Effect: zkmem.ReturnError, Err: zk.ErrNoServer}) },
		"positive Delay":  func() { srv.Inject(zkmem.Fault{Effect: zkmem.Delay}) },
		"give only":       func() { srv.Hold(zkmem.Fault{Effect: zkmem.LoseReply}) },
		"RecordCalls":     func() { srv.Calls() },
		"no member 1":     func() { srv.Connect(zkmem.OnMember(1)) },
		"1 to 15 members": func() { zkmem.Ensemble(0) },
		"tick must be":    func() { zkmem.Tick(0) },
	} {
		wantPanic(t, want, misuse)
	}
	makeNode(t, srv.Connect(), "/usable", "", 0)
}

func TestAnInjectedErrorLooksLikeARealOne(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		ops := []any{&zk.CreateRequest{Path: "/a", Acl: open}, &zk.DeleteRequest{Path: "/b"}, &zk.CreateRequest{Path: "/c", Acl: open}}
		want, _ := c.Multi(ops...)
		makeNode(t, c, "/b", "", 0)
		r.Inject(zkmem.Fault{Op: zkmem.OpDelete, Effect: zkmem.ReturnError, Err: zk.ErrNoNode})
		got, err := c.Multi(ops...)
		wantError(t, err, zk.ErrNoNode)
		wantEqual(t, "the results", got, want)

		r.Inject(zkmem.Fault{Op: zkmem.OpExists, Effect: zkmem.ReturnError, Err: zk.ErrNoNode})
		events := watchNode(t, c, "/d")
		makeNode(t, c, "/d", "", 0)
		wantEvent(t, events, zk.EventNodeCreated)
	})
}

func TestAnEndlessDelayLeavesTheClockAlone(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		pause(time.Second)
		r.Inject(zkmem.Fault{Effect: zkmem.Delay, Delay: math.MaxInt64})
		wantError(t, creating(c, "/a")(), zk.ErrConnectionClosed)
		r.wantTree("")
	})
}
