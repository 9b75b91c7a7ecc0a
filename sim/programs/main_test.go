// Package programs tests World.Program.
package programs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

const acts = "testdata/acts"

var (
	noFaults = sim.Faults(0)
	inCIOr   = simtest.InCIOr
	wantText = simtest.WantText
)

// alone has one program do an act.
func alone(act string, args ...string) sim.Scenario {
	return func(w *sim.World) { w.Program("a", acts, append([]string{act}, args...)...) }
}

// mustFail wants a failure that replays.
func mustFail(t *testing.T, s sim.Scenario, opts ...sim.Option) *sim.Failure {
	t.Helper()
	f := simtest.MustFail(t, s, opts...)
	if again := sim.Explore(t, s, sim.Replay(f.Token)).Failure; errors.Is(f.Err, sim.ErrNondeterministic) || again.Trace.String() != f.Trace.String() {
		t.Fatalf("%v\nreplays as %v", f, again)
	}
	return f
}

// outputOf makes one run with no fault, and returns the lines of the program that deploy has added.
func outputOf(t *testing.T, deploy func(*sim.World) *sim.Program, opts ...sim.Option) (lines []string) {
	t.Helper()
	f := sim.Explore(t, func(w *sim.World) {
		lines = nil
		deploy(w).OnOutput(func(line string) { lines = append(lines, line) })
		w.Go("sends", func(p *sim.Process) error {
			_, _, err := p.Client().Exists("/")
			return err
		})
	}, append(opts, noFaults, sim.Runs(1))...).Failure
	if f != nil {
		t.Fatal(f)
	}
	return lines
}

func outputOfAct(t *testing.T, act string) []string {
	t.Helper()
	return outputOf(t, func(w *sim.World) *sim.Program { return w.Program("a", acts, act) })
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// lineOf is the place in acts that has a text.
func lineOf(t *testing.T, text string) string {
	source, err := os.ReadFile(acts + "/main.go")
	before, _, isThere := strings.Cut(string(source), text)
	if !isThere {
		t.Fatal(text, err)
	}
	return fmt.Sprint("main.go:", strings.Count(before, "\n")+1)
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
