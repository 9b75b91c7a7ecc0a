package sim_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// snapshotOf has /config, and so many nodes under /items.
func snapshotOf(t *testing.T, items int) *zkmem.Snapshot {
	var text strings.Builder
	text.WriteString(`{"version": 1, "nodes": {"/config": "old"`)
	for i := range items {
		fmt.Fprintf(&text, `, "/items/%d": ""`, i)
	}
	snapshot, err := zkmem.ReadFixture(strings.NewReader(text.String() + "}}"))
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func zooCfg(t *testing.T, text string) *zkmem.Config {
	cfg, err := zkmem.ReadConfig(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func wantErr(got, want error) error {
	if !errors.Is(got, want) {
		return fmt.Errorf("want %w, got: %w", want, got)
	}
	return nil
}

func readForbidden(w *sim.World, c zkclient.Client) error {
	if _, err := w.Admin().Create("/secret", nil, 0, zk.WorldACL(zk.PermWrite)); err != nil {
		return err
	}
	_, _, err := c.Get("/secret")
	return err
}

// handshake asks for a session on a connection of its own, which it leaves open.
func handshake(p *sim.Process) (conn net.Conn, isReadOnly bool, err error) {
	conn, err = p.Dial("tcp", "", time.Second)
	if err != nil {
		return nil, false, err
	}
	hello := proto.Handshake{Timeout: 40_000, HasReadOnly: true, ReadOnly: true}
	_, _ = conn.Write(wire.AppendRequest(nil, &proto.Request{Op: proto.OpConnect, Hello: &hello})) // The read fails too.
	frame, err := wire.ReadFrame(conn, nil, wire.MaxHandshake)
	return conn, err == nil && frame[len(frame)-1] == 1, err
}

func TestEachServerOptionTakesEffect(t *testing.T) {
	var log bytes.Buffer
	for name, c := range map[string]struct {
		option zkmem.Option
		shows  func(*sim.World, *sim.Process) error // fails without the option
	}{
		"Tick": {zkmem.Tick(100 * time.Millisecond), func(w *sim.World, p *sim.Process) error {
			p.Client()
			return errorUnless(w.Server().Sessions()[0].Timeout == 2*time.Second)
		}},
		"JuteMaxBuffer": {zkmem.JuteMaxBuffer(1000), func(_ *sim.World, p *sim.Process) error {
			_, err := p.Client().Create("/big", make([]byte, 1000), 0, open)
			return wantErr(err, zk.ErrConnectionClosed)
		}},
		"NoTTLNodes": {zkmem.NoTTLNodes(), func(_ *sim.World, p *sim.Process) error {
			_, err := p.Client().CreateTTL("/ttl", nil, zk.FlagTTL, open, time.Hour)
			return errorUnless(err != nil)
		}},
		"ContainerCheckInterval": {zkmem.ContainerCheckInterval(time.Minute), func(w *sim.World, p *sim.Process) error {
			_, _ = p.Client().CreateTTL("/ttl", nil, zk.FlagTTL, open, time.Second)
			p.Sleep(50 * time.Second)
			return errorUnless(w.Server().Tree() != "")
		}},
		"SkipACL": {zkmem.SkipACL(), func(w *sim.World, p *sim.Process) error { return readForbidden(w, p.Client()) }},
		"SuperDigest": {zkmem.SuperDigest(zk.DigestACL(0, "super", "pw")[0].ID), func(w *sim.World, p *sim.Process) error {
			return errors.Join(p.Client().AddAuth("digest", []byte("super:pw")), readForbidden(w, p.Client()))
		}},
		"RequireAuth": {zkmem.RequireAuth("digest"), func(w *sim.World, p *sim.Process) error {
			_, adminErr := w.Admin().Create("/set-up", nil, 0, open)
			_, _, refusal := p.Client().Get("/set-up")
			p.Sleep(time.Second)
			authErr := p.Client().AddAuth("digest", []byte("user:pw"))
			_, _, err := p.Client().Get("/set-up")
			return errors.Join(adminErr, wantErr(refusal, zkmem.ErrAuthRequired), authErr, err)
		}},
		"SASLUser": {zkmem.SASLUser("user", "pw"), func(_ *sim.World, p *sim.Process) error {
			_, err := p.Client().Create("/own", nil, 0, []zk.ACL{{Perms: zk.PermAll, Scheme: "sasl", ID: "user"}})
			return err
		}},
		"FourLetterWords": {zkmem.FourLetterWords("stat"), func(_ *sim.World, p *sim.Process) error {
			conn, _ := p.Dial("tcp", "", time.Second)
			defer conn.Close()
			_, _ = io.WriteString(conn, "ruok")
			answer, _ := io.ReadAll(conn)
			return errorUnless(bytes.Contains(answer, []byte("whitelist")))
		}},
		"RecordCalls": {zkmem.RecordCalls(), func(w *sim.World, p *sim.Process) error {
			_, _, _ = p.Client().Exists("/")
			return errorUnless(len(w.Server().Calls()) == 1)
		}},
		"Logger": {zkmem.Logger(slog.New(slog.NewTextHandler(&log, nil))), func(*sim.World, *sim.Process) error {
			return errorUnless(strings.Contains(log.String(), "session"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario := alone(func(w *sim.World, p *sim.Process) error {
				err := c.shows(w, p)
				_, _, _ = p.Client().Exists("/") // A search that sends nothing is inconclusive.
				return err
			})
			mustFail(t, scenario, noFaults, sim.Runs(1))
			sim.Check(t, scenario, noFaults, sim.Runs(3), sim.ServerOptions(c.option))
		})
	}
}

func errorUnless(holds bool) error {
	if !holds {
		return errBug
	}
	return nil
}

func TestServerOptionsThatCannotWorkFailAtOnce(t *testing.T) {
	for text, option := range map[string]zkmem.Option{
		"zkmem.TLS cannot be simulated": zkmem.TLS(nil),
		"sasl needs SASLUser":           zkmem.RequireAuth("sasl"),
		"an option is nil":              nil,
	} {
		f := mustFail(t, func(*sim.World) { t.Error("a run was made") }, sim.ServerOptions(option))
		wantText(t, f.Err.Error(), "sim.ServerOptions", text)
	}
}

func TestEnsembleOfServerOptionsCountsUnlessOneIsGiven(t *testing.T) {
	five := sim.ServerOptions(zkmem.Ensemble(5))
	for want, opts := range map[string][]sim.Option{
		"map[5:true]":        {five},
		"map[2:true]":        {sim.Ensemble(2), five},
		"map[1:true]":        {sim.ServerOptions(zkmem.FromConfig(zooCfg(t, "tickTime=2000")))},
		"map[1:true 3:true]": {sim.ServerOptions(zkmem.SkipACL())},
	} {
		sizes := make(map[int]bool)
		sim.Check(t, alone(func(w *sim.World, p *sim.Process) error {
			sizes[w.Server().Members()] = true
			_, _, _ = p.Client().Exists("/")
			return nil
		}), append(opts, sim.Seed(1), sim.Runs(50))...)
		if got := fmt.Sprint(sizes); got != want {
			t.Errorf("the runs had %s members, want %s", got, want)
		}
	}
}

func TestLimitsOnConnectionsCountEachMachine(t *testing.T) {
	for name, c := range map[string]struct {
		limit      zkmem.Option
		usesClient bool
		want       int // of two connections that each of three processes dials
	}{
		"each machine":      {zkmem.MaxClientCnxns(1), false, 3},
		"with its client":   {zkmem.MaxClientCnxns(2), true, 3},
		"machines together": {zkmem.MaxCnxns(4), false, 4},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Check(t, func(w *sim.World) {
				w.Admin()
				w.Server().Connect()
				admitted := 0
				for i := range 3 {
					w.Go(strconv.Itoa(i), func(p *sim.Process) error {
						if c.usesClient {
							p.Client()
						}
						for range 2 {
							conn, _, err := handshake(p)
							if conn != nil {
								defer conn.Close()
							}
							p.Yield()
							if err == nil {
								admitted++
							}
						}
						p.Sleep(time.Second)
						return nil
					})
				}
				w.Finally(func() error {
					if admitted != c.want {
						return fmt.Errorf("%d connections were admitted, want %d", admitted, c.want)
					}
					return nil
				})
			}, noFaults, sim.Runs(20), sim.ServerOptions(c.limit))
		})
	}
}

func TestServerThatIsFullLetsARunEnd(t *testing.T) {
	scenario := func(w *sim.World) {
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				_, _, _ = p.Client().Exists("/")
				return nil
			})
		}
	}
	full := sim.ServerOptions(zkmem.Ensemble(1), zkmem.MaxCnxns(1))
	sim.Check(t, scenario, full, sim.Seed(1), sim.Runs(100))
	wantText(t, mustFail(t, scenario, full, sim.StockClient()).Err.Error(), "maxCnxns has room for only 1")
}

func TestReadOnlyModeServesWithoutAQuorum(t *testing.T) {
	scenario := alone(func(_ *sim.World, p *sim.Process) error {
		for range 5 {
			conn, isReadOnly, _ := handshake(p)
			if conn != nil {
				conn.Close()
			}
			if isReadOnly {
				return errBug
			}
		}
		return nil
	})
	wantIs(t, mustFail(t, scenario, sim.Faults(1, sim.Failover), sim.ServerOptions(zkmem.Ensemble(2), zkmem.ReadOnlyMode())), errBug)
}

func TestElectionTimeOfServerOptionsIsKept(t *testing.T) {
	for _, want := range []time.Duration{0, 7 * time.Second} {
		var longest time.Duration
		sim.Check(t, alone(func(w *sim.World, p *sim.Process) error {
			_, _, _ = p.Client().Exists("/")
			for began := time.Now(); w.Server().Leader() < 0; {
				p.Sleep(time.Second)
				longest = max(longest, time.Since(began))
			}
			return nil
		}), sim.Seed(1), sim.Runs(100), sim.Ensemble(3), sim.Faults(1, sim.Failover), sim.ServerOptions(zkmem.ElectionTime(want)))
		if longest < want || longest > want+time.Second {
			t.Errorf("an election took %v, want %v", longest, want)
		}
	}
}

func TestFaultsFollowTheTimeoutThatIsGranted(t *testing.T) {
	for timeout, span := range map[time.Duration]string{2 * time.Second: "for 3s", 2 * time.Minute: "for 3m0s"} {
		f := mustFail(t, alone(func(w *sim.World, p *sim.Process) error {
			session := p.Client().SessionID()
			w.Invariant(func() error {
				sessions := w.Server().Sessions()
				return errorUnless(p.Context().Err() != nil || len(sessions) > 0 && sessions[0].ID == session)
			})
			_, _, _ = p.Client().Exists("/")
			p.Sleep(5 * timeout)
			return nil
		}), sim.Ensemble(1), sim.Faults(1, sim.Partition), sim.ServerOptions(zkmem.Tick(timeout/3), zkmem.SessionTimeouts(timeout, timeout)))
		wantIs(t, f, errBug)
		wantText(t, f.Trace.String(), span)
	}
}

// changesConfigTwice fails once a lost reply has it set /config again.
func changesConfigTwice(w *sim.World) {
	w.Go("a", func(p *sim.Process) error {
		c := p.Client()
		if data, _, err := c.Get("/config"); err == nil && string(data) != "old" {
			return errors.New("an earlier run has changed the snapshot")
		}
		for range 20 {
			_, _, _ = c.Exists("/config")
		}
		_ = c.Delete("/items/7", -1)
		_, _ = c.Create("/mine", nil, 0, open)
		stat, err := c.Set("/config", []byte("new"), -1)
		if errors.Is(err, zk.ErrConnectionClosed) {
			stat, err = c.Set("/config", []byte("new"), -1)
		}
		return errorUnless(err != nil || stat.Version == 1)
	})
}

func TestRunsFromASnapshotRepeatAndReplay(t *testing.T) {
	server := sim.ServerOptions(zkmem.From(snapshotOf(t, 10)))
	f := mustFail(t, changesConfigTwice, server)
	wantIs(t, f, errBug)
	wantText(t, f.Tree, "/items/9", `/config "new"`)
	if parallel := mustFail(t, changesConfigTwice, server, sim.Parallel(4)); parallel.String() != f.String() {
		t.Errorf("four workers found\n%v\nand one\n%v", parallel, f)
	}
	wantIs(t, mustFail(t, changesConfigTwice, sim.Replay(f.Token), server), errBug)
	wantIs(t, mustFail(t, changesConfigTwice, sim.Replay(f.Token)), sim.ErrStaleToken)
}

func TestTTLNodeOfASnapshotLapsesInVirtualTime(t *testing.T) {
	srv := zkmem.Start(t)
	if _, err := srv.Connect().CreateTTL("/ttl", nil, zk.FlagTTL, open, time.Hour); err != nil {
		t.Fatal(err)
	}
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		p.Sleep(50 * time.Minute)
		before, _, _ := p.Client().Exists("/ttl")
		p.Sleep(11 * time.Minute)
		after, _, _ := p.Client().Exists("/ttl")
		return errorUnless(before && !after)
	}), noFaults, sim.Runs(3), sim.ServerOptions(zkmem.From(srv.Snapshot())))
}

func TestHugeSnapshotCostsNothingAndItsReportShowsTheChanges(t *testing.T) {
	var f *sim.Failure
	allocations := func(items int) float64 {
		server := sim.ServerOptions(zkmem.From(snapshotOf(t, items)))
		return testing.AllocsPerRun(1, func() { f = mustFail(t, changesConfigTwice, server) })
	}
	if small, huge := allocations(200), allocations(50_000); huge > 2*small {
		t.Errorf("a search and its report take %v allocations, and %v from a small tree", huge, small)
	}
	if want := "(the snapshot's 50002 nodes, with these changes)\n/config \"new\"\n/items/7 (deleted)\n/mine\n"; f.Tree != want {
		t.Errorf("the tree at the end is\n%swant\n%s", f.Tree, want)
	}
}

func TestSimulationFromAZooCfgAndAFixture(t *testing.T) {
	cfg := zooCfg(t, "tickTime=200\nmaxClientCnxns=1\nssl.clientAuth=need\nserver.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\n")
	snapshot := snapshotOf(t, 1)
	scenario := func(w *sim.World) {
		for _, name := range []string{"a", "b", "c", "d"} {
			w.Go(name, func(p *sim.Process) error {
				for {
					if isThere, _, err := p.Client().Exists("/config"); err == nil {
						return errorUnless(isThere && w.Server().Members() == 3)
					}
					p.Sleep(time.Second)
				}
			})
		}
	}
	sim.Check(t, scenario, sim.ServerOptions(zkmem.FromConfig(cfg), zkmem.From(snapshot)))
	sim.Check(t, scenario, sim.StockClient(), sim.Runs(100), sim.ServerOptions(zkmem.FromConfig(cfg)), sim.ServerOptions(zkmem.From(snapshot)))
}
