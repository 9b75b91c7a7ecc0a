package zkmem_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func TestEveryCodeHasANameAndAValue(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		// KeeperException.Code, less OK.
		for _, code := range []proto.Code{
			-1, -2, -3, -4, -5, -6, -7, -8, -12, -13, -14, -100, -101, -102, -103, -108, -110, -111, -112, -113,
			-114, -115, -118, -119, -120, -121, -122, -123, -124, -125, -127,
		} {
			r.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.ReturnError, Err: code.Err()})
			err := creating(c, "/n")()
			wantError(t, err, code.Err())
			wantEqual(t, fmt.Sprint(int(code), " is unknown"), strings.Contains(err.Error(), "unknown error"), false)
			pause(time.Second)
		}
		results, err := c.Multi(&zk.DeleteRequest{Path: "/missing"}, &zk.DeleteRequest{Path: "/later"})
		wantError(t, err, zk.ErrNoNode)
		wantError(t, results[1].Error, zkclient.ErrRuntimeInconsistency)
	})
	wantError(t, zkclient.NameError(errors.New("unknown error: -127")), zkmem.ErrThrottled)
}

func TestThrottlingAppliesNothingAndKeepsTheSession(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		session, applied := c.SessionID(), int32(0)
		r.SetOverload(zkmem.Overload{Throttled: 0.25})
		for range 400 {
			results, err := c.Multi(&zk.SetDataRequest{Path: "/", Version: -1})
			if err == nil {
				applied++
			} else if !zkclient.ServerBusy(err) || zkclient.LinkFailed(err) || len(results) > 0 {
				t.Fatal(results, err)
			}
		}
		r.SetOverload(zkmem.Overload{Throttled: 1})
		pause(time.Minute)
		time.AfterFunc(5*time.Second, func() { r.SetOverload(zkmem.Overload{}) })
		var stat *zk.Stat
		noError(t, zkclient.Retry(t.Context(), c, func(conn zkclient.Conn) (err error) {
			_, stat, err = conn.Exists("/")
			return err
		}))
		if stat.Version != applied || applied < 260 || applied > 340 || c.SessionID() != session {
			t.Errorf("%d of 400 went through, and the version is %d", applied, stat.Version)
		}
		wantPanic(t, "from 0 to 1", func() { r.SetOverload(zkmem.Overload{Throttled: 50}) })
	})
}

func TestThrottledWatchesAreSetAgainWithPauses(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		events := watchNode(t, c, "/n")
		r.SetOverload(zkmem.Overload{Throttled: 1})
		states := followStates(t, c)
		r.Disconnect(c.SessionID())
		pause(5 * time.Second)
		if changes := len(states()); changes > 100 {
			t.Errorf("%d changes of state", changes)
		}
		r.SetOverload(zkmem.Overload{})
		makeNode(t, r.client(), "/n", "", 0)
		pause(time.Second)
		wantEvent(t, events, zk.EventNodeCreated)
	})
}

func TestASlowWriteCommitsOnTimeEvenIfItsClientHangsUp(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, other := r.client(), r.client()
		r.SetOverload(zkmem.Overload{CommitTime: time.Second})
		began := time.Now()
		first, second := inBackground(creating(c, "/a")), inBackground(creating(c, "/b"))
		pause(time.Second / 2)
		wantData(t, other, "/", "")
		r.wantTree("")
		noError(t, errors.Join(<-first, <-second))
		wantEqual(t, "two writes together took", time.Since(began), time.Second)

		lost := inBackground(creating(c, "/c"))
		pause(time.Second / 2)
		r.Disconnect(c.SessionID())
		wantError(t, <-lost, zk.ErrConnectionClosed)
		wantData(t, c, "/c", "") // It waits behind its session's write.
		wantEqual(t, "the time", time.Since(began), 2*time.Second)
	})
}

func TestAHoldSurvivesWritesOfFifteenPerCentOfTheTimeout(t *testing.T) {
	for seed := range uint64(40) {
		bothDoors(t, func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			draw := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
			c := r.client()
			lease := takeLease(t, c)
			pause(draw(sessionTimeout))
			slow := sessionTimeout * 15 / 100
			if seed%2 == 1 {
				slow = draw(slow)
			}
			r.SetOverload(zkmem.Overload{CommitTime: slow})
			pause(sessionTimeout)
			for range 40 {
				pause(draw(sessionTimeout / 2))
				if seed%4 >= 2 {
					setData(t, c, "/", "")
				}
			}
			if err := context.Cause(lease); err != nil {
				t.Errorf("seed %d, writes of %v: %v", seed, slow, err)
			}
		})
	}
}

func TestPastThatBoundAHoldLapsesAndSaysWhy(t *testing.T) {
	for _, slow := range []time.Duration{2500 * time.Millisecond, 3900 * time.Millisecond, 6 * time.Second} {
		bothDoors(t, func(t *testing.T, r *rig) {
			lease := takeLease(t, r.client())
			r.SetOverload(zkmem.Overload{CommitTime: slow})
			pause(3 * sessionTimeout)
			wantError(t, context.Cause(lease), zkclient.ErrLeaseLapsed)
			wantEqual(t, fmt.Sprint(context.Cause(lease), " blames slow writes"), strings.Contains(context.Cause(lease).Error(), "slow"), true)
		})
	}
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		lease := takeLease(t, c)
		r.Partition(c.SessionID())
		<-lease.Done()
		wantEqual(t, "the cause in a partition", context.Cause(lease), zkclient.ErrLeaseLapsed)
	})
}

func TestPlainCallsWorkOnSlowDisks(t *testing.T) {
	for _, slow := range []time.Duration{3900 * time.Millisecond, 6500 * time.Millisecond} {
		bothDoors(t, func(t *testing.T, r *rig) {
			early := r.client()
			session := early.SessionID()
			r.SetOverload(zkmem.Overload{CommitTime: slow})
			began := time.Now()
			late := r.client()
			_, err := zkclient.AwaitSession(t.Context(), late)
			noError(t, err)
			wantEqual(t, "a session within two timeouts", time.Since(began) < 2*sessionTimeout, true)
			failures := 0
			for i := range time.Duration(20) { // It has yet to find every server slow.
				if _, err := early.Set("/", nil, -1); err != nil {
					failures++
				}
				pause(i * 300 * time.Millisecond)
			}
			wantEqual(t, fmt.Sprint(failures, " failures are at most a round"), failures <= 3, true)
			for _, c := range []zkclient.Client{early, late} {
				states := followStates(t, c)
				c.Lease(c.SessionID()) // It can have none, which must not hold a Sync up for ever.
				_, err := c.Sync("/")
				noError(t, err)
				for range 20 {
					setData(t, c, "/", "")
					pause(time.Second)
				}
				wantEqual(t, "changes of state", len(states()), 0)
			}
			wantEqual(t, "the session", early.SessionID(), session)
		}, zkmem.Ensemble(3))
	}
}

func TestAFrozenMemberIsLeftInTimeAgainOnceDisksAreQuick(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		r.SetOverload(zkmem.Overload{CommitTime: 4 * time.Second})
		pause(5 * sessionTimeout)
		r.SetOverload(zkmem.Overload{})
		pause(sessionTimeout)
		lease := takeLease(t, c)
		for range 6 { // Freezes that are far apart do not add up to slowness, either.
			session, _ := r.session(c.SessionID())
			for r.Leader() == session.Member {
				r.Disconnect(session.ID)
				pause(sessionTimeout)
				session, _ = r.session(c.SessionID())
			}
			r.Member(session.Member).Freeze()
			pause(2 * sessionTimeout)
			r.Member(session.Member).Heal()
			pause(sessionTimeout)
		}
		noError(t, context.Cause(lease))
	}, zkmem.Ensemble(5))
}

type complaints struct {
	testing.TB
	text strings.Builder
}

func (c *complaints) Errorf(format string, args ...any) { fmt.Fprintf(&c.text, format, args...) }

func TestATestIsToldOfASessionTooLargeToEnd(t *testing.T) {
	heard := new(complaints)
	synctest.Test(t, func(t *testing.T) {
		heard.TB = t
		srv := zkmem.Start(heard)
		c, name := srv.Connect(), "/"+strings.Repeat("n", 9985)
		for range 500 { // Nodes that are gone do not count.
			noError(t, c.Delete(makeNode(t, c, name, "", zk.FlagEphemeralSequential), -1))
		}
		for range 2 * proto.MaxPacket / 10_000 {
			makeNode(t, c, name, "", zk.FlagEphemeralSequential)
		}
		noError(t, srv.Harm())
		makeNode(t, c, name, "", zk.FlagEphemeralSequential)
	})
	if text := heard.text.String(); !strings.Contains(text, "210 ephemeral nodes") || !strings.Contains(text, "ZOOKEEPER-4306") {
		t.Error(text)
	}
}
