package deep

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/go-zookeeper/zk"
	"github.com/zksim/zksim/sim"
)

// unseen are used only to measure the search, and never to develop it.
var unseen = []program{
	{"pulsar-unload", pulsarUnload, 1, 1, 10 * sec, "does not own", 179},
	{"clickhouse-insert", clickhouseInsert, 1, 1, 10 * sec, "on no replica", 944},
	{"accumulo-gc", accumuloGC, 1, 1, 10 * sec, "has no log", 622},
	{"hbase-claim", hbaseClaim, 1, 2, 30 * sec, "dead server", 2687},
	{"hdfs-failover", hdfsFailover, 1, 2, 30 * sec, "two active", 59422},
	{"pravega-log", pravegaLog, 1, 2, 10 * sec, "deleted ledger", 7280},
	{"helix-session", helixSession, 1, 2, 30 * sec, "no process can move", 8390},
	{"druid-move", druidMove, 1, 2, 10 * sec, "last copy", 5147},
	{"bookkeeper-audit", bookkeeperAudit, 1, 3, 30 * sec, "under-replicated", 60000}, // A lower bound: three searches of 20,000 runs missed it.
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}

// await waits for a watch. A crash fires it too, and must end the process there.
func await(p *sim.Process, watch <-chan zk.Event) {
	<-watch
	if !alive(p) {
		runtime.Goexit()
	}
}

// awaitOwnership calls claim until the ephemeral node at path belongs to p's session.
func awaitOwnership(p *sim.Process, path string, claim func() error) (session int64, gone <-chan zk.Event) {
	for c := p.Client(); ; {
		_ = claim()
		_, stat, gone, err := getW(c, path)
		if err != nil {
			continue
		} else if stat.EphemeralOwner == c.SessionID() {
			return stat.EphemeralOwner, gone
		}
		await(p, gone)
	}
}

// ownEphemeral creates an ephemeral node at path, once any other session's has gone.
func ownEphemeral(p *sim.Process, path string) (session int64, gone <-chan zk.Event) {
	return awaitOwnership(p, path, func() error { return create(p.Client(), path, "", zk.FlagEphemeral) })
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
