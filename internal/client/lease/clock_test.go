package lease

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

// machine has two clocks that a test sets.
type machine struct {
	Keeper
	now, lead time.Duration
}

const sessionTimeout = 10 * time.Second

func newMachine(t *testing.T) *machine {
	m, usual := &machine{Keeper: NewKeeper(time.Time{})}, readClocks
	readClocks = func(time.Time) (now, lead time.Duration) { return m.now, m.lead }
	t.Cleanup(func() { readClocks = usual })
	m.Dialling(m.Now())
	m.SetSession(1)
	m.SetTimeout(sessionTimeout)
	m.Greeted(1, m.Now())
	m.Announce(zk.StateHasSession, "")
	return m
}

// run lets time pass on a sound link.
func (m *machine) run(d time.Duration) {
	for end := m.now + d; m.now < end; m.now += 10 * time.Millisecond {
		for m.HeartbeatDue() <= m.Now() {
			m.BeginHeartbeat(m.Now())
			m.EndHeartbeat(true, m.Now())
		}
	}
}

func TestALeaseEndsWhenTheWallClockSaysSo(t *testing.T) {
	for name, notice := range map[string]func(*machine, *Lease){
		"the holder": func(_ *machine, l *Lease) { _ = l.Err() },
		"the keeper": func(m *machine, _ *Lease) { m.Advance(m.Now()) },
	} {
		m := newMachine(t)
		l := m.Open(1, m.Now())
		m.lead = -time.Hour // A clock that was set back hides no suspension.
		m.run(time.Minute)
		m.lead += sessionTimeout
		notice(m, l)
		if !errors.Is(context.Cause(l.Context), ErrLapsed) || m.Open(1, m.Now()).Err() == nil {
			t.Errorf("%s has not noticed the suspension", name)
		}
		m.run(sessionTimeout)
		if err := m.Open(1, m.Now()).Err(); err != nil {
			t.Errorf("no lease can be had later: %v", err)
		}
	}
}

func TestShortSuspensionsCountOnlyAgainstTheProofsBeforeThem(t *testing.T) {
	m := newMachine(t)
	l := m.Open(1, m.Now())
	for range 20 {
		m.run(sessionTimeout)
		m.lead += sessionTimeout / 4
	}
	if l.Err() != nil {
		t.Fatal("suspensions that are far apart have added up")
	}
	for range 3 {
		m.Advance(m.Now())
		m.lead += sessionTimeout / 4
	}
	if l.Err() == nil {
		t.Error("suspensions in a row have not")
	}
}

// Were the wall clock only set, the leader would not have pinged in between.
func TestAJumpDoesNotHurryAProof(t *testing.T) {
	m := newMachine(t)
	due := m.HeartbeatDue()
	m.lead = time.Hour
	if now := m.Now(); now != 0 || m.HeartbeatDue() != due {
		t.Errorf("it is %v, and the heartbeat is due at %v", now, m.HeartbeatDue())
	}
}
