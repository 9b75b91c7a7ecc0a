package sim_test

import (
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// Programs that are right on one server, and wrong on an ensemble.

// staleSync takes Sync and then Get for a linearizable read.
func staleSync(w *sim.World) {
	_, _ = w.Admin().Create("/v", []byte("old"), 0, open)
	written := false
	w.Go("writer", func(p *sim.Process) error {
		_, err := p.Client().Set("/v", []byte("new"), -1)
		written = err == nil
		return nil
	})
	w.Go("reader", func(p *sim.Process) error {
		for range 4 {
			p.Yield()
			wasWritten := written
			if _, err := p.Client().Sync("/v"); err != nil {
				continue
			}
			if data, _, err := p.Client().Get("/v"); err == nil && wasWritten && string(data) == "old" {
				return errBug
			}
		}
		return nil
	})
}

// trustsSessionEvents leads until the first sign of a lost connection.
func trustsSessionEvents(w *sim.World) {
	var leaders atomic.Int32
	campaign := func(p *sim.Process) error {
		conn, events, err := zk.Connect(p.Servers(), 4*time.Second, zk.WithDialer(p.Dial), zk.WithLogger(p.Logger()))
		if err != nil {
			return err
		}
		defer conn.Close()
		for range 200 {
			if _, err := conn.Create("/leader", nil, zk.FlagEphemeral, open); err != nil {
				time.Sleep(250 * time.Millisecond)
				continue
			}
			for len(events) > 0 {
				<-events
			}
			if conn.State() != zk.StateHasSession {
				return nil
			}
			defer leaders.Add(-1)
			if leaders.Add(1) > 1 {
				return errBug
			}
			select {
			case <-events:
			case <-time.After(20 * time.Second):
			}
			break
		}
		return nil
	}
	w.Go("a", campaign)
	w.Go("b", campaign)
}

// toldOutside lists a millisecond after it is told of a write.
func toldOutside(w *sim.World) {
	told := make(chan bool, 1)
	w.Go("writer", func(p *sim.Process) error {
		created := false
		defer func() { told <- created }()
		_, err := p.Client().Create("/item", nil, 0, open)
		created = err == nil
		return nil
	})
	w.Driver("reader", func(p *sim.Process) error {
		created := <-told
		time.Sleep(time.Millisecond)
		if items, _, err := p.Client().Children("/"); err == nil && created && !slices.Contains(items, "item") {
			return errBug
		}
		return nil
	})
}

func TestTheDefaultSearchFindsWhatOnlyAnEnsembleShows(t *testing.T) {
	for name, scenario := range map[string]sim.Scenario{"stale sync": staleSync, "session events": trustsSessionEvents, "told outside": toldOutside} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(inCIOr(3, 1)) {
				f := mustFail(t, scenario, sim.Seed(seed))
				wantIs(t, f, errBug)
				wantIs(t, mustFail(t, scenario, sim.Replay(f.Token)), errBug)
			}
			sim.Check(t, scenario, sim.Ensemble(1), sim.Runs(100), sim.Seed(1))
		})
	}
}

func TestLagTakesTimeOnlyInASearchWithFaults(t *testing.T) {
	if f := mustFail(t, toldOutside, sim.Faults(1, sim.Crash)); faultSteps(f) > 0 {
		t.Fatal(f)
	}
	sim.Check(t, toldOutside, sim.Ensemble(3), noFaults)
}

func TestAFailureIsShrunkToOneServerIfItCanBe(t *testing.T) {
	failsOnAnError := alone(func(_ *sim.World, p *sim.Process) error {
		if _, _, err := p.Client().Get("/"); err != nil {
			return errBug
		}
		return nil
	})
	for seed := range uint64(10) {
		if text := mustFail(t, failsOnAnError, sim.Seed(seed)).String(); regexp.MustCompile(`server \d`).MatchString(text) {
			t.Fatal(text)
		}
	}
}

func TestFaultsOnMembersNeedAnEnsemble(t *testing.T) {
	wantText(t, mustFail(t, staleSync, sim.Ensemble(1), sim.Faults(1, sim.Depose)).Err.Error(), "need an ensemble")
	wantIs(t, mustFail(t, staleSync, sim.Faults(1, sim.Depose)), errBug)
}

func TestAnExhaustiveSearchTriesEachFirstLeader(t *testing.T) {
	wantIs(t, mustFail(t, alone(func(w *sim.World, _ *sim.Process) error {
		if w.Server().Leader() == 2 {
			return errBug
		}
		return nil
	}), sim.Exhaustive(), sim.Faults(1, sim.Isolate)), errBug)
}

func TestEveryShardHasEnsembles(t *testing.T) {
	for shard := range 3 {
		wantIs(t, mustFail(t, staleSync, sim.Shard(shard+1, 3), sim.Runs(3000)), errBug)
	}
}
