package main

import (
	"context"
	"errors"
	"flag"
	"math"
	"slices"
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
	searchFlags
	exhaustive, stock bool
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
	f.declare(flags)
	flags.BoolVar(&f.exhaustive, "exhaustive", false, "try every schedule within the fault budget, with no limit on runs")
	flags.BoolVar(&f.stock, "stock", false, "run on the unmodified go-zookeeper client, not the fake")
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

func (f *runFlags) options(flags *pflag.FlagSet) ([]sim.Option, error) {
	var opts []sim.Option
	if f.exhaustive {
		opts = append(opts, sim.Exhaustive(), sim.Runs(math.MaxInt32))
	}
	if f.stock {
		opts = append(opts, sim.StockClient())
	}
	common, err := f.searchFlags.options(flags)
	return append(opts, common...), err
}
