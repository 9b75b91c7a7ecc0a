package overlaid

import (
	"errors"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// BenchmarkReportALivelock times the finding, shrinking and reporting of a loop that retries for ever.
func BenchmarkReportALivelock(b *testing.B) {
	retries := alone(func(_ *sim.World, p *sim.Process) error {
		for {
			if _, err := p.Client().Create("/no/parent", nil, 0, open); err == nil {
				return nil
			}
			time.Sleep(time.Second)
		}
	})
	for client, opts := range map[string][]sim.Option{"fake": nil, "stock": {sim.StockClient()}} {
		b.Run(client, func(b *testing.B) {
			for b.Loop() {
				if f := sim.Explore(new(testing.T), retries, opts...).Failure; f == nil || !errors.Is(f.Err, sim.ErrStuck) {
					b.Fatal(f)
				}
			}
		})
	}
}
