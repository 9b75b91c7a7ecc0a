package deep

import (
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// unseen are used only to measure the search, and never to develop it.
var unseen = []program{
	{"milvus-ddl", milvusDDL, 1, 1, 10 * sec, "cannot start", 242},
	{"tidb-schema", tidbSchema, 1, 1, 30 * sec, "is blocked", 1092},
	{"accumulo-gc", accumuloGC, 1, 1, 10 * sec, "has no log", 622},
	{"hbase-claim", hbaseClaim, 1, 2, 30 * sec, "dead server", 2687},
	{"hdfs-failover", hdfsFailover, 1, 2, 30 * sec, "two active", 59422},
	{"pravega-log", pravegaLog, 1, 2, 10 * sec, "deleted ledger", 7280},
	{"helix-session", helixSession, 1, 2, 30 * sec, "no process can move", 8390},
	{"pd-timestamp", pdTimestamp, 1, 2, 30 * sec, "fell back", 9072},
	{"bookkeeper-audit", bookkeeperAudit, 1, 3, 30 * sec, "under-replicated", 60000}, // A lower bound: three searches of 20,000 runs missed it.
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}

// incarnations registers a process under dir, with a new name each time.
type incarnations struct {
	dir   string
	count int
}

func (in *incarnations) register(p *sim.Process) (name string, gone <-chan zk.Event) {
	in.count++
	name = fmt.Sprint(p.Name(), ".", in.count)
	_, gone = ownEphemeral(p, in.dir+"/"+name)
	return name, gone
}
