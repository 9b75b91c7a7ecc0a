package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

// testingT lends the program a *testing.T, since only that can open a bubble.
var testingT = sync.OnceValue(func() *testing.T {
	lent := make(chan *testing.T)
	_ = flag.CommandLine.Parse(nil) // So that package testing leaves our arguments alone.
	go testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{
		Name: "zksim",
		F:    func(t *testing.T) { lent <- t; select {} },
	}}, nil, nil)
	return <-lent
})

type runFlags struct {
	runs, members, workers  int
	time                    time.Duration
	seed                    uint64
	faults, shard, page     string
	exhaustive, stock, json bool
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [SCENARIO...]",
		Short: "Search the built-in scenarios for failures",
		Long: `Search the named scenarios, or all, for a schedule and faults that break them.
The exit status is 0 only if every correct design passes and every flawed one is caught.`,
		Example: `  zksim run
  zksim run go-zookeeper-lock --html bug.html
  zksim run mutex --time 1m --faults 3,disconnect,partition --members 3
  zksim run mutex --runs 1000000 --seed 7 --shard 2/4 --json`,
		ValidArgsFunction: completeScenario,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&f.runs, "runs", 0, "runs for each scenario (each has its own default; no limit with --time or --exhaustive)")
	flags.DurationVar(&f.time, "time", 0, "stop searching each scenario after this long")
	flags.Uint64Var(&f.seed, "seed", 0, "seed of the search (default a fresh one, printed)")
	flags.StringVar(&f.faults, "faults", "", "faults as `N[,KIND...]`: at most N a run, of disconnect, delay, partition, crash, failover, pause, expire, isolate, depose, freeze, overload")
	flags.BoolVar(&f.exhaustive, "exhaustive", false, "try every schedule within the fault budget")
	flags.IntVar(&f.members, "members", 0, "simulate this many servers (default a mix of 1 and 3)")
	flags.BoolVar(&f.stock, "stock", false, "run on the unmodified go-zookeeper client, not the fake")
	flags.StringVar(&f.shard, "shard", "", "make only part `I/N` of the runs, from 1/N; needs --seed")
	flags.IntVar(&f.workers, "workers", runtime.GOMAXPROCS(0), "runs to make at once")
	flags.StringVar(&f.page, "html", "", "write the first failure shown, and what its search covered, to `FILE` as a web page")
	flags.BoolVar(&f.json, "json", false, "print one JSON object for each scenario")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, names []string) error {
	chosen := scenarios.All()
	if len(names) > 0 {
		chosen = nil
	}
	for _, name := range names {
		s, err := findScenario(name)
		if err != nil {
			return err
		}
		chosen = append(chosen, s)
	}
	letFlagsWin(cmd.Flags())
	opts, err := f.options(cmd.Flags())
	if err != nil {
		return err
	}

	out := newRunPrinter(cmd, f.json, chosen, len(names) > 0)
	for _, s := range chosen {
		ctx, cancel := cmd.Context(), context.CancelFunc(func() {})
		if f.time > 0 {
			ctx, cancel = context.WithTimeout(ctx, f.time)
		}
		start := time.Now()
		result := sim.Explore(testingT(), s.Run,
			slices.Concat(s.Options, opts, []sim.Option{sim.Label(s.Name), sim.Until(ctx), out.progress(s)})...)
		cancel()
		if result.Runs == 0 && result.Failure != nil {
			return result.Failure.Err // The options were wrong.
		}
		interrupted := cmd.Context().Err() != nil
		out.add(verdict{s, result, time.Since(start), f.exhaustive, interrupted})
		if interrupted {
			break
		}
	}
	shown, err := out.finish()
	return errors.Join(err, writePage(f.page, shown))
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

func (f *runFlags) options(flags *pflag.FlagSet) ([]sim.Option, error) {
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
	case f.time > 0 || f.exhaustive:
		opts = append(opts, sim.Runs(math.MaxInt32))
	}
	if flags.Changed("members") {
		opts = append(opts, sim.Ensemble(f.members))
	}
	if f.exhaustive {
		opts = append(opts, sim.Exhaustive())
	}
	if f.stock {
		opts = append(opts, sim.StockClient())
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
