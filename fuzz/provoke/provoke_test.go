package provoke

import (
	"testing"

	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

var programs = []struct {
	name     string
	scenario sim.Scenario
}{
	{"countedTicks", countedTicks},
	{"flapDamping", flapDamping},
	{"registerOnDemand", registerOnDemand},
	{"rolloutMarker", rolloutMarker},
	{"freshName", freshName},
	{"quarantine", quarantine},
	{"rebuildFirst", rebuildFirst},
	{"livenessProbe", livenessProbe},

	{"duplicateCandidates", duplicateCandidates},
	{"buddyWatch", buddyWatch},
	{"versionPins", versionPins},
	{"catchUpPermits", catchUpPermits},
	{"resyncPerReconnect", resyncPerReconnect},
	{"failedResignation", failedResignation},
	{"janitor", janitor},
	{"staggeredStart", staggeredStart},

	{"skipRelisting", skipRelisting},
	{"checkpoint", checkpoint},
	{"awaitReturn", awaitReturn},
	{"warmOnce", warmOnce},
	{"gracePeriod", gracePeriod},
	{"periodicPurge", periodicPurge},
	{"profiler", profiler},

	{"preferredPrimary", preferredPrimary},
	{"freshSession", freshSession},
	{"invalidateCache", invalidateCache},
	{"dirtyFlag", dirtyFlag},
	{"sharedAlert", sharedAlert},
	{"publishAddress", publishAddress},
	{"rebalance", rebalance},
}

func TestCorrectProgramsPass(t *testing.T) {
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			sim.Check(t, p.scenario, sim.Seed(1), sim.Runs(simtest.InCIOr(300, 50)), sim.EnforceRules(), sim.KeepGoing())
		})
	}
}
