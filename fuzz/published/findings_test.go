package published

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/zksim/zksim/fuzz/published/greeter"
	"github.com/zksim/zksim/fuzz/published/tickets"
	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

var noFaults = sim.Faults(0)

// violation is a variable so that a benchmark can search on past a library's bug.
var violation = fmt.Errorf

// findings has what each search must come to. None of it is told to the search.
var findings = []struct {
	name     string
	scenario sim.Scenario
	options  []sim.Option
	verdict  string
	steps    int // at most, after shrinking
}{
	// Put drops the error of its create.
	{"kvtools-put", kvtoolsPut, nil, "stored nothing", 20},
	// The lock hears of an expiry only from the server, which a holder that is cut off cannot reach.
	// On an ensemble the search may first meet another bug: after a stale read, Lock waits for its own node.
	{"kvtools-lock", kvtoolsLock, []sim.Option{sim.Ensemble(1)}, "both believe that they hold", 40},
	// Watch reads, then sets its watch with a second read whose value it drops.
	{"libkv-watch", libkvWatch, []sim.Option{noFaults}, "the watcher has v0", 20},
	// Nothing closes the channel that libkv's Lock returns.
	{"leadership", leadershipElection, nil, "both believe that they lead", 45},
	{"http", greeted(greeter.Serve), nil, "cannot find the greeter", 110},
	{"grpc", numbered(tickets.Serve), nil, "handed out twice", 40},
}

func TestFindings(t *testing.T) {
	var searched, removed int
	for _, want := range findings {
		t.Run(want.name, func(t *testing.T) {
			checkIfReplaying(t, want.scenario)
			result := mustFail(t, want.scenario, want.options...)
			f := result.Failure
			t.Logf("%v\nsearched: %v\ntoken:    %s", f, result, f.Token)
			wantText(t, f.Err.Error(), want.verdict)
			if len(f.Trace) > want.steps {
				t.Errorf("shrunk to %d steps, want at most %d", len(f.Trace), want.steps)
			}
			searched++
			removed += f.FoundSteps - len(f.Trace)
			wantText(t, replayInNewProcess(t, f.Token), f.Err.Error(), f.Trace.String())
		})
	}
	// Any one run may be as short as it can be when it is found.
	if searched == len(findings) && removed <= 0 {
		t.Error("shrinking has removed nothing")
	}
}

func TestASavedFindingOutlastsAHarmlessCall(t *testing.T) {
	for _, want := range findings {
		t.Run(want.name, func(t *testing.T) {
			failures := simtest.Search(t, want.scenario, nil, append(want.options, sim.Seed(1))...).Failures
			if len(failures) == 0 {
				t.Fatal("no failure")
			}
			err := simtest.FoundBy(t, simtest.WithBystander(want.scenario), failures[0].ToSave, want.options...)
			wantText(t, fmt.Sprint(err), want.verdict)
		})
	}
}

func mustFail(t *testing.T, s sim.Scenario, opts ...sim.Option) sim.Result {
	t.Helper()
	result := sim.Explore(t, s, append([]sim.Option{sim.Seed(1), sim.Runs(1000)}, opts...)...)
	if result.Failure == nil {
		t.Fatalf("no failure in %v", result)
	}
	if result.Failure.Token == "" {
		t.Fatalf("no token for %v", result.Failure)
	}
	return result
}

// checkIfReplaying has a test that is given a token fail as a user's would.
func checkIfReplaying(t *testing.T, s sim.Scenario) {
	t.Helper()
	if os.Getenv("ZKSIM_REPLAY") != "" {
		sim.Check(t, s)
		t.SkipNow()
	}
}

// replayInNewProcess runs the calling test again, and returns its output. It must fail.
func replayInNewProcess(t *testing.T, token string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	replay := exec.CommandContext(t.Context(), self, "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	replay.Env = append(os.Environ(), "ZKSIM_REPLAY="+token)
	out, err := replay.CombinedOutput()
	if replay.ProcessState.ExitCode() != 1 {
		t.Fatalf("the replay of %s ended with %v:\n%s", token, err, out)
	}
	return string(out)
}

// wantText ignores spacing, as package testing indents what it prints.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	for _, part := range parts {
		if !strings.Contains(squeeze(text), squeeze(part)) {
			t.Errorf("no\n%s\nin\n%s", part, text)
		}
	}
}
