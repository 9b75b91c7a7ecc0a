package sim_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// explore runs a search for a benchmark. Only a *testing.T can open a bubble,
// and it needs nothing of a running test.
func explore(b *testing.B, s sim.Scenario, opts ...sim.Option) sim.Result {
	result := sim.Explore(new(testing.T), s, append(opts, sim.Seed(1))...)
	if result.Failure != nil {
		b.Fatal(result.Failure)
	}
	return result
}

func crowd(processes int) sim.Scenario {
	return func(w *sim.World) {
		for i := range processes {
			w.Go(fmt.Sprint("p", i), func(p *sim.Process) error {
				hold, err := recipes.NewMutex(p.Client(), "/job").Lock(p.Context())
				if err == nil {
					_ = hold.Unlock(p.Context())
				}
				return err
			})
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	mutex := builtIn(b, "mutex")
	for _, c := range []struct {
		name     string
		cores    int
		scenario sim.Scenario
		opts     []sim.Option
	}{
		{"no faults", 1, mutex, []sim.Option{noFaults}},
		{"one server", 1, mutex, []sim.Option{sim.Ensemble(1)}},
		{"default faults", 1, mutex, nil},
		{"default faults, two cores", 2, mutex, nil},
		{"ensemble", 1, mutex, []sim.Option{sim.Ensemble(3)}},
		{"stock client", 1, mutex, []sim.Option{sim.StockClient()}},
		{"10 processes", 1, crowd(10), nil},
		{"100 processes", 1, crowd(100), nil},
	} {
		b.Run(c.name, func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.cores))
			b.ReportAllocs()
			result := explore(b, c.scenario, append(c.opts, sim.Runs(b.N), sim.Parallel(c.cores))...)
			b.ReportMetric(float64(result.Runs)/b.Elapsed().Seconds(), "runs/s")
			b.ReportMetric(float64(result.Steps)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}

func BenchmarkExhaustive(b *testing.B) {
	for _, c := range []struct {
		name     string
		scenario sim.Scenario
		opts     []sim.Option
	}{
		{"two processes", isolatedMutex("a", "b"), []sim.Option{noFaults}},
		{"three, isolated", isolatedMutex("a", "b", "c"), []sim.Option{noFaults, sim.Isolated()}},
		{"two and a fault, isolated", isolatedMutex("a", "b"), []sim.Option{sim.Faults(1), sim.Isolated()}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				result := explore(b, c.scenario, append(c.opts, sim.Exhaustive())...)
				if !result.Exhausted {
					b.Fatal(result)
				}
				b.ReportMetric(float64(result.Runs), "runs")
			}
		})
	}
}
