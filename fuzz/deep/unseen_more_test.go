package deep

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// moreUnseen are used only to measure the search, as unseen are.
var moreUnseen = []program{
	{"vitess-lock", vitessLock, 1, 1, "stays locked"},
	{"apisix-watch", apisixWatch, 1, 1, "lacks a route"},
	{"cilium-identity", ciliumIdentity, 1, 1, "has leaked"},
	{"curator-latch", curatorLatch, 1, 2, "two leaders"},
	{"elasticjob-failover", elasticJobFailover, 1, 2, "never finishes"},
	{"dolphin-takeover", dolphinTakeover, 1, 2, "from a live master"},
	{"dubbo-subscribe", dubboSubscribe, 1, 2, "stale providers"},
	{"stolon-resync", stolonResync, 1, 2, "empty database"},
	{"kubernetes-relist", kubernetesRelist, 1, 2, "on two nodes"},
	{"mesos-readmit", mesosReadmit, 1, 2, "runs twice"},
	{"qjm-recovery", qjmRecovery, 1, 3, "committed edit"},
	{"kafka-rejoin", kafkaRejoin, 1, 3, "empty log"},
}

// catchUp makes c's later reads see all earlier writes. It writes, since a deposed leader answers Sync.
func catchUp(c zkclient.Conn) { _ = set(c, "/", "", -1) }

func opExists(path string) any { return &zk.CheckVersionRequest{Path: path, Version: -1} }

func hasFired(watch <-chan zk.Event) bool {
	select {
	case <-watch:
		return true
	default:
		return false
	}
}

// awaitAny is await for the first of up to three watches.
func awaitAny(p *sim.Process, watches ...<-chan zk.Event) {
	var padded [3]<-chan zk.Event
	copy(padded[:], watches)
	select {
	case <-padded[0]:
	case <-padded[1]:
	case <-padded[2]:
	case <-p.Context().Done():
	}
	if !alive(p) {
		runtime.Goexit()
	}
}

// bySequence sorts the names of sequential nodes, oldest first.
func bySequence(names []string) []string {
	const digits = 10
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(a[len(a)-digits:], b[len(b)-digits:]) })
	return names
}
