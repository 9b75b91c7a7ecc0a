package overlaid

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/zksim/zksim/sim"
)

func twentyPaths() map[string]bool {
	paths := make(map[string]bool)
	for i := range 20 {
		paths[fmt.Sprintf("/%c", 'g'+i)] = true // A token disregards the numbers in an error.
	}
	return paths
}

var (
	packageMap = twentyPaths()
	// The order in which it is filled decides where its keys lie.
	copiedMap      = maps.Collect(maps.All(packageMap))
	packageSyncMap = func() *sync.Map {
		m := new(sync.Map)
		for path := range packageMap {
			m.Store(path, true)
		}
		return m
	}()
)

// failWithMapOrders has them in its error, which a replay must repeat.
func failWithMapOrders(_ *sim.World, p *sim.Process) error {
	call(p)
	var order strings.Builder
	for _, m := range []map[string]bool{packageMap, copiedMap, twentyPaths()} {
		for path := range m {
			order.WriteString(path)
		}
	}
	for path := range packageSyncMap.Range {
		fmt.Fprint(&order, path)
	}
	return fmt.Errorf("%w: %s", errBug, &order)
}

func TestMapOrderReplaysInAnotherProcess(t *testing.T) {
	f := mustFail(t, alone(failWithMapOrders), noFaults)
	if errors.Is(f.Err, sim.ErrStaleToken) {
		t.Fatal(f.Err)
	}
	if os.Getenv("ZKSIM_REPLAY") != "" {
		return
	}
	for _, godebug := range []string{"", "cpu.aes=off"} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "ZKSIM_REPLAY="+f.Token, "GODEBUG="+godebug)
		if out, err := child.CombinedOutput(); err != nil {
			t.Errorf("with GODEBUG=%s: %v\n%s", godebug, err, out)
		}
	}
}

func TestAPackageLevelMapRangesInOtherOrdersInOtherRuns(t *testing.T) {
	firsts := make(map[string]bool)
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		for path := range packageMap {
			firsts[path] = true
			break
		}
		return nil
	}), noFaults, sim.Runs(100), sim.Seed(1))
	if len(firsts) < len(packageMap)/2 {
		t.Errorf("only %v came first", firsts)
	}
}
