//go:build unix

package published

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/fuzz/published/greeter"
	"github.com/zksim/zksim/fuzz/published/tickets"
	"github.com/zksim/zksim/sim"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkSearch makes the runs of each finding's search, with two processes. The services are the mended ones.
// It has a worker for each processor, so give -cpu.
func BenchmarkSearch(b *testing.B) {
	violation = func(string, ...any) error { return nil }
	defer func() { violation = fmt.Errorf }()
	mended := map[string]sim.Scenario{"http": greeted(greeter.ServeMended), "grpc": numbered(tickets.ServeMended)}
	for _, f := range findings {
		if twin := mended[f.name]; twin != nil {
			f.scenario = twin
		}
		b.Run(f.name, func(b *testing.B) {
			b.ReportAllocs()
			before := cpuTime(b)
			// Only a *testing.T can open a bubble, and it needs nothing of a running test.
			result := sim.Explore(new(testing.T), f.scenario, append(f.options, sim.Seed(1), sim.Runs(b.N), sim.Parallel(runtime.GOMAXPROCS(0)))...)
			if result.Failure != nil {
				b.Fatal(result.Failure)
			}
			runs := float64(result.Runs)
			b.ReportMetric(runs/b.Elapsed().Seconds(), "runs/s")
			b.ReportMetric(runs/(cpuTime(b)-before).Seconds(), "runs/CPU-s")
			b.ReportMetric(float64(result.Steps)/runs, "steps/run")
		})
	}
}
