package sim

import (
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Scenario sets up one run: it starts processes and states checks, then
// returns. It is called afresh for every run, so keep a run's state in its
// local variables.
type Scenario func(w *World)

// World is one run's server and processes.
type World sched.World

func (w *World) inner() *sched.World { return (*sched.World)(w) }

// Go adds a process with a client of its own. An error or a panic fails the
// run, unless the process has crashed. A process may add another.
func (w *World) Go(name string, run func(p *Process) error) { w.add(name, machine.Ordinary, run) }

// Driver is Go for a process that only drives or observes: no fault aims at it.
// It still feels the faults of the servers and processes that it talks to.
func (w *World) Driver(name string, run func(p *Process) error) { w.add(name, machine.Driver, run) }

// Service adds a process that need not return. After a crash, or an os.Exit, it
// starts again under the same name, with new sessions, after a time that the
// search picks: from at once to past the session timeout. An error or a panic
// fails the run, and so does exiting ten times in a row with no fault to blame.
//
// A run with services goes on until its other processes have returned and
// [ServiceTime] has passed.
func (w *World) Service(name string, run func(p *Process) error) { w.add(name, machine.Service, run) }

func (w *World) add(name string, role machine.Role, run func(*Process) error) {
	w.inner().Add(name, role, func(p *machine.Process) error { return run((*Process)(p)) })
}

// Admin is a client for set-up and checks. Its calls apply at once, on every
// member that is not cut off, and no fault or ACL stops them.
func (w *World) Admin() zkclient.Client { return w.inner().Admin() }

// Server is the run's server, for questions such as Tree and Watches. Faults are
// the search's: a call of Expire, Inject or the like fails the run.
func (w *World) Server() *zkmem.Server { return (*zkmem.Server)(w.inner().Server()) }

// Invariant adds a check to make after every step. It must not block. Under Main
// it can see a process that has stalled at a lock, a channel or a file.
func (w *World) Invariant(check func() error) { w.inner().AddCheck(judge.Invariant, check) }

// Eventually adds a check that is judged only once the run would otherwise end:
// the faults have healed and crashed processes' sessions have expired. Time then
// passes, up to [EventuallyWithin], until it has been true after every step for
// a whole session timeout. It must not block, but under [Main] it may take a mutex
// that a process holds. It has no answer meanwhile, and that time does not count.
func (w *World) Eventually(check func() error) { w.inner().AddCheck(judge.Eventual, check) }

// Finally adds a check to make once every process has returned or crashed, the
// faults have healed and the sessions of crashed processes have expired. It
// must not block.
func (w *World) Finally(check func() error) { w.inner().AddCheck(judge.Final, check) }

// Sometimes names a condition that at least one run of the search must bring
// about, such as that a standby has taken over. It is asked after every step until
// it is true, and must not block. The search goes on from runs that reach it.
//
// A search in which it never comes true fails with [ErrNeverReached]. A replay, a shard,
// a run from [Draw] and a search that was cancelled through [Until] do not.
func (w *World) Sometimes(name string, condition func() bool) {
	w.inner().AddCondition(name, condition)
}
