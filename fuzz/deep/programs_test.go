package deep

import (
	"time"

	"github.com/zksim/zksim/sim"
)

// program has one flaw, which env.flawed turns on.
type program struct {
	name        string
	build       func(*env)
	members     int
	faults      int           // the fewest that it is meant to take
	serviceTime time.Duration // for which faults strike its services
	says        string        // in the error
	before      int           // runs to find it, by the search with no feedback; see docs/runs-to-find.md
}

// tuned are the programs that the search was developed on.
var tuned = []program{
	{"kafka-epoch", kafkaEpoch, 1, 1, 10 * sec, "fenced", 455},
	{"flink-duel", flinkDuel, 1, 1, 10 * sec, "livelock", 689},
	{"solr-overseer", solrOverseer, 1, 1, 10 * sec, "two replicas", 347},
	{"patroni-sync", patroniSync, 3, 1, 0, "promoted", 2871},
	{"pulsar-unload", pulsarUnload, 1, 1, 10 * sec, "does not own", 179},
	{"clickhouse-insert", clickhouseInsert, 1, 1, 11400 * ms, "on no replica", 944},
	{"kafka-reregister", kafkaReregister, 1, 2, 10 * sec, "not registered", 6795},
	{"lease-reply", leaseReply, 1, 2, 0, "two primaries", 7368},
	{"two-phase", twoPhase, 1, 2, 10 * sec, "committed", 4368},
	{"druid-move", druidMove, 1, 2, 10 * sec, "last copy", 5147},
	{"kafka-isr", kafkaISR, 1, 3, 30 * sec, "lacks", 14989},
	{"lock-release", lockRelease, 1, 4, 0, "no process can move", 20000},
}

func (p program) scenario(v variant) sim.Scenario {
	return func(w *sim.World) { p.build(&env{World: w, variant: v}) }
}

// options are the default ones, but for the members and the budget that p needs.
func (p program) options(more ...sim.Option) []sim.Option {
	return append([]sim.Option{sim.Ensemble(p.members), sim.Faults(max(2, p.faults)), sim.ServiceTime(p.serviceTime)}, more...)
}

var sets = []struct {
	name     string
	programs []program
}{{"tuned", tuned}, {"unseen", unseen}}
