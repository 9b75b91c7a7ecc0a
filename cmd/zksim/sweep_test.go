//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

var open = zk.WorldACL(zk.PermAll)

func connect() zkclient.Client {
	c, err := zkclient.Connect(context.Background(), []string{os.Getenv("ZKSIM_SERVERS")}, time.Minute)
	if err != nil {
		panic(err)
	}
	return c
}

// persist repeats a call until it is answered, and returns how often it was not.
func persist(call func() error) (failures int) {
	for err := call(); err != nil && err != zk.ErrNodeExists; err = call() { //nolint:errorlint // The client wraps none.
		failures++
	}
	return failures
}

func create(c zkclient.Client, path string) (failures int) {
	return persist(func() error {
		_, err := c.Create(path, nil, 0, open)
		return err
	})
}

// workloads report whether they have passed.
var workloads = map[string]func() bool{
	"sound":              func() bool { return create(connect(), "/a") >= 0 },
	"survives one fault": func() bool { return create(connect(), "/a") < 2 },
	// It resets as a fixture does, has clients that race, and gives each a name that looks like a word.
	"writes twice": func() bool {
		if _, err := http.Post(os.Getenv("ZKSIM_CONTROL")+"/api/reset", "", nil); err != nil {
			return false
		}
		var clients sync.WaitGroup
		var versions [2]int32
		for i := range versions {
			clients.Go(func() {
				c, path := connect(), "/"+strings.Map(func(r rune) rune { return 'g' + r%20 }, rand.Text()[:10])
				create(c, path)
				persist(func() error {
					stat, err := c.Set(path, nil, -1)
					if err == nil {
						versions[i] = stat.Version
					}
					return err
				})
			})
		}
		clients.Wait()
		fmt.Println("\x1b[2Jversions", versions)
		return versions == [2]int32{1, 1}
	},
	// Its name is the same for the clean runs and the first fault, and then changes.
	"renames late": func() bool {
		return create(connect(), "/"+strings.Repeat("x", max(countRun()-3, 1))) == 0
	},
	"fails in its second run": func() bool { return create(connect(), "/a") >= 0 && countRun() != 2 },
	"never gets over a fault": func() bool {
		damage := filepath.Join(os.Getenv("SCRATCH"), "damage")
		if create(connect(), "/a") > 0 {
			_ = os.Mkdir(damage, 0o700)
		}
		_, err := os.Stat(damage)
		return err != nil
	},
	"hangs": func() bool {
		if create(connect(), "/a") > 0 {
			time.Sleep(time.Hour)
		}
		return true
	},
	"fails once": func() bool {
		return create(connect(), "/a") == 0 || os.Mkdir(filepath.Join(os.Getenv("SCRATCH"), "failed"), 0o700) != nil
	},
	"differs": func() bool {
		c := connect()
		if countRun() == 1 {
			_, _ = c.Sync("/")
		}
		return create(c, "/a") >= 0
	},
}

// countRun returns the number of this run of a workload, from 1.
func countRun() int {
	number := 1
	for os.Mkdir(filepath.Join(os.Getenv("SCRATCH"), fmt.Sprint(number)), 0o700) != nil {
		number++
	}
	return number
}

func runWorkload(name string) {
	if !workloads[name]() {
		os.Exit(3)
	}
}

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
	sweepOf(t, "differs", "--pairs=false --faults=expire", 0, "1 never fired", "expire the session at sync number 1 on /\n")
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
	output := sweepOf(t, "hangs", "--faults=lose-request --timeout=8s", 1, "FAIL  lose create number 1 on /a: still running after 8s")
	repeat(t, strings.Replace(output, "--timeout 8s", "--timeout 1s", 1), 124)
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
