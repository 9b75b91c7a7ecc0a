package programs

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/zksim/zksim/sim"
)

// ZKSIM_RUNS makes this a long search.
func TestMemoryDiskAndDescriptorsAreFlat(t *testing.T) {
	type sample struct{ runs, kB, files, descriptors, goroutines int }
	var samples []sample
	var trees string
	next := 20
	measure := sim.Progress(func(r sim.Result) {
		if r.Runs < next {
			return
		}
		next = r.Runs + min(r.Runs, 1900)
		runtime.GC()
		runtime.GC() // A sync.Pool lets go only at the second.
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		descriptors, _ := os.ReadDir("/proc/self/fd")
		s := sample{r.Runs, int(stats.HeapAlloc / 1000), 0, len(descriptors), runtime.NumGoroutine()}
		noError(t, filepath.WalkDir(trees, func(string, fs.DirEntry, error) error {
			s.files++
			return nil
		}))
		samples = append(samples, s)
	})
	sim.Check(t, func(w *sim.World) {
		w.Program("web", acts, "echo")
		w.Program("a", acts, "fetch", "http://web/")
		trees = filepath.Join(signal(w, w.Program("b", acts, "count"), syscall.SIGTERM, 1).Dir(), "../../..")
	}, measure, sim.Runs(inCIOr(160, 40)))

	const allowance = 2500 // kB, at which the search's own places level off
	for _, s := range samples {
		t.Logf("%+v", s)
		if first := samples[0]; s.kB > first.kB+allowance || s.files > 1 || s.descriptors > first.descriptors || s.goroutines > first.goroutines+10 {
			t.Errorf("it has grown since run %d", first.runs)
		}
	}
	if unreaped, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); len(samples) < 2 || unreaped > 0 {
		t.Error(samples, unreaped)
	}
}
