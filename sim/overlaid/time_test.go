package overlaid

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// readsClocks has b read its clock a time after a, and asks if the two readings are right.
func readsClocks(after time.Duration, isWrong func(first, second time.Time) bool) sim.Scenario {
	return func(w *sim.World) {
		var first time.Time
		read := make(chan struct{})
		w.Go("a", func(p *sim.Process) error {
			defer close(read)
			call(p)
			first = time.Now()
			return nil
		})
		w.Go("b", func(p *sim.Process) error {
			call(p)
			<-read
			time.Sleep(after)
			return bugIf(!first.IsZero() && isWrong(first, time.Now()))
		})
	}
}

func wallGoesBack(first, second time.Time) bool { return second.UnixNano() < first.UnixNano() }

func TestWallClocksDifferAndMonotonicOnesAgree(t *testing.T) {
	f := mustFail(t, readsClocks(50*time.Millisecond, wallGoesBack))
	if notes := notesOf(f, "wall clock is"); len(notes) != 1 || !strings.HasPrefix(notes[0], "a:") || strings.Contains(f.String(), "FAULT") {
		t.Error(f)
	}
	few := sim.Runs(300)
	sim.Check(t, readsClocks(100*time.Millisecond, wallGoesBack), few)
	sim.Check(t, readsClocks(time.Millisecond, wallGoesBack), few, sim.Without(sim.Skew))
	sim.Check(t, readsClocks(0, func(a, b time.Time) bool { return a.UnixNano() == b.UnixNano() }), few, sim.Without(sim.Skew))
	sim.Check(t, readsClocks(time.Millisecond, func(a, b time.Time) bool { return b.Sub(a) < time.Millisecond || b.Before(a) }), few, sim.Faults(2, sim.ClockJump))
}

func TestASleepNeverEndsEarlyByTheWallClock(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		next := time.Now().Truncate(time.Minute).Add(time.Minute)
		time.Sleep(time.Until(next))
		return bugIf(time.Now().Before(next))
	}), sim.Runs(50))
}

func TestAClockJumpSetsOneClockBack(t *testing.T) {
	makesIDs := alone(func(_ *sim.World, p *sim.Process) error {
		last, ticker := time.Now(), time.NewTicker(time.Second)
		for range 3 {
			call(p)
			for _, id := range []time.Time{<-ticker.C, time.Now(), time.Now()} {
				if id.UnixNano() <= last.UnixNano() && !id.Before(last) {
					return errBug
				}
				last = id
			}
		}
		return nil
	})
	wantText(t, mustFail(t, makesIDs, sim.Faults(1, sim.ClockJump)).String(), "FAULT clock jump: its wall clock is set back by 5s")
	sim.Check(t, makesIDs, sim.Faults(1, sim.Disconnect), sim.Without(sim.Stalls), sim.Runs(200))
}

func service(run func(*sim.Process) error) sim.Scenario {
	return func(w *sim.World) { w.Service("a", run) }
}

func TestSomeRunsLastForTheServicesOwnTimers(t *testing.T) {
	for name, wait := range map[string]func(*sim.Process){
		"time.Sleep": func(*sim.Process) { time.Sleep(5 * time.Minute) },
		"p.Sleep":    func(p *sim.Process) { p.Sleep(50 * time.Minute) },
		"a ticker":   func(*sim.Process) { <-time.NewTicker(2 * time.Minute).C },
		"an hour":    func(*sim.Process) { <-time.NewTicker(time.Hour).C },
		"a count": func(*sim.Process) {
			for range 600 {
				time.Sleep(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			losesAWrite := service(func(p *sim.Process) error {
				call(p)
				wait(p)
				_, err := p.Client().Create("/job", nil, 0, open)
				return bugIf(errors.Is(err, zk.ErrConnectionClosed))
			})
			f := mustFail(t, losesAWrite, sim.Runs(200))
			wantIs(t, mustFail(t, losesAWrite, sim.Replay(f.Token)), errBug)
			sim.Check(t, losesAWrite, sim.ServiceTime(time.Minute), sim.Runs(100))
		})
	}
}

func TestALengthenedRunEndsAtTheStepLimit(t *testing.T) {
	finals := 0
	result := sim.Explore(t, func(w *sim.World) {
		w.Service("a", func(p *sim.Process) error {
			for ; ; p.Sleep(time.Second) {
				call(p)
			}
		})
		w.Finally(func() error { finals++; return nil })
	}, noFaults, sim.StepLimit(1000), sim.Runs(20))
	if result.Failure != nil || finals < 20 || result.VirtualTime < 24*time.Minute || result.VirtualTime > 30*time.Minute {
		t.Error(result, result.Failure, finals)
	}
}

func TestAPassSaysWhatItLeftOut(t *testing.T) {
	result := sim.Explore(t, service(func(p *sim.Process) error {
		time.AfterFunc(3*time.Hour, func() {})
		time.AfterFunc(3*time.Minute, func() {})
		time.AfterFunc(2*time.Hour, func() {}).Stop()
		call(p)
		return nil
	}), sim.Without(sim.Skew), sim.Runs(50))
	left := result.LeftOut
	if !slices.Equal(left.Faults, []sim.Fault{sim.Pause, sim.Expire, sim.Overload, sim.ClockJump}) || len(left.Timers) != 1 || left.NeedsOverlay != nil {
		t.Errorf("%#v", left)
	}
	wantText(t, result.String(), "left out: pause, expire, overload, clockjump, skew; timers that never fired: 3h0m0s at time_test.go:")
}

func TestSomeOutagesLastForMinutesAndNoneForMoreThanFive(t *testing.T) {
	givesUpAfter := func(limit time.Duration) sim.Scenario {
		return service(func(p *sim.Process) error {
			for lastGood := time.Now(); time.Since(lastGood) < limit; time.Sleep(time.Second) {
				if _, _, err := p.Client().Exists("/"); err == nil {
					lastGood = time.Now()
				}
			}
			return errBug
		})
	}
	partitions := sim.Faults(2, sim.Partition)
	wantText(t, mustFail(t, givesUpAfter(4*time.Minute), partitions).String(), "FAULT partition")
	sim.Check(t, givesUpAfter(7*time.Minute), partitions, sim.Runs(300))
	sim.Check(t, givesUpAfter(2*time.Minute), partitions, sim.Without(sim.LongOutages), sim.Runs(300))
}

// Their first calls take different times, and so their timers would no longer be due together.
func TestJobsWithTheSamePeriodStillRace(t *testing.T) {
	for name, sleep := range map[string]func(*sim.Process){
		"p.Sleep":    func(p *sim.Process) { p.Sleep(time.Second) },
		"time.Sleep": func(*sim.Process) { time.Sleep(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			wantIs(t, mustFail(t, func(w *sim.World) {
				turn := make(chan struct{})
				for i := range 2 {
					w.Go(fmt.Sprint("p", i), func(p *sim.Process) error {
						if i == 0 {
							close(turn)
						}
						<-turn
						for range 20 * i {
							call(p)
						}
						sleep(p)
						if there, _, _ := p.Client().Exists("/x"); there {
							return nil
						}
						return bugIf(create(p.Client(), "/x", 0) != nil)
					})
				}
			}, noFaults, sim.Runs(100)), errBug)
		})
	}
}
