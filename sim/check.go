package sim

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/testmain"
)

// Check searches as [Explore] does, and fails t with the report and a command
// that repeats the failure. If all is well it logs what it covered, on one line. Under
// go test -artifacts it also saves [Result.HTML], which has the whole table.
//
// It saves a failure under testdata/zksim/TESTNAME. Later searches try those first.
func Check(t *testing.T, s Scenario, opts ...Option) {
	t.Helper()
	pc, _, _, _ := runtime.Caller(1)
	if report := check(t, s, opts, runtime.FuncForPC(pc).Name()); report != "" {
		t.Fatal(report)
	}
}

// check returns the report, or nothing for a pass.
func check(t *testing.T, s Scenario, opts []Option, caller string) string {
	t.Helper()
	cfg, err := newConfig(opts)
	if err != nil {
		return fmt.Sprint("sim: ", err)
	}
	if !claimReplay(t, cfg) {
		return ""
	}
	cfg.IsMerged = testmain.MergesShards() && cfg.Draw == nil
	store := storeOf(t)
	if cfg.Replay == nil && cfg.Draw == nil {
		cfg.Saved = store.load(t)
	}
	found := explore(t, s, cfg)
	for _, name := range found.Misfits {
		t.Logf("sim: %s no longer fits the program or its options. Delete it, if its bug is gone.", name)
	}
	result := newResult(found)
	if result.Failure == nil {
		t.Logf("sim: passed %v%s", result, savePage(t, result))
		for _, advice := range result.Advice {
			t.Logf("sim: advice: %v\nshow it:  %s", advice, replayCommand(t, advice.Token, caller))
		}
		if cfg.Exhaustive && !result.Exhausted {
			t.Log("sim: the search was not exhaustive: some schedules are left")
		}
		if !cfg.IsMerged {
			return ""
		}
		if err := testmain.Testify(strings.TrimSpace(t.Name()+" "+cfg.Label), found.Evidence); err != nil {
			t.Errorf("sim: %v", err)
		}
		return ""
	}
	var reports []string
	for i, f := range result.Failures {
		report := fmt.Sprintf("sim: %v\nsearched: %v", f, result)
		if f.Token != "" {
			report += "\nreplay:   " + replayCommand(t, f.Token, caller)
		}
		reports = append(reports, report+store.save(found.Failures[i]))
	}
	return strings.Join(reports, "\n\n") + savePage(t, result)
}

// savePage returns a line that says where the page is, if one was asked for.
func savePage(t *testing.T, result Result) string {
	if keep := flag.Lookup("test.artifacts"); keep == nil || keep.Value.String() != "true" {
		return ""
	}
	page := filepath.Join(t.ArtifactDir(), "zksim.html")
	if count, _ := checksSoFar.Load(t); *count.(*int) > 1 {
		page = filepath.Join(t.ArtifactDir(), fmt.Sprintf("zksim-%d.html", *count.(*int)))
	}
	if err := os.WriteFile(page, result.HTML(), 0o644); err != nil {
		t.Error(err)
	}
	return "\npage:     " + page
}

// checksSoFar counts the calls of Check in each running test.
var checksSoFar sync.Map

// claimReplay labels the token of a test's second or later Check with its
// number, and is false if a token in the environment is for a later one.
func claimReplay(t *testing.T, cfg *config) bool {
	counter, known := checksSoFar.LoadOrStore(t, new(int))
	count := counter.(*int)
	label, _, _ := strings.Cut(os.Getenv("ZKSIM_REPLAY"), ".")
	wanted, _ := strconv.Atoi(label)
	if !known {
		t.Cleanup(func() {
			checksSoFar.Delete(t)
			if *count < wanted {
				t.Errorf("sim: %v: it is for check %d of a test, and this one makes %d", ErrStaleToken, wanted, *count)
			}
		})
	}
	*count++
	if *count > 1 {
		cfg.Label = strconv.Itoa(*count)
	}
	return *count >= wanted
}

func replayCommand(t *testing.T, token, caller string) string {
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	pattern := strings.ReplaceAll(strings.Join(levels, "/"), "'", `'\''`)

	slash := strings.LastIndexByte(caller, '/') + 1
	name, _, _ := strings.Cut(caller[slash:], ".")
	pkg := caller[:slash] + strings.ReplaceAll(strings.TrimSuffix(name, "_test"), "%2e", ".")
	tool := "go"
	if goruntime.OverlayOf(t) != nil && !calledMain {
		tool = "zksim"
	}
	return fmt.Sprintf("ZKSIM_REPLAY=%s %s test -run '%s' %s", token, tool, pattern, pkg)
}
