package deep

import (
	"testing"

	"github.com/zksim/zksim/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

// program has one flaw, which env.flawed turns on.
type program struct {
	name    string
	build   func(*env)
	members int    // the fewest that it takes
	faults  int    // likewise
	says    string // in the error
}

// tuned are the programs that the search was developed on.
var tuned = []program{
	{"kafka-epoch", kafkaEpoch, 1, 1, "fenced"},
	{"flink-duel", flinkDuel, 1, 1, "livelock"},
	{"solr-overseer", solrOverseer, 1, 1, "two replicas"},
	{"patroni-sync", patroniSync, 3, 1, "promoted"},
	{"pulsar-unload", pulsarUnload, 1, 1, "does not own"},
	{"clickhouse-insert", clickhouseInsert, 1, 1, "on no replica"},
	{"kafka-reregister", kafkaReregister, 1, 2, "not registered"},
	{"lease-reply", leaseReply, 1, 2, "two primaries"},
	{"two-phase", twoPhase, 1, 2, "committed"},
	{"druid-move", druidMove, 1, 2, "last copy"},
	{"kafka-isr", kafkaISR, 1, 3, "lacks"},
	{"lock-release", lockRelease, 1, 4, "no process can move"},
}

func (p program) scenario(v variant) sim.Scenario {
	return func(w *sim.World) { p.build(&env{World: w, variant: v}) }
}

var sets = []struct {
	name     string
	programs []program
}{{"tuned", tuned}, {"unseen", unseen}, {"later", moreUnseen}}
