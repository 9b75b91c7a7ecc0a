package zkmem_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

var (
	redialled = []zk.State{zk.StateDisconnected, zk.StateConnecting, zk.StateConnected}
	resumed   = append(slices.Clone(redialled), zk.StateHasSession)
	replaced  = append([]zk.State{zk.StateExpired}, resumed...)
)

func TestExpire(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, other := r.client(), r.client()
		makeNode(t, c, "/owned", "", zk.FlagEphemeral)
		own, others, states, old := watchNode(t, c, "/owned"), watchNode(t, other, "/owned"), followStates(t, c), c.SessionID()

		wantEqual(t, "Expire", r.Expire(r.Owner("/owned")), true)
		wantEqual(t, "states", states(), slices.Concat(redialled, replaced))
		wantEvent(t, others, zk.EventNodeDeleted)
		wantEqual(t, "the owner's event", wantEvent(t, own, zk.EventNotWatching),
			zk.Event{Type: zk.EventNotWatching, State: zk.StateDisconnected, Path: "/owned", Err: zk.ErrSessionExpired})
		r.wantTree("")
		if c.SessionID() == old || !r.alive(c.SessionID()) {
			t.Fatalf("the session was %#x and is %#x", old, c.SessionID())
		}
		for _, fault := range []func(int64) bool{r.Expire, r.Disconnect, r.Partition, r.Heal} {
			wantEqual(t, "a fault on an ended session", fault(old), false)
			wantEqual(t, "a fault on no session", fault(0), false)
		}
	})
}

func TestDisconnectKeepsSessionAndWatches(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		makeNode(t, c, "/owned", "", zk.FlagEphemeral)
		watch, states, session := watchNode(t, c, "/later"), followStates(t, c), c.SessionID()

		wantEqual(t, "Disconnect", r.Disconnect(session), true)
		wantEqual(t, "states", states(), resumed)
		wantEqual(t, "the owner", r.Owner("/owned"), session)
		wantEvent(t, watch, 0)
		makeNode(t, r.client(), "/later", "", 0)
		wantEvent(t, watch, zk.EventNodeCreated)
	})
}

func TestShortPartitionDeliversWhatItHeld(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		watch, states := watchNode(t, c, "/a"), followStates(t, c)
		r.Partition(c.SessionID())
		makeNode(t, r.client(), "/a", "", 0)
		call := inBackground(creating(c, "/b"))
		pause(silenceLimit - time.Millisecond)
		wantBlocked(t, call)
		wantEvent(t, watch, 0)
		r.wantTree("/a\n")

		wantEqual(t, "Heal", r.Heal(c.SessionID()), true)
		noError(t, <-call)
		wantEvent(t, watch, zk.EventNodeCreated)
		pause(time.Minute)
		wantEqual(t, "states", states(), nil)
	})
}

func TestPartitionPastTheSilenceLimit(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, other := r.client(), r.client()
		makeNode(t, c, "/changed", "", 0)
		_, _, children, err := c.ChildrenW("/")
		noError(t, err)
		changed, missed, states := watchNode(t, c, "/changed"), watchNode(t, c, "/brief"), followStates(t, c)
		r.Partition(c.SessionID())
		call := inBackground(creating(c, "/lost"))
		pause(silenceLimit)
		wantError(t, <-call, zk.ErrConnectionClosed)
		wantEqual(t, "states", states(), redialled)
		setData(t, other, "/changed", "x")
		noError(t, other.Delete(makeNode(t, other, "/brief", "", 0), -1))

		r.Heal(c.SessionID())
		wantEqual(t, "states", states(), []zk.State{zk.StateHasSession})
		wantEvent(t, changed, zk.EventNodeDataChanged)
		wantEvent(t, children, zk.EventNodeChildrenChanged)
		wantEvent(t, missed, 0) // ZooKeeper's one documented way to miss an event.
		r.wantTree("/changed \"x\"\n")
	})
}

func TestLongPartitionExpiresOnTheTickAfterTheTimeout(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		pause(time.Second)
		makeNode(t, c, "/owned", "", zk.FlagEphemeral)
		session, states := c.SessionID(), followStates(t, c)
		r.Partition(session)
		pause(sessionTimeout + time.Second - time.Nanosecond)
		wantEqual(t, "alive just before the tick", r.alive(session), true)
		pause(time.Nanosecond)
		wantEqual(t, "alive on the tick", r.alive(session), false)
		wantEqual(t, "states", states(), slices.Repeat(redialled, 2)) // A handshake has timed out too.
		wantEqual(t, "what the client believes", []any{c.SessionID(), c.State()}, []any{session, zk.StateConnected})

		wantEqual(t, "Heal", r.Heal(session), true)
		wantEqual(t, "states", states(), replaced)
		r.wantTree("")
	})
}

func TestIdleSessionLives(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		states := followStates(t, c)
		pause(10 * time.Minute)
		wantEqual(t, "states", states(), nil)
		wantEqual(t, "alive", r.alive(c.SessionID()), true)
	})
}

func TestFaultsOnAllSessions(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		a, b := followStates(t, r.client()), followStates(t, r.client())
		both := func(want ...[]zk.State) {
			t.Helper()
			wantEqual(t, "states", [][]zk.State{a(), b()}, [][]zk.State{slices.Concat(want...), slices.Concat(want...)})
		}
		r.Disconnect(zkmem.AllSessions)
		both(resumed)
		r.Expire(zkmem.AllSessions)
		both(redialled, replaced)

		r.Partition(zkmem.AllSessions)
		newcomer := inBackground(func() error { return creating(r.client(), "/new")() })
		pause(time.Second)
		wantBlocked(t, newcomer)
		wantEqual(t, "Heal", r.Heal(zkmem.AllSessions), true)
		noError(t, <-newcomer)
		wantEqual(t, "Heal again", r.Heal(zkmem.AllSessions), false)
	})
}

func TestRetryLoopDoesNotSpin(t *testing.T) {
	outages := map[string]func(*rig){
		"stopped":     func(r *rig) { r.Stop() },
		"partitioned": func(r *rig) { r.Partition(zkmem.AllSessions) },
		"no quorum":   func(r *rig) { r.Member(1).Stop(); r.Member(2).Stop() },
	}
	for name, begin := range outages {
		t.Run(name, func(t *testing.T) {
			bothDoors(t, func(t *testing.T, r *rig) {
				c := r.client()
				begin(r)
				pause(time.Millisecond)
				for start, tries := time.Now(), 0; time.Since(start) < time.Minute; tries++ {
					_, _, err := c.Get("/")
					if !slices.Contains([]error{zk.ErrConnectionClosed, zk.ErrNoServer}, err) || tries > 200 {
						t.Fatalf("try %d, after %v: %v", tries, time.Since(start), err)
					}
				}
			}, zkmem.Ensemble(3))
		})
	}
}

func TestCallThatGivesUpIsNotOvertaken(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		r.Partition(c.SessionID())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		data := []byte("kept")
		_, err := c.WithContext(ctx).Create("/late", data, 0, open)
		wantError(t, err, context.DeadlineExceeded)
		copy(data, "lost")
		wantError(t, creating(c.WithContext(ctx), "/never")(), context.DeadlineExceeded)

		read := inBackground(func() (err error) { data, _, err = c.Get("/late"); return err })
		r.Heal(c.SessionID())
		noError(t, <-read)
		wantEqual(t, "data", string(data), "kept")
		r.wantTree("/late \"kept\"\n")
	})
}

func TestCredentialsAreSentAgain(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		noError(t, c.AddAuth("digest", []byte("ann:secret")))
		_, err := c.Create("/private", []byte("x"), 0, zk.AuthACL(zk.PermAll))
		noError(t, err)
		for _, fault := range []func(int64) bool{r.Disconnect, r.Expire} {
			fault(c.SessionID())
			synctest.Wait()
			wantData(t, c, "/private", "x")
		}

		states := followStates(t, c)
		r.Inject(zkmem.Fault{Op: zkmem.OpAuth, Effect: zkmem.ReturnError, Err: zk.ErrAuthFailed})
		r.Disconnect(c.SessionID())
		wantEqual(t, "states after a refusal", states(), slices.Concat(resumed, resumed))
		wantData(t, c, "/private", "x")

		// The server itself forgets them with the connection.
		first, second := dialRaw(t, r.Server), dialRaw(t, r.Server)
		first.send(helloFrame(false), frameOf(int32(1), int32(100), int32(0), "digest", "ann:secret"), getFrame("/private"))
		idAndPassword := first.frame()[8:36]
		second.send(frameOf(int32(0), int64(0), int32(10_000), idAndPassword), getFrame("/private"))
		second.frame()
		wantEqual(t, "answers", []int32{first.code(), first.code(), second.code()}, []int32{0, 0, -102})
	})
}

func TestCloseDuringAPartitionLeavesTheSessionToExpire(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		session, watch, start := c.SessionID(), watchNode(t, c, "/a"), time.Now()
		r.Partition(session)
		call := inBackground(creating(c, "/a"))
		c.Close()
		wantEqual(t, "time in Close", time.Since(start), time.Second)
		wantError(t, <-call, zk.ErrConnectionClosed)
		wantError(t, wantEvent(t, watch, zk.EventNotWatching).Err, zk.ErrClosing)
		wantEqual(t, "connections", r.Connections(), 0)

		r.Heal(session)
		wantEqual(t, "alive", r.alive(session), true)
		pause(sessionTimeout + defaultTick)
		wantEqual(t, "alive", r.alive(session), false)
		r.wantTree("")
	})
}

func TestOneHealedOfAllGetsANewSession(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		healed, other := r.client(), r.client()
		session := healed.SessionID()
		r.Partition(zkmem.AllSessions)
		pause(2 * sessionTimeout)
		r.Heal(session)
		pause(2 * time.Second)
		wantEqual(t, "who has a session", []bool{r.alive(healed.SessionID()), r.alive(other.SessionID())}, []bool{true, false})
	})
}

func TestAFailedConnectLeavesNothingRunning(t *testing.T) {
	for range 20 {
		synctest.Test(t, func(t *testing.T) { // It panics if a goroutine is left.
			srv := zkmem.Start(t)
			srv.Partition(zkmem.AllSessions)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := zkclient.Connect(ctx, srv.Servers(), sessionTimeout, zkclient.WithDialer(srv.Dial))
			wantError(t, err, context.DeadlineExceeded)
		})
	}
}

func TestTCPInABubbleIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := zkmem.Start(t).Listen("127.0.0.1:0"); err == nil || !strings.Contains(err.Error(), "Dial") {
			t.Fatal(err)
		}
	})
}
