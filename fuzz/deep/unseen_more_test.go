package deep

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// moreUnseen are used only to measure the search, as unseen are. They need no option.
var moreUnseen = []program{
	{name: "vitess-lock", build: vitessLock, members: 1, faults: 1, says: "stays locked"},
	{name: "apisix-watch", build: apisixWatch, members: 1, faults: 1, says: "lacks a route"},
	{name: "cilium-identity", build: ciliumIdentity, members: 1, faults: 1, says: "has leaked"},
	{name: "curator-latch", build: curatorLatch, members: 1, faults: 2, says: "two leaders"},
	{name: "elasticjob-failover", build: elasticJobFailover, members: 1, faults: 2, says: "never finishes"},
	{name: "dolphin-takeover", build: dolphinTakeover, members: 1, faults: 2, says: "from a live master"},
	{name: "dubbo-subscribe", build: dubboSubscribe, members: 1, faults: 2, says: "stale providers"},
	{name: "stolon-resync", build: stolonResync, members: 1, faults: 2, says: "empty database"},
	{name: "kubernetes-relist", build: kubernetesRelist, members: 1, faults: 2, says: "on two nodes"},
	{name: "mesos-readmit", build: mesosReadmit, members: 1, faults: 2, says: "runs twice"},
	{name: "qjm-recovery", build: qjmRecovery, members: 1, faults: 3, says: "committed edit"},
	{name: "kafka-rejoin", build: kafkaRejoin, members: 1, faults: 3, says: "empty log"},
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
