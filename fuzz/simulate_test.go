package fuzz_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"pgregory.net/rapid"

	"github.com/zksim/zksim/fuzz"
	"github.com/zksim/zksim/sim"
)

// producer queues that many jobs, and retries a create that fails.
func producer(jobs int) sim.Scenario {
	return func(w *sim.World) {
		w.Go("producer", func(p *sim.Process) error {
			for queued := 0; queued < jobs && p.Context().Err() == nil; {
				if _, err := p.Client().Create("/job-", nil, zk.FlagSequence, zk.WorldACL(zk.PermAll)); err == nil {
					queued++
				}
			}
			return nil
		})
		w.Finally(func() error {
			if names, _, _ := w.Admin().Children("/"); len(names)-1 > jobs {
				return errors.New("a job was queued twice")
			}
			return nil
		})
	}
}

// TestRetriesAreSafe is run by the test below.
func TestRetriesAreSafe(t *testing.T) {
	if os.Getenv("ZKSIM_TEST_CHILD") == "" {
		t.Skip("it fails on purpose")
	}
	rapid.Check(t, func(rt *rapid.T) {
		jobs := rapid.IntRange(1, 50).Draw(rt, "jobs")
		fuzz.Simulate(t, rt, producer(jobs))
	})
}

func TestRapidShrinksInputsAndFaultsTogether(t *testing.T) {
	child := exec.Command(os.Args[0], "-test.run=TestRetriesAreSafe", "-rapid.seed=1", "-rapid.checks=1000", "-rapid.nofailfile")
	child.Env = append(os.Environ(), "ZKSIM_TEST_CHILD=1")
	out, err := child.CombinedOutput()
	_, last, _ := strings.Cut(string(out), "Failed test output")
	if err == nil || !strings.Contains(last, "draw jobs: 1\n") || strings.Count(last, "FAULT") != 1 || !strings.Contains(last, "queued twice") {
		t.Fatalf("%v:\n%s", err, out)
	}
}

func ExampleSimulate() {
	_ = func(t *testing.T) { // A test.
		rapid.Check(t, func(rt *rapid.T) {
			jobs := rapid.IntRange(1, 50).Draw(rt, "jobs")
			fuzz.Simulate(t, rt, producer(jobs))
		})
	}
}
