package lease_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/lease"
)

// Packages zkmem and zkclient test the rest, through a server.

const timeout = 10 * time.Second

func greetedKeeper() *lease.Keeper {
	k := lease.NewKeeper(time.Now())
	k.Dialling(0)
	k.SetSession(1)
	k.SetTimeout(timeout)
	k.Greeted(1, 0)
	k.Announce(zk.StateHasSession, "")
	return &k
}

// In a process that was stopped, the holder can run before the keeper's timer does.
func TestAnOverdueLeaseHasEndedWithNoTimer(t *testing.T) {
	for name, ended := range map[string]func(context.Context) bool{
		"Err":   func(ctx context.Context) bool { return ctx.Err() != nil },
		"Cause": func(ctx context.Context) bool { return errors.Is(context.Cause(ctx), lease.ErrLapsed) },
		"Done": func(ctx context.Context) bool {
			select {
			case <-ctx.Done():
				return true
			default:
				return false
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			k := greetedKeeper()
			l := k.Open(1, 0)
			time.Sleep(k.WakeAt())
			early := ended(l)
			time.Sleep(time.Nanosecond)
			if early || !ended(l) {
				t.Errorf("%s: ended at the deadline: %v; after it: %v", name, early, ended(l))
			}
		})
	}
}

func TestALateAnswerDoesNotReviveALease(t *testing.T) {
	k := greetedKeeper()
	l := k.Open(1, 0)
	k.Dialling(timeout / 2)
	k.Answered(lease.Commit, k.Stamp(timeout*94/100), timeout*96/100)
	if l.Err() == nil || k.Open(1, timeout*96/100).Err() != nil {
		t.Error("the old lease should have ended, and a new one be in force")
	}
}

// Members may grant different timeouts, and a new leader goes back to the first.
func TestTheShortestTimeoutCounts(t *testing.T) {
	for granted, want := range map[time.Duration]time.Duration{4 * time.Second: 3800 * time.Millisecond, time.Minute: 9500 * time.Millisecond} {
		k := greetedKeeper()
		k.SetTimeout(granted)
		k.Open(1, 0)
		if k.WakeAt() != want {
			t.Errorf("with %v granted, the lease ends at %v, not %v", granted, k.WakeAt(), want)
		}
	}
}
