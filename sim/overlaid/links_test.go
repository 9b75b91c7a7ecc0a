package overlaid

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// withPeer has a process that serves each connection, and another that dials it.
func withPeer(add func(*sim.World, string, func(*sim.Process) error), serve func(net.Conn) error, use func(*sim.Process, net.Conn) error) sim.Scenario {
	return func(w *sim.World) {
		var failure error
		w.Invariant(func() error { return failure })
		add(w, "db", func(*sim.Process) error {
			listener, err := net.Listen("tcp", ":1")
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					failure = serve(conn)
				}
			}()
			return err
		})
		w.Go("a", func(p *sim.Process) error {
			time.Sleep(time.Second)
			conn, err := net.Dial("tcp", "db:1")
			if err != nil {
				return nil
			}
			defer conn.Close()
			return use(p, conn)
		})
	}
}

func sendBack(conn net.Conn) error {
	_, _ = io.Copy(conn, conn)
	return nil
}

func TestAFaultCanHitSomeLinksAlone(t *testing.T) {
	const late = 4 * time.Second
	timed := func(do func()) time.Duration {
		began := time.Now()
		do()
		return time.Since(began)
	}
	for scope, isSeen := range map[string]func(toZooKeeper, toPeer time.Duration) bool{
		`from ZooKeeper alone`: func(toZooKeeper, toPeer time.Duration) bool { return toZooKeeper > late && toPeer < time.Second },
		`from "db" alone`:      func(toZooKeeper, toPeer time.Duration) bool { return toPeer > late && toZooKeeper < time.Second },
	} {
		f := mustFail(t, withPeer((*sim.World).Driver, sendBack, func(p *sim.Process, conn net.Conn) error {
			var toZooKeeper, toPeer time.Duration
			done := make(chan struct{})
			go func() {
				defer close(done)
				for range 10 {
					toZooKeeper = max(toZooKeeper, timed(func() { call(p) }))
					time.Sleep(time.Second)
				}
			}()
			for range 10 {
				toPeer = max(toPeer, timed(func() {
					_, _ = conn.Write([]byte{1})
					_, _ = conn.Read(make([]byte, 1))
				}))
				time.Sleep(time.Second)
			}
			<-done
			return bugIf(isSeen(toZooKeeper, toPeer))
		}), sim.Faults(1, sim.Partition), sim.Ensemble(1))
		if text := f.String(); !strings.Contains(text, "FAULT partition "+scope) {
			t.Error(text)
		}
	}
}

func TestAClientThatIsCutFromOneServerKeepsItsSessionOnAnother(t *testing.T) {
	f := mustFail(t, alone(func(w *sim.World, p *sim.Process) error {
		began := time.Now()
		_, _, first := p.Client().Exists("/")
		_, _, second := p.Client().Exists("/")
		hasMoved := first != nil && second == nil && time.Since(began) < 8*time.Second
		p.Sleep(time.Second)
		w.Finally(func() error { return bugIf(hasMoved && time.Since(began) > 14*time.Second) }) // The partition has lasted.
		return nil
	}), sim.Faults(1, sim.Partition), sim.Ensemble(3))
	wantText(t, f.String(), "FAULT partition from server")
}

func TestReadsDifferFromWrites(t *testing.T) {
	message := strings.Repeat("x", 4000)
	readsOnce := withPeer((*sim.World).Service, func(conn net.Conn) error {
		n, err := conn.Read(make([]byte, 1<<16))
		return bugIf(err == nil && n != len(message))
	}, func(_ *sim.Process, conn net.Conn) error {
		_, _ = io.WriteString(conn, message)
		return nil
	})
	if f := mustFail(t, readsOnce, noFaults); len(notesOf(f, "4000 bytes")) != 1 {
		t.Error(f)
	}
	sim.Check(t, readsOnce, sim.Without(sim.SplitReads), sim.Runs(100))
}

func TestAMachineCanDieInSilence(t *testing.T) {
	f := mustFail(t, withPeer((*sim.World).Service, sendBack, func(_ *sim.Process, conn net.Conn) error {
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
		began := time.Now()
		_, err := conn.Read(make([]byte, 1))
		return bugIf(errors.Is(err, syscall.ECONNRESET) && time.Since(began) > time.Second) // Only a probe finds out.
	}), sim.Faults(1, sim.Crash), sim.Ensemble(1))
	wantText(t, f.String(), "FAULT crash: its machine loses power")
}
