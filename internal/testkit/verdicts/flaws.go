package verdicts

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem"
)

// flaw is what is wrong with a program, or keeps it from being judged.
type flaw struct {
	name    string
	needs   traits
	verdict Verdict
	setUp   func(*run)
	act     func(*run, *sim.Process) error // the last thing that the first process does
}

var (
	errBug = errors.New("the planted bug")
	bug    = Verdict{Text: errBug.Error()}
	stuck  = Verdict{Text: "stuck"}
)

func inconclusive(text string) Verdict { return Verdict{text, true} }

func bugIf(broken bool) error {
	if broken {
		return errBug
	}
	return nil
}

func (r *run) isWell() error { return bugIf(r.isBroken.Load()) }

func breakForGood(r *run, _ *sim.Process) error {
	r.isBroken.Store(true)
	return nil
}

// wedge has a check need a lock, which a new service takes for good after a time.
func wedge(add func(*sim.World, func() error), after time.Duration) func(*run) {
	return func(r *run) {
		var lock sync.Mutex
		add(r.w, func() error {
			defer func() { _ = recover() }() // As package fmt does.
			lock.Lock()
			defer lock.Unlock()
			return nil
		})
		r.w.Service("wedged", func(p *sim.Process) error {
			time.Sleep(after)
			lock.Lock()
			defer lock.Unlock()
			<-p.Context().Done()
			return nil
		})
	}
}

var (
	globalMutex     sync.Mutex
	globalRWMutex   sync.RWMutex
	globalLocks     = map[string]*sync.Mutex{}
	globalSemaphore = make(chan struct{}, 1)
)

// share adds two processes that take turns at a lock.
func share(lock, unlock func()) func(*run) {
	return func(r *run) {
		for _, name := range []string{"left", "right"} {
			r.w.Go(name, func(p *sim.Process) error {
				lock()
				defer unlock()
				p.Sleep(time.Second)
				return nil
			})
		}
	}
}

func lockByName() *sync.Mutex {
	if globalLocks["a"] == nil {
		globalLocks["a"] = new(sync.Mutex)
	}
	return globalLocks["a"]
}

var globalPool = make(chan *int, 1)

func init() { globalPool <- new(int) }

func takeFromPool() {
	for {
		select {
		case <-globalPool:
			return
		default:
			time.Sleep(time.Second)
		}
	}
}

var sharedLock = inconclusive("package-level lock")

var flaws = []flaw{
	{"an error", 0, bug, nil, func(*run, *sim.Process) error { return errBug }},
	{"a panic", 0, bug, nil, func(*run, *sim.Process) error { panic(errBug) }},
	{"an error in p.Go", 0, bug, nil, func(_ *run, p *sim.Process) error {
		p.Go("more", func() error { return errBug })
		return nil
	}},
	{"a panic in a goroutine", overlaid, bug, nil, func(*run, *sim.Process) error {
		go func() { panic(errBug) }()
		return nil
	}},
	{"t.Error", overlaid, bug, nil, func(r *run, _ *sim.Process) error {
		r.t.Error(errBug)
		return nil
	}},
	{"exit 3", overlaid | awaited, Verdict{Text: "exit status 3"}, nil, exit},
	{"exits for ever", overlaid | service, Verdict{Text: "in a row"}, nil, exit},
	{"a deadlock", awaited, stuck, nil, func(_ *run, p *sim.Process) error {
		<-p.Context().Done()
		return nil
	}},
	{"a livelock", 0, stuck, nil, func(r *run, p *sim.Process) error {
		for {
			r.call(p)
			p.Yield()
		}
	}},
	{"a leak", leaksFail, Verdict{Text: "left behind"}, nil, func(*run, *sim.Process) error {
		go func() { select {} }()
		return nil
	}},
	{"a scripted fault", 0, Verdict{Text: "Disconnect on World.Server"}, nil, func(r *run, p *sim.Process) error {
		r.w.Server().Disconnect(p.Client().SessionID())
		return nil
	}},

	{"a lost tree", 0, Verdict{Text: "Restore on World.Server"}, nil, func(r *run, _ *sim.Process) error {
		r.w.Server().Restore(new(zkmem.Snapshot))
		return nil
	}},

	{"an invariant", 0, bug, func(r *run) { r.w.Invariant(r.isWell) }, breakForGood},
	{"an invariant, for one step", 0, bug, func(r *run) { r.w.Invariant(r.isWell) }, func(r *run, p *sim.Process) error {
		r.isBroken.Store(true)
		defer r.isBroken.Store(false)
		p.Yield()
		return nil
	}},
	{"a final check", 0, bug, func(r *run) { r.w.Finally(r.isWell) }, breakForGood},
	{"an eventual check", 0, bug, func(r *run) { r.w.Eventually(r.isWell) }, breakForGood},
	{"a late final check", 0, bug, nil, func(r *run, _ *sim.Process) error {
		r.w.Finally(func() error { return errBug })
		return nil
	}},
	{"a check that panics", 0, bug, func(r *run) { r.w.Eventually(func() error { panic(errBug) }) }, nil},
	{"a cleanup", overlaid, bug, func(r *run) {
		r.t.Cleanup(func() {
			time.Sleep(2 * time.Hour)
			r.t.Fatal(errBug)
		})
	}, nil},
	{"a process's cleanup", overlaid | awaited, bug, nil, func(r *run, p *sim.Process) error {
		r.t.Cleanup(func() {
			p.Sleep(time.Second)
			r.t.Error(errBug)
		})
		return nil
	}},
	{"a cleanup's cleanup", overlaid, bug, func(r *run) { r.t.Cleanup(func() { r.t.Cleanup(func() { r.t.Error(errBug) }) }) }, nil},

	{"a cleanup that never returns", overlaid, inconclusive("waits for ever"), func(r *run) { r.t.Cleanup(func() { select {} }) }, nil},
	{"a blocked invariant", overlaid, inconclusive("needs a mutex"), wedge((*sim.World).Invariant, 0), nil},
	{"a blocked final check", overlaid, inconclusive("needs a mutex"), wedge((*sim.World).Finally, 0), nil},
	{"an eventual check that blocks once it is true", overlaid, inconclusive("needs a mutex"), wedge((*sim.World).Eventually, serviceTime+time.Second), nil},
	{"a check from a final check", 0, inconclusive("when the run was over"), func(r *run) {
		r.w.Finally(func() error {
			r.w.Eventually(func() error { return errBug })
			return nil
		})
	}, nil},
	{"a condition", whole, inconclusive("no run reached"), func(r *run) { r.w.Sometimes("never", func() bool { return false }) }, nil},
	{"no request", searched, inconclusive("no request"), func(r *run) { r.isSilent = true }, nil},
	{"a package-level mutex", overlaid | serial, sharedLock, share(globalMutex.Lock, globalMutex.Unlock), nil},
	{"a package-level RWMutex", overlaid | serial, sharedLock, share(globalRWMutex.Lock, globalRWMutex.Unlock), nil},
	{"a mutex in a package-level map", overlaid | serial, sharedLock, share(func() { lockByName().Lock() }, func() { lockByName().Unlock() }), nil},
	{"a package-level pool", overlaid | serial, sharedLock, share(takeFromPool, func() { globalPool <- new(int) }), nil},
	{"a package-level channel", overlaid | serial, sharedLock, share(func() { globalSemaphore <- struct{}{} }, func() { <-globalSemaphore }), nil},
}

func exit(*run, *sim.Process) error {
	os.Exit(3)
	return nil
}
