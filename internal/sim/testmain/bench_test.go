package testmain_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkGoTest times go test of an unchanged package, with sim.Main and without, in turn.
func BenchmarkGoTest(b *testing.B) {
	withMain, without := newFixture(b), newFixture(b)
	source := string(must(os.ReadFile(filepath.Join(without.dir, "fixture_test.go"))))
	without.write(b, "fixture_test.go", strings.Replace(source, "sim.Main(m)", "m.Run()", 1))
	goTest := func(f fixture) time.Duration {
		began := time.Now()
		f.run(b, 0, "go", "test", "-count=1", "-run=None", ".")
		return time.Since(began)
	}
	withMain.run(b, 0, "go", "test", "-v", "-run=Overlaid", ".")
	goTest(without)

	var timeWith, timeWithout time.Duration
	for b.Loop() {
		timeWith += goTest(withMain)
		timeWithout += goTest(without)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(timeWithout.Seconds()/float64(b.N), "s-without")
	b.ReportMetric((timeWith-timeWithout).Seconds()/float64(b.N), "s-more")
}
