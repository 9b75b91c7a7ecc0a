package machine_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
)

var errBroken = errors.New("broken")

func succeeds() error { return nil }

func TestStatusFollowsALife(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		m := h.add("a", machine.Ordinary, func(p *machine.Process) error {
			p.Sleep(0)
			return nil
		})
		h.want("added", m.Status(), machine.Status{State: machine.Booting, Running: true, Waiting: true})
		h.step(m)
		h.want("asleep", m.Status(), machine.Status{State: machine.Up, Running: true, Waiting: true})
		h.step(m)
		h.want("returned", m.Status(), machine.Status{State: machine.Up})
		h.crash(m)
		h.want("crashed", m.Status(), machine.Status{State: machine.Down})
	})
}

func TestTheRunWaitsForAllButServices(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		service := h.start("service", machine.Service, returns)
		h.want("a service that has returned runs", service.Status().Running, true)
		h.want("working with only a service", h.IsWorking(), false)
		for _, role := range []machine.Role{machine.Ordinary, machine.Driver} {
			m := h.add(fmt.Sprint("role", role), role, returns)
			h.want("working before it returns", h.IsWorking(), true)
			h.step(m)
			h.want("working after", h.IsWorking(), false)
		}
	})
}

func TestEveryProcessNeedsANameOfItsOwn(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		h.add("a", machine.Ordinary, returns)
		h.add("b", machine.Ordinary, returns)
		h.wantError("")
		for _, name := range []string{"a", ""} {
			h.add(name, machine.Service, returns)
			h.wantError(fmt.Sprintf("every process needs a name of its own, and %q is not one", name))
		}
	})
}

func TestASleepIsDueAtItsTimeAndEndsInAStep(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		h.wantWake(never)
		h.start("slow", machine.Ordinary, sleeps(time.Duration(1<<63-1)))
		h.wantWake(machine.LongestSpan)
		m := h.start("quick", machine.Ordinary, sleeps(2*time.Second))
		h.wantWake(2 * time.Second)
		h.pass(2*time.Second - 1)
		h.want("due just before", len(m.AppendDue(nil)), 0)
		h.pass(1)
		h.want("due on time", len(m.AppendDue(nil)), 1)
		h.pass(time.Second)
		h.wantWake(2 * time.Second)
		h.step(m)
		h.wantWake(5 * time.Second)
	})
}

func TestGoStartsInAStepOfItsOwn(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		hasRun := false
		m := h.start("a", machine.Ordinary, func(p *machine.Process) error {
			p.Go("helper", func() error {
				hasRun = true
				return nil
			})
			return nil
		})
		w := m.AppendDue(nil)[0]
		h.want("name, starts, has run, working", []any{w.Name, w.Starts(), hasRun, h.IsWorking()}, "[helper true false true]")
		h.step(m)
		h.want("has run, working", []any{hasRun, h.IsWorking()}, "[true false]")
	})
}

func TestANewWaitWakesTheScheduler(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		h.start("a", machine.Ordinary, func(p *machine.Process) error {
			time.Sleep(time.Second)
			p.Sleep(time.Second)
			return nil
		})
		h.pass(time.Hour)
		h.want("now", h.Clock.Now(), time.Second)
		h.wantWake(2 * time.Second)
	})
}

func TestAPauseHoldsWaits(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		m := h.start("a", machine.Ordinary, sleeps(time.Second))
		m.SetCondition(network.Condition{Paused: true})
		h.pass(time.Minute)
		h.want("status", m.Status(), machine.Status{State: machine.Up, Paused: true, Running: true, Waiting: true})
		h.want("due while paused", len(m.AppendDue(nil)), 0)
		h.wantWake(never)
		m.SetCondition(network.Condition{})
		h.want("due after", len(m.AppendDue(nil)), 1)
		h.wantWake(time.Second)
	})
}

func TestChangedListsEachMachineWhoseWaitsMayDiffer(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		changed := func() (names []string) {
			for _, m := range h.Changed() {
				names = append(names, m.Name)
			}
			return names
		}
		x, y := h.start("x", machine.Ordinary, sleeps(time.Second)), h.add("y", machine.Ordinary, returns)
		h.want("added", changed(), "[x y]")
		h.want("nothing new", changed(), "[]")
		h.step(y)
		h.want("resumed", changed(), "[y]")
		h.pass(time.Second / 2)
		h.want("not yet due", changed(), "[]")
		h.pass(time.Second / 2)
		h.want("due", changed(), "[x]")
		h.pass(time.Second)
		h.want("still due", changed(), "[]")
		x.SetCondition(network.Condition{Paused: true})
		h.want("paused", changed(), "[x]")
		h.crash(x)
		h.want("crashed", changed(), "[x]")
	})
}

func TestOnlyAServiceStartsWithNoSession(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		h.add("a", machine.Ordinary, returns)
		h.add("b", machine.Service, returns)
		h.add("c", machine.Driver, returns)
		h.want("clients", h.zk.take(), "fake 1, fake 3")
	})
}

func TestAStockClientIsConnectedForEachLife(t *testing.T) {
	inHarness(t, machine.Config{Stock: true}, func(h *harness) {
		h.zk.stockError = errBroken
		m := h.add("a", machine.Service, returns)
		h.want("at boot", h.zk.take(), "stock 1")
		h.wantError("process a: broken")
		h.crash(m)
		h.zk.take()
		m.Restart(0)
		h.want("before it starts again", h.zk.take(), "")
		h.step(m)
		h.wantError("process a: broken")
		h.CloseStockClients()
		h.want("after", h.zk.take(), "stock 2, close 2, close 1")
	})
}

func TestACrashEndsItsProcessAndNoOther(t *testing.T) {
	var logged calls
	note := func(speaker, text string, _ []uintptr) { logged.add("%s %s", speaker, text) }
	inHarness(t, machine.Config{Remark: note}, func(h *harness) {
		var victim *machine.Process
		var events calls
		m := h.start("a", machine.Ordinary, func(p *machine.Process) error {
			victim = p
			defer events.add("unwound")
			defer p.Logf("dies")
			defer p.Sleep(time.Second)
			defer p.Go("late", succeeds)
			p.Logf("lives")
			p.Go("unstarted", succeeds)
			p.Sleep(time.Second)
			events.add("woke")
			return nil
		})
		other := h.start("b", machine.Ordinary, serves)
		m.SetCondition(network.Condition{Paused: true})
		h.zk.take()

		h.crash(m)
		h.want("status", m.Status(), machine.Status{State: machine.Down})
		h.want("context", victim.Context().Err(), "context canceled")
		h.want("clients", h.zk.take(), "discard 1, crash 1")
		h.want("links stalled", m.Host().IsStalled(), false)
		h.want("events", events.take(), "unwound")
		h.want("log", logged.take(), "a lives")
		h.want("the other", other.Status(), machine.Status{State: machine.Up, Running: true})
		h.want("straggler", h.Straggler(), "b")
	})
}

func TestRestartsBackOffAfterExits(t *testing.T) {
	for exits, want := range map[int]string{
		0: "[0s 1s 5s 15s]",
		1: "[250ms 1s 5s 15s]",
		4: "[2s 2s 5s 15s]",
		7: "[16s 16s 16s 16s]",
	} {
		inHarness(t, machine.Config{}, func(h *harness) {
			m := h.start("a", machine.Service, serves)
			h.crash(m)
			m.OfferRestarts(10*time.Second, exits)
			var backoffs []time.Duration
			for _, w := range m.AppendDue(nil) {
				backoffs = append(backoffs, *w.Backoff)
			}
			h.want(fmt.Sprint("after exits: ", exits), backoffs, want)
		})
	}
}

func TestARestartIsANewProcessAfterItsTime(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		var lives []*machine.Process
		m := h.start("a", machine.Service, func(p *machine.Process) error {
			lives = append(lives, p)
			return serves(p)
		})
		for _, life := range []time.Duration{time.Minute, time.Hour} {
			h.want("down while it serves", h.HasServiceDown(), false)
			h.pass(life)
			h.crash(m)
			h.want("down once crashed", h.HasServiceDown(), true)
			m.OfferRestarts(10*time.Second, 0)
			lastLife, hasExited := m.Restart(5 * time.Second)
			h.want("last life, exited", []any{lastLife, hasExited}, []any{life, false})
			h.want("status", m.Status(), machine.Status{State: machine.Booting, Running: true, Waiting: true})
			h.want("down while it boots", h.HasServiceDown(), true)
			h.wantWake(h.Clock.Now() + 5*time.Second)
			h.pass(5 * time.Second)
			h.step(m)
		}
		lives[0].Go("of a past life", succeeds)
		h.want("status", m.Status(), machine.Status{State: machine.Up, Running: true})
		h.want("contexts", []error{lives[1].Context().Err(), lives[2].Context().Err()}, "[context canceled <nil>]")
	})
}

const goexitText = "its goroutine was ended, as by t.Fatal; return an error instead"

// failures are the ways in which a function can fail, by what is said of each.
var failures = map[string]func() error{
	"broken":        func() error { return errBroken },
	"panic: broken": func() error { panic(errBroken) },
	goexitText: func() error {
		runtime.Goexit()
		return nil
	},
}

func TestAFailureIsBlamedOnItsProcess(t *testing.T) {
	for text, fail := range failures {
		inHarness(t, machine.Config{}, func(h *harness) {
			h.start("a", machine.Ordinary, func(*machine.Process) error { return fail() })
			h.wantError("process a: " + text)
			h.step(h.start("b", machine.Service, func(p *machine.Process) error {
				p.Go("helper", fail)
				return nil
			}))
			h.wantError("process b: " + text)
		})
	}
}

func TestOnlyTheFirstErrorIsKept(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		h.Report(nil)
		h.start("a", machine.Ordinary, func(*machine.Process) error { panic(errBroken) })
		h.Report(errors.New("second"))
		h.want("it wraps the panic's value", errors.Is(h.TakeError(), errBroken), true)
		h.wantError("")
	})
}

func TestAFailureAfterACrashIsIgnored(t *testing.T) {
	for _, fail := range failures {
		for _, restarts := range []bool{false, true} {
			inHarness(t, machine.Config{}, func(h *harness) {
				m := h.start("a", machine.Service, func(*machine.Process) error {
					time.Sleep(time.Second) // A crash cannot unwind this.
					return fail()
				})
				h.crash(m)
				if restarts {
					m.Restart(time.Hour)
				}
				h.pass(time.Minute)
				h.want("it ended at", h.Clock.Now(), time.Second)
				h.wantError("")
			})
		}
	}
}

func TestARetiredProcessSleepsForGood(t *testing.T) {
	for wakes := range 3 {
		inHarness(t, machine.Config{Plan: machine.Plan{Retirements: []machine.Retirement{{Who: 1, Wakes: wakes}}}}, func(h *harness) {
			other, m := h.add("other", machine.Ordinary, returns), h.add("a", machine.Ordinary, sleeps(0))
			h.step(other)
			for range wakes {
				h.want("working", h.IsWorking(), true)
				h.step(m)
			}
			h.want("retired, working, due", []any{m.Status().Retired, h.IsWorking(), len(m.AppendDue(nil))}, "[true false 0]")
			h.wantWake(never)
		})
	}
}

func TestRetirementLetsAProcessFinishItsWork(t *testing.T) {
	inHarness(t, machine.Config{Plan: machine.Plan{Retirements: []machine.Retirement{{Wakes: 1}}}}, func(h *harness) {
		m := h.start("a", machine.Ordinary, func(p *machine.Process) error {
			time.Sleep(time.Second)
			return sleeps(0)(p)
		})
		h.want("at work", m.Status(), machine.Status{State: machine.Up, Running: true})
		h.pass(time.Second)
		h.want("asleep", m.Status(), machine.Status{State: machine.Up, Retired: true, Waiting: true})
	})
}

func TestNobodyWaitsForARetiredServiceToStart(t *testing.T) {
	inHarness(t, machine.Config{Plan: machine.Plan{Retirements: []machine.Retirement{{Wakes: 0}}}}, func(h *harness) {
		h.add("a", machine.Service, serves)
		h.want("down", h.HasServiceDown(), false)
	})
}

func TestTheEndAsksProcessesToReturn(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		h.start("sleeper", machine.Ordinary, sleeps(time.Hour))
		h.start("slow", machine.Service, func(p *machine.Process) error {
			<-p.Context().Done()
			time.Sleep(time.Second)
			return errBroken
		})
		h.zk.take()
		h.End()
		h.CutOff()
		synctest.Wait()
		h.want("clients", h.zk.take(), "crash 1, crash 2")
		h.want("straggler", h.Straggler(), "slow")
		h.pass(time.Second)
		h.want("straggler at last", h.Straggler(), "")
		h.want("added since", h.add("late", machine.Ordinary, returns).Status(), machine.Status{State: machine.Down})
	})
}

func TestAnAbandonedProcessEndsWhenItDials(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		dials := 0
		h.start("a", machine.Ordinary, func(p *machine.Process) error {
			for range 3 {
				_, _ = p.Dial("tcp", "zookeeper", 0)
				dials++
				time.Sleep(time.Second)
			}
			return nil
		})
		h.CutOff()
		h.Abandon()
		h.pass(time.Minute)
		h.want("dials, straggler", []any{dials, h.Straggler()}, []any{1, ""})
	})
}

var check = judge.Part{Role: "check", Name: "c"}

func TestAskSaysHowACheckEnded(t *testing.T) {
	for want, run := range map[string]func() error{
		"<nil> blocked=false panicked=false":                 succeeds,
		"check c: broken blocked=false panicked=false":       failures["broken"],
		"check c: panic: broken blocked=false panicked=true": failures["panic: broken"],
	} {
		inHarness(t, machine.Config{}, func(h *harness) {
			answer := h.Ask(check, func() error {
				h.want("asking", h.IsAsking(), true)
				return run()
			})
			h.want("answer", fmt.Sprintf("%v blocked=%v panicked=%v", answer.Err, answer.Blocked, answer.Panicked), want)
			h.want("asking after", h.IsAsking(), false)
		})
	}
}

func TestAskReportsACheckThatEndsItsGoroutine(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		go h.Ask(check, failures[goexitText])
		synctest.Wait()
		h.wantError("check c: " + goexitText)
	})
}

func TestHostNamesIgnoreCase(t *testing.T) {
	inHarness(t, machine.Config{}, func(h *harness) {
		h.add("DB", machine.Service, serves)
		h.add("db", machine.Service, serves)
		h.wantError(`every process needs a name of its own, and "db" is not one`)
	})
}

func TestARetirementOutlastsARestart(t *testing.T) {
	inHarness(t, machine.Config{Plan: machine.Plan{Retirements: []machine.Retirement{{Wakes: 1}}}}, func(h *harness) {
		m := h.start("a", machine.Service, serves)
		h.crash(m)
		m.OfferRestarts(10*time.Second, 0)
		m.Restart(0)
		h.want("retired", m.Status().Retired, true)
	})
}

func TestACheckThatWasBlockedHasNoAnswerWhateverItReturns(t *testing.T) {
	inHarness(t, withOverlay(), func(h *harness) {
		h.overlay.isBlocked = true
		answer := h.Ask(check, succeeds)
		h.want("answer", []bool{answer.Err != nil, answer.Blocked, answer.Panicked}, []bool{true, true, false})
	})
}
