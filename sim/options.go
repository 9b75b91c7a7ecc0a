package sim

import (
	"context"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/search"
)

// Option configures a search. One with a value out of range makes it fail at once.
type Option func(*config)

type config = search.Config

// Runs sets exactly how many runs to search. By default there are at least 1000, and more for a program with more
// steps, up to a fixed amount of work. ZKSIM_RUNS overrides it.
func Runs(n int) Option { return func(c *config) { c.Runs, c.RunsGiven = n, true } }

// Seed makes the search repeatable. By default a fresh seed is drawn, and
// printed. ZKSIM_SEED overrides it.
func Seed(seed uint64) Option { return func(c *config) { c.Seed = seed } }

// Faults allows at most budget faults in a run, of the given kinds. No kinds
// means the default ones: Disconnect, Delay, Partition, Crash and, on an ensemble,
// Failover, Isolate, Depose and Freeze. The default budget is 12, or 2 with Exhaustive and
// Draw, and the highest is 1000. A report keeps only the faults that it needs.
// Unless it is 0, in some random runs messages and a member's lag also take up to 200 ms.
func Faults(budget int, kinds ...Fault) Option {
	return func(c *config) { c.Budget, c.BudgetGiven, c.Kinds = budget, true, slices.Clone(kinds) }
}

// Ensemble simulates that many servers, whose reads may be stale. By default a
// random search with faults makes some runs on one server and most on three,
// and any other search has one.
func Ensemble(members int) Option {
	return func(c *config) { c.Setting.Members, c.MembersGiven = members, true }
}

// StockClient makes [Process.Client] the go-zookeeper adapter on an unmodified
// *zk.Conn, in place of the fake. It is slower, but is the code that ships.
func StockClient() Option { return func(c *config) { c.Setting.Stock = true } }

// Exhaustive tries every schedule within the fault budget, less those that
// provably make no difference. Runs, if given, caps it. Faults last a half,
// three quarters, or one and a half session timeouts, and start between steps.
func Exhaustive() Option { return func(c *config) { c.Exhaustive = true } }

// Isolated declares that processes touch what they share (variables, each
// other's holds, the World) only straight after Yield or Sleep, before their
// next call, and compare zxids only for their order. Exhaustive can then skip
// far more; if it is untrue, bugs too.
func Isolated() Option { return func(c *config) { c.Isolated = true } }

// Replay repeats the run that a failure's token stands for, whatever the other
// options say, but for [ServerOptions], [EnforceRules] and [IgnoreRule], which must be the same. ZKSIM_REPLAY overrides it.
func Replay(token string) Option { return func(c *config) { c.Replay = &token } }

// Parallel searches on that many goroutines, with the same result as on one.
// The default is 1, since a scenario may touch variables outside itself.
func Parallel(workers int) Option { return func(c *config) { c.Workers = workers } }

// Shard makes the index-th of count searches, counting from 1, that share the runs.
// Each draws a seed of its own from the one given. ZKSIM_SHARD=2/8 sets it for
// every random search that has none.
func Shard(index, count int) Option { return func(c *config) { c.Shard, c.Shards = index, count } }

// Until ends the search early when ctx does. One that reaches its deadline is judged as a whole search.
func Until(ctx context.Context) Option { return func(c *config) { c.Until = ctx } }

// Progress calls report with the totals so far, every few runs.
func Progress(report func(Result)) Option {
	if report == nil {
		return func(c *config) { c.Progress = nil }
	}
	return func(c *config) { c.Progress = func(r search.Result) { report(newResult(r)) } }
}

// StuckAfter sets how much virtual time may pass with no process moving before
// a run fails with [ErrStuck]. The time in which a fault or an exit plays out does
// not count, nor does a wait for a long timer. The default is 24 hours.
func StuckAfter(d time.Duration) Option { return func(c *config) { c.Setting.StuckAfter = d } }

// StepLimit sets how many steps a run may take before it fails with
// [ErrStuck]. The default is 100,000.
func StepLimit(steps int) Option { return func(c *config) { c.Setting.StepLimit = steps } }

// ServiceTime sets the virtual time for which a run with services lasts at
// least, and in which faults strike them. By default that is a minute, and in some
// runs up to an hour, if the services have timers or work that come so late.
func ServiceTime(d time.Duration) Option {
	return func(c *config) { c.Setting.ServiceTime, c.ServiceTimeGiven = d, true }
}

// EventuallyWithin sets how much virtual time [World.Eventually]'s checks have
// to come true. The default is five minutes.
func EventuallyWithin(d time.Duration) Option {
	return func(c *config) { c.Setting.EventuallyWithin = d }
}

// NoLeaks fails a run in which a goroutine outlasts its process's context and
// clients by an hour. Under [Main] such a goroutine is otherwise killed;
// without, it always fails the run.
func NoLeaks() Option { return func(c *config) { c.Setting.NoLeaks = true } }

// KeepGoing searches on after a failure. Result.Failures then has one of each kind, shrunk, up to twenty.
// Failures are of one kind if their errors match but for numbers, ids and process names.
func KeepGoing() Option { return func(c *config) { c.KeepGoing = true } }

// Known lets the search go past failures whose error has one of these texts. They are counted, and fail nothing.
// A run that hangs still ends the search.
func Known(texts ...string) Option { return func(c *config) { c.Known = append(c.Known, texts...) } }

// AcceptLocks lets processes wait for each other on the package-level locks that
// these functions take, such as a logger's. Real machines share no such lock, so a search
// in which that happens is otherwise inconclusive. Its report gives the names. The start of
// a name will do, such as a package's path.
func AcceptLocks(functions ...string) Option {
	return func(c *config) { c.AcceptedLocks = append(c.AcceptedLocks, functions...) }
}

// Label puts a name and a dot before the token, for a program that has several
// scenarios to tell whose it is.
func Label(name string) Option { return func(c *config) { c.Label = name } }

// Draw makes a single run whose every choice is draw(n), a number below n of
// which 0 is the plainest. It is for property testers, which do their own
// search and shrinking; package fuzz connects it to rapid.
func Draw(draw func(n int) int) Option { return func(c *config) { c.Draw = draw } }

func newConfig(opts []Option) (*config, error) {
	c := search.Defaults()
	for _, opt := range opts {
		opt(c)
	}
	return c, c.Complete()
}
