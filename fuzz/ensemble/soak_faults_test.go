package ensemble

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// syncTimeout is how long the soak's members put up with each other's silence.
const syncTimeout = realzk.SampleSyncLimit * soakTick

type faultKind string

const (
	kill      faultKind = "kill"
	killTwo   faultKind = "kill two"
	freeze    faultKind = "freeze"
	depose    faultKind = "depose"
	isolate   faultKind = "isolate"
	silence   faultKind = "silence"
	halfOpen  faultKind = "reset"
	throttle  faultKind = "throttle"
	slowDisks faultKind = "slow disks"
	bulk      faultKind = "bulk"
	wipe      faultKind = "wipe"
)

var faultKinds = []faultKind{kill, killTwo, freeze, depose, isolate, silence, halfOpen, throttle, slowDisks, bulk, wipe}

// faultSource deals the kinds of fault like cards: each once, then a new shuffle.
type faultSource struct {
	cluster *realzk.Cluster
	random  *rand.Rand
	deck    []faultKind
	counts  map[faultKind]int
	killed  []int

	soak      *soak
	flooders  []zkclient.Client // one on each member
	stopLoads []func()
}

func newFaultSource(t *testing.T, cluster *realzk.Cluster, s *soak, seed uint64) *faultSource {
	f := &faultSource{cluster: cluster, random: rand.New(rand.NewPCG(seed, 0)), counts: make(map[faultKind]int), soak: s}
	for member := range cluster.Addrs() {
		f.flooders = append(f.flooders, connect(t, addrs(cluster, member), 20*soakTick))
	}
	return f
}

func (f *faultSource) hadEachKind() bool { return len(f.counts) == len(faultKinds) }

func (f *faultSource) draw() faultKind {
	if len(f.deck) == 0 {
		f.deck = slices.Clone(faultKinds)
		f.random.Shuffle(len(f.deck), func(i, j int) { f.deck[i], f.deck[j] = f.deck[j], f.deck[i] })
	}
	kind := f.deck[0]
	f.deck = f.deck[1:]
	f.counts[kind]++
	return kind
}

// next starts a fault, lets it last, mends it and describes it.
func (f *faultSource) next() string {
	kind := f.draw()
	leader := f.cluster.Leader()
	description := f.start(kind, leader)

	// Some end before anybody gives up, and some after sessions have expired.
	length := time.Duration(f.random.Int64N(int64(2 * syncTimeout)))
	if kind == depose {
		length = 2 * syncTimeout // Two holders would show only near the end.
	}
	time.Sleep(length)

	for _, stop := range f.stopLoads {
		stop()
	}
	f.stopLoads = nil
	for _, member := range f.killed {
		f.cluster.Restart(member)
	}
	f.killed = nil
	mend(f.cluster)
	return fmt.Sprintf("%s for %v, while %d led", description, length.Round(time.Millisecond), leader)
}

// start aims a fault at the link between the leader and a follower, or at either end of it.
func (f *faultSource) start(kind faultKind, leader int) string {
	member, peer := leader, f.cluster.Others(leader)[f.random.IntN(2)]
	if f.random.IntN(2) == 0 {
		member, peer = peer, member
	}
	switch kind {
	case kill:
		f.kill(member)
	case killTwo:
		f.kill(member)
		f.kill(peer)
		return fmt.Sprintf("kill %d and %d", member, peer)
	case freeze:
		f.cluster.Freeze(member)
	case depose:
		member = f.cluster.Depose()
	case isolate:
		f.cluster.Isolate(member)
	case silence:
		f.cluster.Silence(member, peer)
		return fmt.Sprintf("silence from %d to %d", member, peer)
	case halfOpen:
		f.cluster.Cut(member, peer)
		f.cluster.Reset(member, peer)
		return fmt.Sprintf("cut from %d, which %d sees as a reset,", peer, member)
	case throttle:
		for _, c := range f.flooders {
			stop := flood(f.soak.ctx, c, 4*soakPlaces)
			f.stopLoads = append(f.stopLoads, func() { stop() })
		}
		return "a flood"
	case slowDisks:
		delay := time.Duration(f.random.Int64N(int64(2 * soakTick))).Round(time.Millisecond) // up to half a session timeout
		f.cluster.SlowDisks(delay)
		return fmt.Sprint("disks that take ", delay)
	case bulk:
		f.stopLoads = append(f.stopLoads, f.soak.startBulk())
		return "bulk traffic"
	case wipe:
		f.cluster.Wipe(member)
		f.killed = append(f.killed, member)
		f.cluster.Leader() // The other two must be in step before it has a vote again.
	}
	return fmt.Sprintf("%s %d", kind, member)
}

func (f *faultSource) kill(member int) {
	f.cluster.Kill(member)
	f.killed = append(f.killed, member)
}
