package recipes_test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
)

// BenchmarkCostOfPeers counts the peers' columns in docs/costs.md. They make one request at a time.
func BenchmarkCostOfPeers(b *testing.B) {
	realzk.Require(b, realzk.Java, realzk.Jar, realzk.PythonPath, "/usr/bin/javac")
	for peer, command := range map[string][]string{
		"Curator": {realzk.Java, "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-cp", realzk.ClassPath, "testdata/CuratorCosts.java"},
		"kazoo":   {"env", "PYTHONPATH=" + realzk.PythonPath, "python3", "testdata/kazoo_costs.py"},
	} {
		srv := zkmem.Start(b, zkmem.RecordCalls())
		cmd := exec.CommandContext(b.Context(), command[0], append(command[1:], srv.Addr())...)
		cmd.Stderr = b.Output()
		wantErr(b, cmd.Run(), nil)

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
			wantEqual(b, name+" has made requests", len(calls[name]) > 0, true)
			b.Run(peer+"/"+name, func(b *testing.B) {
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(len(calls[name])), "requests")
				b.ReportMetric(float64(countCalls(calls[name]).writes), "writes")
			})
		}
	}
}
