package programs

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/search"
	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
)

func TestAPanicHasItsLinesAndOutput(t *testing.T) {
	f := mustFail(t, alone("panic"), sim.Seed(1))
	wantText(t, f.Err.Error(), "process a: panic: runtime error: invalid memory address or nil pointer dereference, in main.")
	wantText(t, f.Details, lineOf(t, "The line of the panic"))
	wantText(t, f.Trace.String(), "a: about to fail", "Create waits in the client", lineOf(t, "client.Create("))
	if strings.Count(f.String(), "FAULT") != 1 {
		t.Error(f)
	}
}

func TestOtherDeaths(t *testing.T) {
	wantText(t, mustFail(t, alone("fatal"), noFaults).String(), "fatal error: sync: unlock of unlocked mutex", lineOf(t, `"fatal"`))
	wantText(t, mustFail(t, alone("exit"), noFaults).Err.Error(), `exited 10 times in a row with no fault to blame, after printing "no configuration"`)
	wantText(t, mustFail(t, func(w *sim.World) {
		w.Program("web", acts, "echo")
		w.Driver("user", func(p *sim.Process) error {
			p.Sleep(time.Second)
			if response, err := http.Get("http://web/panic"); err == nil {
				response.Body.Close()
			}
			return nil
		})
	}, noFaults).String(), "process web: panic: in a handler", lineOf(t, `panic("in a handler")`))
}

func TestADeathOnATimerComesAtItsTime(t *testing.T) {
	for length, fails := range map[time.Duration]bool{6 * time.Second: false, 8 * time.Second: true} {
		if f := sim.Explore(t, alone("panic-on-timer"), noFaults, sim.Runs(1), sim.ServiceTime(length)).Failure; (f != nil) != fails {
			t.Errorf("in %v: %v", length, f)
		}
	}
}

func TestRunsFitAProgramsTimers(t *testing.T) {
	wantText(t, mustFail(t, alone("panic-in-an-hour"), sim.Seed(1)).Err.Error(), "panic: late")
	short := sim.Explore(t, alone("panic-in-an-hour"), sim.Runs(1))
	wantLines(t, short.LeftOut.Timers, "50m0s at "+lineOf(t, `"panic-in-an-hour"`))
}

func TestAHangHasItsStacksAndLastOutput(t *testing.T) {
	defer func(limit time.Duration) { goruntime.BusyLimit = limit }(goruntime.BusyLimit)
	goruntime.BusyLimit = 2 * time.Second
	f := simtest.MustFail(t, alone("spin"))
	simtest.WantIs(t, f, sim.ErrInconclusive)
	wantText(t, f.Details, lineOf(t, "The line of the spin"), "Its last output:\n    about to spin")
}

func TestACrashCanComeBetweenTwoOperationsOnFiles(t *testing.T) {
	f := mustFail(t, alone("two-files"), sim.Seed(1), sim.Runs(100))
	wantText(t, f.String(), "the index is not the data's", "renames data.new to data  ("+lineOf(t, "os.Rename("), "FAULT crash")
}

func TestSwitchesStallsAndClocksReachIntoAProgram(t *testing.T) {
	race := mustFail(t, alone("race"), sim.Seed(1), noFaults)
	wantText(t, race.String(), "claimed twice", "gives way to another  (main.go:")
	wantText(t, mustFail(t, alone("hurry"), sim.Seed(1), sim.ServiceTime(5*time.Second)).String(), "held up", "FAULT stall for", "(main.go:")
	wantText(t, mustFail(t, alone("clock"), sim.Seed(1), sim.Faults(1, sim.ClockJump)).String(), "gone back", "FAULT clock jump")
	sim.Check(t, alone("clock"), sim.Runs(20))
}

func TestCoverageHasAProgramsLines(t *testing.T) {
	calls := sim.Explore(t, alone("fetch", "http://nobody/"), sim.Runs(10)).Coverage.Calls
	i := slices.IndexFunc(calls, func(c sim.CallCoverage) bool { return c.Call == "create /fetched" })
	if i < 0 {
		t.Fatal(calls)
	}
	wantLines(t, calls[i].Sources, lineOf(t, "client.Create("))
}

func TestASavedFailureIsFoundAgain(t *testing.T) {
	found := simtest.Search(t, alone("two-files"), nil, sim.Seed(1)).Failures[0]
	if err := simtest.FoundBy(t, alone("two-files"), found.ToSave); err == nil || err.Error() != found.Err.Error() {
		t.Error(err)
	}
}

func TestEveryRunReplays(t *testing.T) {
	cfg := search.Defaults()
	cfg.Runs, cfg.Kinds = inCIOr(200, 30), []sched.Fault{sim.Disconnect, sim.Delay, sim.Partition, sim.Crash, sim.Pause, sim.ClockJump, sim.Failover}
	noError(t, cfg.Complete())
	noError(t, search.VerifyReplays(t, func(inner *sched.World) {
		w := (*sim.World)(inner)
		w.Program("web", acts, "echo")
		w.Program("a", acts, "fetch", "http://web/")
		w.Program("b", acts, "count")
	}, cfg))
}

func TestAPackageThatCannotRunIsRefused(t *testing.T) {
	for pkg, cause := range map[string]string{
		"testdata/broken":   "undefined: undefined",
		"testdata/needscgo": "built without cgo, which github.com/zksim/zksim/sim/programs/testdata/needscgo needs",
		"strings":           "it is not one main package",
		"./nowhere":         "cannot build ./nowhere",
	} {
		f := simtest.MustFail(t, func(w *sim.World) { w.Program("a", pkg).Signal(nil) })
		if wantText(t, f.Err.Error(), cause); !errors.Is(f.Err, sim.ErrInconclusive) {
			t.Error(f)
		}
	}
}
