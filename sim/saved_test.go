package sim_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

// savedOnly leaves the search its first run, which has no fault.
var savedOnly = sim.Runs(1)

type producer struct {
	name             string
	harmlessCalls    int
	delay            time.Duration
	leavesRetryToYou bool
}

// scenario retries a create whose reply is lost, and so stores its job twice.
func (pr producer) scenario(w *sim.World) {
	w.Go(pr.name, func(p *sim.Process) error {
		time.Sleep(pr.delay)
		for range pr.harmlessCalls {
			_, _, _ = p.Client().Exists("/elsewhere")
		}
		for {
			_, err := p.Client().Create("/job-", nil, zk.FlagSequence, open)
			if !errors.Is(err, zk.ErrConnectionClosed) || pr.leavesRetryToYou {
				return nil
			}
		}
	})
	w.Finally(func() error {
		if names, _, _ := w.Admin().Children("/"); strings.Count(strings.Join(names, " "), "job-") > 1 {
			return errBug
		}
		return nil
	})
}

// checkAfresh is the first Check of a new run of the test.
func checkAfresh(t *testing.T, s sim.Scenario, opts ...sim.Option) string {
	sim.ForgetChecks(t)
	return sim.ReportOfCheck(t, s, opts...)
}

func savedFiles(t *testing.T) []string {
	names, err := filepath.Glob(filepath.Join("testdata", "zksim", t.Name(), "*"))
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func saveProducer(t *testing.T) (file string) {
	t.Chdir(t.TempDir())
	report := checkAfresh(t, producer{name: "a"}.scenario, sim.Seed(1))
	files := savedFiles(t)
	if len(files) != 1 {
		t.Fatalf("saved %q for %s", files, report)
	}
	wantText(t, report, errBug.Error(), "saved:    "+files[0])
	return files[0]
}

func TestASavedFailureOutlastsARefactoringAndNotAFix(t *testing.T) {
	file := saveProducer(t)
	for calls := range 4 {
		wantText(t, checkAfresh(t, producer{name: "a", harmlessCalls: calls}.scenario, savedOnly), errBug.Error(), "found by: "+file)
	}
	wantText(t, checkAfresh(t, producer{name: "a", delay: time.Minute}.scenario, savedOnly), "found by: "+file)
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	wantText(t, checkAfresh(t, producer{name: "a"}.scenario, sim.Until(late)), "found by: "+file)
	for name, report := range map[string]string{
		"fixed":       checkAfresh(t, producer{name: "a", leavesRetryToYou: true}.scenario),
		"renamed":     checkAfresh(t, producer{name: "b"}.scenario, savedOnly),
		"no faults":   checkAfresh(t, producer{name: "a"}.scenario, savedOnly, noFaults),
		"other kinds": checkAfresh(t, producer{name: "a"}.scenario, savedOnly, sim.Faults(1, sim.Crash)),
		"known":       checkAfresh(t, producer{name: "a"}.scenario, sim.Known(errBug.Error())),
	} {
		if report != "" {
			t.Errorf("%s: %s", name, report)
		}
	}
	if r := sim.Explore(t, producer{name: "a"}.scenario, savedOnly); r.Failure != nil {
		t.Errorf("Explore has read the file: %v", r.Failure)
	}
}

func TestSavedFailuresLeaveTheSeededSearchAlone(t *testing.T) {
	saveProducer(t)
	searched := func(report string) string {
		_, rest, _ := strings.Cut(report, "searched:")
		return rest
	}
	opts := []sim.Option{sim.Seed(7), sim.Faults(1, sim.Disconnect), sim.Known("first")}
	beside := searched(checkAfresh(t, twoBugs, opts...))
	t.Chdir(t.TempDir())
	if alone := searched(checkAfresh(t, twoBugs, opts...)); beside != alone || alone == "" {
		t.Errorf("with a file: %s\nwithout: %s", beside, alone)
	}
}

// reader fails if the last of its reads does.
func reader(path string, reads int) sim.Scenario {
	return alone(func(_ *sim.World, p *sim.Process) (err error) {
		for range reads {
			for p.Client().State() != zk.StateHasSession {
				p.Sleep(time.Second)
			}
			_, _, err = p.Client().Exists(path)
		}
		return err
	})
}

func TestASavedFailureOutlastsACallThatIsTheSame(t *testing.T) {
	t.Chdir(t.TempDir())
	wantText(t, checkAfresh(t, reader("/n", 1), sim.Seed(1), oneDisconnect), "saved:")
	wantText(t, checkAfresh(t, reader("/n", 2), savedOnly), "found by:")
}

func TestAnotherBugWithTheSameErrorGetsAFileOfItsOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"/orders", "/refunds"} {
		wantText(t, checkAfresh(t, reader(path, 1), sim.Seed(1), oneDisconnect), "saved:")
	}
	wantText(t, checkAfresh(t, reader("/orders", 1), savedOnly), "found by:")
}

func TestAFileMayBeRenamed(t *testing.T) {
	file := saveProducer(t)
	if err := os.Rename(file, filepath.Join(filepath.Dir(file), "double-add.jsonl")); err != nil {
		t.Fatal(err)
	}
	wantText(t, checkAfresh(t, producer{name: "a"}.scenario, savedOnly), "double-add.jsonl")
}

func TestTwoChecksKeepTheirFilesApart(t *testing.T) {
	saveProducer(t)
	if report := sim.ReportOfCheck(t, producer{name: "a"}.scenario, savedOnly); report != "" {
		t.Fatal(report)
	}
	wantText(t, sim.ReportOfCheck(t, producer{name: "a"}.scenario), string(filepath.Separator)+"3-")
}

func TestAnUnwritableDirectoryLosesNoReport(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("testdata", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	wantText(t, checkAfresh(t, producer{name: "a"}.scenario), errBug.Error(), "FAULT", "replay:", "not saved:")
}

// Its file is of version 1, and must never be made anew.
func TestTheFirstFormatIsRead(t *testing.T) {
	wantText(t, checkAfresh(t, producer{name: "a"}.scenario, savedOnly), errBug.Error(), "found by:")
}

func TestTheZoosSavedFailuresOutlastABystander(t *testing.T) {
	for _, s := range scenarios.All() {
		if !s.Flawed {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			wantText(t, checkAfresh(t, s.Run, append(s.Options, sim.Seed(1))...), "saved:")
			wantText(t, checkAfresh(t, simtest.WithBystander(s.Run), append(s.Options, savedOnly)...), "found by:")
			if s.Twin == nil {
				return
			}
			if report := checkAfresh(t, s.Twin, append(s.Options, savedOnly)...); strings.Contains(report, "found by:") {
				t.Errorf("the twin fails: %s", report)
			}
		})
	}
}
