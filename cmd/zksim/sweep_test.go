//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/zkmem"
)

func sweepOf(t *testing.T, workload, flags string, status int, texts ...string) string {
	t.Helper()
	args := append([]string{"sweep"}, strings.Fields(flags)...)
	return wantExit(t, zksim(t, append(args, "--", os.Args[0], "workload", workload)...), status, texts...)
}

// repeat runs the first command that a sweep has printed.
func repeat(t *testing.T, output string, status int, texts ...string) {
	t.Helper()
	wantExit(t, process(t, "sh", "-c", regexp.MustCompile("repeat: (.*)").FindStringSubmatch(output)[1]), status, texts...)
}

func TestSweepPassesASoundCommand(t *testing.T) {
	sweepOf(t, "sound", "--time=1h", 0, "made 1 request in 1 session", "ok: no failure under 3 of 3 single faults and 9 of 9 pairs (15 runs")
	sweepOf(t, "sound", "--time=1ns", 1, "nothing was tested")
}

func TestASweepIsOKOnlyIfEveryFaultFired(t *testing.T) {
	const flags = "--pairs=false --faults=expire --workers=1"
	sweepOf(t, "differs", flags, 0, "1 never fired", "expire the session at sync number 1 on /\n", "incomplete: no failure under 1 of 2 single faults")
	sweepOf(t, "differs", flags+" --json", 0, `"verdict":"incomplete"`, `"unfired":["expire:1:sync:/"]`)
	sweepOf(t, "mostly differs", flags, 1, "2 of 3 faults never fired")
	// Runs 4 to 6 miss the request, and run 7 is for the create.
	sweepOf(t, "sometimes differs", flags, 0, "ok: no failure under 2 of 2 single faults (9 runs")
}

func TestSweepTriesEachKindOfRequestBeforeItRepeatsOne(t *testing.T) {
	sweepOf(t, "fails after a loop", "--fail-fast --faults=expire --workers=1", 1, "create number 1 on /last", "1 failure under 2 of 21")
}

func TestSweepCopesWithSeveralClientsAndRandomNames(t *testing.T) {
	output := sweepOf(t, "writes twice", "--faults=lose-reply --tick=3s", 1,
		"FAIL  lose the reply to set number 1 on /*: exit status 3", "FAIL  lose the reply to set number 2 on /*",
		"version=1   <-- REPLY LOST", "versions [", "2 failures under 4 of 4 single faults", "exec --tick=3s --fault")
	if strings.Contains(output, "\x1b") {
		t.Error("the command's output can drive the terminal")
	}
	repeat(t, output, 3, "versions [")
}

func TestSweepAimsAgainWhenANameWasTheSameByChance(t *testing.T) {
	sweepOf(t, "renames late", "--faults=lose-request", 1, "FAIL  lose create number 1 on /*: exit status 3")
}

func TestSweepFindsAPair(t *testing.T) {
	var result struct {
		Singles  struct{ Tried int }
		Failures []struct {
			Faults    []string
			Confirmed bool
		}
	}
	output := sweepOf(t, "survives one fault", "--json --workers=1 --time=1h", 1)
	noError(t, json.Unmarshal([]byte(regexp.MustCompile("{.*}").FindString(output)), &result))
	if got := fmt.Sprint(result); got != "{{3} [{[lose-request:1:create:/a lose-request:2:create:/a] true}]}" {
		t.Error(output)
	}
}

func TestSweepTellsAFlakyFailure(t *testing.T) {
	sweepOf(t, "fails once", "--faults=expire", 1, "FLAKY  expire the session at create number 1 on /a: exit status 3, but it passed")
}

func TestSweepKillsAHang(t *testing.T) {
	t.Parallel()
	withEnoughTime(t, func(limit time.Duration) error {
		cmd := zksim(t, "sweep", "--faults=lose-request", "--timeout", limit.String(), "--", os.Args[0], "workload", "hangs")
		output, err := cmd.CombinedOutput()
		if err == nil || !strings.Contains(string(output), fmt.Sprint("FAIL  lose create number 1 on /a: still running after ", limit)) {
			return errors.New(string(output))
		}
		repeat(t, string(output), 124)
		return nil
	})
}

func TestSweepLeavesNothingWhenInterrupted(t *testing.T) {
	cmd := zksim(t, "sweep", "--", "sh", "-c", `setsid sleep 1000 & echo $$ $! >"$0"; wait`, filepath.Join(t.TempDir(), "pids"))
	noError(t, cmd.Start())
	var pids []byte
	for start := time.Now(); len(pids) == 0 && time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		pids, _ = os.ReadFile(cmd.Args[len(cmd.Args)-1])
	}
	noError(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || len(pids) == 0 {
		t.Error(err)
	}
	wantGone(t, string(pids))
}

func TestSweepRefusesACommandThatItCannotJudge(t *testing.T) {
	wantExit(t, zksim(t, "sweep", "--", "sh", "-c", "echo why; exit 2"), 1, "| why", "fails with no fault: exit status 2")
	wantExit(t, zksim(t, "sweep", "--", "true"), 1, "never connected")
	wantExit(t, zksim(t, "sweep", "--", "./missing"), 1, "no such file")
	wantExit(t, zksim(t, "sweep", "--timeout=1ms", "--", "sleep", "1000"), 1, "with no fault, the command was still running")
	sweepOf(t, "fails in its second run", "", 1, "then failed with no fault")
	sweepOf(t, "never gets over a fault", "--faults=expire", 1, "then failed with no fault", "left something behind")
}

func TestExecAndSweepRefuseBadFlags(t *testing.T) {
	wantRefusals(t, "sweep", map[string][]string{
		"needs a command":         {},
		`"flood" is none of`:      {"--faults=flood", "true"},
		"--workers must be":       {"--workers=0", "true"},
		"--time must be positive": {"--time=0", "true"},
		"--tick must be":          {"--tick=0", "true"},
	})
	wantRefusals(t, "exec", map[string][]string{
		"needs a command": {"--"},
		"not of the form": {"--fault=expire", "true"},
		"count from 1":    {"--fault=expire:0:close", "true"},
		"no op":           {"--fault=expire:1:write:/a", "true"},
		"needs a path":    {"--fault=expire:1:set", "true"},
	})
}

// BenchmarkSweep compares a run of a sweep with the same command on a bare server, one at a time.
func BenchmarkSweep(b *testing.B) {
	for _, workload := range []string{"10 requests", "3000 requests"} {
		b.Run(workload, func(b *testing.B) {
			var swept, bare time.Duration
			runs := 0
			for b.Loop() {
				var output bytes.Buffer
				start := time.Now()
				err := executeTo(b.Context(), &output, io.Discard, "sweep", "--json", "--workers=1", "--time=3s", "--", os.Args[0], "workload", workload)
				swept += time.Since(start)
				var result struct{ Runs int }
				noError(b, errors.Join(err, json.Unmarshal(output.Bytes(), &result)))
				runs += result.Runs
				start = time.Now()
				for range result.Runs {
					runOnABareServer(b, workload)
				}
				bare += time.Since(start)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(swept.Seconds()*1000/float64(runs), "ms/run")
			b.ReportMetric(bare.Seconds()*1000/float64(runs), "ms/bare-run")
		})
	}
}

func runOnABareServer(b *testing.B, workload string) {
	srv := zkmem.New()
	defer srv.Close()
	cmd := exec.Command(os.Args[0], "workload", workload)
	cmd.Env = append(os.Environ(), "ZKSIM_SERVERS="+srv.Addr())
	noError(b, cmd.Run())
}
