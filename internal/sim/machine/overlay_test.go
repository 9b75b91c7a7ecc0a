package machine_test

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
)

func TestACrashStopsWritesThenKillsThenReleasesFiles(t *testing.T) {
	inHarness(t, withOverlay(), func(h *harness) {
		m := h.start("a", machine.Ordinary, serves)
		h.start("b", machine.Ordinary, serves)
		h.overlay.owners[1].killsLeft = 3 // Its deferred calls wait again.
		h.crash(m)
		h.want("overlay", h.overlay.take(), "crash 1, kill 1, kill 1, kill 1, kill 1, release 1 crashed=true")
	})
}

func TestTheEndKillsAllAndThenReleasesFilesAsNotCrashed(t *testing.T) {
	inHarness(t, withOverlay(), func(h *harness) {
		h.start("a", machine.Ordinary, serves)
		h.start("b", machine.Service, serves)
		h.End()
		h.Kill()
		h.want("processes", h.overlay.take(), "kill 1, kill 2, kill 1, release 1 crashed=false, kill 2, release 2 crashed=false")
		h.KillScenario()
		h.want("scenario", h.overlay.take(), "kill 0, kill 0, release 0 crashed=false")
	})
}

func TestACrashClosesListenersAndConnections(t *testing.T) {
	inHarness(t, withOverlay(), func(h *harness) {
		m := h.start("server", machine.Service, serves)
		h.start("client", machine.Ordinary, serves)
		server, client := h.overlay.owners[1], h.overlay.owners[2]
		address := netip.AddrPortFrom(client.Lookup("server"), 80)
		listener, err := server.Listen(address)
		h.want("listen", err, nil)
		conn, err := client.Dial(h.t.Context(), address)
		if err != nil {
			h.t.Fatal(err)
		}
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		_, err = listener.Accept() // Otherwise the crash would reset it.
		h.want("accept", err, nil)

		h.crash(m)
		for _, changed := range h.Changed() {
			for _, move := range changed.Host().Moves() {
				h.Network.Take(move)
			}
		}
		_, err = conn.Read(make([]byte, 1))
		h.want("read", err, io.EOF)
		_, err = client.Dial(h.t.Context(), address)
		h.want("a new dial is refused", errors.Is(err, syscall.ECONNREFUSED), true)
	})
}

func TestAnExitWaitsForTheSchedulerToCrashIt(t *testing.T) {
	defer func() { // Exit blocks for good, and only the real overlay can end its goroutine.
		if value := recover(); !strings.Contains(fmt.Sprint(value), "main bubble goroutine has exited") {
			t.Errorf("the bubble ended with %v, want a goroutine left in Exit", value)
		}
	}()
	inHarness(t, withOverlay(), func(h *harness) {
		crashExits := func() (exits []judge.Exit) {
			for m, exit := range h.Exits() {
				exits = append(exits, exit)
				h.crash(m)
			}
			return exits
		}
		m := h.start("a", machine.Service, func(*machine.Process) error {
			h.overlay.owners[1].Print("no config\n")
			h.overlay.owners[1].Exit(3)
			return nil
		})
		h.want("state", m.Status().State, machine.Exiting)
		h.want("overlay", h.overlay.take(), "crash 1")
		h.overlay.owners[1].Print("too late")
		h.overlay.owners[1].TestFail()
		h.wantError("")

		want := judge.Exit{Process: "a", IsService: true, Status: 3, LastWords: "no config"}
		h.want("the exit is as made", slices.Equal(crashExits(), []judge.Exit{want}), true)
		h.want("exits since", crashExits(), "[]")
		_, hasExited := m.Restart(0)
		h.want("exited", hasExited, true)
	})
}

func TestWhatTheOverlayCatchesIsBlamedOnItsOwner(t *testing.T) {
	inHarness(t, withOverlay(), func(h *harness) {
		m := h.start("a", machine.Ordinary, serves)
		scenario, process := h.overlay.owners[0], h.overlay.owners[1]
		h.Ask(check, succeeds)
		for part, o := range map[string]*owner{"check c": scenario, "process a": process} {
			o.panicked("oops")
			h.wantError(part + ": panic: oops")
			o.TestFail()
			h.wantError(part + ": it has failed the test")
			o.TestLog("got 1,\n\twant 2\n")
			o.TestFail()
			h.wantError(part + ": got 1, want 2")
		}
		h.crash(m)
		process.panicked("oops")
		process.TestFail()
		h.wantError("")
	})
}

func TestACheckThatExitsFails(t *testing.T) {
	inHarness(t, withOverlay(), func(h *harness) {
		go h.Ask(check, func() error {
			h.overlay.owners[0].Exit(2)
			return errors.New("it has gone on")
		})
		synctest.Wait()
		h.wantError("check c: " + judge.Exit{Status: 2}.String())
	})
}

func TestCleanupsComeLatestFirstAndCountUnlessCrashed(t *testing.T) {
	inHarness(t, withOverlay(), func(h *harness) {
		h.start("survivor", machine.Ordinary, serves)
		crashed, service := h.start("crashed", machine.Ordinary, serves), h.start("service", machine.Service, serves)
		h.crash(crashed)
		h.crash(service)
		service.Restart(0)
		h.step(service)

		var ran string
		scenario := h.overlay.owners[0]
		for i, name := range []string{"set-up", "survivor", "crashed", "first life", "second life"} {
			h.overlay.owners[i].TestCleanup(func() { ran = name })
		}
		scenario.TestCleanup(func() {
			ran = "outer"
			scenario.TestCleanup(func() { ran = "inner" })
		})
		h.End()
		h.Kill()

		var order calls
		for c := range h.Cleanups() {
			c.Run()
			order.add("%s %v", ran, c.Counts)
			scenario.TestFail()
			h.wantError("cleanup " + c.Name + ": it has failed the test")
		}
		h.want("cleanups", order.take(), "outer true, inner true, second life true, first life false, crashed false, survivor true, set-up true")
	})
}
