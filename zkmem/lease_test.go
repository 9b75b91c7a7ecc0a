package zkmem_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// An outage is a fault on a client's link; it returns the way to end it.
type outage func(*rig, zkclient.Client) (end func())

var linkOutages = []outage{
	func(r *rig, c zkclient.Client) func() {
		session := c.SessionID()
		r.Partition(session)
		return func() { r.Heal(session) }
	},
	func(r *rig, c zkclient.Client) func() {
		session := c.SessionID()
		r.Partition(session)
		r.Disconnect(session)
		return func() { r.Heal(session) }
	},
	func(r *rig, c zkclient.Client) func() {
		gate := r.Hold(zkmem.Fault{Op: zkmem.OpExists})
		inBackground(func() error { _, _, err := c.Exists("/"); return err })
		return gate.Release
	},
}

// underOutages returns when a lease and its session ended, or zero. Both doors
// make the same draws from the seed.
func underOutages(t *testing.T, stock bool, seed uint64, longest time.Duration) (lapsed, expired time.Duration) {
	oneDoor(t, stock, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(seed, 0))
		// Odd nanoseconds keep a fault from tying with a heartbeat.
		draw := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) | 1 }
		c, start := r.client(), time.Now()
		makeNode(t, c, "/owned", "", zk.FlagEphemeral)
		pause(draw(sessionTimeout))
		lease := takeLease(t, c)
		ends := make(chan time.Duration, 1)
		stop := context.AfterFunc(lease, func() { ends <- time.Since(start) })
		gone := make(chan time.Duration, 1)
		go func() {
			if r.WaitForNoNode(t.Context(), "/owned") == nil {
				gone <- time.Since(start)
			}
		}()
		for i := 0; i < 4 && lease.Err() == nil; i++ {
			pause(draw(sessionTimeout))
			if random.IntN(2) == 0 {
				setData(t, c, "/", "")
			}
			end := linkOutages[random.IntN(len(linkOutages))](r, c)
			pause(draw(longest))
			for c.State() == zk.StateConnecting { // Heal would cut short the fake's pause, but not go-zookeeper's.
				pause(time.Second / 10)
			}
			end()
			pause(2 * heartbeatInterval) // The proof has caught up by then.
		}
		if !stop() {
			lapsed = <-ends
			wantError(t, context.Cause(lease), zkclient.ErrLeaseLapsed)
		}
		if len(gone) > 0 {
			expired = <-gone
		}
	})
	return lapsed, expired
}

func TestLeaseEndsBeforeTheSession(t *testing.T) {
	expiries := 0
	for seed := range uint64(60) {
		lapsed, expired := underOutages(t, false, seed, 2*sessionTimeout)
		stockLapsed, stockExpired := underOutages(t, true, seed, 2*sessionTimeout)
		if lapsed != stockLapsed || expired != stockExpired {
			t.Errorf("seed %d: the fake lapsed at %v and expired at %v, the adapter at %v and %v", seed, lapsed, expired, stockLapsed, stockExpired)
		}
		if expired != 0 {
			expiries++
			if lapsed == 0 || expired-lapsed < sessionTimeout-leaseLength {
				t.Errorf("seed %d: the lease ended at %v, the session at %v", seed, lapsed, expired)
			}
		}
	}
	if expiries < 10 {
		t.Errorf("only %d sessions expired", expiries)
	}
}

func TestShortOutagesDoNotEndALease(t *testing.T) {
	for seed := range uint64(30) {
		for _, stock := range []bool{false, true} {
			if lapsed, _ := underOutages(t, stock, seed, sessionTimeout*2/5); lapsed != 0 {
				t.Errorf("seed %d, stock %v: it ended at %v", seed, stock, lapsed)
			}
		}
	}
}

func TestLeaseCauses(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		refused := func(session int64, want error) {
			t.Helper()
			lease, release := c.Lease(session)
			defer release(nil)
			wantError(t, context.Cause(lease), want)
		}
		pause(leaseLength) // The session's creation vouches for it no more.
		wantData(t, c, "/", "")
		_, err := c.Sync("/")
		noError(t, err)
		refused(c.SessionID(), zkclient.ErrLeaseLapsed) // A deposed leader answers both.

		kept, done := takeLease(t, c), errors.New("done")
		released, release := c.Lease(c.SessionID())
		release(done)
		release(nil)
		pause(time.Hour)
		wantError(t, context.Cause(released), done)
		noError(t, kept.Err())

		old := c.SessionID()
		r.Expire(old)
		synctest.Wait()
		wantError(t, context.Cause(kept), zk.ErrSessionExpired)
		last := takeLease(t, c)
		refused(old, zk.ErrSessionExpired)
		refused(0, zk.ErrSessionExpired)

		c.Close()
		wantError(t, context.Cause(last), zk.ErrClosing)
		refused(c.SessionID(), zk.ErrClosing)
	})
}

// A write proves only the heartbeat before the last: a follower may have reported no later one.
func TestLeaseCountsFromTheTouchThatIsProven(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, start := r.client(), time.Now()
		pause(10*heartbeatInterval + time.Second)
		setData(t, c, "/", "")
		r.Partition(c.SessionID())
		lease, release := c.Lease(c.SessionID())
		defer release(nil)
		<-lease.Done()
		wantEqual(t, "the lease's end", time.Since(start), 9*heartbeatInterval+leaseLength)
	})
}

// A lease that is opened late is due for renewal at once.
func TestLeaseOpenedLateIsRenewed(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, start := r.client(), time.Now()
		pause(3*heartbeatInterval + time.Second)
		lease, release := c.Lease(c.SessionID())
		defer release(nil)
		pause(time.Millisecond)
		r.Partition(c.SessionID())
		<-lease.Done()
		wantEqual(t, "the lease's end", time.Since(start), 2*heartbeatInterval+leaseLength)
	})
}

// After a slow answer the next heartbeats come too late, though the link is well again.
func TestLeaseLapsesOnALinkThatHasHealed(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, start := r.client(), time.Now()
		for range 2 {
			pause(heartbeatInterval - time.Millisecond)
			r.Partition(c.SessionID())
			pause(3 * time.Second)
			r.Heal(c.SessionID())
		}
		setData(t, c, "/", "")
		lease := takeLease(t, c)
		<-lease.Done()
		wantEqual(t, "the lease's end", time.Since(start), heartbeatInterval+leaseLength)
		takeLease(t, c)
	})
}

func TestUniqueIDs(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		var ids []string
		for _, c := range []zkclient.Client{r.client(), r.client()} {
			ids = append(ids, c.UniqueID(), c.UniqueID())
			r.Expire(c.SessionID())
			ids = append(ids, c.UniqueID())
		}
		slices.Sort(ids)
		if len(slices.Compact(slices.Clone(ids))) != 6 || len(ids[0]) != 32 {
			t.Error(ids)
		}
	})
}

// story plays seeded faults and calls, and returns all that the client saw.
func story(t *testing.T, stock bool, seed uint64) (seen []string) {
	oneDoor(t, stock, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := r.client()
		states := followStates(t, c)
		var watches []<-chan zk.Event
		note := func(values ...any) { seen = append(seen, fmt.Sprintf("%v", values)) }
		calls := []func(){
			func() { note(c.Create("/a", nil, zk.FlagEphemeral, open)) },
			func() { note(c.Delete("/a", -1)) },
			func() { stat, err := c.Set("/a", nil, -1); note(stat == nil, err) },
			func() { found, stat, err := c.Exists("/a"); note(found, stat == nil, err) },
			func() {
				found, stat, watch, err := c.ExistsW("/a")
				note(found, stat == nil, err)
				watches = append(watches, watch)
			},
		}
		call := func() { calls[random.IntN(len(calls))]() }
		inject := func(f zkmem.Fault) func() { return func() { r.Inject(f); call() } }
		steps := []func(){
			call, call, call,
			inject(zkmem.Fault{Effect: zkmem.LoseReply}),
			inject(zkmem.Fault{Effect: zkmem.LoseRequest}),
			inject(zkmem.Fault{Effect: zkmem.ReturnError, Err: zk.ErrNoAuth}),
			func() { r.Disconnect(c.SessionID()) },
			func() { r.Expire(c.SessionID()) },
			func() {
				defer pause(time.Second) // Heal cuts short only the fake's pause between attempts.
				defer linkOutages[0](r, c)()
				pause(time.Duration(random.IntN(20))*time.Second + time.Millisecond)
			},
			func() {
				r.Stop()
				pause(time.Millisecond)
				call()
				pause(time.Millisecond)
				noError(t, r.Restart())
				_, err := zkclient.AwaitSession(t.Context(), c)
				noError(t, err)
			},
		}
		for range 25 {
			step := random.IntN(len(steps))
			steps[step]()
			note("step", step, states())
			watches = slices.DeleteFunc(watches, func(watch <-chan zk.Event) bool {
				fired := len(watch) > 0
				if fired {
					note(<-watch)
				}
				return fired
			})
			r.Disconnect(c.SessionID()) // Pings count from here, whichever came back sooner.
			states()
		}
	})
	return seen
}

func TestFakeFailsAsTheStockClientDoes(t *testing.T) {
	for seed := range uint64(15) {
		fake, stock := story(t, false, seed), story(t, true, seed)
		for i := range min(len(fake), len(stock)) {
			wantEqual(t, fmt.Sprintf("seed %d, after %v, the fake against the stock client", seed, fake[max(0, i-3):i]), fake[i], stock[i])
		}
		wantEqual(t, "the length", len(fake), len(stock))
	}
}
