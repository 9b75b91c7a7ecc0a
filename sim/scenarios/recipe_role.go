package scenarios

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/zksim/zksim/sim"
)

// Role is how one process behaves in a [Recipe].
type Role struct {
	Arrives  time.Duration // before its first call
	Works    time.Duration // while it holds what it came for
	GivesUp  bool          // it cancels its first wait,
	Patience time.Duration // after this long; zero means at any step
	Variant  bool          // it does the recipe's other thing: tries, reads, releases, stays
}

// LongestRole is longer than a session's timeout.
const LongestRole = 15 * time.Second

// longEnough is when all roles have been played and all faults have healed.
const longEnough = 10 * time.Minute

// actor is a process with its role.
type actor struct {
	*sim.Process
	Role
	index int
}

// cast is the processes that have started.
type cast []*sim.Process

// play adds a process for each role.
func play(w *sim.World, roles []Role, act func(actor) error) cast {
	processes := make(cast, len(roles))
	for i, role := range roles {
		w.Go(string(rune('a'+i)), func(p *sim.Process) error {
			processes[i] = p
			if role.Arrives > 0 {
				p.Sleep(role.Arrives)
			}
			return act(actor{p, role, i})
		})
	}
	return processes
}

// alive reports whether process i has started and has not crashed.
func (c cast) alive(i int) bool { return c[i] != nil && c[i].Context().Err() == nil }

// within returns a context that ends, in a step of its own, after d.
func (a actor) within(d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(a.Context())
	a.Go("timer", func() error {
		a.Sleep(d)
		cancel()
		return nil
	})
	return ctx
}

// patience is the context for the wait that a may give up.
func (a actor) patience() context.Context {
	if a.GivesUp {
		return a.within(a.Patience)
	}
	return a.Context()
}

// unless returns err unless it is one of the expected.
func unless(err error, expected ...error) error {
	for _, e := range expected {
		if errors.Is(err, e) {
			return nil
		}
	}
	return err
}

// hasEphemerals returns a check of how many ephemeral nodes there are.
func hasEphemerals(w *sim.World, want func() int) func() error {
	return func() error {
		var left []string
		for _, session := range w.Server().Sessions() {
			left = append(left, session.Ephemerals...)
		}
		if len(left) != want() {
			return fmt.Errorf("%d ephemeral nodes should be left, but there are %q", want(), left)
		}
		return nil
	}
}

// leavesNothing allows for a clean-up that was throttled, and goes on in the background after a pause.
func leavesNothing(w *sim.World) { w.Eventually(hasEphemerals(w, func() int { return 0 })) }

// watcher adds a process that passes each state to see, and if it survives must
// come to pass the last check. Its loop runs to the very end, so it is no goroutine to wait for.
func watcher[T any](w *sim.World, watch func(*sim.Process) iter.Seq2[T, error], see func(T) error, finally func() error) {
	var (
		process = make(cast, 1)
		failure error
	)
	w.Go("watcher", func(p *sim.Process) error {
		process[0] = p
		states := watch(p)
		go func() {
			for state, err := range states {
				if err == nil {
					err = see(state)
				}
				failure = err
				if err != nil {
					return
				}
			}
		}()
		p.Sleep(time.Minute) // Faults aim at processes that have not returned.
		return nil
	})
	w.Eventually(func() error { // A read that was throttled is made again after a pause.
		if !process.alive(0) {
			return nil
		} else if failure != nil {
			return failure
		}
		return finally()
	})
}
