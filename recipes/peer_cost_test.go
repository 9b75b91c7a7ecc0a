package recipes_test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/realzk"
	"github.com/zksim/zksim/zkmem"
)

// With -v this prints the peers' columns in docs/costs.md. They make one request at a time.
func TestCostOfPeers(t *testing.T) {
	if !testing.Verbose() {
		t.Skip("it only prints the costs of other libraries: use -v")
	}
	t.Parallel()
	realzk.Require(t, realzk.Java, realzk.Jar, realzk.PythonPath, "/usr/bin/javac")
	for peer, command := range map[string][]string{
		"Curator": {realzk.Java, "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-cp", realzk.ClassPath, "testdata/CuratorCosts.java"},
		"kazoo":   {"env", "PYTHONPATH=" + realzk.PythonPath, "python3", "testdata/kazoo_costs.py"},
	} {
		srv := zkmem.Start(t, zkmem.RecordCalls())
		cmd := exec.CommandContext(t.Context(), command[0], append(command[1:], srv.Addr())...)
		cmd.Stderr = t.Output()
		wantErr(t, cmd.Run(), nil)

		calls, operation := map[string][]zkmem.Call{}, "end"
		for _, call := range srv.Calls() {
			if name, isMark := strings.CutPrefix(call.Path, "/mark/"); isMark {
				operation, calls[name] = name, nil
			} else {
				calls[operation] = append(calls[operation], call)
			}
		}
		delete(calls, "end")
		for _, name := range slices.Sorted(maps.Keys(calls)) {
			wantEqual(t, name+" has made requests", len(calls[name]) > 0, true)
			t.Logf("| %s | %s | %d | %d |", peer, name, len(calls[name]), countCalls(calls[name]).writes)
		}
	}
}
