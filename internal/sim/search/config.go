package search

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/saved"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/zkmem"
)

const (
	defaultBudget = 12
	smallBudget   = 2 // the default where each fault multiplies the runs, or the draws
	usualEnsemble = 3
	maxBudget     = 1000
	maxWorkers    = 4096
)

var defaultSetting = sched.Setting{
	Members: 1,
	Limits:  judge.Limits{StuckAfter: 24 * time.Hour, StepLimit: 100_000, ServiceTime: time.Minute, EventuallyWithin: 5 * time.Minute},
}

// Config has a field for each option of package sim.
type Config struct {
	Setting          sched.Setting
	MembersGiven     bool
	Runs             int
	RunsGiven        bool
	Seed             uint64
	Budget           int
	BudgetGiven      bool
	Kinds            []sched.Fault
	Off              sched.Feature
	ServiceTimeGiven bool
	Exhaustive       bool
	Isolated         bool
	Unreduced        bool // for tests of the reduction
	Unshrunk         bool // for measuring the search alone
	Workers          int
	Shard            int
	Shards           int
	Replay           *string
	Label            string
	Draw             func(n int) int
	Until            context.Context
	Interrupt        context.Context // ends shrinking too
	Progress         func(Result)
	Shrinks          func(number, count int) // if set, it precedes the work on each finding

	ServerOptions []zkmem.Option
	KeepGoing     bool
	Known         []string
	Saved         map[string]*saved.Failure // by name; nil if none are to be saved either
	AcceptedLocks []string
	IsMerged      bool // the verdict on what has not happened is left to one who hears from every shard

	hasOwnLength bool          // nobody has given the number of runs
	mixed        bool          // some runs have one server, and some an ensemble
	singleKinds  []sched.Fault // for a run on one server
}

// Defaults is the configuration with no option given.
func Defaults() *Config {
	return &Config{
		Setting: defaultSetting,
		Runs:    leastRuns, Seed: rand.Uint64N(1e9), Budget: defaultBudget,
		Workers: 1, Shard: 1, Shards: 1, Until: context.Background(), Interrupt: context.Background(),
	}
}

// Complete follows the options. It adds what depends on them and on the
// environment, and names what is out of range.
func (c *Config) Complete() error {
	if err := c.completeServer(); err != nil {
		return err
	}
	if slices.Contains(c.Known, "") {
		return errors.New("an empty text in Known would hide every failure")
	}
	if !c.BudgetGiven && (c.Exhaustive || c.Draw != nil) {
		c.Budget = smallBudget
	}
	c.Kinds = slices.Compact(slices.Sorted(slices.Values(c.Kinds)))
	if slices.ContainsFunc(c.Kinds, func(kind sched.Fault) bool { return !kind.Valid() }) {
		return fmt.Errorf("not all of %v are kinds of fault", c.Kinds)
	}
	c.singleKinds = slices.DeleteFunc(slices.Clone(c.Kinds), sched.Fault.NeedsEnsemble)
	needsEnsemble := len(c.singleKinds) < len(c.Kinds)
	if len(c.Kinds) == 0 {
		c.singleKinds = []sched.Fault{sched.Disconnect, sched.Delay, sched.Partition, sched.Crash}
		c.Kinds = slices.Concat(c.singleKinds, []sched.Fault{sched.Failover, sched.Isolate, sched.Depose, sched.Freeze})
	}
	switch {
	case c.MembersGiven && c.Setting.Members == 1 && len(c.singleKinds) == 0:
		return fmt.Errorf("the faults %v need an ensemble", c.Kinds)
	case c.MembersGiven || c.Budget == 0:
	case c.Exhaustive || c.Draw != nil || len(c.singleKinds) == 0:
		if needsEnsemble {
			c.Setting.Members = usualEnsemble
		}
	default:
		c.Setting.Members, c.mixed = usualEnsemble, true
	}
	switch {
	case c.Exhaustive:
		c.Off = sched.AllFeatures
	case c.Draw != nil:
		c.Off |= sched.Stalls | sched.LongOutages
	}
	if c.Budget == 0 {
		c.Off |= sched.Skew | sched.Stalls | sched.LongOutages
	}
	c.hasOwnLength = !c.RunsGiven
	c.Setting.Instant = c.Off.Has(sched.Latency)
	return errors.Join(c.readEnvironment(), c.validate())
}

// kindsFor are the faults of a run with so many members.
func (c *Config) kindsFor(members int) []sched.Fault {
	if members == 1 {
		return c.singleKinds
	}
	return c.Kinds
}

// newGuide gives each shard a seed of its own.
func (c *Config) newGuide(members, mostFaults int) *guide.Guide {
	cfg := guide.Config{Off: c.Off,
		Seed: c.Seed + form.Mix(uint64(c.Shard-1)), Members: members, Budget: min(c.Budget, mostFaults), Kinds: c.kindsFor(members), StepLimit: c.Setting.StepLimit,
	}
	if !c.ServiceTimeGiven {
		cfg.ServiceTime = c.Setting.ServiceTime
	}
	return guide.New(cfg)
}

// settingOf is the setting in which a run was made.
func (c *Config) settingOf(o *sched.Outcome) sched.Setting {
	setting := c.Setting
	setting.Members, setting.Layout, setting.ServiceTime, setting.ExtraTime = o.Members, o.Layout, o.ServiceTime, o.ExtraTime
	return setting
}

func (c *Config) readEnvironment() (err error) {
	if token := os.Getenv("ZKSIM_REPLAY"); token != "" {
		c.Replay = &token
	}
	if text := os.Getenv("ZKSIM_SEED"); text != "" {
		if c.Seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			return fmt.Errorf("ZKSIM_SEED=%q is not a whole number", text)
		}
	}
	// go test caches a pass by the variables that a test reads. sim.Main reads this one too early for that,
	// and a pass in shards must not stand for a whole search.
	_ = os.Getenv("ZKSIM_SHARDS")
	if text := os.Getenv("ZKSIM_SHARD"); text != "" && !c.Exhaustive && c.Shards == 1 {
		if _, err := fmt.Sscanf(text+"\n", "%d/%d\n", &c.Shard, &c.Shards); err != nil {
			return fmt.Errorf("ZKSIM_SHARD=%q is not of the form 2/8", text)
		}
	}
	if text := os.Getenv("ZKSIM_RUNS"); text != "" {
		runs, err := strconv.Atoi(text)
		if err != nil || runs < 1 {
			return fmt.Errorf("ZKSIM_RUNS=%q is not a positive whole number", text)
		}
		c.Runs, c.hasOwnLength = runs, false // It puts no cap on an exhaustive search that had none.
	}
	return nil
}

func (c *Config) validate() error {
	switch {
	case c.Runs < 1:
		return fmt.Errorf("the number of runs must be at least 1, not %d", c.Runs)
	case c.Budget < 0:
		return fmt.Errorf("the fault budget cannot be negative, as %d is", c.Budget)
	case c.Budget > maxBudget:
		return fmt.Errorf("the fault budget must be at most %d, not %d", maxBudget, c.Budget)
	case c.Workers > maxWorkers:
		return fmt.Errorf("the number of workers must be at most %d, not %d", maxWorkers, c.Workers)
	case c.Workers < 1:
		return fmt.Errorf("the number of workers must be at least 1, not %d", c.Workers)
	case c.Shard < 1 || c.Shard > c.Shards:
		return fmt.Errorf("there is no shard %d of %d; they count from 1", c.Shard, c.Shards)
	case c.Shards > c.Runs && os.Getenv("ZKSIM_SHARD") == "":
		return fmt.Errorf("%d runs are too few for %d shards", c.Runs, c.Shards)
	case c.Exhaustive && c.Shards > 1:
		return errors.New("an exhaustive search cannot be sharded")
	}
	for _, exemption := range c.Setting.Rules.Exempt {
		if err := exemption.Validate(); err != nil {
			return err
		}
	}
	return c.Setting.Validate()
}
