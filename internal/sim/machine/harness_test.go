package machine_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/machine"
)

// harness is a fleet with stand-ins for ZooKeeper and the overlay. The test is its scheduler.
type harness struct {
	*machine.Fleet
	t       *testing.T
	zk      *zooKeeper
	overlay *overlay
}

// inHarness runs a test in a bubble, and then ends the fleet. No error may be left untaken.
func inHarness(t *testing.T, cfg machine.Config, test func(*harness)) {
	synctest.Test(t, func(t *testing.T) {
		h := &harness{t: t, zk: new(zooKeeper)}
		h.overlay, _ = cfg.Overlay.(*overlay)
		cfg.Clock, cfg.Loop, cfg.ZooKeeper = machine.NewClock(), loop.New(time.Now(), func() {}), h.zk
		defer cfg.Loop.Stop()
		cfg.Network = network.NewScheduler(cfg.Loop, nil, cfg.Clock.Wake)
		h.Fleet = machine.NewFleet(cfg)
		test(h)
		h.wantError("")
		h.End()
		h.CutOff()
	})
}

func withOverlay() machine.Config { return machine.Config{Overlay: new(overlay)} }

func (h *harness) add(name string, role machine.Role, main func(*machine.Process) error) *machine.Machine {
	h.Add(name, role, main)
	all := h.Machines()
	return all[len(all)-1]
}

// start adds a machine, and takes its first step.
func (h *harness) start(name string, role machine.Role, main func(*machine.Process) error) *machine.Machine {
	h.t.Helper()
	m := h.add(name, role, main)
	h.step(m)
	return m
}

// step ends the first of m's waits that is due.
func (h *harness) step(m *machine.Machine) {
	h.t.Helper()
	due := m.AppendDue(nil)
	if len(due) == 0 {
		h.t.Fatalf("%s has no wait that is due", m.Name)
	}
	m.Resume(due[0])
	synctest.Wait()
}

func (h *harness) crash(m *machine.Machine) {
	m.Crash()
	synctest.Wait()
}

func (h *harness) pass(d time.Duration) { h.Clock.Sleep(d, synctest.Wait) }

// want compares two values as they print.
func (h *harness) want(what string, got, want any) {
	h.t.Helper()
	if fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
		h.t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// wantError takes the fleet's error. The empty text stands for none.
func (h *harness) wantError(want string) {
	h.t.Helper()
	got := ""
	if err := h.TakeError(); err != nil {
		got = err.Error()
	}
	h.want("error", got, want)
}

// wantWake expects no wake if at is negative.
func (h *harness) wantWake(at time.Duration) {
	h.t.Helper()
	if got, ok := h.NextWake(); ok != (at >= 0) || ok && got != at {
		h.t.Errorf("NextWake is %v, %v; want %v", got, ok, at)
	}
}

const never = -1

func returns(*machine.Process) error { return nil }

func serves(p *machine.Process) error {
	<-p.Context().Done()
	return nil
}

func sleeps(d time.Duration) func(*machine.Process) error {
	return func(p *machine.Process) error {
		for {
			p.Sleep(d)
		}
	}
}

// calls records what a stand-in is asked to do.
type calls []string

func (c *calls) add(format string, args ...any) { *c = append(*c, fmt.Sprintf(format, args...)) }

// take returns them, and forgets them.
func (c *calls) take() string {
	all := strings.Join(*c, ", ")
	*c = nil
	return all
}

// zooKeeper numbers the processes' clients from 1. A method that it lacks panics.
type zooKeeper struct {
	machine.ZooKeeper
	calls
	processes  int
	stockError error
}

func (z *zooKeeper) MemberAt(netip.AddrPort) (int, bool) { return 0, false }

func (z *zooKeeper) NewClients(context.Context, *network.Host) machine.Clients {
	z.processes++
	return &clients{zk: z, number: z.processes}
}

type clients struct {
	machine.Clients
	zk     *zooKeeper
	number int
}

func (c *clients) ConnectFake() { c.zk.add("fake %d", c.number) }
func (c *clients) CloseStock()  { c.zk.add("close %d", c.number) }
func (*clients) NoteGiveUp()    {}

func (c *clients) DiscardIfUnused() { c.zk.add("discard %d", c.number) }
func (c *clients) Crash()           { c.zk.add("crash %d", c.number) }

func (c *clients) ConnectStock(zk.Dialer) error {
	c.zk.add("stock %d", c.number)
	return c.zk.stockError
}

func (c *clients) Dial(int, bool) (net.Conn, error) { return nil, net.ErrClosed }

// overlay records, and stops no goroutine. Owner 0 is the scenario's, and the processes' follow in the order of their birth.
type overlay struct {
	goruntime.Overlay
	calls
	owners    []*owner
	isBlocked bool // is what it says of each check
}

// owner is for a test to call, where the standard library would.
type owner struct {
	goruntime.Hooks
	panicked  func(value any)
	number    int
	killsLeft int // that find a goroutine still there
}

func (o *overlay) ZksimBegin(hooks any, panicked func(any)) goruntime.Owner {
	return o.ZksimNewOwner(hooks, panicked)
}

func (o *overlay) ZksimNewOwner(hooks any, panicked func(any)) goruntime.Owner {
	next := &owner{Hooks: hooks.(goruntime.Hooks), panicked: panicked, number: len(o.owners)}
	o.owners = append(o.owners, next)
	return goruntime.Owner(next)
}

func (o *overlay) ZksimEndCheck() (blocked, holderIsPaused bool) { return o.isBlocked, false }

func (o *overlay) ZksimSetClock(goruntime.Owner, int64) {}

func (o *overlay) ZksimWatchPoints(goruntime.Owner, bool, bool) {}

func (o *overlay) ZksimIsPaused(goruntime.Owner) bool { return false }

func (o *overlay) ZksimJoin(goruntime.Owner) {}

func (o *overlay) ZksimCrash(of goruntime.Owner) { o.add("crash %d", (*owner)(of).number) }

func (o *overlay) ZksimKill(of goruntime.Owner) bool {
	victim := (*owner)(of)
	o.add("kill %d", victim.number)
	victim.killsLeft--
	return victim.killsLeft >= 0
}

func (o *overlay) ZksimReleaseFiles(of goruntime.Owner, crashed bool) {
	o.add("release %d crashed=%v", (*owner)(of).number, crashed)
}
