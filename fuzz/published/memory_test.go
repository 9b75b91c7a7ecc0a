package published

import (
	"runtime"
	"testing"

	"github.com/zksim/zksim/fuzz/published/greeter"
	"github.com/zksim/zksim/fuzz/published/tickets"
	"github.com/zksim/zksim/sim"
)

func liveBytes() int64 {
	runtime.GC()
	runtime.GC() // A sync.Pool lets go only at the second.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Neither service, nor its client, closes a session, a listener or a connection.
func TestMemoryIsFlat(t *testing.T) {
	const warmUp, allowance = 200, 2500 << 10 // The search's own places level off at 1.7 MB, after 50,000 runs.
	type sample struct {
		runs, goroutines int
		bytes            int64
	}
	var samples []sample
	next := warmUp
	measure := sim.Progress(func(r sim.Result) {
		if r.Runs >= next {
			samples = append(samples, sample{r.Runs, runtime.NumGoroutine(), liveBytes()})
			next = r.Runs + min(r.Runs, 9900)
		}
	})
	sim.Check(t, func(w *sim.World) {
		greeted(greeter.ServeMended)(w)
		numbered(tickets.ServeMended)(w)
	}, measure, sim.Runs(1000))
	if len(samples) < 2 {
		t.Skip("too few runs to tell")
	}
	first := samples[0]
	for _, s := range samples {
		t.Logf("%6d runs: %+5d kB, %d goroutines", s.runs, (s.bytes-first.bytes)/1000, s.goroutines)
		if s.bytes > first.bytes+allowance || s.goroutines > first.goroutines+10 {
			t.Errorf("it has grown since run %d", first.runs)
		}
	}
}
