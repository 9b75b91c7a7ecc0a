package realzk_test

import (
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
)

const tick = 500 * time.Millisecond

const notServing = "not currently serving"

func says(cluster *realzk.Cluster, member int, text string) bool {
	return strings.Contains(realzk.Ask(cluster.Addrs()[member], "srvr"), text)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// staysOut fails if a member finds a way back into the ensemble, around the relays.
func staysOut(t *testing.T, cluster *realzk.Cluster, member int) {
	t.Helper()
	eventually(t, "the member stops serving", func() bool { return says(cluster, member, notServing) })
	time.Sleep(2 * tick)
	if !says(cluster, member, notServing) {
		t.Errorf("member %d serves again while it is cut off", member)
	}
}

// Each step starts from the ensemble that the one before has mended.
func TestFaults(t *testing.T) {
	cluster := realzk.Start(t, realzk.Members(3), realzk.Tick(tick), realzk.SyncLimit(realzk.SampleSyncLimit), realzk.Relayed())

	t.Log("a deposed leader is replaced")
	deposed := cluster.Depose()
	others := cluster.Others(deposed)
	eventually(t, "another member leads", func() bool {
		return says(cluster, others[0], "Mode: leader") || says(cluster, others[1], "Mode: leader")
	})
	staysOut(t, cluster, deposed)
	cluster.Heal()
	leader := cluster.Leader()
	if leader == deposed {
		t.Errorf("member %d leads again", deposed)
	}

	t.Log("a follower that the leader cannot hear drops out")
	follower := cluster.Others(leader)[0]
	cluster.AwaitReport(follower)
	cluster.Silence(follower, leader)
	staysOut(t, cluster, follower)
	cluster.Heal()

	t.Log("a frozen leader is replaced, and follows once it is thawed")
	frozen := cluster.Leader()
	cluster.Freeze(frozen)
	if answer := realzk.Ask(cluster.Addrs()[frozen], "ruok"); answer != "" {
		t.Errorf("a frozen member answered %q", answer)
	}
	leader = cluster.Leader()
	cluster.Thaw(frozen)
	if after := cluster.Leader(); after != leader || !says(cluster, frozen, "Mode: follower") {
		t.Errorf("member %d leads after the thaw of %d; want %d", after, frozen, leader)
	}
}
