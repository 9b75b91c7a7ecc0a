// Package ensemble has only tests. They run the client and the recipes, through
// their public API, on real servers that fail, and beside a process built from
// an earlier release.
//
// Each twin runs one script on zkmem and on real servers, to show that a fault
// does nothing in the model that it cannot do to ZooKeeper.
//
// The soak test is short by default. For a long run:
//
//	ZKSIM_SOAK=30m go test -timeout 1h -run Soak -v ./fuzz/ensemble
//
// ZKSIM_SOAK_SEED repeats a run's faults, though not its timing.
package ensemble
