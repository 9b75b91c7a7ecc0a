package overlaid

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/verdicts"
	"github.com/zksim/zksim/sim"
)

func TestKnownVerdicts(t *testing.T) { verdicts.Check(t, inCIOr(1000, 150)) }

func TestAPanicThatNetHTTPRecoversFailsTheRun(t *testing.T) {
	for _, version := range []int{1, 2} {
		protocols := new(http.Protocols)
		protocols.SetHTTP1(version == 1)
		protocols.SetUnencryptedHTTP2(version == 2)
		panicsWith := func(value error) sim.Scenario {
			return func(w *sim.World) {
				w.Service("web", func(*sim.Process) error {
					handler := func(http.ResponseWriter, *http.Request) { panic(value) }
					return (&http.Server{Addr: ":80", Handler: http.HandlerFunc(handler), Protocols: protocols}).ListenAndServe()
				})
				w.Driver("user", func(p *sim.Process) error {
					p.Sleep(time.Second)
					_, err := (&http.Client{Transport: &http.Transport{Protocols: protocols}}).Get("http://web/")
					return bugIf(err == nil)
				})
			}
		}
		wantText(t, mustFail(t, panicsWith(errBug), noFaults).String(), "process web: panic: the planted bug", "verdict_test.go:")
		sim.Check(t, panicsWith(http.ErrAbortHandler), noFaults, sim.Runs(3))
	}
}

func TestASleepOfDaysIsNotStuck(t *testing.T) {
	for _, naps := range [][]time.Duration{{90 * 24 * time.Hour}, {23*time.Hour + 55*time.Minute, 10 * time.Minute}, slices.Repeat([]time.Duration{30 * time.Minute}, 1000)} {
		sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
			for _, nap := range naps {
				time.Sleep(nap)
			}
			call(p)
			return nil
		}), sim.Runs(3))
	}
}

var betweenMachines sync.Mutex

func TestAFailureBehindAPackageLevelLockIsInDoubt(t *testing.T) {
	deadlocks := func(w *sim.World) {
		taken := make(chan struct{})
		w.Go("a", func(*sim.Process) error {
			betweenMachines.Lock()
			defer betweenMachines.Unlock()
			<-taken
			return nil
		})
		w.Go("b", func(p *sim.Process) error {
			p.Sleep(time.Second)
			betweenMachines.Lock()
			defer betweenMachines.Unlock()
			close(taken)
			return nil
		})
	}
	found := mustFail(t, deadlocks)
	for _, f := range []*sim.Failure{found, mustFail(t, deadlocks, sim.Replay(found.Token))} {
		wantIs(t, f, sim.ErrStuck)
		wantIs(t, f, sim.ErrInconclusive)
		wantText(t, f.Details, "verdict_test.go:", `sim.AcceptLocks("`+thisPackage+t.Name()+`")`)
	}
	if f := mustFail(t, deadlocks, sim.AcceptLocks(thisPackage+t.Name())); errors.Is(f.Err, sim.ErrInconclusive) {
		t.Error(f)
	}
}

func TestATryOfAPackageLevelLockIsAWaitToo(t *testing.T) {
	wantIs(t, mustFail(t, func(w *sim.World) {
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				if betweenMachines.TryLock() {
					defer betweenMachines.Unlock()
					call(p)
				}
				return nil
			})
		}
	}, sim.Runs(50)), sim.ErrInconclusive)
}
