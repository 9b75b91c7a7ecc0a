package ensemble

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// rivalTimeout lets the client that takes over keep its session through an election.
const rivalTimeout = 30 * time.Second

// A leader that has lost its quorum answers Sync by itself for syncLimit ticks,
// while its successor expires the sessions that stayed with it.
func TestOneHolderWhenLeaderIsDeposed(t *testing.T) {
	cluster := sampleEnsemble(t)
	leader := cluster.Leader()
	rival := connect(t, addrs(cluster, cluster.Others(leader)...), rivalTimeout)
	var holders []*holder
	for name, open := range openers {
		holders = append(holders, newHolder(t, name, open(t, addrs(cluster, leader), 2*sampleTick)))
	}
	lockAll(t, holders)

	cluster.Depose()
	takeOver(t, rival, holders)
	mend(cluster)
}

// A follower tells the leader of its clients only every half tick, and a write
// does not count. If it fails just before a report, the leader times a session
// from long before the write that took the lock.
func TestOneHolderWhenFollowerFailsBeforeItReports(t *testing.T) {
	for _, fault := range followerFaults {
		t.Run(fault.name, func(t *testing.T) {
			cluster := sampleEnsemble(t)
			leader := cluster.Leader()
			follower := cluster.Others(leader)[0]
			rival := connect(t, addrs(cluster, leader), rivalTimeout)
			warmUp(t, cluster, follower)
			lastReport, timeout := worstTiming(cluster, follower)

			// The worst moment to connect depends on when a client pings, so try many.
			const phases = 10
			var holders []*holder
			for phase := range time.Duration(phases) {
				sleepUntil(lastReport.Add(-reportInterval - timeout/3 + phase*timeout/3/phases))
				for name, open := range openers {
					client := open(t, addrs(cluster, follower), timeout)
					holders = append(holders, newHolder(t, fmt.Sprintf("%s, phase %d", name, phase), client))
				}
			}
			sleepUntil(lastReport.Add(reportInterval * 80 / 100))
			lockAll(t, holders)
			sleepUntil(lastReport.Add(reportInterval * 95 / 100))

			fault.start(cluster, follower)
			t.Logf("timeout %v; fault %v after the report", timeout, time.Since(lastReport).Round(time.Millisecond))
			takeOver(t, rival, holders)
			mend(cluster)
		})
	}
}

var followerFaults = []struct {
	name  string
	start func(cluster *realzk.Cluster, follower int)
}{
	{"frozen", (*realzk.Cluster).Freeze},
	{"cut off", (*realzk.Cluster).Isolate},
}

const reportInterval = sampleTick / 2

// worstTiming picks a coming report to be the follower's last, and a short
// timeout. A session that was in the report before that one, and in none since,
// gains almost nothing from the rounding of its expiry.
func worstTiming(cluster *realzk.Cluster, follower int) (lastReport time.Time, timeout time.Duration) {
	const (
		minTimeout = 2 * sampleTick
		slack      = 50 * time.Millisecond // for the leader's pings, which drift
	)
	cluster.AwaitReport(follower)
	touched := time.Now().Add(2 * reportInterval) // There must be time to connect before it.
	timeout = cluster.ExpiryAfter(touched.Add(minTimeout+slack)).Sub(touched) - slack
	if timeout >= minTimeout+reportInterval {
		touched = touched.Add(reportInterval)
		timeout -= reportInterval
	}
	return touched.Add(reportInterval), timeout.Truncate(time.Millisecond)
}

// warmUp has Java load what a lock needs, which would otherwise spoil the timing.
func warmUp(t *testing.T, cluster *realzk.Cluster, member int) {
	h := newHolder(t, "warm-up", connect(t, addrs(cluster, member), 2*sampleTick))
	check(t, h.lock(patient(t)))
	h.client.Close()
}

func sleepUntil(moment time.Time) { time.Sleep(time.Until(moment)) }

func lockAll(t *testing.T, holders []*holder) {
	t.Helper()
	ctx := patient(t)
	errs := make([]error, len(holders))
	var locking sync.WaitGroup
	for i, h := range holders {
		locking.Go(func() { errs[i] = h.lock(ctx) })
	}
	locking.Wait()
	check(t, errors.Join(errs...))
}

// takeOver has rival wait for each holder's lock, and fails where the old hold
// is still live when it gets that.
func takeOver(t *testing.T, rival zkclient.Client, holders []*holder) {
	ctx := patient(t)
	var waiting sync.WaitGroup
	for _, h := range holders {
		waiting.Go(func() {
			_, err := recipes.NewMutex(rival, h.path).Lock(ctx)
			if err != nil {
				t.Errorf("%s: the rival did not get the lock: %v", h.name, err)
				return
			}
			if h.hold.Context().Err() != nil {
				return
			}
			since := time.Now()
			select {
			case <-h.hold.Context().Done():
			case <-ctx.Done():
			}
			t.Errorf("%s: two holders for %v", h.name, time.Since(since).Round(time.Millisecond))
		})
	}
	waiting.Wait()
}
