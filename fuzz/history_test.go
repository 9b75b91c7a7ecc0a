package fuzz_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func TestHistoryChecker(t *testing.T) {
	// A write's value is also its zxid.
	write := func(client, node, value int, version int32) entry {
		return entry{Client: client, Kind: writeEntry, Node: node, Value: value, IfVersion: -1, Version: version, Zxid: int64(value)}
	}
	as := func(kind entryKind) func(client, node, value int, version int32) entry {
		return func(client, node, value int, version int32) entry {
			e := write(client, node, value, version)
			e.Kind = kind
			return e
		}
	}
	read, watch := as(readEntry), as(watchEntry)
	unanswered := func(outcome entryOutcome, ifVersion int32) entry {
		return entry{Kind: writeEntry, Value: 1, IfVersion: ifVersion, Outcome: outcome}
	}
	sync, event, reconnect := entry{Client: 1, Kind: syncEntry}, entry{Client: 1, Kind: eventEntry}, entry{Client: 1, Kind: reconnectEntry}
	first, second := write(0, 0, 1, 1), write(0, 0, 2, 2)
	leaderSync := entry{Client: 1, Kind: syncEntry, ByLeader: true}
	blind := write(1, 0, 2, 2)
	blind.IfVersion = 0

	for name, test := range map[string]struct {
		history history
		want    error
	}{
		"a stale read":                       {history{first, read(1, 0, 0, 0)}, nil},
		"a write in doubt that applied":      {history{unanswered(inDoubt, -1), write(1, 0, 2, 2)}, nil},
		"a write in doubt that did not":      {history{unanswered(inDoubt, -1), write(1, 0, 2, 1)}, nil},
		"an event before its data":           {history{watch(1, 0, 0, 0), first, event, read(1, 0, 1, 1)}, nil},
		"a watch from an old connection":     {history{watch(1, 0, 0, 0), first, reconnect, read(1, 0, 1, 1)}, nil},
		"a stale read after a leader's sync": {history{first, leaderSync, read(1, 0, 0, 0)}, nil},
		"a step back after a leader's sync":  {history{first, read(1, 0, 1, 1), leaderSync, read(1, 0, 0, 0)}, errStale},
		"a lost write":                       {history{first, write(1, 0, 2, 1)}, errNotLinearizable},
		"a write applied twice":              {history{first, write(1, 0, 2, 3)}, errNotLinearizable},
		"zxids against real time":            {history{write(0, 1, 2, 1), write(1, 0, 1, 1)}, errNotLinearizable},
		"a condition ignored":                {history{first, blind}, errNotLinearizable},
		"a conflict with nobody":             {history{unanswered(conflicted, 0)}, errNotLinearizable},
		"a write seen and then undone":       {history{unanswered(inDoubt, -1), read(1, 0, 1, 1), write(1, 0, 2, 1)}, errNotLinearizable},
		"a write overtaken by the next":      {history{unanswered(inDoubt, -1), write(0, 0, 2, 1), write(1, 0, 3, 3)}, errNotLinearizable},
		"a value from nowhere":               {history{read(1, 0, 1, 1)}, errInvented},
		"a value from the future":            {history{read(1, 0, 1, 1), first}, errInvented},
		"a value that was refused":           {history{unanswered(conflicted, 5), read(1, 0, 1, 1)}, errInvented},
		"an own write unseen":                {history{first, read(0, 0, 0, 0)}, errStale},
		"a read older than the last":         {history{first, second, read(1, 0, 2, 2), read(1, 0, 1, 1)}, errStale},
		"a later write without an early":     {history{first, write(0, 1, 2, 1), read(1, 1, 2, 1), read(1, 0, 0, 0)}, errStale},
		"a stale read after a sync":          {history{first, sync, read(1, 0, 0, 0)}, errStale},
		"data before its event":              {history{watch(1, 0, 0, 0), first, read(1, 0, 1, 1), event}, errLateEvent},
		"a later change before the event":    {history{watch(1, 0, 0, 0), first, write(1, 1, 2, 1)}, errLateEvent},
		"an event for an old change":         {history{first, watch(1, 0, 1, 1), event}, errSpuriousEvent},
	} {
		for i := range test.history {
			test.history[i].Call, test.history[i].Return = int64(2*i+1), int64(2*i+2)
		}
		if err := test.history.check(); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func randomHistoryStep(random *rand.Rand) historyStep {
	return historyStep{historyKinds[random.IntN(len(historyKinds))], random.IntN(historyNodes), random.IntN(2) == 0}
}

// historyTally counts what makes a history worth checking.
type historyTally struct {
	entries, staleReads, inDoubt, conflicts, events, laterEpoch int
	followerSyncs                                               int // which the checker holds to their promise
	staleSyncs                                                  int // reads that miss a write which was answered before their client's sync
}

func (t *historyTally) add(h history) {
	var latest [historyNodes]entry                 // of the writes answered so far
	var synced [historyClients][historyNodes]int32 // the versions that each client's last sync followed
	for _, e := range h {
		t.entries++
		switch {
		case e.Outcome == inDoubt:
			t.inDoubt++
		case e.Outcome == conflicted:
			t.conflicts++
		case e.Kind == eventEntry:
			t.events++
		case e.Kind == readEntry && e.Version < latest[e.Node].Version && latest[e.Node].Return < e.Call:
			t.staleReads++
			if e.Version < synced[e.Client][e.Node] {
				t.staleSyncs++
			}
		case e.Kind == syncEntry:
			if !e.ByLeader {
				t.followerSyncs++
			}
			for node, w := range latest {
				if w.Return < e.Call {
					synced[e.Client][node] = w.Version
				}
			}
		case e.Kind == writeEntry:
			latest[e.Node] = e
			if e.Zxid>>32 > 1 {
				t.laterEpoch++
			}
		}
	}
}

// watchRoles returns a test of whether a session is on a member that has never
// led. One that has may be deposed, and not know it.
func watchRoles(w *sim.World) (follows func(session int64) bool) {
	hasLed := map[int]bool{w.Server().Leader(): true}
	w.Invariant(func() error {
		hasLed[w.Server().Leader()] = true
		return nil
	})
	return func(session int64) bool {
		return slices.ContainsFunc(w.Server().Sessions(), func(s zkmem.Session) bool {
			return s.ID == session && s.Connected && !hasLed[s.Member]
		})
	}
}

// historyScenario has three clients make the calls that follow from seed.
func historyScenario(seed uint64, wrap func(*sim.Process) zkclient.Client, tally *historyTally) sim.Scenario {
	return func(w *sim.World) {
		h := new(historian)
		prepared := h.makeNodes(w.Admin())
		follows := watchRoles(w)
		for id := range 3 {
			w.Go("client-"+strconv.Itoa(id), func(p *sim.Process) (err error) {
				client := wrap(p)
				witness := h.witness(id, client, func() bool { return follows(client.SessionID()) })
				random := rand.New(rand.NewPCG(seed, uint64(id)))
				for i := 0; i < 10 && err == nil; i++ {
					err = witness.do(p.Context(), randomHistoryStep(random))
				}
				return err
			})
		}
		w.Finally(func() error {
			err := errors.Join(prepared, h.seal(context.Background(), w.Admin()))
			tally.add(h.history)
			return cmp.Or(err, h.history.check())
		})
	}
}

var memberFaults = sim.Faults(3, sim.Isolate, sim.Depose, sim.Freeze)

var historyFaults = sim.Faults(3, sim.Failover, sim.Disconnect, sim.Delay, sim.Partition, sim.Expire, sim.Isolate, sim.Depose, sim.Freeze)

// ZKSIM_HISTORIES scales this test up.
func TestSimulatedEnsembleKeepsItsGuarantees(t *testing.T) {
	const schedules = 20
	histories, err := strconv.Atoi(cmp.Or(os.Getenv("ZKSIM_HISTORIES"), "1000"))
	if err != nil {
		t.Fatal(err)
	}
	var tally historyTally
	for seed := uint64(1); seed <= uint64(histories/schedules) && !t.Failed(); seed++ {
		faults := historyFaults
		if seed%3 == 0 {
			faults = memberFaults // Among all the kinds, a stale Sync is too rare.
		}
		opts := []sim.Option{sim.Ensemble(3 + 2*int(seed%2)), faults, sim.Seed(seed), sim.Runs(schedules)}
		if seed%25 == 0 {
			opts = append(opts, sim.StockClient())
		}
		if result := sim.Explore(t, historyScenario(seed, (*sim.Process).Client, &tally), opts...); result.Failure != nil {
			t.Errorf("seed %d: %v", seed, result.Failure)
		}
	}
	t.Logf("%+v", tally)
	if min(tally.staleReads, tally.inDoubt, tally.conflicts, tally.events, tally.laterEpoch, tally.followerSyncs, tally.staleSyncs) == 0 {
		t.Error("the histories lack something that they should have")
	}
}

// syncless skips every Sync, so that its member seems to ignore them.
type syncless struct{ zkclient.Client }

func (c syncless) WithContext(context.Context) zkclient.Conn { return c }

func (syncless) Sync(path string) (string, error) { return path, nil }

func TestHistoryOfABrokenEnsembleIsRejected(t *testing.T) {
	for seed := range uint64(20) {
		broken := historyScenario(seed, func(p *sim.Process) zkclient.Client { return syncless{p.Client()} }, new(historyTally))
		if failure := sim.Explore(t, broken, sim.Ensemble(3), sim.Faults(0), sim.Seed(seed), sim.Runs(20)).Failure; failure != nil {
			if !errors.Is(failure.Err, errStale) && !errors.Is(failure.Err, errLateEvent) {
				t.Error(failure)
			}
			return
		}
	}
	t.Error("no history was rejected")
}
