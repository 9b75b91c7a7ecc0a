package published

import (
	"fmt"
	"testing"
	"time"

	"github.com/docker/leadership"
	libkv "github.com/docker/libkv/store/zookeeper"
	"github.com/kvtools/zookeeper"

	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
)

// takesTurns does a job under kvtools' lock again and again, and tries again after any error.
func takesTurns(p *sim.Process) error {
	kv, err := zookeeper.New(p.Context(), p.Servers(), nil)
	for ; err == nil; time.Sleep(5 * time.Second) {
		lock, err := kv.NewLock(p.Context(), "lock", nil)
		if err != nil {
			continue
		}
		if _, err := lock.Lock(p.Context()); err == nil {
			time.Sleep(5 * time.Second)
			for tries := 0; lock.Unlock(p.Context()) != nil && tries < 100; tries++ {
				time.Sleep(time.Second)
			}
		}
	}
	return err
}

// campaigns stands for election again after any error.
func campaigns(p *sim.Process) error {
	kv, err := libkv.New(p.Servers(), nil)
	for ; err == nil; time.Sleep(time.Second) {
		elected, failed := leadership.NewCandidate(kv, "leader", p.Name(), 15*time.Second).RunForElection()
		for hasFailed := false; !hasFailed; {
			select {
			case <-elected:
			case <-failed:
				hasFailed = true
			}
		}
	}
	return err
}

func TestTheRulesFindBugsWithNoCheck(t *testing.T) {
	for name, c := range map[string]struct {
		service func(*sim.Process) error
		kinds   []string
	}{
		"kvtools":    {takesTurns, []string{"blocking-orphan: "}},
		"leadership": {campaigns, []string{"blocking-orphan: ", "lost-registration: "}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario := func(w *sim.World) {
				w.Service("node-1", c.service)
				w.Service("node-2", c.service)
			}
			checkIfReplaying(t, scenario)
			result := mustFail(t, scenario)
			t.Logf("%v\nsearched: %v", result.Failure, result)
			simtest.WantIs(t, result.Failure, sim.ErrRuleBroken)
			wantText(t, replayInNewProcess(t, result.Failure.Token), result.Failure.Err.Error(), result.Failure.Trace.String())

			var all []error
			for _, f := range mustFail(t, scenario, sim.KeepGoing(), sim.Runs(100)).Failures {
				all = append(all, f.Err)
			}
			wantText(t, fmt.Sprint(all), c.kinds...)
		})
	}
}
