package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zksim/zksim/sim/scenarios"
)

func runScenarios(t *testing.T, args ...string) (string, error) {
	testingT = func() *testing.T { return t }
	var stdout strings.Builder
	err := executeTo(t.Context(), &stdout, io.Discard, args...)
	return stdout.String(), err
}

// One run is too few to catch most flaws. The tests of sim/scenarios make the whole searches.
func TestRunAndListHaveEveryScenario(t *testing.T) {
	out, _ := runScenarios(t, "run", "--seed=1", "--runs=1")
	listed, _ := runScenarios(t, "list")
	for _, s := range scenarios.All() {
		verdict := map[bool]string{false: "pass", true: "(caught|MISSED)"}[s.Flawed]
		if !regexp.MustCompile(`(?m)^`+s.Name+`( +\d+){3}  `+verdict).MatchString(out) || !strings.Contains(listed, s.About) {
			t.Errorf("no line for %s in:\n%s\n%s", s.Name, out, listed)
		}
	}
}

func TestRunPrintsATokenThatReplays(t *testing.T) {
	out, err := runScenarios(t, "run", sampleFlaw, "--seed=1")
	noError(t, err)
	wantTexts(t, out, "  caught: ", "\nok: ")
	m := regexp.MustCompile(`(?s)( +1  0s.*)\nreplay: zksim replay (\S+)`).FindStringSubmatch(out)
	if m == nil {
		t.Fatalf("no trace in:\n%s", out)
	}
	page := filepath.Join(t.TempDir(), "race.html")
	if again, err := runScenarios(t, "replay", m[2], "--html", page); err != nil || !strings.Contains(again, m[1]) {
		t.Fatalf("%v:\n%s\nwant:\n%s", err, again, m[1])
	}
	if html, err := os.ReadFile(page); !strings.Contains(string(html), m[2]) {
		t.Errorf("the page lacks the token: %v", err)
	}
	if _, err := runScenarios(t, "replay", strings.Replace(m[2], sampleFlaw, "mutex", 1)); err == nil || !strings.Contains(err.Error(), "no longer fits") {
		t.Errorf("another scenario's token gave %v", err)
	}
}

func TestRunFailsOnAWrongVerdict(t *testing.T) {
	for want, args := range map[string][]string{
		"MISSED": {"run", "no-relist", "--faults=0"},
		"FAIL":   {"run", "mutex", "--faults=1,expire", "--seed=1"},
	} {
		if out, err := runScenarios(t, args...); err == nil || !strings.Contains(out, want) {
			t.Errorf("%v: %v\n%s", args, err, out)
		}
	}
}

func TestRunAsJSON(t *testing.T) {
	out, err := runScenarios(t, "run", "mutex", "lost-wake-up", "--json", "--seed=1", "--runs=400", "--shard=2/4", "--members=3", "--time=1h")
	if err != nil {
		t.Fatal(err)
	}
	var lines [2]struct {
		Verdict string
		Runs    int
		Faults  map[string]int
		Failure struct{ Trace []struct{ Kind, Text string } }
	}
	decoder := json.NewDecoder(strings.NewReader(out))
	for i := range lines {
		if err := decoder.Decode(&lines[i]); err != nil {
			t.Fatal(err, out)
		}
	}
	if pass, caught := lines[0], lines[1]; decoder.More() || pass.Verdict != "pass" || pass.Runs != 100 || pass.Faults["failover"] == 0 ||
		caught.Verdict != "caught" || caught.Failure.Trace[0].Kind != "resume" {
		t.Fatal(out)
	}
}

func TestFlagsWinOverVariables(t *testing.T) {
	for variable, value := range map[string]string{"ZKSIM_RUNS": "3", "ZKSIM_SEED": "4", "ZKSIM_SHARD": "1/5", "ZKSIM_REPLAY": "damaged"} {
		t.Setenv(variable, value)
	}
	out, _ := runScenarios(t, "run", "mutex", "--json", "--runs=50", "--seed=9", "--shard=1/1")
	wantTexts(t, out, `"seed":9,"runs":50,`)
	t.Setenv("ZKSIM_RUNS", "3")
	out, _ = runScenarios(t, "run", "mutex", "--json")
	wantTexts(t, out, `"runs":3,`)
	t.Setenv("ZKSIM_REPLAY", "damaged")
	_, err := runScenarios(t, "replay", strings.Fields(newReplayCommand().Example)[2])
	noError(t, err)
}

func TestAnInterruptedRunIsNoPass(t *testing.T) {
	testingT = func() *testing.T { return t }
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	var out strings.Builder
	err := executeTo(ctx, &out, io.Discard, "run", "mutex", "--time=1h")
	if !errors.Is(err, errInterrupted) || strings.Contains(out.String(), "\nok:") || !strings.Contains(out.String(), "INTERRUPTED") {
		t.Errorf("%v:\n%s", err, &out)
	}
}

func TestSimulationCommandsRefuseBadInput(t *testing.T) {
	testingT = func() *testing.T { return t }
	wantRefusals(t, "run", map[string][]string{
		`no scenario "nope"`:      {"nope"},
		`"flood" is not a fault`:  {"--faults=1,flood"},
		"at least 1, not 0":       {"--runs=0"},
		"--time must be positive": {"--time=-1s"},
		"--shard takes I/N":       {"--shard=2"},
		"--shard needs --seed":    {"--shard=1/2"},
		"no shard 0 of 2":         {"--shard=0/2", "--seed=1"},
		"cannot be sharded":       {"--shard=1/2", "--seed=1", "--exhaustive"},
		"at most 1000":            {"--faults=1000000000"},
		"at most 4096":            {"--workers=1000000000"},
		"members, not 99":         {"--members=99"},
	})
	wantRefusals(t, "replay", map[string][]string{"ZKSIM_REPLAY": {"z4AAAA"}, "is damaged": {"mutex.z4AAAA"}})
	wantRefusals(t, "test", map[string][]string{"one -overlay": {"-overlay=x.json"}})
}
