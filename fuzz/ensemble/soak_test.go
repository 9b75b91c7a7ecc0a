package ensemble

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	soakTick  = 500 * time.Millisecond
	shortSoak = 30 * time.Second
	// soakPlaces is how many requests a member works on before it throttles.
	soakPlaces = 60
	// auditor is the client that also makes the last checks.
	auditor = "roaming, long timeout"
)

// TestSoak runs the recipes on every member, under one fault after another.
// However short it is, it has each kind of fault once.
func TestSoak(t *testing.T) {
	length, seed := soakSettings(t)
	t.Logf("ZKSIM_SOAK=%v ZKSIM_SOAK_SEED=%d", length, seed)
	// Left alone, a member that finds no leader asks again up to a minute later.
	promptElections := realzk.Property("zookeeper.fastleader.maxNotificationInterval", "1000")
	cluster := realzk.Start(t, slices.Concat(threeMembers(soakTick), throttling(soakPlaces), []realzk.Option{promptElections})...)
	s := newSoak(t, cluster)
	workloads := []workload{newMutexLoad(s), newQueueLoad(s), newCounterLoad(s)}
	s.awaitProgress("the start")

	faults := newFaultSource(t, cluster, s, seed)
	var slowest time.Duration
	start := time.Now()
	for time.Since(start) < length || !faults.hadEachKind() {
		fault := s.suffer(faults)
		recovery := s.awaitProgress(fault)
		if s.ctx.Err() != nil {
			t.Logf("%6.1fs  %s; failed", time.Since(start).Seconds(), fault)
			break
		}
		slowest = max(slowest, recovery)
		t.Logf("%6.1fs  %s; all at work %v later", time.Since(start).Seconds(), fault, recovery.Round(time.Millisecond))
	}

	s.stopWork()
	giveUp := time.AfterFunc(patience, func() { s.fail(errors.New("the workloads did not finish")) })
	defer giveUp.Stop()
	t.Logf("faults: %v; slowest recovery %v", faults.counts, slowest.Round(time.Millisecond))
	for _, w := range workloads {
		t.Log(w.finish())
	}
	check(t, context.Cause(s.ctx))
	t.Logf("%d calls of the recipes were throttled", s.calls.throttled.Load())
	if s.calls.throttled.Load() == 0 {
		t.Error("throttling took no part")
	}
	s.awaitNoEphemerals(t)
}

// awaitNoEphemerals allows for the clean-ups that go on in the background. The sessions are still open.
func (s *soak) awaitNoEphemerals(t *testing.T) {
	for ctx := patient(t); ; pause() {
		err := checkNoEphemerals(t.Context(), s.clients[auditor])
		if err == nil || ctx.Err() != nil {
			check(t, err)
			return
		}
	}
}

func soakSettings(t *testing.T) (length time.Duration, seed uint64) {
	length, seed = shortSoak, rand.Uint64()
	var err error
	if text := os.Getenv("ZKSIM_SOAK"); text != "" {
		length, err = time.ParseDuration(text)
		check(t, err)
	}
	if text := os.Getenv("ZKSIM_SOAK_SEED"); text != "" {
		seed, err = strconv.ParseUint(text, 10, 64)
		check(t, err)
	}
	return length, seed
}

// workload is a recipe at work on every client.
type workload interface {
	// finish waits for the work to stop, makes the last checks and sums up.
	finish() string
}

// soak is what the workloads share.
type soak struct {
	clients map[string]zkclient.Client
	// quietClients, one on each member, only hold a lock. A write that waits for
	// a quorum holds up its session's later calls, which would hide a deposed
	// leader's answers to them.
	quietClients map[string]zkclient.Client
	calls        throttleCounter

	ctx      context.Context // its cause is the first failure
	fail     context.CancelCauseFunc
	working  context.Context // ends when no more work is to be started
	stopWork context.CancelFunc

	faultOver atomic.Pointer[chan struct{}] // closed unless a fault is coming or under way
	keeping   atomic.Int32                  // holds that wait for faultOver

	mu       sync.Mutex
	progress map[string]int // successes, by activity
}

func newSoak(t *testing.T, cluster *realzk.Cluster) *soak {
	s := &soak{progress: make(map[string]int)}
	logged := zkclient.WithLogger(s.calls.logger())
	s.clients = map[string]zkclient.Client{
		"pinned to 0": connectWith(t, addrs(cluster, 0), 4*soakTick, logged),
		"pinned to 1": connectWith(t, addrs(cluster, 1), 4*soakTick, logged),
		"pinned to 2": connectWith(t, addrs(cluster, 2), 4*soakTick, logged),
		"roaming":     connectWith(t, cluster.Addrs(), 3*soakTick, logged),
		auditor:       connectWith(t, cluster.Addrs(), 8*soakTick, logged),
		"wrapped":     wrap(t, cluster.Addrs(), 4*soakTick),
	}
	s.quietClients = make(map[string]zkclient.Client)
	for member := range cluster.Addrs() {
		s.quietClients[fmt.Sprint("quiet on ", member)] = connect(t, addrs(cluster, member), 4*soakTick)
	}
	s.ctx, s.fail = context.WithCancelCause(t.Context())
	s.working, s.stopWork = context.WithCancel(s.ctx)
	over := make(chan struct{})
	close(over)
	s.faultOver.Store(&over)
	return s
}

// suffer runs the next fault from start to end, and describes it. The fault
// starts once every client has a hold, so that it strikes one wherever it falls.
func (s *soak) suffer(faults *faultSource) string {
	over := make(chan struct{})
	defer close(over)
	s.faultOver.Store(&over)
	start, keepers := time.Now(), len(s.clients)+len(s.quietClients)
	for int(s.keeping.Load()) < keepers && s.ctx.Err() == nil {
		if time.Since(start) > patience {
			s.fail(errors.New("not every client got a hold, though nothing was wrong"))
		}
		pause()
	}
	return faults.next()
}

// outlastFault waits until the current fault, if any, is over or ctx ends.
func (s *soak) outlastFault(ctx context.Context) {
	s.keeping.Add(1)
	defer s.keeping.Add(-1)
	select {
	case <-*s.faultOver.Load():
	case <-ctx.Done():
	}
}

// expect fails the soak on any error but those given.
func (s *soak) expect(what string, err error, allowed ...error) {
	isAllowed := slices.ContainsFunc(allowed, func(target error) bool { return errors.Is(err, target) })
	if err != nil && !isAllowed {
		s.fail(fmt.Errorf("%s: %w", what, err))
	}
}

// track names an activity that must go on after every fault. Call the result at each success.
func (s *soak) track(activity string) (succeeded func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress[activity] = 0
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.progress[activity]++
	}
}

func (s *soak) successes() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.progress)
}

// awaitProgress waits for two more successes of every activity, since the first
// may have been under way already. It returns how long that took.
func (s *soak) awaitProgress(after string) time.Duration {
	start, before := time.Now(), s.successes()
	for s.ctx.Err() == nil {
		stuck := s.successes()
		maps.DeleteFunc(stuck, func(activity string, count int) bool { return count >= before[activity]+2 })
		if len(stuck) == 0 {
			break
		}
		if time.Since(start) > patience {
			s.fail(fmt.Errorf("no progress for %v after %s: %q\n%s", patience, after, slices.Sorted(maps.Keys(stuck)), s.describeEphemerals()))
		}
		pause()
	}
	return time.Since(start)
}

// describeEphemerals says which each member has, and whose they are. That tells a client's fault from a server's.
func (s *soak) describeEphemerals() string {
	owners := make(map[int64]string)
	for _, clients := range []map[string]zkclient.Client{s.clients, s.quietClients} {
		for name, c := range clients {
			owners[c.SessionID()] = name
		}
	}
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	var lines []string
	for viewer, c := range s.quietClients {
		for nodes := range recipes.WatchTree(ctx, c, "/locks") {
			for _, node := range nodes {
				if owner := node.Stat.EphemeralOwner; owner != 0 {
					lines = append(lines, fmt.Sprintf("%s sees %s, made at %#x, of %#x %s\n", viewer, node.Path, node.Stat.Czxid, owner, owners[owner]))
				}
			}
			break
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// pause stands for a piece of work, and keeps the load light enough for a small machine.
func pause() { time.Sleep(rand.N(100 * time.Millisecond)) }
