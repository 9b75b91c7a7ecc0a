package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/zksim/zksim/sim"
)

// searchFlags are those of every command that makes a search.
type searchFlags struct {
	runs, members, workers int
	time                   time.Duration
	seed                   uint64
	faults, shard, page    string
	json                   bool
}

func (f *searchFlags) declare(flags *pflag.FlagSet) {
	flags.IntVar(&f.runs, "runs", 0, "runs to search (by default at least 1000; no limit with --time)")
	flags.DurationVar(&f.time, "time", 0, "stop a search after this long")
	flags.Uint64Var(&f.seed, "seed", 0, "seed of the search (default a fresh one, printed)")
	flags.StringVar(&f.faults, "faults", "", "faults as `N[,KIND...]`: at most N a run, of disconnect, delay, partition, crash, failover, pause, expire, isolate, depose, freeze, overload")
	flags.IntVar(&f.members, "members", 0, "simulate this many servers (default a mix of 1 and 3)")
	flags.StringVar(&f.shard, "shard", "", "make only part `I/N` of the runs, from 1/N; needs --seed")
	flags.IntVar(&f.workers, "workers", runtime.GOMAXPROCS(0), "runs to make at once")
	flags.StringVar(&f.page, "html", "", "also write what was found to `FILE`, as a web page")
	flags.BoolVar(&f.json, "json", false, "print one JSON object for each search")
}

// letFlagsWin removes the variables that would override the command line, as they do a test's options.
func letFlagsWin(flags *pflag.FlagSet) {
	os.Unsetenv("ZKSIM_REPLAY")
	for name, variable := range map[string]string{
		"runs": "ZKSIM_RUNS", "time": "ZKSIM_RUNS", "exhaustive": "ZKSIM_RUNS", "seed": "ZKSIM_SEED", "shard": "ZKSIM_SHARD",
	} {
		if flags.Changed(name) {
			os.Unsetenv(variable)
		}
	}
}

func (f *searchFlags) options(flags *pflag.FlagSet) ([]sim.Option, error) {
	if !flags.Changed("seed") {
		f.seed = rand.Uint64N(1e9)
	}
	opts := []sim.Option{sim.Seed(f.seed), sim.Parallel(f.workers)}
	if err := checkPositive(flags, "time", f.time); err != nil {
		return nil, err
	}
	switch {
	case flags.Changed("runs"):
		opts = append(opts, sim.Runs(f.runs))
	case f.time > 0:
		opts = append(opts, sim.Runs(math.MaxInt32))
	}
	if flags.Changed("members") {
		opts = append(opts, sim.Ensemble(f.members))
	}
	if flags.Changed("faults") {
		faults, err := parseFaults(f.faults)
		if err != nil {
			return nil, fmt.Errorf("--faults: %w", err)
		}
		opts = append(opts, faults)
	}
	if flags.Changed("shard") {
		before, after, _ := strings.Cut(f.shard, "/")
		index, badIndex := strconv.Atoi(before)
		count, badCount := strconv.Atoi(after)
		if badIndex != nil || badCount != nil {
			return nil, fmt.Errorf("--shard takes I/N, such as 1/4, not %q", f.shard)
		}
		if !flags.Changed("seed") && os.Getenv("ZKSIM_SEED") == "" {
			return nil, errors.New("--shard needs --seed, the same for every shard")
		}
		opts = append(opts, sim.Shard(index, count))
	}
	return opts, nil
}

// parseFaults reads a budget, kinds, or both.
func parseFaults(text string) (sim.Option, error) {
	budget := 2
	var kinds []sim.Fault
	for word := range strings.SplitSeq(text, ",") {
		var kind sim.Fault
		if n, err := strconv.Atoi(strings.TrimSpace(word)); err == nil {
			budget = n
		} else if err := kind.UnmarshalText([]byte(strings.TrimSpace(word))); err == nil {
			kinds = append(kinds, kind)
		} else {
			return nil, err
		}
	}
	return sim.Faults(budget, kinds...), nil
}
