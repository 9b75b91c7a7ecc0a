package fuzz_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

const (
	historyTick      = 500 * time.Millisecond
	historySyncLimit = realzk.SampleSyncLimit * historyTick
)

// recording is a history in the making, on three members that are reached over TCP.
type recording struct {
	servers []string
	follows func(addr string) bool
	pause   time.Duration // between a client's calls, so that long faults leave a history that can be checked
	faults  []func()      // each returns with every member serving again
	// enough, if it is set, has the last fault repeated until a race has shown.
	enough func(historyTally) bool
}

// join connects a client, and asks for its member's role once for each connection.
// A member that changes its role drops its clients.
func (r recording) join(ctx context.Context, t *testing.T, h *historian, id int, servers []string) *witness {
	var addr atomic.Value
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		addr.Store(address)
		return net.DialTimeout(network, address, timeout)
	}
	client, err := zkclient.Connect(ctx, servers, 20*historyTick, zkclient.WithDialer(dial))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)

	var asked <-chan struct{}
	var follows bool
	return h.witness(id, client, func() bool {
		if connection := client.Status().Changed; connection != asked {
			asked, follows = connection, r.follows(addr.Load().(string))
		}
		return follows
	})
}

func (h *historian) tally() (tally historyTally) {
	h.mu.Lock()
	defer h.mu.Unlock()
	tally.add(h.history)
	return tally
}

// record has clients work before, during and after each fault. Each member keeps
// a reader, since one that is cut off holds up every writer. It keeps a writer too,
// since an election sends those that can move to the deposed leader.
func (r recording) record(t *testing.T) history {
	const clients, callsBetween, maxRepeats = historyClients - 1, 300, 5
	env := zktest.New(t, zktest.Servers(r.servers...))
	h := &historian{root: env.Root()}
	if err := h.makeNodes(env.Client()); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	var calls atomic.Int64
	for id := range clients {
		servers, readOnly := r.servers, id < len(r.servers)
		if id < 2*len(r.servers) {
			servers = []string{r.servers[id%len(r.servers)]}
		}
		random, witness := rand.New(rand.NewPCG(1, uint64(id))), r.join(ctx, t, h, id, servers)
		workers.Go(func() {
			for ctx.Err() == nil {
				step := randomHistoryStep(random)
				if readOnly && step.Kind == writeEntry {
					continue
				}
				if err := witness.do(ctx, step); err != nil && ctx.Err() == nil {
					t.Error(err)
					stop()
				}
				if !readOnly {
					calls.Add(1)
				}
				time.Sleep(r.pause)
			}
		})
	}
	awaitProgress := func() {
		for goal := calls.Load() + callsBetween; calls.Load() < goal; time.Sleep(time.Millisecond) {
			if ctx.Err() != nil {
				t.Fatal("the clients got no further")
			}
		}
	}
	awaitProgress()
	for _, fault := range r.faults {
		fault()
		awaitProgress()
	}
	for repeats := 0; r.enough != nil && !r.enough(h.tally()); repeats++ {
		if repeats == maxRepeats {
			t.Errorf("the faults did not show what they should: %+v", h.tally())
			break
		}
		r.faults[len(r.faults)-1]()
		awaitProgress()
	}
	stop()
	workers.Wait()
	if err := h.seal(t.Context(), env.Client()); err != nil {
		t.Fatal(err)
	}
	return h.history
}

// checkRecorded checks a history, and that it was worth checking.
func checkRecorded(t *testing.T, h history) {
	if err := h.check(); err != nil {
		t.Error(err)
	}
	var tally historyTally
	tally.add(h)
	t.Logf("%+v", tally)
	if min(tally.conflicts, tally.events, tally.laterEpoch, tally.followerSyncs) == 0 {
		t.Error("the history lacks something that it should have")
	}
	// The checker can fail this very history: take away a write that was answered.
	lost := slices.IndexFunc(h, func(e entry) bool { return e.Kind == writeEntry && e.Outcome == answered })
	if err := slices.Delete(h, lost, lost+1).check(); !errors.Is(err, errInvented) && !errors.Is(err, errNotLinearizable) {
		t.Errorf("without one of its writes, the history gives %v", err)
	}
}

func TestHistoryThroughElections(t *testing.T) {
	srv := zkmem.Start(t, zkmem.Ensemble(3))
	srv.Member(2).Lag()
	everySyncWaits := func(string) bool { return true }
	checkRecorded(t, recording{servers: srv.Addrs(), follows: everySyncWaits, faults: []func(){srv.Elect, srv.Elect}}.record(t))
}

func TestHistoryOfRealServersUnderFaults(t *testing.T) {
	cluster := realzk.Start(t, realzk.Members(3), realzk.Tick(historyTick), realzk.SyncLimit(realzk.SampleSyncLimit), realzk.Relayed())
	leader := cluster.Leader
	follower := func() int { return cluster.Others(leader())[0] }
	depose := func(int) { cluster.Depose() }
	lasting := func(d time.Duration, start func(member int), choose func() int) func() {
		return func() {
			member := choose()
			start(member)
			time.Sleep(d)
			cluster.Thaw(member)
			cluster.Heal()
			cluster.Leader()
		}
	}
	kill := func() {
		member := leader()
		cluster.Kill(member)
		cluster.Leader()
		cluster.Restart(member)
	}
	// What waited goes on after a brief fault, and is lost after a long one.
	const brief, long = historySyncLimit / 4, historySyncLimit + 2*historyTick

	checkRecorded(t, recording{
		servers: cluster.Addrs(),
		follows: func(addr string) bool { return strings.Contains(realzk.Ask(addr, "srvr"), "Mode: follower") },
		pause:   3 * time.Millisecond,
		faults: []func(){
			kill,
			lasting(brief, cluster.Isolate, follower),
			lasting(long, cluster.Isolate, follower),
			lasting(brief, cluster.Isolate, leader),
			lasting(long, cluster.Isolate, leader),
			lasting(brief, cluster.Freeze, follower),
			lasting(brief, cluster.Freeze, leader),
			lasting(long, cluster.Freeze, leader),
			lasting(long, depose, leader),
		},
		enough: func(tally historyTally) bool { return tally.inDoubt > 0 && tally.staleSyncs > 0 },
	}.record(t))
}
