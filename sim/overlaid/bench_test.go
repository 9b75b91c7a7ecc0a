package overlaid

import (
	"runtime"
	"testing"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

// BenchmarkStockClient is package sim's "stock client" search, under the overlay.
func BenchmarkStockClient(b *testing.B) {
	mutex, _ := scenarios.Find("mutex")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b.ReportAllocs()
	// Only a *testing.T can open a bubble, and it needs nothing of a running test.
	result := sim.Explore(new(testing.T), mutex.Run, sim.StockClient(), sim.Seed(1), sim.Runs(b.N))
	if result.Failure != nil {
		b.Fatal(result.Failure)
	}
	b.ReportMetric(float64(result.Runs)/b.Elapsed().Seconds(), "runs/s")
	b.ReportMetric(float64(result.Steps)/b.Elapsed().Seconds(), "steps/s")
}
