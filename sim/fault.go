package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/zkmem"
)

// Fault is a kind of fault. Each heals within three session timeouts.
type Fault uint8

const (
	// Disconnect breaks a process's links and loses what is in flight, so a
	// write may land without its reply. The client reconnects.
	Disconnect Fault = iota + 1
	// Delay stalls one direction of a process's links while time passes. What
	// is held arrives in order, unless the link breaks first.
	Delay
	// Partition silences a process's links, one way or both, for less or more
	// than the session timeout.
	Partition
	// Crash ends a process's context and closes its clients; what it returns
	// is ignored. Its nodes stay until its session times out.
	Crash
	// Failover stops a server, which may be the leader, and later restarts it.
	Failover
	// Pause stops a process at its next call, Yield or Sleep, heartbeats and
	// all, perhaps past the session timeout. Only a fence survives it.
	Pause
	// Expire ends a process's session with no warning. Only a fence survives it.
	Expire
)

var faultNames = [...]string{"", "disconnect", "delay", "partition", "crash", "failover", "pause", "expire"}

func (f Fault) String() string {
	if f < Disconnect || f > Expire {
		return fmt.Sprintf("Fault(%d)", f)
	}
	return faultNames[f]
}

// MarshalText gives the name of f.
func (f Fault) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads the name of a fault.
func (f *Fault) UnmarshalText(text []byte) error {
	i := slices.Index(faultNames[:], strings.ToLower(string(text)))
	if i < 1 {
		return fmt.Errorf("%q is not a fault; the kinds are %s", text, strings.Join(faultNames[1:], ", "))
	}
	*f = Fault(i)
	return nil
}

func (f Fault) lasts() bool { return f == Delay || f == Partition || f == Failover || f == Pause }

// variants are the sets of directions that f can stall.
func (f Fault) variants() []ways {
	switch f {
	case Delay:
		return []ways{up, down}
	case Partition:
		return []ways{up | down, up, down}
	}
	return []ways{0}
}

type ways uint8

const (
	up   ways = 1 << zkmem.Up
	down ways = 1 << zkmem.Down
)

func (w ways) String() string { return [...]string{"", "requests", "replies", "messages"}[w] }

type faultCounts [Expire + 1]int

func (c *faultCounts) total() (sum int) {
	for _, n := range c {
		sum += n
	}
	return sum
}

// keySpans are the lengths of fault that differ in kind: past a ping but not the
// client's read timeout, past that but not the session's, and past both.
func keySpans(timeout time.Duration) [3]time.Duration {
	return [...]time.Duration{timeout / 2, timeout * 3 / 4, timeout * 3 / 2}
}

// trouble is a fault that has yet to heal.
type trouble struct {
	step
	until time.Duration
}

// sessionTimeout is the yardstick for the length of a fault.
func (r *run) sessionTimeout(s step) time.Duration {
	if s.fault == Failover {
		return r.processes[0].host.State().Timeout
	}
	return r.processes[s.who].host.State().Timeout
}

// canSuffer reports whether the target of fault s is in a state to be hit.
func (r *run) canSuffer(s step) bool {
	if s.fault == Failover {
		return int(s.who) < r.members && !r.suffers(s)
	}
	if int(s.who) >= len(r.processes) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.processes[s.who]
	if !p.started || p.crashed || s.fault == Pause && p.paused {
		return false
	}
	// One that has returned may still be cleaning up.
	return p.goroutines > 0 || s.fault != Crash &&
		slices.ContainsFunc(r.options, func(o option) bool { return o.move != nil && o.move.Host == p.host })
}

func (r *run) suffers(s step) bool {
	return slices.ContainsFunc(r.troubles, func(t trouble) bool { return t.fault == s.fault && t.who == s.who })
}

// appendFaults adds every fault of the given kinds that can happen now, at the key spans.
func (r *run) appendFaults(steps []step, kinds []Fault) []step {
	for _, kind := range kinds {
		targets := len(r.processes)
		if kind == Failover {
			targets = r.members
		}
		for who := range int32(targets) {
			s := step{kind: StepFault, fault: kind, who: who}
			if !r.canSuffer(s) {
				continue
			}
			if !kind.lasts() {
				steps = append(steps, s)
				continue
			}
			for _, s.span = range keySpans(r.sessionTimeout(s)) {
				for _, s.ways = range kind.variants() {
					steps = append(steps, s)
				}
			}
		}
	}
	return steps
}

func (r *run) inject(s step) {
	r.faults[s.fault]++
	if s.fault.lasts() {
		r.troubles = append(r.troubles, trouble{s, r.now + s.span})
	}
	switch s.fault {
	case Failover:
		r.net.Server().Member(int(s.who)).Stop()
	case Disconnect:
		r.processes[s.who].host.Disconnect()
	case Expire:
		r.processes[s.who].host.Expire()
	case Crash:
		p := r.processes[s.who]
		p.Client() // Its session is to end even if it has not been used.
		p.crash()
		r.troubles = slices.DeleteFunc(r.troubles, func(t trouble) bool { return t.actor() == s.who })
	default:
		r.afflict(s.who)
	}
}

// healDue ends the first fault whose time is up, and reports whether there was one.
func (r *run) healDue() bool {
	i := slices.IndexFunc(r.troubles, func(t trouble) bool { return t.until <= r.now })
	if i < 0 {
		return false
	}
	healed := r.troubles[i]
	r.troubles = slices.Delete(r.troubles, i, i+1)
	if r.tracer != nil {
		r.tracer.healed(r, healed.step)
	}
	if healed.fault != Failover {
		r.afflict(healed.who)
	} else if err := r.net.Server().Member(int(healed.who)).Restart(); err != nil {
		r.fail(err)
	}
	return true
}

// afflict sets a process's links as its troubles, which may overlap, require.
func (r *run) afflict(who int32) {
	var stalls [2]zkmem.Stall
	paused := false
	for _, t := range r.troubles {
		if t.actor() != who {
			continue
		}
		paused = paused || t.fault == Pause
		for d := range stalls {
			if t.ways&(1<<d) != 0 && t.fault == Delay {
				stalls[d] = zkmem.Blocked
			} else if t.ways&(1<<d) != 0 {
				stalls[d] = max(stalls[d], zkmem.Silent)
			}
		}
	}
	p := r.processes[who]
	r.mu.Lock()
	p.paused = paused
	r.mu.Unlock()
	p.host.Afflict(stalls, paused)
}
