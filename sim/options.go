package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/zksim/zksim/zkmem"
)

const (
	defaultRuns       = 1000
	defaultBudget     = 2
	defaultStuckAfter = 24 * time.Hour
	defaultStepLimit  = 100_000
)

// Option configures a search. One with a value out of range makes it fail at once.
type Option func(*config)

// setting is what a run depends on besides its choices, and so what a token holds.
type setting struct {
	members    int
	stock      bool
	stuckAfter time.Duration
	stepLimit  int
}

type config struct {
	setting
	runs       int
	runsGiven  bool
	seed       uint64
	budget     int
	kinds      []Fault
	exhaustive bool
	isolated   bool
	unreduced  bool // for tests of the reduction
	workers    int
	shard      int
	shards     int
	replay     *string
	label      string
	draw       func(n int) int
	until      context.Context
	progress   func(Result)
}

// Runs sets how many runs to search; the default is 1000. ZKSIM_RUNS overrides it.
func Runs(n int) Option { return func(c *config) { c.runs, c.runsGiven = n, true } }

// Seed makes the search repeatable. By default a fresh seed is drawn, and
// printed. ZKSIM_SEED overrides it.
func Seed(seed uint64) Option { return func(c *config) { c.seed = seed } }

// Faults allows at most budget faults in a run, of the given kinds. No kinds
// means the default ones: Disconnect, Delay, Partition, Crash and, with an
// ensemble, Failover. The default budget is 2.
func Faults(budget int, kinds ...Fault) Option {
	return func(c *config) { c.budget, c.kinds = budget, slices.Clone(kinds) }
}

// Ensemble simulates that many servers, whose reads may be stale.
func Ensemble(members int) Option { return func(c *config) { c.members = members } }

// StockClient makes [Process.Client] the go-zookeeper adapter on an unmodified
// *zk.Conn, in place of the fake. It is slower, but is the code that ships.
func StockClient() Option { return func(c *config) { c.stock = true } }

// Exhaustive tries every schedule within the fault budget, less those that
// provably make no difference. Runs, if given, caps it. Faults last a half,
// three quarters, or one and a half session timeouts, and start between steps.
func Exhaustive() Option { return func(c *config) { c.exhaustive = true } }

// Isolated declares that processes touch what they share (variables, each
// other's holds, the World) only straight after Yield or Sleep, before their
// next call, and compare zxids only for their order. Exhaustive can then skip
// far more; if it is untrue, bugs too.
func Isolated() Option { return func(c *config) { c.isolated = true } }

// Replay repeats the run that a failure's token stands for, whatever the other
// options say. ZKSIM_REPLAY overrides it.
func Replay(token string) Option { return func(c *config) { c.replay = &token } }

// Parallel searches on that many goroutines, with the same result as on one.
// The default is 1, since a scenario may touch variables outside itself.
func Parallel(workers int) Option { return func(c *config) { c.workers = workers } }

// Shard makes only the index-th of every count runs, counting from 1. Given one
// seed, the shards together make the same runs as one search.
func Shard(index, count int) Option { return func(c *config) { c.shard, c.shards = index, count } }

// Until ends the search early when ctx does.
func Until(ctx context.Context) Option { return func(c *config) { c.until = ctx } }

// Progress calls report with the totals so far, every few runs.
func Progress(report func(Result)) Option { return func(c *config) { c.progress = report } }

// StuckAfter sets how much virtual time may pass with no process moving before
// a run fails with [ErrStuck]. The default is 24 hours.
func StuckAfter(d time.Duration) Option { return func(c *config) { c.stuckAfter = d } }

// StepLimit sets how many steps a run may take before it fails with
// [ErrStuck]. The default is 100,000.
func StepLimit(steps int) Option { return func(c *config) { c.stepLimit = steps } }

// Label puts a name and a dot before the token, for a program that has several
// scenarios to tell whose it is.
func Label(name string) Option { return func(c *config) { c.label = name } }

// Draw makes a single run whose every choice is draw(n), a number below n of
// which 0 is the plainest. It is for property testers, which do their own
// search and shrinking; package fuzz connects it to rapid.
func Draw(draw func(n int) int) Option { return func(c *config) { c.draw = draw } }

func newConfig(opts []Option) (*config, error) {
	c := &config{
		setting: setting{members: 1, stuckAfter: defaultStuckAfter, stepLimit: defaultStepLimit},
		runs:    defaultRuns, seed: rand.Uint64N(1e9), budget: defaultBudget,
		workers: 1, shard: 1, shards: 1, until: context.Background(),
	}
	for _, opt := range opts {
		opt(c)
	}
	if len(c.kinds) == 0 {
		c.kinds = []Fault{Disconnect, Delay, Partition, Crash}
		if c.members > 1 {
			c.kinds = append(c.kinds, Failover)
		}
	}
	slices.Sort(c.kinds)
	c.kinds = slices.Compact(c.kinds)
	return c, errors.Join(c.readEnvironment(), c.validate())
}

func (c *config) readEnvironment() (err error) {
	if token := os.Getenv("ZKSIM_REPLAY"); token != "" {
		c.replay = &token
	}
	if text := os.Getenv("ZKSIM_SEED"); text != "" {
		if c.seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			return fmt.Errorf("ZKSIM_SEED=%q is not a whole number", text)
		}
	}
	if text := os.Getenv("ZKSIM_RUNS"); text != "" {
		runs, err := strconv.Atoi(text)
		if err != nil || runs < 1 {
			return fmt.Errorf("ZKSIM_RUNS=%q is not a positive whole number", text)
		}
		c.runs = runs // It puts no cap on an exhaustive search that had none.
	}
	return nil
}

func (c *config) validate() error {
	switch {
	case c.runs < 1:
		return fmt.Errorf("the number of runs must be at least 1, not %d", c.runs)
	case c.budget < 0:
		return fmt.Errorf("the fault budget cannot be negative, as %d is", c.budget)
	case c.kinds[0] < Disconnect || c.kinds[len(c.kinds)-1] > Expire:
		return fmt.Errorf("not all of %v are kinds of fault", c.kinds)
	case c.workers < 1:
		return fmt.Errorf("the number of workers must be at least 1, not %d", c.workers)
	case c.shard < 1 || c.shard > c.shards:
		return fmt.Errorf("there is no shard %d of %d; they count from 1", c.shard, c.shards)
	case c.shards > c.runs:
		return fmt.Errorf("%d runs are too few for %d shards", c.runs, c.shards)
	case c.exhaustive && c.shards > 1:
		return errors.New("an exhaustive search cannot be sharded")
	}
	return c.setting.validate()
}

func (s setting) validate() error {
	switch {
	case s.members < 1 || s.members > zkmem.MaxMembers:
		return fmt.Errorf("an ensemble has 1 to %d members, not %d", zkmem.MaxMembers, s.members)
	case s.stuckAfter <= 0 || s.stuckAfter > longestSpan:
		return fmt.Errorf("the time after which a run is stuck must be positive and under ten years, not %v", s.stuckAfter)
	case s.stepLimit < 1:
		return fmt.Errorf("the step limit must be at least 1, not %d", s.stepLimit)
	}
	return nil
}
