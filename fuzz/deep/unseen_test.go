package deep

import (
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// unseen are used only to measure the search, and never to develop it.
var unseen = []program{
	{"milvus-ddl", milvusDDL, 1, 1, "cannot start"},
	{"tidb-schema", tidbSchema, 1, 1, "is blocked"},
	{"accumulo-gc", accumuloGC, 1, 1, "has no log"},
	{"hbase-claim", hbaseClaim, 1, 2, "dead server"},
	{"hdfs-failover", hdfsFailover, 1, 2, "two active"},
	{"pravega-log", pravegaLog, 1, 2, "deleted ledger"},
	{"helix-session", helixSession, 1, 2, "no process can move"},
	{"pd-timestamp", pdTimestamp, 1, 2, "fell back"},
	{"bookkeeper-audit", bookkeeperAudit, 1, 3, "under-replicated"},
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
