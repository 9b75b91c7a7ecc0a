//go:build unix

package published

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/fuzz/published/greeter"
	"github.com/zksim/zksim/fuzz/published/tickets"
	"github.com/zksim/zksim/sim"
)

// cpuTime includes that of children which have ended.
func cpuTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if err := syscall.Getrusage(who, &usage); err != nil {
			b.Fatal(err)
		}
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// measure has a worker for each processor, so give -cpu.
func measure(b *testing.B, scenario sim.Scenario, options ...sim.Option) {
	b.ReportAllocs()
	before := cpuTime(b)
	// Only a *testing.T can open a bubble, and it needs nothing of a running test.
	result := sim.Explore(new(testing.T), scenario, append(options, sim.Seed(1), sim.Runs(b.N), sim.Parallel(runtime.GOMAXPROCS(0)))...)
	if result.Failure != nil {
		b.Fatal(result.Failure)
	}
	runs := float64(result.Runs)
	b.ReportMetric(runs/b.Elapsed().Seconds(), "runs/s")
	b.ReportMetric(runs/(cpuTime(b)-before).Seconds(), "runs/CPU-s")
	b.ReportMetric(float64(result.Steps)/runs, "steps/run")
}

// BenchmarkSearch makes the runs of each finding's search, with two processes. The services are the mended ones.
func BenchmarkSearch(b *testing.B) {
	violation = func(string, ...any) error { return nil }
	defer func() { violation = fmt.Errorf }()
	mended := map[string]sim.Scenario{"http": greeted(greeter.ServeMended), "grpc": numbered(tickets.ServeMended)}
	for _, f := range findings {
		if twin := mended[f.name]; twin != nil {
			f.scenario = twin
		}
		b.Run(f.name, func(b *testing.B) { measure(b, f.scenario, f.options...) })
	}
}

// BenchmarkPrograms has three replicas, in runs of a minute.
func BenchmarkPrograms(b *testing.B) {
	for _, program := range []struct{ name, pkg, arg string }{
		{"small", "../../cmd/zksim/testdata/daemon", "{host}"},
		{"large", "./serials/v1", "--keep-saved-block=false"},
	} {
		b.Run(program.name, func(b *testing.B) {
			measure(b, func(w *sim.World) {
				for _, host := range hosts {
					w.Program(host, program.pkg, strings.ReplaceAll(program.arg, "{host}", host)).Setenv("SERIALS_ZOOKEEPER", "zookeeper:2181")
				}
			}, sim.ServiceTime(time.Minute))
		})
	}
}
