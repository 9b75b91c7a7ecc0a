package zkmem_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

func TestRestore(t *testing.T) {
	test := func(t *testing.T, r *rig) {
		c := r.client()
		makeNode(t, c, "/a", "then", 0)
		makeNode(t, c, "/a/n-", "", zk.FlagEphemeralSequential)
		snapshot := r.Snapshot()
		for range 2 {
			session, watch := c.SessionID(), watchNode(t, c, "/b")
			latest := setData(t, c, "/a", "now").Mzxid
			r.Restore(snapshot)
			r.wantTree("/a \"then\"\n")
			wantError(t, wantEvent(t, watch, zk.EventNotWatching).Err, zk.ErrSessionExpired)
			wantEqual(t, "alive", r.alive(session), false)
			wantEqual(t, "the next name", makeNode(t, c, "/a/n-", "", zk.FlagSequence), "/a/n-0000000001")
			if stat := setData(t, c, "/a", ""); stat.Mzxid <= latest || stat.Version != 1 || stat.NumChildren != 1 {
				t.Fatalf("after zxid %d: %+v", latest, stat)
			}
		}
		r.Restore(new(zkmem.Snapshot))
		r.wantTree("")
	}
	t.Run("one", func(t *testing.T) { bothDoors(t, test) })
	t.Run("three", func(t *testing.T) { bothDoors(t, test, zkmem.Ensemble(3)) })
}

func TestServersFromOneSnapshotAreIndependent(t *testing.T) {
	origin := zkmem.Start(t)
	makeNode(t, origin.Connect(), "/a", "", 0)
	snapshot := origin.Snapshot()
	var users sync.WaitGroup
	for i := range 8 {
		users.Go(func() {
			srv := origin
			if i > 0 {
				srv = zkmem.Start(t, zkmem.From(snapshot))
			}
			if stat, err := srv.Connect().Set("/a", []byte(strconv.Itoa(i)), 0); err != nil || stat.Mzxid <= stat.Czxid {
				t.Errorf("%+v, %v", stat, err)
			}
		})
	}
	users.Wait()
	wantEqual(t, "the snapshot", zkmem.Start(t, zkmem.From(snapshot)).Tree(), "/a\n")
}

func TestSnapshotCostsTheSameAtAnySize(t *testing.T) {
	srv := zkmem.Start(t)
	cost := func() float64 { return testing.AllocsPerRun(10, func() { srv.Restore(srv.Snapshot()) }) }
	empty := cost()
	c := srv.Connect()
	for range 5000 {
		makeNode(t, c, "/n-", "", zk.FlagSequence)
	}
	c.Close()
	wantEqual(t, "allocations", cost(), empty)
}

func TestNoTimePassesInASnapshot(t *testing.T) {
	loadedOnTheRealClock, err := zkmem.ReadFixture(strings.NewReader(`{"version": 1, "nodes": {"/lease": {"ttl": "1h"}}}`))
	noError(t, err)
	synctest.Test(t, func(t *testing.T) {
		first := zkmem.Start(t, zkmem.From(loadedOnTheRealClock))
		pause(40 * time.Minute)
		later := first.Snapshot()
		pause(100 * time.Hour)
		wantEqual(t, "the first tree", first.Tree(), "")

		second := zkmem.Start(t, zkmem.From(later))
		pause(19 * time.Minute)
		wantEqual(t, "the second tree", second.Tree(), "/lease (ttl 3600000ms)\n")
		pause(2 * time.Minute)
		wantEqual(t, "the second tree", second.Tree(), "")
	})
}

func TestASnapshotDoesNotCarryItsEnsemblesMembers(t *testing.T) {
	wantData(t, zkmem.Start(t, zkmem.From(zkmem.Start(t, zkmem.Ensemble(3)).Snapshot())).Connect(), "/zookeeper/config", "")
}
