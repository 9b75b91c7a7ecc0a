package published

import (
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zksim/zksim/sim"
)

func createBoth(w *sim.World, judge func(error)) {
	for _, name := range []string{"a", "b"} {
		w.Go(name, func(p *sim.Process) error {
			_, err := p.Client().Create("/"+name, nil, 0, zk.WorldACL(zk.PermAll))
			judge(err)
			return nil
		})
	}
}

func TestTestifyGivesOneFailureWithAToken(t *testing.T) {
	for name, scenario := range map[string]func(*testing.T, *sim.World){
		"assert":  func(t *testing.T, w *sim.World) { createBoth(w, func(err error) { assert.NoError(t, err, "marked") }) },
		"require": func(t *testing.T, w *sim.World) { createBoth(w, func(err error) { require.NoError(t, err, "marked") }) },
		"check": func(t *testing.T, w *sim.World) {
			var latest error
			createBoth(w, func(err error) { latest = err })
			w.Invariant(func() error {
				require.NoError(t, latest, "marked")
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := func(w *sim.World) { scenario(t, w) }
			checkIfReplaying(t, s)
			f := mustFail(t, s).Failure
			wantText(t, f.Err.Error(), "marked", "testify_test.go")
			out := replayInNewProcess(t, f.Token)
			if strings.Count(out, "ZKSIM_REPLAY="+f.Token) != 1 || strings.Count(out, "\n") > 50 {
				t.Errorf("want one short report:\n%s", out)
			}
		})
	}
}

func TestACrashedProcessAssertsNothing(t *testing.T) {
	result := sim.Explore(t, func(w *sim.World) {
		w.Go("a", func(p *sim.Process) error {
			done := false
			defer func() { assert.True(t, done) }()
			_, _, err := p.Client().Exists("/")
			require.NoError(t, err)
			done = true
			return nil
		})
	}, sim.Faults(1, sim.Crash), sim.Runs(100), sim.Seed(1))
	if result.Failure != nil || result.Faults[sim.Crash] == 0 {
		t.Fatal(result, result.Failure)
	}
}
