//go:build linux && !race

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const daemon = "./testdata/daemon"

func TestSimulateRefusesBadArguments(t *testing.T) {
	wantRefusals(t, "simulate", map[string][]string{
		"needs a main package":         {"--", "x"},
		"put -- before":                {daemon, "x"},
		"--replicas must be":           {"-n", "0", daemon},
		"--never-logs: error parsing":  {"--never-logs", "(", daemon},
		"--answers takes a URL":        {"--answers", "localhost:80", daemon},
		"--env takes KEY=VALUE":        {"--env", "KEY", daemon},
		"--files: open nowhere":        {"--files", "nowhere", daemon},
		"--service-time must be posit": {"--service-time", "0s", daemon},
	})
	wantExit(t, zksim(t, "simulate", "./nowhere"), cannotSimulate, "cannot build ./nowhere")
	wantExit(t, zksim(t, "simulate", "--runs", "0", daemon), cannotSimulate, "must be at least 1")
}

func TestSimulatePassesASoundDaemon(t *testing.T) {
	files := t.TempDir()
	noError(t, os.WriteFile(filepath.Join(files, "group"), []byte("blue"), 0o600))
	wantExit(t, zksim(t, "simulate", "--seed=1", "--runs=60", "--files", files, "--env=GROUP=blue", "--answers=http://localhost:8080/", daemon, "--", "{n}"), 0,
		"create /member-* ephemeral", "main.go:", "pass: no failure in 60 runs")
}

func TestSimulateEndsEarlyIfEveryRunFails(t *testing.T) {
	output := wantExit(t, zksim(t, "simulate", "-n=1", "--env=GROUP=blue", daemon, "--", "{n}"), 1, "exited 10 times in a row", "no configuration")
	if strings.Contains(output, "searched: 1000 runs") {
		t.Error(output)
	}
}

func TestSimulateListsEachKindOfFailureWithItsReplay(t *testing.T) {
	page := filepath.Join(t.TempDir(), "page.html")
	search := zksim(t, "simulate", "-n=2", "--seed=1", "--runs=250", "--json", "--html", page, "--never-logs=out of the (group|team)",
		daemon, "--", "{n}", "panics", "will-not-stop", "it's $HOME")
	output, _ := search.Output()
	var found struct {
		Verdict  string
		Failures []struct{ Error, Replay, Details string }
	}
	noError(t, json.Unmarshal(output, &found))
	if search.ProcessState.ExitCode() != 1 || found.Verdict != "fail" || len(found.Failures) != 3 {
		t.Fatalf("%v: %+v", search.ProcessState, found)
	}
	wantTexts(t, string(output), "it cannot join", "it has logged a line that matches out of the (group|team)", "will not stop", "main.main  main.go:47")

	bin := t.TempDir()
	self, err := exec.LookPath(os.Args[0])
	noError(t, err)
	noError(t, os.Symlink(self, filepath.Join(bin, "zksim")))
	for _, f := range found.Failures {
		replay := process(t, "sh", "-c", f.Replay)
		replay.Env = append(replay.Env, "PATH="+bin+":"+os.Getenv("PATH"))
		wantExit(t, replay, 1, "=== 1 of 1: "+f.Error, "1. "+f.Error+"\n")
	}

	html, err := os.ReadFile(page)
	noError(t, err)
	if strings.Count(string(html), "<iframe") != 3 || strings.Contains(string(html), "<b>it") {
		t.Error(string(html))
	}
}

func TestSimulateWantsAURLToAnswer(t *testing.T) {
	wantExit(t, zksim(t, "simulate", "-n=1", "--seed=1", "--runs=40", "--no-restarts", "--answers=http://localhost:8080/{n}", daemon, "--", "{n}", "stays-sick"), 1,
		"daemon-1 does not come to answer at http://localhost:8080/1: its status is 503", "session expired")
}

func TestSimulateFindsALostRegistrationWithNoCheck(t *testing.T) {
	const tutorial = "../../sim/tutorial"
	wantExit(t, zksim(t, "simulate", "--seed=1", "--runs=20", "-n=1", tutorial), 1,
		"lost-registration: tutorial-1", ", main.go:34)", "--ignore 'lost-registration:/tutorial-*'")
	wantExit(t, zksim(t, "simulate", "--seed=1", "--runs=20", "-n=1", "--ignore=lost-registration:/tutorial-*", tutorial), 0, "pass")
	wantExit(t, zksim(t, "simulate", "--ignore=lost", tutorial), cannotSimulate, `no rule "lost"`)
}
